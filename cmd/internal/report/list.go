package report

import (
	"fmt"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// Listed is one partition as list shows it. End and HighWatermark are -1 where they are not known.
type Listed struct {
	*logdir.Partition
	logdir.Ends
	Start, End, HighWatermark int64
	SegmentCount              int
	// DiskBytes is the space that its whole folder takes, and Reclaimable what a trim frees without consent.
	DiskBytes, Reclaimable int64
	// Segments is nil unless they are to be shown.
	Segments []ListedSegment
	Damage   []logdir.Location
}

// ListedSegment is one segment as list shows it.
type ListedSegment struct {
	logdir.Segment
	logdir.Ends
}

type endsJSON struct {
	Path           string `json:"path"`
	Size           int64  `json:"size"`
	FirstOffset    *int64 `json:"firstOffset,omitempty"`
	LastOffset     *int64 `json:"lastOffset,omitempty"`
	FirstTimestamp *int64 `json:"firstTimestamp,omitempty"`
	LastTimestamp  *int64 `json:"lastTimestamp,omitempty"`
	FirstEpoch     *int32 `json:"firstLeaderEpoch,omitempty"`
	LastEpoch      *int32 `json:"lastLeaderEpoch,omitempty"`
	Damaged        bool   `json:"damaged,omitempty"`
}

func newEndsJSON(path string, e logdir.Ends) endsJSON {
	return endsJSON{
		path, e.Size, unlessNone(e.FirstOffset), unlessNone(e.LastOffset), unlessNone(e.FirstTimestamp), unlessNone(e.LastTimestamp),
		unlessNone(e.FirstEpoch), unlessNone(e.LastEpoch), e.Damaged,
	}
}

type badBytesJSON struct {
	Path           string `json:"path"`
	Position       int64  `json:"position"`
	Length         int64  `json:"length"`
	LastGoodOffset *int64 `json:"lastGoodOffset,omitempty"`
	NextGoodOffset *int64 `json:"nextGoodOffset,omitempty"`
}

func newBadBytesJSON(damage []logdir.Location) (all []badBytesJSON) {
	for _, d := range damage {
		all = append(all, badBytesJSON{d.Path, d.Position, d.Length, unlessNone(d.LastGoodOffset), unlessNone(d.NextGoodOffset)})
	}
	return all
}

// ListJSON prints an object for each partition and each of its segments.
func ListJSON(out *term.Console, all []*Listed, otherBytes int64) {
	for _, l := range all {
		out.PrintJSON(struct {
			Type string `json:"type"`
			partitionJSON
			endsJSON
			LogStartOffset int64  `json:"logStartOffset"`
			LogEndOffset   *int64 `json:"logEndOffset,omitempty"`
			HighWatermark  *int64 `json:"highWatermark,omitempty"`
			Segments       int    `json:"segments"`
			usageJSON
			BadBytes []badBytesJSON `json:"badBytes,omitempty"`
		}{
			"partition", partitionOf(l.Partition), newEndsJSON(l.Path, l.Ends), l.Start, unlessNone(l.End), unlessNone(l.HighWatermark),
			l.SegmentCount, usageJSON{l.DiskBytes, l.Reclaimable}, newBadBytesJSON(l.Damage),
		})
		for _, s := range l.Segments {
			out.PrintJSON(struct {
				Type string `json:"type"`
				partitionJSON
				endsJSON
				BaseOffset int64 `json:"baseOffset"`
			}{"segment", partitionOf(l.Partition), newEndsJSON(l.File(s.Name(logdir.Log)), s.Ends), s.Base})
		}
	}
	printUsageJSON(out, all, otherBytes)
}

// List prints a table of the partitions, or of their segments.
func List(out *term.Console, all []*Listed, otherBytes int64, severalDirs bool) {
	var rows [][]string
	var whole []*Listed
	for _, l := range all {
		if l.Segments != nil {
			printSegments(out, l)
			continue
		}
		name := l.Name
		if whole = append(whole, l); severalDirs {
			name = l.Path
		}
		rows = append(rows, append([]string{name, orDash(l.Start), orDash(l.End), orDash(l.HighWatermark), text.Number(l.SegmentCount)}, endsCells(l.Ends)...))
	}
	if len(rows) > 0 {
		out.PrintTable([]string{"Partition", "Log start", "Log end", "High watermark", "Segments", "Size", "Epochs", "First time", "Last time"}, "lrrrrrlll", rows)
	}
	if len(rows) > 0 || len(all) == 0 && !out.Failed() {
		printUsage(out, whole, otherBytes)
	}
	for _, l := range all {
		for _, d := range l.Damage {
			out.PrintIn(term.Red, "%s in %s at position %d%s", d.Cause, d.Path, d.Position, lostOffsets(d))
		}
		if l.Damaged {
			out.PrintIn(term.Red, "%s is damaged. Next: kafsck verify %s", l.Name, text.QuotePath(l.Path))
		}
	}
}

func printSegments(out *term.Console, l *Listed) {
	rows := make([][]string, len(l.Segments))
	for i, s := range l.Segments {
		rows[i] = append([]string{s.Name(logdir.Log).String(), orDash(s.FirstOffset), orDash(s.LastOffset)}, endsCells(s.Ends)...)
	}
	out.PrintTable([]string{"Segment", "First offset", "Last offset", "Size", "Epochs", "First time", "Last time"}, "lrrrlll", rows)
	out.PrintIn(term.Bold, "%s: %s, %s, log start %d, log end %s, high watermark %s",
		l.Name, text.Count(l.SegmentCount, "segment"), text.Size(l.Size), l.Start, orDash(l.End), orDash(l.HighWatermark))
}

func endsCells(e logdir.Ends) []string {
	epochs := orDash(e.LastEpoch)
	if e.FirstEpoch != e.LastEpoch {
		epochs = fmt.Sprintf("%s to %s", orDash(e.FirstEpoch), epochs)
	}
	return []string{text.Size(e.Size), epochs, text.Time(e.FirstTimestamp), text.Time(e.LastTimestamp)}
}
