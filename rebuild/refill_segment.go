package rebuild

import (
	"cmp"
	"math"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// firstOrphan is the lowest base, among a hole's offsets, of an index whose .log is gone.
func (l *logRepair) firstOrphan(h *hole) (base int64, found bool) {
	for _, f := range l.found(verify.OrphanIndex) {
		if base := offsetInName(f.Path); h.covers(base) {
			return base, true
		}
	}
	return 0, false
}

// lostStart is the hole, if any, that a lost first .log leaves. Retention can leave
// the same indexes behind, but it moves the first leader epoch up.
func (l *logRepair) lostStart() []*hole {
	s := l.surveys[l.segments[0].Base]
	if s == nil || s.first == nil || len(l.epochs) == 0 {
		return nil
	}
	h := &hole{in: s, first: l.epochs[0].StartOffset, last: s.Base - 1, after: s.first, next: s.firstOffset}
	base, found := l.firstOrphan(h)
	if h.first = base; !found {
		return nil
	}
	return []*hole{h}
}

// wasSegment reports missing offsets that had a file of their own.
func (l *logRepair) wasSegment(h *hole) bool {
	if base, found := l.firstOrphan(h); found && base == h.first && h.length == 0 {
		return true
	}
	return h.length == 0 && h.position == h.in.size && h.in.size > 0 && !h.atLogEnd() && !h.indexed()
}

func (l *logRepair) restoreSegment(h *hole, d *donor, r *run) bool {
	restored := logdir.Segment{Base: h.first}
	path := l.partition.File(restored.Name(logdir.Log))
	info, err := l.changes.Stat(h.in.path)
	if err != nil || r.content.Size() > math.MaxInt32 || l.changes.Put(path, r.content, durable.AttrsOf(info)) != nil {
		return false
	}
	step := l.step(refill, path, "restore the segment, with %s (%s) from %s", text.Offsets(r.first, r.last), text.Size(r.content.Size()), d.name)
	step.DiskBytes, l.resized[restored.Base] = 2*r.content.Size(), true

	l.segments = append(slices.Clone(l.segments), restored)
	slices.SortFunc(l.segments, func(a, b logdir.Segment) int { return cmp.Compare(a.Base, b.Base) })
	for i, next := range l.segments[1:] {
		l.segments[i].NextBase = next.Base
	}
	if l.edits[h.in] == nil {
		l.edits[h.in] = []overlay.Edit{} // so that it is surveyed again, within its new bounds
	}
	return true
}
