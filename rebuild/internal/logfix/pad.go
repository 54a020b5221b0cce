package logfix

import (
	"math"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/text"
	"kafsck/rebuild/internal/plan"
)

// mayPad is false where a leader will send the records again, for which the
// offsets must be free, and where the broker may be too old for an empty batch.
func mayPad(l *draftLog, r *damagedRange) bool {
	return !l.hasPeers() && !l.view.IsMetadata() && r.last-r.in.Base <= math.MaxInt32 &&
		(r.before != nil && r.before.Magic() == 2 || r.before == nil && len(l.Log.Epochs) > 0)
}

// pad keeps the offsets that are lost from the log's end from being given out
// again, with empty batches as the cleaner leaves them. One that carries a
// producer's last sequence numbers lets that producer go on.
func pad(l *draftLog, r *damagedRange) {
	if !mayPad(l, r) {
		if !l.hasPeers() && !l.view.IsMetadata() {
			r.step.Note("The offsets will be given out again: a log in this old format has no way to keep them.")
		}
		return
	}
	for _, b := range lastBatchesOfProducers(l, r) {
		if r.hasRoomFor(b) {
			r.filling = append(r.filling, b)
		}
	}
	from := r.first
	for _, b := range r.filling {
		from = max(from, b.LastOffset()+1)
	}
	if from <= r.last {
		r.filling = append(r.filling, batch.NewEmpty(from, r.last, -1, stampFor(l, r, from, -1, -1)))
	}
	addConsequence(l, r, plan.KeepOffsets, "end the log with an empty batch, so that the broker does not reuse %s", text.Offsets(r.first, r.last))
}

func (r *damagedRange) hasRoomFor(b batch.Batch) bool {
	first, last := b.BaseOffset(), b.LastOffset()
	return first >= r.first && first <= last && last <= r.last &&
		!slices.ContainsFunc(r.filling, func(other batch.Batch) bool { return other.BaseOffset() <= last && other.LastOffset() >= first })
}

// stampFor repeats the time of the batch before, so that retention and seeks by time stay as they are.
func stampFor(l *draftLog, r *damagedRange, offset, producer int64, producerEpoch int16) batch.Stamp {
	stamp := batch.Stamp{LeaderEpoch: l.epochAt(r, offset), Timestamp: -1, ProducerID: producer, ProducerEpoch: producerEpoch}
	if r.before != nil {
		stamp.Timestamp = r.before.MaxTimestamp()
	} else if r.after != nil {
		stamp.Timestamp = r.after.MaxTimestamp()
	}
	return stamp
}

// lastBatchesOfProducers goes by the snapshot of the log's end, and else by the damaged headers.
func lastBatchesOfProducers(l *draftLog, r *damagedRange) (empty []batch.Batch) {
	if snapshot := l.newestSnapshot(); snapshot.Offset == r.last+1 {
		for _, p := range snapshot.Producers {
			first := p.LastOffset - int64(p.OffsetDelta)
			stamp := stampFor(l, r, first, p.ID, p.Epoch)
			// A producer that has ended its transaction may not have a plain batch inside it.
			if stamp.Transactional = p.CurrentTxnFirstOffset >= 0; first >= r.first && (stamp.Transactional || p.CoordinatorEpoch < 0) {
				empty = append(empty, batch.NewEmpty(first, p.LastOffset, (p.LastSequence-p.OffsetDelta)&math.MaxInt32, stamp))
			}
		}
		return empty
	}
	for _, span := range r.spans {
		if b := span.Batch; b.Plausible() && b.ProducerID() >= 0 && b.Count() > 0 && !b.Transactional() && !l.Log.Transactional {
			empty = append(empty, batch.NewEmpty(b.BaseOffset(), b.LastOffset(), b.BaseSequence(), stampFor(l, r, b.BaseOffset(), b.ProducerID(), b.ProducerEpoch())))
		}
	}
	return empty
}
