package logfix

import (
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// finder finds the damaged ranges, in the segments that the findings point to.
type finder struct {
	*draftLog
	hasDonors bool
	// By segment base: which to scan, in which missing offsets count as damage, and which have offsets out of order.
	damaged, gapsIn, misnumbered map[int64]bool
}

func newFinder(l *draftLog, hasDonors bool) *finder {
	f := &finder{draftLog: l, hasDonors: hasDonors, damaged: map[int64]bool{}, gapsIn: map[int64]bool{}, misnumbered: map[int64]bool{}}
	for _, found := range l.Findings {
		if bearsOnLog(found) {
			f.mark(found)
		}
	}
	return f
}

func (f *finder) mark(found *verify.Finding) {
	base := f.segmentAt(plan.OffsetInName(found.Path)).Base
	switch {
	case found.Remedy == verify.RemedyLowerCheckpoint:
		base = f.active().Base
	case found.Remedy == verify.RemedyRefill:
		f.gapsIn[base] = true
	case found.Code == verify.BadOffset:
		f.misnumbered[base] = true
	case found.Code == verify.BadRecords:
		f.undecodable[found.Bytes.NextGoodOffset-1] = true
	}
	f.damaged[base] = f.damaged[base] || f.Selects(base)
}

// ranges scans the damaged segments, and finds the neighbours that lie in other ones.
func (f *finder) ranges() (all []*damagedRange, err error) {
	for i, each := range f.view.Segments {
		if !f.damaged[each.Base] {
			continue
		}
		s, err := f.scanOf(i)
		if err != nil {
			return nil, err
		}
		for _, r := range s.ranges {
			if err := f.findNeighbours(r, i); err != nil {
				return nil, err
			}
		}
		all = append(all, s.ranges...)
	}
	return all, nil
}

// damagedScans lists the scans that ranges has made, less those of mere neighbours.
func (f *finder) damagedScans() (scans []*segmentScan) {
	for _, each := range f.view.Segments {
		if s := f.scans[each.Base]; s != nil && f.damaged[s.Base] {
			scans = append(scans, s)
		}
	}
	return scans
}

// scanOf scans a segment, or returns the last scan if it has not been edited since.
func (f *finder) scanOf(i int) (*segmentScan, error) {
	which := f.view.Segments[i]
	if s := f.scans[which.Base]; s != nil && s.NextBase == which.NextBase {
		return s, nil
	}
	s, err := f.scan(which)
	if err != nil {
		return nil, err
	}
	if s.unclosed != nil {
		s.unclosed.last = f.endOf(s) - 1
	} else {
		f.findLostEnd(s)
	}
	if i == 0 {
		f.findLostStart(s)
	}
	f.scans[s.Base] = s
	return s, nil
}

// scan skips to the tail of a segment that is only torn, as after most crashes.
func (f *finder) scan(which logdir.Segment) (*segmentScan, error) {
	if tornAt := f.onlyTornAt(which); tornAt > 0 {
		s, err := scanSegment(f.draftLog, which, false, tornAt)
		if err != nil || len(s.ranges) == 1 && s.unclosed != nil && s.unclosed.position == tornAt {
			return s, err
		}
	}
	return scanSegment(f.draftLog, which, f.gapsIn[which.Base], 0)
}

// onlyTornAt is where the torn end of an unedited segment begins, or 0 if anything else is wrong with its batches.
func (f *finder) onlyTornAt(which logdir.Segment) (position int64) {
	if f.gapsIn[which.Base] || f.Moved(which.Base) {
		return 0
	}
	for _, found := range f.Findings {
		switch {
		case found.Bytes == nil || plan.OffsetInName(found.Path) != which.Base:
		case found.Code != verify.TornBatch || position > 0:
			return 0
		default:
			position = found.Bytes.Position
		}
	}
	return position
}

// findLostEnd adds a range for the offsets that a segment lacks after its last batch.
func (f *finder) findLostEnd(s *segmentScan) {
	r := s.rangeAt(s.size)
	if r.last = f.endOf(s) - 1; !r.losesOffsets() {
		return
	}
	_, orphaned := firstOrphan(f.Partition, r)
	r.witnessed = orphaned || r.indexed()
	if s.NextBase == 0 {
		// A clean stop names the end in several files, so one alone may just be wrong.
		checkpointed, snapshotted := f.view.Acknowledged > r.first && !f.Dir.Bare, f.newestSnapshot().Offset > r.first
		r.witnessed = checkpointed && (snapshotted || r.witnessed || !f.cleanShutdown()) || snapshotted && (r.witnessed || f.Dir.Bare)
	}
	if r.witnessed || s.NextBase > 0 && f.gapsIn[s.Base] || f.hasDonors && (s.NextBase == 0 || !f.Log.Compacted) {
		s.ranges = append(s.ranges, r)
	}
}

// findLostStart adds the range that a lost first .log leaves. Retention can leave
// the same indexes behind, but it moves the log start up first.
func (f *finder) findLostStart(s *segmentScan) {
	r := &damagedRange{in: s, last: s.Base - 1, after: s.first, next: max(s.firstOffset, s.Base), witnessed: true}
	base, found := firstOrphan(f.Partition, r)
	if r.first = base; found && f.LogStart() < s.Base && !f.IsRemote(base, r.last) {
		s.ranges = slices.Insert(s.ranges, 0, r)
	}
}

// firstOrphan is the lowest base, among a range's offsets, of an index whose .log is gone.
func firstOrphan(p *plan.Partition, r *damagedRange) (base int64, found bool) {
	for _, f := range p.Found(verify.OrphanIndex) {
		if base := plan.OffsetInName(f.Path); r.covers(base) && (plan.IsAlarm(f) || base >= r.in.Base) {
			return base, true
		}
	}
	return 0, false
}

// endOf is where the segment's offsets are known to have ended.
func (f *finder) endOf(s *segmentScan) int64 {
	if s.NextBase > 0 {
		return s.NextBase
	}
	end, r := max(f.view.Acknowledged, f.newestSnapshot().Offset), s.unclosed
	if r == nil || f.cleanShutdown() && end > r.first {
		return end
	}
	// The checkpoints lag behind a crash, and a whole batch was most likely acknowledged.
	next := r.first
	for _, span := range r.spans {
		b := span.Batch
		whole := span.Cause == segment.BadCRC || span.Readable()
		if !whole || !b.Plausible() || b.BaseOffset() != next || b.LastOffset()-b.BaseOffset() >= max(int64(b.Count()), 1) {
			break
		}
		next = b.LastOffset() + 1
	}
	return max(end, next)
}

func (f *finder) findNeighbours(r *damagedRange, at int) error {
	for i := at - 1; i >= 0 && r.before == nil; i-- {
		s, err := f.scanOf(i)
		if err != nil {
			return err
		}
		r.before = s.last
	}
	for i := at + 1; i < len(f.view.Segments) && r.after == nil; i++ {
		s, err := f.scanOf(i)
		if err != nil {
			return err
		}
		if r.after = s.first; s.first != nil {
			r.next = s.firstOffset
		}
	}
	return nil
}
