package logfix

import (
	"fmt"
	"slices"

	"kafsck/format/batch"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
)

// markerWriter turns the decisions on transactions into markers, steps and questions.
type markerWriter struct {
	*cutter
	damaged map[*txn.Range]*damagedRange
}

// keepOutcomes writes a marker for each transaction that is proved to have ended
// in a range. Where nothing proves the outcome, its ranges stay until the operator has given it.
func keepOutcomes(c *cutter, ranges []*damagedRange) error {
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r *damagedRange) bool { return !r.losesOffsets() })
	if !c.Log.Transactional || len(ranges) == 0 {
		return nil
	}
	w, lost := markerWriter{c, map[*txn.Range]*damagedRange{}}, make([]*txn.Range, len(ranges))
	for i, r := range ranges {
		lost[i] = txnRange(c.draftLog, r)
		w.damaged[lost[i]] = r
	}
	log, err := txnLog(c.draftLog)
	if err != nil {
		return err
	}
	decisions, err := txn.Decide(log, lost, c.answers)
	w.write(decisions)
	for _, r := range lost {
		notePartial(w.damaged[r].step, r.Partial)
	}
	return err
}

func (w markerWriter) write(decisions []*txn.Decision) {
	marked := slices.DeleteFunc(slices.Clone(decisions), func(d *txn.Decision) bool { return d.Marker == nil })
	for _, d := range marked {
		w.fill(d.ProducerID, d.Marker)
	}
	for _, d := range decisions {
		for _, r := range d.Ranges {
			if d.Unknown {
				w.ask(d, w.damaged[r])
			}
		}
	}
	w.holdTogether(marked)
	for _, d := range marked {
		verb := "aborts"
		if d.Marker.Commit {
			verb = "commits"
		}
		addConsequence(w.draftLog, w.damaged[d.Marker.In], plan.WriteMarker, "write a marker at offset %d that %s the transaction of producer %d from offset %d, %s",
			d.Marker.Offset, verb, d.ProducerID, d.FirstOffset, d.Marker.Proof)
	}
}

func (w markerWriter) fill(producer int64, m *txn.Marker) {
	r := w.damaged[m.In]
	if r.step == nil {
		r.witnessed = true // by the lack of the marker
		describeCut(w.cutter, r)
	}
	// The other replicas have records where this one gets a marker.
	if wouldDiverge := r.length == 0 && w.hasPeers(); wouldDiverge {
		r.step.Needs = []plan.Risk{plan.DataLoss, plan.Divergence}
		r.step.Taken = r.step.Taken && w.Accepts(plan.Divergence)
	}
	marker := batch.Marker{Commit: m.Commit, CoordinatorEpoch: m.CoordinatorEpoch}
	r.filling = append(r.filling, batch.NewMarker(m.Offset, marker, stampFor(w.draftLog, r, m.Offset, producer, m.ProducerEpoch)))
}

// ask leaves a range as it is until the operator has given the outcome.
func (w markerWriter) ask(d *txn.Decision, r *damagedRange) {
	// An old gap has no step, and a leader sends a tail again with its markers.
	if r.step == nil || r.atLogEnd() && !mayPad(w.draftLog, r) {
		return
	}
	word := fmt.Sprint(d.ProducerID)
	if d.Ambiguous {
		word += fmt.Sprint("@", d.Offset)
	}
	r.step.Taken, r.step.Unresolved = false, append(r.step.Unresolved, d.Name)
	if d.NotOpen {
		r.step.Note("The transaction of producer %d is not open: the files show that it ended.", d.ProducerID)
	}
	if d.NoRoom {
		r.step.Note("The outcomes call for more markers than there are lost offsets, so one of them is wrong.")
	}
	r.step.Note("Producer %d had a transaction open at offset %d, whose marker may be lost here, and nothing proves its outcome. "+
		"Look it up with 'kafsck dump-log --transaction-log-decoder' on __transaction_state, or ask its owner, and add --resolve %s=commit or --resolve %[3]s=abort.",
		d.ProducerID, d.Offset, word)
	if d.MayBeOpen() {
		r.step.Note("If it is still ongoing there, add --resolve %s=%s.", word, txn.Open)
	}
}

// holdTogether keeps all the ranges of a transaction if the one with its marker stays:
// once the others were cut, nothing would show that the marker may have been there.
func (w markerWriter) holdTogether(marked []*txn.Decision) {
	for again := true; again; {
		again = false
		for _, d := range marked {
			for _, each := range d.Ranges {
				if r, in := w.damaged[each], w.damaged[d.Marker.In]; in.waits() && r.step != nil && !r.waits() {
					r.step.Note("It waits for the step at offset %d, where the marker of producer %d belongs.", in.first, d.ProducerID)
					r.step.Taken, again = false, true
				}
			}
		}
	}
}

func notePartial(s *plan.Step, partial []txn.Partial) {
	if s == nil {
		return
	}
	for _, p := range partial {
		verb := "may lose"
		if p.Certain {
			verb = "loses"
			s.Loss.AddProducer(p.ProducerID)
		}
		s.Note("The transaction of producer %d that was committed at offset %d %s some of its records.", p.ProducerID, p.CommittedAt, verb)
	}
}
