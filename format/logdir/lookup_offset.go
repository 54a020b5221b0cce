package logdir

import (
	"fmt"
	"math"

	"kafsck/format/segment"
)

// answered is an answer with all the offsets that it holds for.
type answered struct {
	Location
	from, to int64
}

// Offset finds the batch that holds an offset, by the headers alone: compaction
// may have taken that one record out of it.
func (s *Search) Offset(offset int64) (Location, error) {
	if offset < s.start() || offset >= s.beyond || len(s.segments) == 0 || s.to < len(s.segments) && offset >= s.segments[s.to].Base {
		return newLocation(OutOfRange), nil
	}
	if s.recent.from <= offset && offset < s.recent.to {
		return s.recent.Location, nil
	}
	return s.scanToOffset(s.floor(offset), offset)
}

// offsetScan is a lookup by offset under way.
type offsetScan struct {
	*Search
	offset   int64
	lastGood int64
	damage   *Location // bad bytes since lastGood
	// reach is how many offsets after lastGood the damage can account for.
	reach int64
	next  *Location // the first good batch that reaches the offset
	end   Location  // where the data that was passed ends
}

func (s *Search) scanToOffset(floor int, offset int64) (Location, error) {
	scan := offsetScan{Search: s, offset: offset, lastGood: s.segments[floor].Base - 1}
	var steps []Step
	for i := floor; i < len(s.segments) && scan.next == nil; i++ {
		v, err := s.visit(i)
		if err != nil {
			return Location{}, err
		}
		c := v.seeker.FromOffset(offset)
		scan.lastGood = max(scan.lastGood, min(c.LastOffset(), offset-1))
		scan.end = newLocation(Gap)
		scan.end.Path, scan.end.Position = v.files.Path, c.End()
		step, err := s.scan(v, c, func() (bool, error) { return scan.span(v, c) })
		if err != nil {
			return Location{}, err
		}
		steps = append(steps, step)
	}
	l := scan.answer()
	if l.Steps = steps; l.Status == Damaged {
		if err := s.complete(&l, floor); err != nil {
			return l, err
		}
	}
	scan.remember(l, s.segments[floor])
	return l, nil
}

// remember notes the later offsets that have the same answer.
func (o *offsetScan) remember(l Location, floor Segment) {
	l.Steps = nil
	recent := answered{l, o.offset, o.offset + 1}
	switch {
	case l.Status == OutOfRange:
		o.beyond = min(o.beyond, o.offset)
	case l.Status == Found:
		recent.from, recent.to = max(l.BaseOffset, floor.Base), l.Batch.LastOffset()+1
	case l.Status == Damaged && l.NextGoodOffset >= 0:
		recent.to = l.NextGoodOffset
	}
	if floor.NextBase != 0 {
		recent.to = min(recent.to, floor.NextBase)
	}
	o.recent = recent
}

func (o *offsetScan) span(v *visited, c *segment.Cursor) (more bool, err error) {
	switch {
	case c.Readable() && c.Batch.LastOffset() >= o.offset:
		next, err := o.batchLocation(v, c)
		o.next = &next
		return false, err
	case c.Readable():
		o.lastGood, o.damage, o.reach, o.end.Position = c.Batch.LastOffset(), nil, 0, c.End()
	case v.Base <= o.offset && v.loses(c, o.lastGood):
		if o.damage == nil {
			damage := spanLocation(Damaged, v, c)
			o.damage, damage.LastGoodOffset = &damage, o.lastGood
		}
		o.reach += offsetsIn(v, c, o.lastGood)
	}
	return true, nil
}

// offsetsIn is how many offsets bad bytes may have held.
func offsetsIn(v *visited, c *segment.Cursor, lastGood int64) int64 {
	switch b := c.Batch; {
	case b.Plausible() && !b.Wrapper():
		return b.LastOffset() - b.BaseOffset() + 1
	case v.seeker.End > lastGood+1:
		return min(v.seeker.End-lastGood-1, math.MaxInt32)
	}
	return math.MaxInt32
}

func (o *offsetScan) answer() Location {
	if o.next == nil {
		o.logEnd = max(o.lastGood+1, o.segments[len(o.segments)-1].Base)
	}
	switch {
	case o.next != nil && o.next.BaseOffset <= o.offset:
		return *o.next
	case o.next != nil && o.damage != nil:
		o.damage.NextGoodOffset = o.next.BaseOffset
		return *o.damage
	case o.next != nil:
		o.next.Status = Gap
		return *o.next
	case o.damage != nil && (o.offset < o.logEnd || o.offset-o.lastGood <= o.reach):
		return *o.damage
	case o.offset < o.logEnd:
		return o.end
	}
	return newLocation(OutOfRange)
}

// complete gives bad bytes their whole extent, and looks in earlier segments
// for the last good offset where they begin their own.
func (s *Search) complete(l *Location, segment int) error {
	if err := s.widen(l, segment); err != nil || l.LastGoodOffset >= s.segments[segment].Base {
		return err
	}
	l.LastGoodOffset = -1
	for i := segment - 1; i >= 0 && l.LastGoodOffset < 0; i-- {
		ends, err := s.ends(i)
		if err != nil {
			return err
		}
		l.LastGoodOffset = ends.LastOffset
	}
	return nil
}

// Position finds the batch or the bad bytes that hold a byte of a .log. The
// Search must have just one segment.
func (s *Search) Position(position int64) (Location, error) {
	if s.to-s.from != 1 {
		return Location{}, fmt.Errorf("%s: has %d segments, and a position is a byte of one: give that segment's .log", s.partition.Path, s.to-s.from)
	}
	v, err := s.visit(s.from)
	if err != nil || position >= v.seeker.Size {
		return newLocation(OutOfRange), err
	}
	c := v.seeker.FromPosition(position)
	l, lastGood := newLocation(OutOfRange), c.LastOffset()
	step, err := s.scan(v, c, func() (more bool, err error) {
		switch {
		case c.End() <= position:
			lastGood = c.LastOffset()
			return true, nil
		case c.Readable():
			l, err = s.batchLocation(v, c)
		case !v.harmless(c, lastGood):
			l = spanLocation(Damaged, v, c)
		}
		return false, err
	})
	if err == nil && l.Status == Damaged {
		err = s.findNeighbours(&l, s.from, lastGood)
	}
	l.Steps = []Step{step}
	return l, err
}

// findNeighbours fills in the good offsets on both sides of bad bytes.
func (s *Search) findNeighbours(l *Location, segment int, lastGood int64) error {
	after, err := s.scanToOffset(segment, lastGood+1)
	if err != nil {
		return err
	}
	l.LastGoodOffset, l.NextGoodOffset = lastGood, max(after.NextGoodOffset, after.BaseOffset)
	return s.complete(l, segment)
}
