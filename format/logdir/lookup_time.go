package logdir

import (
	"cmp"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// Time finds the first record, by offset, whose timestamp reaches a time.
//
// A broker passes over a segment on the word of its last .timeindex entry. That
// file may be cut, so this scans from that entry to the segment's end.
func (s *Search) Time(timestamp int64) (Location, error) {
	var steps []Step
	for i := max(s.floor(s.start()), s.from); i < s.to; i++ {
		if v := s.visited[i]; v != nil && v.maxTime < timestamp {
			continue
		}
		l, step, err := s.timeIn(i, timestamp)
		if steps = append(steps, step); err != nil || l.Status != OutOfRange {
			l.Steps = steps
			return l, err
		}
	}
	l := newLocation(OutOfRange)
	l.Steps = steps
	return l, nil
}

// timeScan is a lookup by time under way in one segment.
type timeScan struct {
	*Search
	timestamp int64
	lastGood  int64
	// Offsets up to vouched are deleted, or are too early by the .timeindex.
	vouched int64
	timed   bool      // a batch had a timestamp
	damage  *Location // bad bytes since lastGood
	answer  Location
}

func (s *Search) timeIn(i int, timestamp int64) (Location, Step, error) {
	v, err := s.visit(i)
	if err != nil {
		return Location{}, Step{}, err
	}
	c, whole := s.timeCursor(v, timestamp)
	scan := timeScan{Search: s, timestamp: timestamp, lastGood: c.LastOffset(), vouched: s.logStart - 1, answer: newLocation(OutOfRange)}
	if c.ByTime.Slot >= 0 && c.ByTime.Wrong == nil {
		scan.vouched = max(scan.vouched, c.ByTime.Entry.Offset)
	}
	step, err := s.scan(v, c, func() (bool, error) { return scan.span(v, c) })
	if err != nil {
		return Location{}, step, err
	}
	if v.seeker.Times != nil {
		s.distrust(v, TimeIndex, cmp.Or(v.seeker.Times.Err(), c.ByTime.Wrong))
	} else if scan.timed {
		s.distrust(v, TimeIndex, v.absence())
	}
	switch {
	case scan.answer.Status == Damaged:
		err = s.complete(&scan.answer, i)
	case scan.answer.Status != OutOfRange:
	case scan.damage != nil && (v.NextBase == 0 || scan.mayHide(v.NextBase)):
		scan.answer = *scan.damage
		err = s.findNeighbours(&scan.answer, i, scan.lastGood)
	case whole:
		v.maxTime = min(c.MaxTimestamp, timestamp-1)
	default:
		v.maxTime = timestamp - 1
	}
	return scan.answer, step, err
}

// timeCursor starts at the log start where that is later than the time. Only a
// whole cursor knows the segment's largest timestamp in the end.
func (s *Search) timeCursor(v *visited, timestamp int64) (c *segment.Cursor, whole bool) {
	c = v.seeker.FromTime(timestamp)
	if c.LastOffset()+1 >= s.logStart || c.Err() != nil {
		return c, true
	}
	later := v.seeker.FromOffset(s.logStart)
	if later.End() <= c.End() {
		later.Close()
		return c, true
	}
	c.Close()
	later.ByTime = c.ByTime
	return later, false
}

// mayHide reports whether the answer could be an offset that was lost before next.
func (t *timeScan) mayHide(next int64) bool { return next-1 > max(t.lastGood, t.vouched) }

func (t *timeScan) span(v *visited, c *segment.Cursor) (more bool, err error) {
	if !c.Readable() {
		if t.damage == nil && v.loses(c, t.lastGood) {
			damage := spanLocation(Damaged, v, c)
			t.damage, damage.LastGoodOffset = &damage, t.lastGood
		}
		return true, nil
	}
	if t.damage != nil {
		if t.damage.NextGoodOffset, err = t.firstOffset(v, c); err != nil || t.mayHide(t.damage.NextGoodOffset) {
			t.answer = *t.damage
			return false, err
		}
	}
	t.damage, t.timed = nil, t.timed || c.Batch.MaxTimestamp() >= 0
	if c.Batch.MaxTimestamp() >= t.timestamp && c.Batch.LastOffset() >= t.logStart {
		if err := t.searchBatch(v, c); err != nil || t.answer.Status != OutOfRange {
			return false, err
		}
	}
	t.lastGood = c.Batch.LastOffset()
	return true, nil
}

// searchBatch may find nothing: the record that gave the batch its timestamp can be gone.
func (t *timeScan) searchBatch(v *visited, c *segment.Cursor) error {
	offset, timestamp := int64(-1), int64(-1)
	malformed, err := t.records(v, c, func(r *batch.Record) bool {
		if r.Timestamp >= t.timestamp && r.Offset >= t.logStart {
			offset, timestamp = r.Offset, r.Timestamp
		}
		return offset < 0
	})
	switch {
	case err != nil:
	case malformed:
		t.answer = spanLocation(Damaged, v, c)
		t.answer.Cause, t.answer.LastGoodOffset, t.answer.NextGoodOffset = segment.Garbage, t.lastGood, c.Batch.LastOffset()+1
	case offset >= 0:
		t.answer, err = t.batchLocation(v, c)
		t.answer.Offset, t.answer.Timestamp = offset, timestamp
	}
	return err
}
