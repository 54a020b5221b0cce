package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// Fate is what a start does with a file that an interrupted compaction or deletion has left.
type Fate uint8

// The fates.
const (
	// Dropped is a file that the broker deletes.
	Dropped Fate = iota
	// Installed is a .swap file that the broker renames into place.
	Installed
	// Harmful is a .log.swap that the broker renames into place unchecked, although
	// the segment that it replaces is better. The view keeps that segment.
	Harmful
	// Swept is a plain .log between two swaps. The broker deletes it, though
	// neither holds its offsets. The view keeps it.
	Swept
)

// Leftover is a file whose fate a start decides.
type Leftover struct {
	logdir.Name
	Fate Fate
	// Content is read for each .log but a Dropped one. Replaced is that of the segment that a Harmful one replaces.
	Content, Replaced Content
}

// Content sums up a .log.
type Content struct {
	// First is its first offset, or -1. Next follows its last one, or is its base.
	First, Next    int64
	Records, Bytes int64
	// Fault says what is wrong with it, as a clause, or is "".
	Fault string
	// Recovery would cut it at offset CutFrom, or at -1 not at all, and keep that much.
	CutFrom, KeptRecords, KeptBytes int64
}

// swaps is the reach of an interrupted compaction.
type swaps struct {
	// doomedFrom is the lowest base of a .cleaned file. Every .swap from there on is deleted.
	doomedFrom int64
	// Every file numbered from..to-1 is deleted to make room for the .swap files.
	from, to int64
}

func noSwaps() swaps { return swaps{doomedFrom: math.MaxInt64, from: math.MaxInt64} }

func (s swaps) covers(offset int64) bool { return offset >= s.from && offset < s.to }

// AwaitsSwap reports a segment of which a start will replace or delete some files.
func (l *Log) AwaitsSwap(base int64) bool {
	return l.swaps.covers(base) || slices.ContainsFunc(l.Leftovers, func(f Leftover) bool {
		return f.Offset == base && f.Fate == Installed && f.Kind != logdir.Snapshot
	})
}

// settleLeftovers follows LogLoader.load. A file that cannot be read is left out.
func (l *Log) settleLeftovers() (failed error) {
	if at := slices.IndexFunc(l.Listing.Files, func(name logdir.Name) bool { return name.Leftover == logdir.Cleaned }); at >= 0 {
		l.swaps.doomedFrom = l.Listing.Files[at].Offset
	}
	var incoming []Leftover
	for _, name := range l.Listing.Files {
		if name.Leftover == "" {
			continue
		}
		file, err := l.decideFate(name)
		if err != nil {
			failed = errors.Join(failed, err)
			continue
		}
		if l.Leftovers = append(l.Leftovers, file); file.Kind == logdir.Log && file.Fate == Installed {
			incoming = append(incoming, file)
		}
	}
	if incoming == nil {
		return failed
	}
	return errors.Join(failed, l.install(incoming))
}

func (l *Log) decideFate(name logdir.Name) (file Leftover, err error) {
	file.Name = name
	if name.Leftover != logdir.Swap || name.Offset >= l.swaps.doomedFrom {
		return file, nil
	}
	if file.Fate = Installed; name.Kind != logdir.Log {
		return file, nil
	}
	original := logdir.Name{Offset: name.Offset, Kind: logdir.Log}
	if file.Content, err = l.Summarize(name); err != nil || !l.Listing.Has(original) {
		return file, err
	}
	old, err := l.Summarize(original)
	swap := &file.Content
	if swap.Fault == "" && swap.Records < old.Records && !l.cleanerWrote(file) {
		swap.Fault = "it lacks records that the segment has"
	}
	if swap.Fault != "" && (swap.Records < old.Records || old.Fault == "") {
		file.Fate, file.Replaced = Harmful, old
	}
	return file, err
}

// cleanerWrote reports a swap that may rightly hold fewer records than its
// segment. The cleaner's comes with indexes while the old segment is there.
func (l *Log) cleanerWrote(swap Leftover) bool {
	compacted, known := l.Settings().Compacted()
	if known && !compacted {
		return false
	}
	indexed := l.Listing.Has(logdir.Name{Offset: swap.Offset, Kind: logdir.OffsetIndex, Leftover: logdir.Swap})
	return indexed || compacted && swap.Content.First >= 0
}

// install puts the swaps in the place of the segments whose offsets they hold.
func (l *Log) install(incoming []Leftover) (failed error) {
	var segments []logdir.Segment
	for _, swap := range incoming {
		l.swaps.from, l.swaps.to = min(l.swaps.from, swap.Offset), max(l.swaps.to, swap.Content.Next, swap.Offset+1)
		segments = append(segments, logdir.Segment{Base: swap.Offset, Leftover: logdir.Swap})
	}
	for _, s := range l.Listing.Segments {
		replaces := func(swap Leftover) bool {
			return s.Base == swap.Offset || s.Base > swap.Offset && s.Base < swap.Content.Next
		}
		if slices.ContainsFunc(incoming, replaces) {
			continue
		}
		if segments = append(segments, logdir.Segment{Base: s.Base}); l.swaps.covers(s.Base) {
			failed = errors.Join(failed, l.noteSwept(s.Name(logdir.Log)))
		}
	}
	slices.SortFunc(segments, func(a, b logdir.Segment) int { return cmp.Compare(a.Base, b.Base) })
	slices.SortStableFunc(l.Leftovers, func(a, b Leftover) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 1; i < len(segments); i++ {
		segments[i-1].NextBase = segments[i].Base
	}
	l.Segments = segments
	return failed
}

func (l *Log) noteSwept(name logdir.Name) error {
	content, err := l.Summarize(name)
	if err == nil && content.Records > 0 {
		l.Leftovers = append(l.Leftovers, Leftover{Name: name, Fate: Swept, Content: content})
	}
	return err
}

// Summarize reads a .log by itself, leftover or not.
func (l *Log) Summarize(name logdir.Name) (Content, error) {
	c := Content{First: -1, Next: name.Offset, CutFrom: -1}
	open, err := l.openAlone(logdir.Segment{Base: name.Offset, Leftover: name.Leftover})
	if err != nil {
		return c, err
	}
	defer open.Close()
	spans := open.Scan()
	defer spans.Close()
	for spans.Next() {
		c.add(&spans.Span, open.Size)
	}
	if err := spans.Err(); err != nil {
		return c, fmt.Errorf("%s: %w", open.Path, err)
	}
	return c, nil
}

func (c *Content) add(span *segment.Span, fileSize int64) {
	if span.Readable() {
		if c.First < 0 {
			c.First = span.Batch.BaseOffset()
		}
		c.Records, c.Bytes, c.Next = c.Records+span.Batch.DataRecords(c.Next-1), c.Bytes+span.Length, span.Batch.LastOffset()+1
		return
	}
	if c.CutFrom < 0 {
		c.CutFrom, c.KeptRecords, c.KeptBytes = c.Next, c.Records, c.Bytes
	}
	if padding := span.Cause == segment.Zeros && span.End() == fileSize; !padding && c.Fault == "" {
		c.Fault = fmt.Sprintf("it has %s at byte %d", span.Cause, span.Position)
	}
}
