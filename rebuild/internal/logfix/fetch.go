package logfix

import (
	"math"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/overlay"
)

// run is batches that follow each other in a donor with nothing missing between them.
type run struct {
	content     overlay.Content
	first, last int64
	// Whether it begins and ends where the damaged range does.
	fromStart, toEnd bool
}

func (r *run) add(file overlay.FileAt, span *segment.Span) {
	if n := len(r.content) - 1; n >= 0 && r.content[n].From == file && r.content[n].At+r.content[n].Length == span.Position {
		r.content[n].Length += span.Length
	} else {
		r.content = append(r.content, overlay.Part{From: file, At: span.Position, Length: span.Length})
	}
	r.last = span.Batch.LastOffset()
}

// fetch is what a donor has for a damaged range.
type fetch struct {
	log    *draftLog
	wanted *damagedRange
	from   *donor.Copy

	runs []*run
	// agreeing counts the sides on which it has the same batch as we do. If it
	// has another batch there, it differs.
	agreeing        int
	differs         bool
	epochsConfirmed bool

	open *run
	// anchored is set where the donor's latest batch was the one before the range.
	anchored bool
}

func fetchFor(l *draftLog, r *damagedRange, from *donor.Copy) (*fetch, error) {
	f := &fetch{log: l, wanted: r, from: from, epochsConfirmed: true}
	lowest, highest := r.first, r.last
	if r.before != nil {
		lowest = r.before.LastOffset()
	}
	if r.after != nil {
		highest = r.after.LastOffset()
	} else if r.overwroteEnd() {
		highest = math.MaxInt64
	}
	for _, s := range from.Segments {
		if s.NextBase > 0 && s.NextBase <= lowest || s.Base > highest {
			continue
		}
		file := fileOf(from, s)
		err := Scan(from.Log, s, func(span *segment.Scanner) error {
			switch {
			case span.Cause != segment.Good:
				f.open, f.anchored = nil, false
			case span.Batch.LastOffset() >= lowest:
				if f.take(file, &span.Span); span.Batch.LastOffset() >= highest {
					return errEnough
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func fileOf(c *donor.Copy, s logdir.Segment) overlay.FileAt {
	return overlay.FileAt{FS: c.Log.Dir.FS, Path: c.Log.File(s.Name(logdir.Log))}
}

func (f *fetch) take(file overlay.FileAt, span *segment.Span) {
	b, r := span.Batch, f.wanted
	switch {
	case b.LastOffset() < r.first:
		f.anchored = f.compare(b, r.before)
	case (b.LastOffset() <= r.last || f.fitsEnd(span)) && b.BaseOffset() >= r.first:
		if f.open == nil || !f.follows(b, f.open.last) {
			f.open = &run{first: b.BaseOffset(), fromStart: b.BaseOffset() == r.first || f.anchored && f.follows(b, r.first-1)}
			f.runs, f.anchored = append(f.runs, f.open), false
		}
		f.open.add(file, span)
		f.open.toEnd = b.LastOffset() == r.last
		f.epochsConfirmed = f.epochsConfirmed && b.LeaderEpoch() == f.log.epochAt(r, b.BaseOffset())
	case f.compare(b, r.after) && f.open != nil && f.follows(b, f.open.last):
		f.open.toEnd = true
	}
}

// fitsEnd reports a batch that takes bytes which an overwritten end had, whatever its offsets.
func (f *fetch) fitsEnd(span *segment.Span) bool {
	r, taken := f.wanted, span.Length
	if f.open != nil {
		taken += f.open.content.Size()
	}
	return r.overwroteEnd() && taken <= r.length && (f.anchored || f.open != nil && f.follows(span.Batch, f.open.last))
}

// compare counts a donor's batch that lies where a neighbour of the range does.
func (f *fetch) compare(theirs, ours batch.Batch) (same bool) {
	if ours == nil || theirs.LastOffset() < ours.BaseOffset() || theirs.BaseOffset() > ours.LastOffset() {
		return false
	}
	if same = fingerprintOf(theirs) == fingerprintOf(ours); same {
		f.agreeing++
	}
	f.differs = f.differs || !same
	return same
}

// follows is false across a gap that compaction does not explain.
func (f *fetch) follows(b batch.Batch, last int64) bool {
	return b.BaseOffset() == last+1 || b.Wrapper() || f.log.Log.Compacted
}

// trustworthy wants the copies to agree on both sides of the range. One leader writes each
// offset once, so an epoch can stand in for a side that the donor lacks.
func (f *fetch) trustworthy() bool {
	r := f.wanted
	switch {
	case len(f.runs) == 0, f.differs, f.agreeing < 2 && !f.epochsConfirmed:
		return false
	case f.agreeing == 2, f.agreeing == 1 && (r.before == nil || r.after == nil):
		return true
	}
	hasEpochs := f.log.epochAt(r, r.first) >= 0
	return hasEpochs && (f.agreeing == 1 || f.from.SameTopic)
}
