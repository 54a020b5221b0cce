package rebuild

import (
	"errors"
	"math"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
)

// errEnough ends a scan early.
var errEnough = errors.New("enough")

// run is batches that follow each other in a donor with nothing missing between them.
type run struct {
	content     overlay.Content
	first, last int64
	// Whether it begins and ends where the hole does.
	fromStart, toEnd bool
}

// fetch is what a donor has for a hole.
type fetch struct {
	runs []*run
	// agreeing counts the sides on which it has the same batch as we do. If it
	// has another batch there, it differs.
	agreeing        int
	differs         bool
	epochsConfirmed bool
}

// refill takes what each hole lacks from the first donor that has any of it.
func (l *logRepair) refill(holes []*hole) error {
	if len(l.Donors) > 0 {
		holes = append(l.lostStart(), holes...)
	}
	for _, h := range holes {
		if !h.losesOffsets() || h.undecodable || l.onlyPadding(h) {
			continue
		}
		if l.donors == nil {
			if err := l.findDonors(); err != nil {
				return err
			}
		}
		h.refusals = nil
		for _, d := range l.donors {
			if d.refusal != "" {
				h.refusals = append(h.refusals, d.refusal)
				continue
			}
			f, err := l.fetch(d, h)
			if err != nil {
				return err
			}
			if len(f.runs) > 0 && l.trusts(d, f, h) && l.fill(h, d, f.runs) {
				break
			}
		}
	}
	return nil
}

// trusts wants the copies to agree on both sides of the hole. One leader writes each
// offset once, so an epoch can stand in for a side that the donor lacks.
func (l *logRepair) trusts(d *donor, f *fetch, h *hole) bool {
	switch {
	case f.differs || f.agreeing < 2 && !f.epochsConfirmed:
		return false
	case f.agreeing == 2, f.agreeing == 1 && (h.before == nil || h.after == nil):
		return true
	}
	hasEpochs := l.epochAt(h, h.first) >= 0
	return hasEpochs && (f.agreeing == 1 || d.sameTopic)
}

func (l *logRepair) fetch(d *donor, h *hole) (*fetch, error) {
	f := &fetch{epochsConfirmed: true}
	from, until := h.first, h.last
	if h.before != nil {
		from = h.before.LastOffset()
	}
	if h.after != nil {
		until = h.after.LastOffset()
	}
	var open *run
	anchored := false // the donor's last batch was the one before the hole
	for _, s := range d.segments {
		if s.NextBase > 0 && s.NextBase <= from || s.Base > until {
			continue
		}
		source := overlay.FileAt{FS: d.partition.Dir.FS, Path: d.partition.File(s.Name(logdir.Log))}
		err := scan(d.partition, s, 0, func(span *scanner) error {
			b := span.Batch
			switch {
			case span.Cause != segment.Good:
				open, anchored = nil, false
			case b.LastOffset() < from:
			case b.LastOffset() < h.first:
				anchored = f.compare(b, h.before)
			case b.LastOffset() <= h.last && b.BaseOffset() >= h.first:
				if open != nil && !l.follows(b, open.last) {
					open = nil
				}
				if open == nil {
					open = &run{first: b.BaseOffset(), fromStart: b.BaseOffset() == h.first || anchored && l.follows(b, h.first-1)}
					f.runs, anchored = append(f.runs, open), false
				}
				open.add(overlay.Part{From: source, At: span.Position, Length: span.Length}, b.LastOffset(), h)
				f.epochsConfirmed = f.epochsConfirmed && b.LeaderEpoch() == l.epochAt(h, b.BaseOffset())
			default:
				if f.compare(b, h.after) && open != nil && l.follows(b, open.last) {
					open.toEnd = true
				}
				if b.LastOffset() >= until {
					return errEnough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			return nil, err
		}
	}
	return f, nil
}

// compare counts a donor's batch that lies where a neighbour of the hole does.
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
func (l *logRepair) follows(b batch.Batch, last int64) bool {
	return b.BaseOffset() == last+1 || b.Wrapper() || l.log.Compacted
}

func (r *run) add(p overlay.Part, last int64, h *hole) {
	if n := len(r.content) - 1; n >= 0 && r.content[n].From == p.From && r.content[n].At+r.content[n].Length == p.At {
		r.content[n].Length += p.Length
	} else {
		r.content = append(r.content, p)
	}
	r.last, r.toEnd = last, last == h.last
}

// fill replaces the hole, or as much of each end of it as the runs cover.
func (l *logRepair) fill(h *hole, d *donor, runs []*run) bool {
	var all overlay.Content
	for _, r := range runs {
		all = append(all, r.content...)
	}
	head, tail := runs[0], runs[len(runs)-1]
	if h.in.size+all.Size() > math.MaxInt32+h.length && h.length > 0 {
		return false
	}
	said := func(first, last int64, c overlay.Content) {
		l.step(refill, h.in.path, "copy %s (%s) from %s to byte %d", text.Offsets(first, last), text.Size(c.Size()), d.name, h.position).DiskBytes += h.length + 2*c.Size()
	}
	// Batches that take just the hole's bytes are what was there, whatever their offsets.
	if h.length > 0 && all.Size() == h.length || head == tail && head.fromStart && head.toEnd {
		if l.wasSegment(h) {
			return l.restoreSegment(h, d, head)
		}
		said(head.first, tail.last, all)
		l.replace(h.in, h.position, h.length, all)
		return true
	}
	if h.first < h.in.Base {
		return false // a part of a lost first segment has no place in the next
	}
	rest, filled := h.length, false
	if head.fromStart {
		said(head.first, head.last, head.content)
		l.replace(h.in, h.position, min(head.content.Size(), rest), head.content)
		rest, filled = max(rest-head.content.Size(), 0), true
	}
	if tail.toEnd {
		said(tail.first, tail.last, tail.content)
		n := min(tail.content.Size(), rest)
		l.replace(h.in, h.end()-n, n, tail.content)
		filled = true
	}
	return filled
}
