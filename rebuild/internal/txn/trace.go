package txn

import (
	"maps"
	"math"
	"slices"

	"kafsck/format/batch"
)

// producer follows one transactional producer through the log.
type producer struct {
	id               int64
	epoch            int16
	coordinatorEpoch int32
	nextSequence     int32
	// bumpsEpoch is set once a commit has raised the epoch, as every marker does since Kafka 4.0.
	bumpsEpoch bool
	open       *openTxn
	rangesSeen int // how many ranges came before its latest batch
	// waiting have not met the producer's next marker yet.
	waiting []*unresolvedTxn
}

type openTxn struct {
	first, lastBatch int64
	unresolved       *unresolvedTxn // since lastBatch
	// lostIn is a range that has taken some of its records: for certain, or perhaps.
	lostIn  *Range
	certain bool
}

// unresolvedTxn was open at ranges which may have taken its marker.
type unresolvedTxn struct {
	producer         *producer
	txn              openTxn
	epoch            int16
	coordinatorEpoch int32
	ranges           []*Range
	// next is the producer's first batch after the ranges, or nil.
	next *nextBatch
	// nextMarker is its first marker after them, or nil.
	nextMarker *batch.Marker
}

type nextBatch struct {
	offset  int64
	epoch   int16
	control bool
	// continues is set where it takes up the sequence so that the ranges held nothing else.
	continues bool
}

// trace is one pass over the log.
type trace struct {
	producers     map[int64]*producer
	passed, ahead []*Range
	unresolved    []*unresolvedTxn
}

func findUnresolved(log Log, ranges []*Range) ([]*unresolvedTxn, error) {
	t := &trace{producers: map[int64]*producer{}, ahead: ranges}
	for _, s := range log.Snapshots {
		for _, p := range s.Producers {
			if s.Offset == log.FirstBase && p.CurrentTxnFirstOffset >= 0 {
				t.producers[p.ID] = &producer{id: p.ID, epoch: p.Epoch, coordinatorEpoch: p.CoordinatorEpoch, nextSequence: -1,
					open: &openTxn{first: p.CurrentTxnFirstOffset, lastBatch: p.LastOffset}}
			}
		}
	}
	err := log.EachBatch(func(b batch.Batch) {
		if b.Transactional() {
			t.passRanges(b.BaseOffset())
			t.passBatch(b)
		}
	})
	t.passRanges(math.MaxInt64)
	return t.unresolved, err
}

func (t *trace) passRanges(until int64) {
	for ; len(t.ahead) > 0 && t.ahead[0].First <= until; t.ahead = t.ahead[1:] {
		r := t.ahead[0]
		t.passed = append(t.passed, r)
		for _, id := range slices.Sorted(maps.Keys(t.producers)) {
			// What is open at the first segment's base was not at an end before it.
			if p := t.producers[id]; p.open != nil && r.Last >= r.SegmentBase {
				t.interrupt(p, r)
			}
		}
	}
}

// interrupt records a range inside a producer's open transaction.
func (t *trace) interrupt(p *producer, r *Range) {
	txn := p.open
	if named := r.names(p.id); named || !r.HeadersKnown && !txn.certain {
		txn.lostIn, txn.certain = r, named
	}
	if !r.MayHoldMarker {
		return
	}
	if txn.unresolved == nil {
		txn.unresolved = &unresolvedTxn{producer: p, epoch: p.epoch, coordinatorEpoch: p.coordinatorEpoch}
		t.unresolved, p.waiting = append(t.unresolved, txn.unresolved), append(p.waiting, txn.unresolved)
	}
	txn.unresolved.txn, txn.unresolved.ranges = *txn, append(txn.unresolved.ranges, r)
}

func (t *trace) passBatch(b batch.Batch) {
	p := t.producers[b.ProducerID()]
	if p == nil {
		p = &producer{id: b.ProducerID(), epoch: -1, nextSequence: -1}
		t.producers[p.id] = p
	}
	marker, isMarker := b.Marker()
	if b.Control() && !isMarker {
		return
	}
	since := t.passed[p.rangesSeen:]
	if p.open != nil && p.open.unresolved != nil {
		p.open.unresolved.meet(b, p.nextSequence)
		p.open.unresolved = nil
	}
	if isMarker {
		p.end(b, marker, since)
	} else {
		p.write(b, since)
	}
	p.epoch, p.rangesSeen = b.ProducerEpoch(), len(t.passed)
}

func (u *unresolvedTxn) meet(b batch.Batch, nextSequence int32) {
	var lost int64
	for _, r := range u.ranges {
		lost += r.size()
	}
	u.next = &nextBatch{offset: b.BaseOffset(), epoch: b.ProducerEpoch(), control: b.Control()}
	u.next.continues = !b.Control() && b.ProducerEpoch() == u.epoch && nextSequence >= 0 && int64(b.BaseSequence()-nextSequence) == lost
}

// write takes a data batch. Its sequence number tells whether the ranges since the
// producer's last batch held any of its records.
func (p *producer) write(b batch.Batch, since []*Range) {
	if p.open == nil {
		p.open = &openTxn{first: b.BaseOffset()}
	}
	expected := p.nextSequence
	if b.ProducerEpoch() != p.epoch {
		expected = 0
	}
	if txn := p.open; len(since) > 0 {
		latest, seenBefore := since[len(since)-1], p.epoch >= 0
		switch {
		case b.BaseSequence() != expected && (seenBefore || !latest.HeadersKnown || latest.names(p.id)):
			txn.lostIn, txn.certain = latest, seenBefore
		case !txn.certain || b.ProducerEpoch() != p.epoch:
			txn.lostIn, txn.certain = nil, false
		}
	}
	p.open.lastBatch, p.nextSequence = b.BaseOffset(), b.SequenceAt(b.LastOffset()+1)
}

func (p *producer) end(b batch.Batch, marker batch.Marker, since []*Range) {
	for _, u := range p.waiting {
		u.nextMarker = &marker
	}
	txn := p.open
	if txn == nil && len(since) > 0 {
		// All of its records may have been in the range.
		if r := since[len(since)-1]; !r.HeadersKnown || r.names(p.id) {
			txn = &openTxn{first: r.First, lostIn: r, certain: r.names(p.id)}
		}
	}
	if marker.Commit && txn != nil {
		txn.notePartial(p.id, b.BaseOffset())
		p.bumpsEpoch = p.bumpsEpoch || p.open != nil && len(since) == 0 && b.ProducerEpoch() == p.epoch+1
	}
	p.open, p.waiting, p.coordinatorEpoch = nil, nil, marker.CoordinatorEpoch
}

func (txn *openTxn) notePartial(producer, committedAt int64) {
	if r := txn.lostIn; r != nil {
		r.Partial = append(r.Partial, Partial{producer, committedAt, txn.certain})
	}
}
