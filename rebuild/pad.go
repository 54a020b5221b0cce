package rebuild

import (
	"math"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// mayPad is false where a leader will send the records again, for which the
// offsets must be free, and where the broker may be too old for an empty batch.
func (l *logRepair) mayPad(h *hole) bool {
	return !l.hasPeers() && l.partition.Topic != logdir.MetadataTopic && h.last-h.in.Base <= math.MaxInt32 &&
		(h.before != nil && h.before.Magic() == 2 || h.before == nil && len(l.epochs) > 0)
}

func (l *logRepair) willPad(h *hole) bool {
	return h.losesOffsets() && l.mayPad(h) && l.accepts(DataLoss)
}

// pad keeps the offsets that are lost from the log's end from being given out
// again, with empty batches as the cleaner leaves them. One that carries a
// producer's last sequence numbers lets that producer go on.
func (l *logRepair) pad(h *hole) {
	if !l.mayPad(h) {
		if !l.hasPeers() {
			h.step.note("The offsets will be given out again: a log in this old format has no way to keep them.")
		}
		return
	}
	for _, b := range l.lastBatchesOfProducers(h) {
		if h.isFree(b.BaseOffset(), b.LastOffset()) {
			h.filling = append(h.filling, b)
		}
	}
	from := h.first
	for _, b := range h.filling {
		from = max(from, b.LastOffset()+1)
	}
	if from <= h.last {
		h.filling = append(h.filling, batch.NewEmpty(from, h.last, -1, l.stamp(h, from, -1, -1)))
	}
	l.consequence(h, keepOffsets, "end the log with an empty batch, so that the broker does not reuse %s", text.Offsets(h.first, h.last))
}

// consequence adds a step that stands or falls with a hole's cut.
func (l *logRepair) consequence(h *hole, action Action, format string, args ...any) {
	s := l.step(action, h.in.path, format, args...)
	if s.DiskBytes, s.Taken = 0, !h.waits(); h.step != nil {
		s.Needs = h.step.Needs
	}
}

// stamp repeats the time of the batch before, so that retention and seeks by time stay as they are.
func (l *logRepair) stamp(h *hole, offset, producer int64, producerEpoch int16) batch.Stamp {
	stamp := batch.Stamp{LeaderEpoch: l.epochAt(h, offset), Timestamp: -1, ProducerID: producer, ProducerEpoch: producerEpoch}
	if h.before != nil {
		stamp.Timestamp = h.before.MaxTimestamp()
	} else if h.after != nil {
		stamp.Timestamp = h.after.MaxTimestamp()
	}
	return stamp
}

// lastBatchesOfProducers goes by the snapshot of the log's end, and else by the damaged headers.
func (l *logRepair) lastBatchesOfProducers(h *hole) (empty []batch.Batch) {
	if l.newestSnapshot() == h.last+1 {
		for _, p := range l.snapshots[len(l.snapshots)-1].producers {
			first := p.LastOffset - int64(p.OffsetDelta)
			stamp := l.stamp(h, first, p.ID, p.Epoch)
			// A producer that has ended its transaction may not have a plain batch inside it.
			if stamp.Transactional = p.CurrentTxnFirstOffset >= 0; first >= h.first && (stamp.Transactional || p.CoordinatorEpoch < 0) {
				empty = append(empty, batch.NewEmpty(first, p.LastOffset, (p.LastSequence-p.OffsetDelta)&math.MaxInt32, stamp))
			}
		}
		return empty
	}
	for _, span := range h.spans {
		if b := span.Batch; b.Plausible() && b.ProducerID() >= 0 && b.Count() > 0 && !b.Transactional() && !l.log.Transactional {
			empty = append(empty, batch.NewEmpty(b.BaseOffset(), b.LastOffset(), b.BaseSequence(), l.stamp(h, b.BaseOffset(), b.ProducerID(), b.ProducerEpoch())))
		}
	}
	return empty
}
