package rebuild

import (
	"slices"

	"kafsck/format/state"
)

// verdict is what becomes of a doubt.
type verdict struct {
	*doubt
	// ambiguous is set where the producer has more than one unknown outcome.
	unknown, ambiguous bool
	// ended is set where the holes are proved to have held its marker.
	ended bool
	// A marker is written if in is set, at that offset or, if it is -1, at any that is free.
	in     *hole
	offset int64
	commit bool
	proof  string
}

// keepOutcomes writes a marker for each transaction that is proved to have ended
// in a hole. Without its marker it would take the outcome of the producer's next
// one, or hold read_committed consumers up for good. Where nothing proves the
// outcome, the holes stay until the operator has given it.
func (l *logRepair) keepOutcomes(holes []*hole) error {
	holes = slices.DeleteFunc(slices.Clone(holes), func(h *hole) bool { return !h.losesOffsets() })
	if !l.log.Transactional || len(holes) == 0 {
		return nil
	}
	t, err := l.traceTransactions(holes)
	if err != nil {
		return err
	}
	aborts, err := l.oldAborts()
	if err != nil {
		return err
	}
	verdicts := make([]*verdict, len(t.doubts))
	for i, d := range t.doubts {
		verdicts[i] = l.judge(d, aborts)
	}
	ruleOutByRoom(verdicts)
	l.resolve(verdicts)
	l.writeMarkers(verdicts)
	for _, h := range holes {
		h.notePartial()
	}
	return nil
}

func (l *logRepair) judge(d *doubt, aborts oldAborts) *verdict {
	v := &verdict{doubt: d, offset: -1}
	abort, aborted := aborts.after(d.producer.id, d.txn.lastBatch)
	if aborted && abort.FirstOffset <= d.txn.lastBatch {
		if at := slices.IndexFunc(d.holes, func(h *hole) bool { return h.covers(abort.LastOffset) }); at >= 0 {
			v.ended, v.in, v.offset, v.proof = true, d.holes[at], abort.LastOffset, "as the old .txnindex proves"
		}
		return v
	}
	ended, continued := l.fateOf(d)
	if continued {
		return v
	}
	v.ended = ended || aborted && d.next != nil && abort.FirstOffset <= d.next.BaseOffset()
	listed := !slices.ContainsFunc(d.holes, func(h *hole) bool { return !l.listsAll(aborts, h) })
	switch {
	case listed && v.ended:
		v.in, v.commit, v.proof = d.holes[0], true, "since it ended here and the old .txnindex lists no abort"
	case listed && d.nextCommits(): // whichever marker ended it was a commit
	default:
		v.unknown = true
	}
	return v
}

// ruleOutByRoom settles the transactions whose holes have no offset to spare
// beside the markers that they are proved to have held.
func ruleOutByRoom(verdicts []*verdict) {
	markers := map[*hole]int64{}
	for _, v := range verdicts {
		if v.offset >= 0 {
			markers[v.in]++
		} else if v.ended && len(v.holes) == 1 {
			markers[v.holes[0]]++
		}
	}
	for _, v := range verdicts {
		hasRoom := slices.ContainsFunc(v.holes, func(h *hole) bool { return markers[h] <= h.last-h.first })
		v.unknown = v.unknown && (v.ended || hasRoom)
	}
}

// resolve takes the operator's word where nothing proves an outcome. A producer's
// id alone must not decide two of its transactions, which may have ended differently.
func (l *logRepair) resolve(verdicts []*verdict) {
	unknown := map[int64]int{}
	for _, v := range verdicts {
		if _, exact := l.Resolve[v.name()]; v.unknown && !exact {
			unknown[v.producer.id]++
		}
	}
	for _, v := range verdicts {
		outcome, given := l.Resolve[v.name()]
		if v.ambiguous = unknown[v.producer.id] > 1; !given && !v.ambiguous {
			outcome, given = l.Resolve[Transaction{v.producer.id, AnyOffset}]
		}
		switch {
		case !given:
		case !v.unknown:
			if v.in != nil && v.commit != (outcome == Commit) {
				v.proof += ", whatever --resolve says"
			}
		case outcome != Open:
			v.unknown, v.in, v.commit, v.proof = false, v.holes[0], outcome == Commit, "as --resolve says"
		case v.mayBeOpen():
			v.unknown = false
		case v.holes[0].step != nil:
			v.holes[0].step.note("The transaction of producer %d is not open: the files show that it ended.", v.producer.id)
		}
	}
}

func (v *verdict) mayBeOpen() bool { return v.nextMarker == nil && !v.ended }

func (d *doubt) name() Transaction { return Transaction{d.producer.id, d.txn.lastBatch} }

// fateOf looks for proof that a transaction ended in its holes, or went on past them.
func (l *logRepair) fateOf(d *doubt) (ended, continued bool) {
	last := d.holes[len(d.holes)-1]
	if n := d.next; n != nil {
		sameTxnEpoch := d.epoch
		if n.Control() {
			sameTxnEpoch++ // a marker may raise it by one
		}
		ended = n.ProducerEpoch() > sameTxnEpoch
		continued = d.sameRun || d.producer.bumpsEpoch && n.ProducerEpoch() == sameTxnEpoch
	}
	for _, s := range l.snapshots {
		if s.offset <= last.last {
			continue
		}
		first := int64(-1)
		if at := slices.IndexFunc(s.producers, func(p state.Producer) bool { return p.ID == d.producer.id }); at >= 0 {
			first = s.producers[at].CurrentTxnFirstOffset
		}
		stillOpen := first >= 0 && first <= d.txn.lastBatch
		beforeNext := d.next == nil || s.offset <= d.next.BaseOffset() || first >= 0 && first <= d.next.BaseOffset()
		return ended || !stillOpen && beforeNext, stillOpen || continued
	}
	return ended, continued
}
