package replica

import "kafsck/format/batch"

// merge walks both logs in order of offset.
type merge struct {
	*Report
	a, b *side
	// forked is set once the two have provably different histories.
	forked bool
	// disputedEnd follows a batch that both hold, but whose epoch rose on one side only.
	disputedEnd int64
}

func (m *merge) run() {
	for a, b := m.a, m.b; a.head != nil || b.head != nil; {
		switch x, y := a.head, b.head; {
		case x != nil && y != nil && x.first != y.first && x.crc == y.crc && m.displaced() != nil:
			m.displaced().markBadOffset()
		case y == nil || x != nil && x.last < y.first:
			m.alone(a, b)
			a.advance()
		case x == nil || y.last < x.first:
			m.alone(b, a)
			b.advance()
		case x.first == y.first && x.last == y.last:
			m.pair(x, y)
			a.advance()
			b.advance()
		default:
			// Not even the cleaner moves a batch's bounds.
			m.fork(OtherContent, min(a.first(), b.first()))
			earlier := a
			if y.last < x.last {
				earlier = b
			}
			earlier.credit(Conflict, earlier.records())
			earlier.advance()
		}
	}
}

// displaced returns the side whose batch is the other's under a raised offset, or
// nil. In a log's last batch, only a checkpoint or the other replica can show that.
func (m *merge) displaced() *side {
	low, high := m.a, m.b
	if low.head.first > high.head.first {
		low, high = high, low
	}
	x, y := low.head, high.head
	if x.size != y.size || x.epoch != y.epoch || x.wrapper || x.first != low.previous+1 || x.first != high.previous+1 || high.afterDamage {
		return nil
	}
	// Twins can be written within a millisecond, and the cleaner may have taken the first.
	const mostInAMillisecond = 1 << 14
	if x.producer >= 0 && !x.control || m.Policy == NotCompacted || y.first-x.first > mostInAMillisecond && x.maxTime >= 0 && y.first >= low.HighWatermark {
		return high
	}
	return nil
}

// pair judges two batches with the same bounds.
func (m *merge) pair(x, y *entry) {
	same := x.crc == y.crc && x.count == y.count && x.size == y.size
	switch epochsAgree := x.epoch == y.epoch || x.epoch < 0 || y.epoch < 0; {
	case same && epochsAgree:
	case same:
		if max(x.epoch, y.epoch) > max(m.a.previousEpoch, m.b.previousEpoch) {
			m.disputedEnd = x.last + 1
		}
		m.fork(OtherEpoch, m.a.first())
	case epochsAgree && m.cleaned(x, y):
		fuller, other := m.a, y
		if y.count > x.count || y.count == x.count && y.size > x.size {
			fuller, other = m.b, x
		}
		fuller.credit(Compaction, int64(fuller.head.count-other.count))
	case epochsAgree && !m.forked && sameOutcome(x, y):
		m.RewrittenMarkers++
	default:
		m.fork(OtherContent, min(m.a.first(), m.b.first()))
		m.a.credit(Conflict, m.a.records())
		m.b.credit(Conflict, m.b.records())
		return
	}
	m.Common++
}

// cleaned reports whether compaction explains why two batches differ. The
// cleaner keeps a batch's bounds and producer, drops records, and may stamp a delete horizon.
func (m *merge) cleaned(x, y *entry) bool {
	if m.Policy == NotCompacted && !x.deleteHorizon && !y.deleteHorizon {
		return false
	}
	if x.wrapper || y.wrapper {
		return x.wrapper == y.wrapper && x.size != y.size && (m.Policy == Compacted || x.maxTime == y.maxTime && x.maxTime >= 0)
	}
	if x.producer != y.producer || x.producerEpoch != y.producerEpoch || x.sequence != y.sequence || x.control != y.control {
		return false
	}
	return x.deleteHorizon || y.deleteHorizon || int64(min(x.count, y.count)) <= x.last-x.first
}

// sameOutcome reports two markers that both commit, or both abort, one producer's transaction.
func sameOutcome(x, y *entry) bool {
	if !x.control || !y.control || x.producer != y.producer || x.producer < 0 {
		return false
	}
	commitX, knownX := outcome(x)
	commitY, knownY := outcome(y)
	return knownX && knownY && commitX == commitY
}

// outcome finds what a marker says from its CRC, as a listing has no records.
// All of its bytes follow from the header, but for that and the coordinator's epoch.
func outcome(e *entry) (commit, known bool) {
	const maxCoordinatorEpoch = 10_000
	stamp := batch.Stamp{Timestamp: e.maxTime, ProducerID: e.producer, ProducerEpoch: e.producerEpoch}
	for epoch := int32(-1); epoch <= maxCoordinatorEpoch; epoch++ {
		for _, commit := range [...]bool{true, false} {
			if batch.NewMarker(e.first, batch.Marker{Commit: commit, CoordinatorEpoch: epoch}, stamp).CRC() == e.crc {
				return commit, true
			}
		}
	}
	return false, false
}

// alone judges a batch that the other side lacks.
func (m *merge) alone(s, other *side) {
	e := s.head
	if e.last < s.StartOffset {
		return // deleted, though its segment is still there
	}
	// Epochs never fall along a log, so the batch must fit between the other's.
	if e.epoch >= 0 && (e.epoch < other.previousEpoch || other.head != nil && other.head.epoch >= 0 && e.epoch > other.head.epoch) {
		m.fork(OtherEpoch, s.first())
	}
	reason := m.whyLacking(e, other)
	if reason == Conflict && m.Divergence == nil {
		m.diverge(map[bool]Difference{true: MissingInA, false: MissingInB}[other == m.a], s.first())
	}
	s.credit(reason, s.records())
}

func (m *merge) whyLacking(e *entry, other *side) Reason {
	// Damage at the end of a log held its next batch, and any that were committed.
	lost := other.afterDamage && (e.first <= other.EndOffset || e.last < other.HighWatermark)
	switch {
	case e.last < other.StartOffset:
		return Retention
	case m.forked:
		return Conflict
	case other.head == nil && e.last >= other.EndOffset && !lost:
		return Lag
	case other.afterDamage:
		return Loss
	case m.Policy == NotCompacted:
		return Conflict
	}
	return Compaction
}

func (m *merge) fork(difference Difference, offset int64) {
	if m.forked = true; m.Divergence == nil {
		m.diverge(difference, offset)
	}
}

func (m *merge) diverge(difference Difference, offset int64) {
	m.Divergence = &Divergence{Offset: offset, Difference: difference, EpochA: m.a.epoch(), EpochB: m.b.epoch()}
}

func (s *side) epoch() int32 {
	if s.head == nil {
		return s.LastEpoch
	}
	return s.head.epoch
}

// first takes a wrapper to fill the offsets before its own.
func (s *side) first() int64 {
	if s.head.wrapper {
		return min(s.previous+1, s.head.last)
	}
	return s.head.first
}

func (s *side) records() int64 {
	switch {
	case s.head.control:
		return 0
	case s.head.wrapper:
		return s.head.last - s.first() + 1
	}
	return int64(s.head.count)
}

// credit notes that this side alone holds records of its current batch.
func (s *side) credit(reason Reason, records int64) {
	only := &s.Only[reason]
	if only.Batches == 0 {
		only.FirstOffset = s.first()
	}
	only.Batches, only.Records, only.LastOffset = only.Batches+1, only.Records+records, s.head.last
}
