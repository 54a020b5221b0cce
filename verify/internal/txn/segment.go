package txn

import (
	"slices"

	"kafsck/format/batch"
)

// Segment is what one segment does to transactions, seen without the segments before it.
type Segment struct {
	Index IndexFile

	markers []marker
	open    openSet
	marked  map[int64]lastMarker
	damage  []Damage
}

// Damage is bad bytes that have taken batches.
type Damage struct {
	// After and Before are the good offsets around it. Before is -1 at the segment's end.
	After, Before int64
	MayHideMarker bool
}

// lastMarker is a producer's latest marker.
type lastMarker struct {
	offset           int64
	coordinatorEpoch int32
}

// marker is one that the Tracker must see: an abort, or a producer's first in
// the segment, which may end a transaction of an earlier segment. The other
// commits are settled at once, so memory does not grow with them.
type marker struct {
	producer, offset int64
	commit           bool
	previous         int64       // the producer's marker before, in this segment, or -1
	ends             Transaction // what this segment holds of it
	hasData          bool
	oldestOpen       int64 // the start of the oldest other transaction that is open in this segment
}

// Transactional reports whether the segment has a batch of a transaction.
func (s *Segment) Transactional() bool { return s.marked != nil }

// Add takes each transactional batch in turn.
func (s *Segment) Add(b batch.Batch) {
	if s.marked == nil {
		s.marked = map[int64]lastMarker{}
	}
	if b.Control() {
		s.addMarker(b)
	} else {
		s.addData(b)
	}
}

// AddDamage takes each stretch of bad bytes in turn.
func (s *Segment) AddDamage(d Damage) { s.damage = append(s.damage, d) }

func (s *Segment) addData(b batch.Batch) {
	t, isOpen := s.open.byProducer[b.ProducerID()]
	if isOpen && t.firstRecord >= 0 {
		return
	}
	if !isOpen {
		t = Transaction{Producer: b.ProducerID(), Epoch: b.ProducerEpoch(), First: b.BaseOffset(), Began: b.MaxTimestamp(), firstRecord: -1}
		s.Index.noteStart(t.First)
	}
	if b.Count() > 0 {
		t.firstRecord = b.BaseOffset()
	}
	s.open.put(t)
}

func (s *Segment) addMarker(b batch.Batch) {
	read, ok := b.Marker()
	if !ok {
		return
	}
	m := marker{producer: b.ProducerID(), offset: b.BaseOffset(), commit: read.Commit, previous: -1}
	m.ends, m.hasData = s.open.byProducer[m.producer]
	delete(s.open.byProducer, m.producer)
	if before, marked := s.marked[m.producer]; marked {
		m.previous = before.offset
	}
	s.marked[m.producer] = lastMarker{m.offset, read.CoordinatorEpoch}
	if !m.commit || m.previous < 0 {
		m.oldestOpen = s.open.firstOffset()
		s.markers = append(s.markers, m)
	}
}

// lastDamageBefore is the good offset before the latest damage that precedes an offset, or -1.
func (s *Segment) lastDamageBefore(offset int64) int64 {
	at, _ := slices.BinarySearchFunc(s.damage, offset, func(d Damage, offset int64) int {
		if d.After < offset {
			return -1
		}
		return 1
	})
	if at == 0 {
		return -1
	}
	return s.damage[at-1].After
}

func (s *Segment) inDamage(offset int64) bool {
	return slices.ContainsFunc(s.damage, func(d Damage) bool { return offset > d.After && (offset < d.Before || d.Before < 0) })
}
