package rebuild

import (
	"cmp"
	"fmt"
	"slices"

	"kafsck/format/batch"
)

// writeMarkers gives the holes their markers, and holds those back that lack an outcome.
func (l *logRepair) writeMarkers(verdicts []*verdict) {
	// There may be fewer lost offsets than answers, and the fewer holes a marker may lie in, the less choice it has.
	byNeed := slices.SortedStableFunc(slices.Values(verdicts), func(a, b *verdict) int {
		return cmp.Or(a.rank()-b.rank(), len(a.holes)-len(b.holes))
	})
	for _, v := range byNeed {
		if v.in != nil {
			l.place(v)
		}
	}
	for _, v := range verdicts {
		for _, h := range v.holes {
			if v.unknown {
				l.ask(v, h)
			}
		}
	}
	holdTogether(verdicts)
	for _, v := range verdicts {
		verb := "aborts"
		if v.commit {
			verb = "commits"
		}
		if v.in != nil {
			l.consequence(v.in, writeMarker, "write a marker at offset %d that %s the transaction of producer %d from offset %d, %s",
				v.offset, verb, v.producer.id, v.txn.first, v.proof)
		}
	}
}

// redundant reports that the producer's next marker gives the same outcome.
func (v *verdict) redundant() bool { return v.nextMarker != nil && v.nextMarker.Commit == v.commit }

func (v *verdict) rank() int {
	switch {
	case v.offset >= 0:
		return 0
	case v.ended:
		return 1
	case !v.redundant():
		return 2
	}
	return 3
}

// findRoom takes the last offset that is free, unless the marker's own is known.
func (v *verdict) findRoom() bool {
	if v.offset >= 0 {
		return v.in.isFree(v.offset, v.offset)
	}
	for _, h := range slices.Backward(v.holes) {
		for offset := h.last; offset >= h.first; offset-- {
			if h.isFree(offset, offset) {
				v.in, v.offset = h, offset
				return true
			}
		}
	}
	return false
}

func (l *logRepair) place(v *verdict) {
	if !v.findRoom() {
		if v.unknown = !v.redundant(); v.unknown && v.in.step != nil {
			v.in.step.note("The outcomes call for more markers than there are lost offsets, so one of them is wrong.")
		}
		v.in = nil
		return
	}
	h := v.in
	// A gap has no cut to consent to, and a marker there parts this replica from the others.
	parts := !h.isCut() && l.hasPeers() && !l.accepts(Divergence)
	if h.atLogEnd() && !l.mayPad(h) || parts && h.step == nil {
		v.in = nil
		return
	}
	if parts {
		h.hold()
		h.step.Needs = []Risk{Divergence}
	}
	epoch := v.epoch
	if v.producer.bumpsEpoch && (v.next == nil || v.next.ProducerEpoch() > epoch) {
		epoch++
	}
	marker := batch.Marker{Commit: v.commit, CoordinatorEpoch: max(v.coordinatorAt, 0)}
	h.filling = append(h.filling, batch.NewMarker(v.offset, marker, l.stamp(h, v.offset, v.producer.id, epoch)))
	if v.commit {
		v.txn.nameLoss(v.producer.id, v.offset)
	}
}

// ask leaves a hole as it is until the operator has given the outcome.
func (l *logRepair) ask(v *verdict, h *hole) {
	// An old gap has no step, and a leader sends a tail again with its markers.
	if h.step == nil || h.atLogEnd() && !l.mayPad(h) {
		return
	}
	word := fmt.Sprint(v.producer.id)
	if v.ambiguous {
		word += fmt.Sprint("@", v.txn.lastBatch)
	}
	h.hold()
	h.step.Unresolved = append(h.step.Unresolved, v.name())
	h.step.note("Producer %d had a transaction open at offset %d, whose marker may be lost here, and nothing proves its outcome. "+
		"Look it up with 'kafsck dump-log --transaction-log-decoder' on __transaction_state, or ask its owner, and add --resolve %s=commit or --resolve %[3]s=abort.",
		v.producer.id, v.txn.lastBatch, word)
	if v.mayBeOpen() {
		h.step.note("If it is still ongoing there, add --resolve %s=%s.", word, Open)
	}
}

// holdTogether keeps all the holes of a transaction if one of them stays: once
// the others were cut, nothing would show that its marker may have been there.
func holdTogether(verdicts []*verdict) {
	for again := true; again; {
		again = false
		for _, v := range verdicts {
			for _, h := range v.holes {
				if v.in != nil && v.in.waits() && h.step != nil && !h.waits() {
					h.hold()
					h.step.note("It waits for the step at offset %d, where the marker of producer %d belongs.", v.in.first, v.producer.id)
					again = true
				}
			}
		}
	}
}
