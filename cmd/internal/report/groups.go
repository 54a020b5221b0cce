package report

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"kafsck/cmd/internal/term"
	"kafsck/dump"
	"kafsck/format/text"
)

// groupCells are a row of the table, in which the cells between the topic and the time are numbers.
type groupCells [8]string

func cellsOf(o dump.GroupOffset) groupCells {
	end, behind, remark := "-", "-", ""
	if lag, known := o.Lag(); known {
		end, behind = strconv.FormatInt(o.LogEndOffset, 10), text.Number(lag)
	}
	if o.Missed() > 0 {
		remark = fmt.Sprintf("below the log start, %d: %s gone unread", o.LogStartOffset, text.Count(o.Missed(), "offset"))
	}
	return groupCells{
		text.Escape(o.Group), text.Escape(o.Topic), strconv.Itoa(int(o.Partition)), strconv.FormatInt(o.Offset, 10),
		end, behind, text.Time(o.CommitTimestamp), remark,
	}
}

// GroupsTable prints a row for each committed offset. It makes each row twice
// and keeps none, since Console.PrintTable takes 1 KiB a row.
func GroupsTable(out *term.Console, offsets []dump.GroupOffset) {
	if len(offsets) == 0 {
		return
	}
	rows := func(yield func(groupCells)) {
		yield(groupCells{"Group", "Topic", "Partition", "Offset", "Log end", "Lag", "Committed"})
		for _, o := range offsets {
			yield(cellsOf(o))
		}
	}
	var w [len(groupCells{})]int
	rows(func(cells groupCells) {
		for i, cell := range cells {
			w[i] = max(w[i], utf8.RuneCountInString(cell))
		}
	})
	rows(func(c groupCells) {
		line := fmt.Sprintf(" %-*s  %-*s  %*s  %*s  %*s  %*s  %s  %s", w[0], c[0], w[1], c[1], w[2], c[2], w[3], c[3], w[4], c[4], w[5], c[5], c[6], c[7])
		fmt.Fprintln(out.Stdout, strings.TrimRight(line, " "))
	})
}

type groupOffsetJSON struct {
	Type            string `json:"type"`
	Group           string `json:"group"`
	Topic           string `json:"topic"`
	Partition       int32  `json:"partition"`
	Offset          int64  `json:"offset"`
	LeaderEpoch     int32  `json:"leaderEpoch"`
	CommitTimestamp int64  `json:"commitTimestamp"`
	LogStartOffset  *int64 `json:"logStartOffset,omitempty"`
	LogEndOffset    *int64 `json:"logEndOffset,omitempty"`
	Lag             *int64 `json:"lag,omitempty"`
	BelowLogStart   bool   `json:"belowLogStart,omitempty"`
	Path            string `json:"path"`
}

// GroupsJSON prints an object for each committed offset.
func GroupsJSON(out *term.Console, offsets []dump.GroupOffset) {
	for _, o := range offsets {
		object := groupOffsetJSON{
			Type: "groupOffset", Group: o.Group, Topic: o.Topic, Partition: o.Partition, Offset: o.Offset,
			LeaderEpoch: o.LeaderEpoch, CommitTimestamp: o.CommitTimestamp, BelowLogStart: o.Missed() > 0, Path: o.Path,
		}
		if lag, known := o.Lag(); known {
			object.LogStartOffset, object.LogEndOffset, object.Lag = &o.LogStartOffset, &o.LogEndOffset, &lag
		}
		out.PrintJSON(object)
	}
}

// GroupsCSV leaves out the rows for which Kafka's tool would reject the whole file.
func GroupsCSV(out *term.Console, offsets []dump.GroupOffset, oneGroup bool) {
	rows := csv.NewWriter(out.Stdout)
	for _, o := range offsets {
		row := []string{o.Group, o.Topic, strconv.Itoa(int(o.Partition)), strconv.FormatInt(o.Offset, 10)}
		if out.IsTerminal {
			row[0], row[1] = text.Escape(o.Group), text.Escape(o.Topic)
		}
		switch {
		case o.Offset < 0:
			out.Warn("left out group %s for %s-%d: its offset is %d, which means none", text.Quote(o.Group), o.Topic, o.Partition, o.Offset)
		case oneGroup:
			out.Fail(rows.Write(row[1:]))
		case strings.Contains(o.Group, "\n"):
			out.Fail(fmt.Errorf("left out %s-%d of a group with a line break in its name, which Kafka's tool cannot read; export it alone with --group %s",
				o.Topic, o.Partition, text.Quote(o.Group)))
		default:
			out.Fail(rows.Write(row))
		}
	}
	rows.Flush()
	out.Fail(rows.Error())
	if at := slices.IndexFunc(offsets, func(o dump.GroupOffset) bool { return o.Missed() > 0 }); at >= 0 {
		o := offsets[at]
		out.Warn("the offset of group %s for %s-%d is below the log start, %d; --format text marks every such one", text.Quote(o.Group), o.Topic, o.Partition, o.LogStartOffset)
	}
}

// Untranslated says which commits a translation leaves out.
func Untranslated(out *term.Console, t *dump.Translation, saved string) {
	for _, o := range t.Unsaved {
		out.Warn("left out group %s for %s-%d: that partition is not in %s", text.Quote(o.Group), o.Topic, o.Partition, saved)
	}
	if len(t.Offsets)+len(t.Unsaved) == 0 {
		out.Warn("found no committed offset for the topic %s", t.Topic)
	}
}

type absentGroupJSON struct {
	Type  string `json:"type"`
	Group string `json:"group"`
	partitionJSON
	PartitionFound    bool   `json:"partitionFound"`
	OffsetsPartitions int32  `json:"offsetsPartitions"`
	Basis             string `json:"basis"`
}

// AbsentGroup says where a group without offsets belongs.
func AbsentGroup(out *term.Console, asJSON bool, found *dump.Groups, group string) {
	placement := found.Placement
	home := placement.PartitionOf(group)
	present := slices.Contains(found.Read, home)
	if asJSON {
		out.PrintJSON(absentGroupJSON{"absentGroup", group, partitionJSON{dump.OffsetsTopic, &home}, present, placement.Partitions, placement.Basis})
	}
	if present {
		out.Warn("group %s has no committed offsets in %s-%d, where it belongs among %s", text.Quote(group), dump.OffsetsTopic, home, Placement(placement))
		return
	}
	out.Fail(fmt.Errorf("group %s belongs in %s-%d among %s, and that partition is not there: add a log directory that holds it",
		text.Quote(group), dump.OffsetsTopic, home, Placement(placement)))
}

// Placement says how many partitions __consumer_offsets has, and how that is known.
func Placement(p dump.GroupPlacement) string {
	return text.Count(p.Partitions, "partition") + map[string]string{
		"metadata": " (from the metadata log)",
		"inferred": " (inferred from the groups found; see --offsets-partitions)",
		"default":  " (assuming Kafka's default; see --offsets-partitions)",
	}[p.Basis]
}
