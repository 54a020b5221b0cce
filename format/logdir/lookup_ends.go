package logdir

import (
	"cmp"
	"math"
	"slices"

	"kafsck/format/segment"
)

// Ends describes the first and the last good batch of a stretch of a log.
// Offsets, timestamps and epochs are -1 where there is none.
type Ends struct {
	FirstOffset, LastOffset int64
	// Each timestamp is the largest in its batch.
	FirstTimestamp, LastTimestamp int64
	FirstEpoch, LastEpoch         int32
	// Size is that of the .log files.
	Size int64
	// Damaged is set where bad bytes were met. Most are not, as little is read.
	Damaged bool
}

func noEnds() Ends {
	return Ends{FirstOffset: -1, LastOffset: -1, FirstTimestamp: -1, LastTimestamp: -1, FirstEpoch: -1, LastEpoch: -1}
}

// SegmentEnds reads both ends of Segments()[i]. Beside an error it returns what is known.
func (s *Search) SegmentEnds(i int) (Ends, error) {
	ends, err := s.ends(s.from + i)
	if err != nil {
		ends.Size, _ = s.size(s.Segments()[i : i+1])
	}
	return ends, err
}

// Ends reads both ends of the log: the batch at the log start, and the last.
// Range then needs no more reading. Beside an error it returns what is known.
func (s *Search) Ends() (Ends, error) {
	ends, err := s.logEnds()
	size, sizeErr := s.size(s.Segments())
	ends.Size = size
	return ends, cmp.Or(err, sizeErr)
}

func (s *Search) size(segments []Segment) (size int64, failed error) {
	for _, seg := range segments {
		info, err := s.partition.Dir.FS.Stat(s.partition.File(seg.Name(Log)))
		if failed = cmp.Or(failed, err); err == nil {
			size += info.Size()
		}
	}
	return size, failed
}

func (s *Search) logEnds() (Ends, error) {
	ends := noEnds()
	for i := s.to - 1; i >= s.from && ends.LastOffset < 0; i-- {
		if err := s.readLast(i, &ends); err != nil {
			return ends, err
		}
	}
	if s.to == len(s.segments) && s.to > 0 {
		s.logEnd = max(ends.LastOffset+1, s.segments[s.to-1].Base)
	}
	if ends.LastOffset < s.start() {
		damaged := ends.Damaged
		ends = noEnds()
		ends.Damaged = damaged
	}
	for i := max(s.floor(s.start()), s.from); i < s.to && ends.FirstOffset < 0 && ends.LastOffset >= 0; i++ {
		if err := s.readFirst(i, s.start(), &ends); err != nil {
			return ends, err
		}
	}
	return ends, nil
}

func (s *Search) ends(i int) (Ends, error) {
	ends := noEnds()
	err := s.readLast(i, &ends)
	if err == nil {
		ends.Size = s.visited[i].seeker.Size
		err = s.readFirst(i, s.segments[i].Base, &ends)
	}
	return ends, err
}

func (s *Search) readFirst(i int, offset int64, ends *Ends) error {
	return s.scanWritten(i, offset, ends, func(v *visited, c *segment.Cursor) (more bool, err error) {
		if c.Batch.LastOffset() < offset {
			return true, nil
		}
		ends.FirstTimestamp, ends.FirstEpoch = c.Batch.MaxTimestamp(), believedEpoch(&c.Span, -1)
		ends.FirstOffset, err = s.firstOffset(v, c)
		return false, err
	})
}

func (s *Search) readLast(i int, ends *Ends) error {
	return s.scanWritten(i, math.MaxInt64, ends, func(_ *visited, c *segment.Cursor) (bool, error) {
		ends.LastOffset, ends.LastTimestamp, ends.LastEpoch = c.Batch.LastOffset(), c.Batch.MaxTimestamp(), believedEpoch(&c.Span, ends.LastEpoch)
		return true, nil
	})
}

func believedEpoch(span *segment.Span, otherwise int32) int32 {
	switch {
	case span.Cause == segment.Good:
		return span.Batch.LeaderEpoch()
	case span.Mended != nil:
		return span.Mended.LeaderEpoch()
	}
	return otherwise
}

// scanWritten visits the good batches from an offset on, and leaves a preallocated tail unread.
func (s *Search) scanWritten(i int, offset int64, ends *Ends, visit func(*visited, *segment.Cursor) (bool, error)) error {
	v, err := s.visit(i)
	if err != nil {
		return err
	}
	seeker := segment.Seeker{Segment: v.seeker.Segment, Offsets: v.seeker.Offsets}
	if v.NextBase == 0 {
		seeker.Size = seeker.Written()
	}
	c, met := seeker.FromOffset(offset), false
	_, err = s.scan(v, c, func() (bool, error) {
		if c.Readable() {
			return visit(v, c)
		}
		if !met && v.loses(c, c.LastOffset()) {
			met, ends.Damaged = true, true
			s.met = append(s.met, metDamage{spanLocation(Damaged, v, c), i, c.LastOffset()})
		}
		return true, nil
	})
	return err
}

// metDamage is the first bad span at one end of a segment.
type metDamage struct {
	Location
	segment  int
	lastGood int64
}

// DamageAtEnds returns the first bad bytes at each end that Ends and SegmentEnds have read, in the log's order.
func (s *Search) DamageAtEnds() (found []Location, failed error) {
	met := slices.SortedFunc(slices.Values(s.met), func(a, b metDamage) int {
		return cmp.Or(cmp.Compare(a.segment, b.segment), cmp.Compare(a.Position, b.Position))
	})
	for _, m := range met {
		failed = cmp.Or(failed, s.findNeighbours(&m.Location, m.segment, m.lastGood))
		found = append(found, m.Location)
	}
	return slices.CompactFunc(found, func(a, b Location) bool { return a.Path == b.Path && a.Position == b.Position }), failed
}
