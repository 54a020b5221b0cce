package verify

import (
	"math"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// transaction is the data batches of one producer since its last marker.
type transaction struct {
	first     int64 // where it began
	surviving int64 // its first batch that still has records, or -1
	began     int64 // a timestamp, or -1
	epoch     int16
}

// lastMarker is a producer's latest marker.
type lastMarker struct {
	offset           int64
	coordinatorEpoch int32
}

// markerEvent is a marker that the fold must see: an abort, or a producer's
// first in the segment, which may end a transaction of an earlier one. The
// other commits are settled in the scan, so memory does not grow with them.
type markerEvent struct {
	producer, offset int64
	commit           bool
	previous         int64       // the producer's marker before, in this segment, or -1
	ends             transaction // what this segment holds of it
	hasData          bool
	oldestOpen       int64 // the start of the oldest other transaction that is open in this segment
	damageAfter      int64 // the last good offset before the segment's latest damage, or -1
}

// segmentEvents is what a segment does to transactions, seen without the segments before it.
type segmentEvents struct {
	markers []markerEvent
	open    map[int64]transaction
	marked  map[int64]lastMarker
}

func (r *reader) transactional(b batch.Batch) {
	e, producer := &r.events, b.ProducerID()
	if e.open == nil {
		e.open, e.marked = map[int64]transaction{}, map[int64]lastMarker{}
	}
	t, isOpen := e.open[producer]
	if !b.Control() {
		if isOpen && t.surviving >= 0 {
			return
		}
		if !isOpen {
			t = transaction{first: b.BaseOffset(), surviving: -1, began: b.MaxTimestamp(), epoch: b.ProducerEpoch()}
			if _, named := r.aborts.ahead[t.first]; named {
				r.aborts.ahead[t.first] = true
			}
		}
		if b.Count() > 0 {
			t.surviving = b.BaseOffset()
		}
		e.open[producer] = t
		return
	}

	marker, ok := b.Marker()
	if !ok {
		return
	}
	delete(e.open, producer)
	before, marked := e.marked[producer]
	e.marked[producer] = lastMarker{b.BaseOffset(), marker.CoordinatorEpoch}
	if marker.Commit && marked {
		return
	}
	event := markerEvent{
		producer: producer, offset: b.BaseOffset(), commit: marker.Commit, previous: -1,
		ends: t, hasData: isOpen, oldestOpen: oldest(e.open), damageAfter: r.damageAfter(),
	}
	if marked {
		event.previous = before.offset
	}
	e.markers = append(e.markers, event)
}

func oldest(open map[int64]transaction) int64 {
	first := int64(math.MaxInt64)
	for _, t := range open {
		first = min(first, t.first)
	}
	return first
}

// damageAfter is the last offset known to lie before the segment's latest damage, or -1.
func (s *scanned) damageAfter() int64 {
	for i := len(s.stretches) - 1; i >= 0; i-- {
		if bad := s.stretches[i]; bad.losesBatches() {
			return max(bad.LastGoodOffset, s.Base-1)
		}
	}
	return -1
}

// continuedBy joins a transaction from earlier segments with its batches in this one.
func (t transaction) continuedBy(later transaction) transaction {
	if t.surviving < 0 {
		t.surviving = later.surviving
	}
	if t.began < 0 {
		t.began = later.began
	}
	return t
}

func (s *stretch) mayHideMarker() bool {
	return s.losesBatches() && (s.all.Spans > 1 || !s.only(segment.BadCRC) || s.header.MayBeMarker())
}
