package rebuild

import (
	"maps"
	"slices"

	"kafsck/format/batch"
)

// producerTrace follows one transactional producer through the log.
type producerTrace struct {
	id               int64
	epoch            int16
	coordinatorEpoch int32
	nextSequence     int32
	// bumpsEpoch is set once a commit has raised the epoch, as every marker does since Kafka 4.0.
	bumpsEpoch bool
	open       *openTxn
	holesSeen  int // how many holes came before its latest batch
	// waiting are the doubts that have not met the producer's next marker.
	waiting []*doubt
}

type openTxn struct {
	first, lastBatch int64
	doubt            *doubt // since lastBatch
	// lostIn is a hole that has taken some of its records: for certain, or perhaps.
	lostIn  *hole
	certain bool
}

// doubt is a transaction that was open at holes which may have taken its marker.
type doubt struct {
	producer *producerTrace
	txn      openTxn
	epoch    int16
	holes    []*hole
	// next is the header of the producer's first batch after the holes, or nil.
	next batch.Batch
	// sameRun is set where next takes up the sequence so that the holes held nothing else.
	sameRun       bool
	nextMarker    *batch.Marker // the producer's first after the holes, or nil
	coordinatorAt int32
}

func (d *doubt) nextCommits() bool { return d.nextMarker != nil && d.nextMarker.Commit }

// trace is one pass over the drafted log.
type trace struct {
	producers map[int64]*producerTrace
	holes     []*hole // those passed so far
	doubts    []*doubt
}

func (l *logRepair) traceTransactions(holes []*hole) (*trace, error) {
	t := &trace{producers: map[int64]*producerTrace{}}
	for _, s := range l.snapshots {
		for _, p := range s.producers {
			if s.offset == l.segments[0].Base && p.CurrentTxnFirstOffset >= 0 {
				t.producers[p.ID] = &producerTrace{id: p.ID, epoch: p.Epoch, coordinatorEpoch: p.CoordinatorEpoch, nextSequence: -1,
					open: &openTxn{first: p.CurrentTxnFirstOffset, lastBatch: p.LastOffset}}
			}
		}
	}
	passHoles := func(until int64) {
		for ; len(holes) > 0 && holes[0].first <= until; holes = holes[1:] {
			t.passHole(holes[0])
		}
	}
	for _, s := range l.segments {
		err := scan(l.drafted(), s, l.log.Acknowledged, func(span *scanner) error {
			if b := span.Batch; span.Readable() && b.Transactional() && !l.undecodable[b.LastOffset()] {
				passHoles(b.BaseOffset())
				t.passBatch(b)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	passHoles(1<<63 - 1)
	return t, nil
}

func (t *trace) passHole(h *hole) {
	t.holes = append(t.holes, h)
	for _, id := range slices.Sorted(maps.Keys(t.producers)) {
		p := t.producers[id]
		txn := p.open
		if txn == nil {
			continue
		}
		if named := h.names(id); named || !h.known() && !txn.certain {
			txn.lostIn, txn.certain = h, named
		}
		if !h.mayHoldMarker() {
			continue
		}
		if txn.doubt == nil {
			txn.doubt = &doubt{producer: p, epoch: p.epoch, coordinatorAt: p.coordinatorEpoch}
			t.doubts, p.waiting = append(t.doubts, txn.doubt), append(p.waiting, txn.doubt)
		}
		txn.doubt.txn, txn.doubt.holes = *txn, append(txn.doubt.holes, h)
	}
}

func (t *trace) passBatch(b batch.Batch) {
	p := t.producers[b.ProducerID()]
	if p == nil {
		p = &producerTrace{id: b.ProducerID(), epoch: -1, nextSequence: -1}
		t.producers[p.id] = p
	}
	marker, isMarker := b.Marker()
	if b.Control() && !isMarker {
		return
	}
	since := t.holes[p.holesSeen:]
	if p.open != nil && p.open.doubt != nil {
		p.open.doubt.meet(b, p.nextSequence)
		p.open.doubt = nil
	}
	if isMarker {
		p.end(b, marker, since)
	} else {
		p.write(b, since)
	}
	p.epoch, p.holesSeen = b.ProducerEpoch(), len(t.holes)
}

func (d *doubt) meet(b batch.Batch, nextSequence int32) {
	var lost int64
	for _, h := range d.holes {
		lost += h.last - h.first + 1
	}
	d.next = headerOf(b)
	d.sameRun = !b.Control() && b.ProducerEpoch() == d.epoch && nextSequence >= 0 && int64(b.BaseSequence()-nextSequence) == lost
}

// write takes a data batch. Its sequence number tells whether the holes since the
// producer's last batch held any of its records.
func (p *producerTrace) write(b batch.Batch, since []*hole) {
	if p.open == nil {
		p.open = &openTxn{first: b.BaseOffset()}
	}
	expected := p.nextSequence
	if b.ProducerEpoch() != p.epoch {
		expected = 0
	}
	switch txn := p.open; {
	case len(since) == 0:
	case b.BaseSequence() != expected && (p.epoch >= 0 || !since[len(since)-1].known() || since[len(since)-1].names(p.id)):
		txn.lostIn, txn.certain = since[len(since)-1], p.epoch >= 0
	case !txn.certain || b.ProducerEpoch() != p.epoch:
		txn.lostIn, txn.certain = nil, false
	}
	p.open.lastBatch, p.nextSequence = b.BaseOffset(), b.SequenceAt(b.LastOffset()+1)
}

func (p *producerTrace) end(b batch.Batch, marker batch.Marker, since []*hole) {
	for _, d := range p.waiting {
		d.nextMarker = &marker
	}
	txn := p.open
	if txn == nil && len(since) > 0 {
		// All of its records may have been in the hole.
		h := since[len(since)-1]
		if txn = (&openTxn{first: h.first, lostIn: h, certain: h.names(p.id)}); h.known() && !txn.certain {
			txn = nil
		}
	}
	if marker.Commit && txn != nil {
		txn.nameLoss(p.id, b.BaseOffset())
		p.bumpsEpoch = p.bumpsEpoch || p.open != nil && len(since) == 0 && b.ProducerEpoch() == p.epoch+1
	}
	p.open, p.waiting, p.coordinatorEpoch = nil, nil, marker.CoordinatorEpoch
}

// partialTxn is a committed transaction that consumers will get only a part of.
type partialTxn struct {
	producer, committedAt int64
	certain               bool
}

func (txn *openTxn) nameLoss(producer, committedAt int64) {
	if h := txn.lostIn; h != nil {
		h.partial = append(h.partial, partialTxn{producer, committedAt, txn.certain})
	}
}

// notePartial says nothing of a hole whose offsets were all markers.
func (h *hole) notePartial() {
	if h.step == nil || int64(len(h.filling)) > h.last-h.first {
		return
	}
	for _, txn := range h.partial {
		verb := "may lose"
		if txn.certain {
			verb = "loses"
			h.step.Loss.addProducer(txn.producer)
		}
		h.step.note("The transaction of producer %d that was committed at offset %d %s some of its records.", txn.producer, txn.committedAt, verb)
	}
}
