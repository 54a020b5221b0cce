package report

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/dump"
	"kafsck/format/text"
)

func groupLag(o dump.GroupOffset) (lag int64, known bool) {
	return o.LogEndOffset - o.Offset, o.LogEndOffset >= 0 && o.Offset >= 0
}

// GroupsTable prints a row for each committed offset.
func GroupsTable(out *term.Console, offsets []dump.GroupOffset) {
	if len(offsets) == 0 {
		return
	}
	rows := make([][]string, len(offsets))
	for i, o := range offsets {
		end, behind := "-", "-"
		if lag, known := groupLag(o); known {
			end, behind = strconv.FormatInt(o.LogEndOffset, 10), text.Number(lag)
		}
		rows[i] = []string{o.Group, o.Topic, strconv.Itoa(int(o.Partition)), strconv.FormatInt(o.Offset, 10), end, behind, text.Time(o.CommitTimestamp)}
	}
	out.PrintTable([]string{"Group", "Topic", "Partition", "Offset", "Log end", "Lag", "Committed"}, "llrrrrl", rows)
}

type groupOffsetJSON struct {
	Type            string `json:"type"`
	Group           string `json:"group"`
	Topic           string `json:"topic"`
	Partition       int32  `json:"partition"`
	Offset          int64  `json:"offset"`
	LeaderEpoch     int32  `json:"leaderEpoch"`
	CommitTimestamp int64  `json:"commitTimestamp"`
	LogEndOffset    *int64 `json:"logEndOffset,omitempty"`
	Lag             *int64 `json:"lag,omitempty"`
	Path            string `json:"path"`
}

// GroupsJSON prints an object for each committed offset.
func GroupsJSON(out *term.Console, offsets []dump.GroupOffset) {
	for _, o := range offsets {
		object := groupOffsetJSON{
			Type: "groupOffset", Group: o.Group, Topic: o.Topic, Partition: o.Partition, Offset: o.Offset,
			LeaderEpoch: o.LeaderEpoch, CommitTimestamp: o.CommitTimestamp, Path: o.Path,
		}
		if lag, known := groupLag(o); known {
			object.LogEndOffset, object.Lag = &o.LogEndOffset, &lag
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
