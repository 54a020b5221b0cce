package rebuild

import (
	"errors"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/verify"
)

// verdict is what becomes of a doubt.
type verdict struct {
	*doubt
	unknown bool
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
	verdicts := make([]verdict, len(t.doubts))
	for i, d := range t.doubts {
		verdicts[i] = l.judge(d, aborts)
	}
	// Markers whose offset is known go first.
	for _, exact := range []bool{true, false} {
		for i := range verdicts {
			if v := &verdicts[i]; v.in != nil && (v.offset >= 0) == exact && !v.unknown {
				l.place(v)
			}
		}
	}
	l.holdBack(verdicts)
	for _, v := range verdicts {
		if v.in != nil {
			l.consequence(v.in, writeMarker, "write a marker at offset %d that %s the transaction of producer %d from offset %d, %s",
				v.offset, map[bool]string{true: "commits", false: "aborts"}[v.commit], v.producer.id, v.txn.first, v.proof)
		}
	}
	return nil
}

func (l *logRepair) judge(d *doubt, aborts oldAborts) verdict {
	v := verdict{doubt: d, offset: -1}
	abort, aborted := aborts.after(d.producer.id, d.txn.lastBatch)
	if aborted && abort.FirstOffset <= d.txn.lastBatch {
		if at := slices.IndexFunc(d.holes, func(h *hole) bool { return h.isFree(abort.LastOffset, abort.LastOffset) }); at >= 0 {
			v.in, v.offset, v.proof = d.holes[at], abort.LastOffset, "as the old .txnindex proves"
		}
		return v
	}
	ended, continued := l.fateOf(d)
	ended = ended || aborted && d.next != nil && abort.FirstOffset <= d.next.BaseOffset()
	// That no abort is listed means a commit only if the list is there and sound.
	listed := !slices.ContainsFunc(d.holes, func(h *hole) bool { return !aborts.trusted[h.in.Base] || h.in.NextBase == 0 && !l.clean && !ended })
	commit, resolved := l.Resolve[d.producer.id]
	switch {
	case continued:
	case listed && ended:
		v.in, v.commit, v.proof = d.holes[0], true, "since it ended here and the old .txnindex lists no abort"
	case listed && d.nextIsCommit: // whichever marker ended it was a commit
	case resolved:
		v.in, v.commit, v.proof = d.holes[0], commit, "as --resolve says"
	default:
		v.unknown = true
	}
	return v
}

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

// place makes the marker, at the last offset that is free.
func (l *logRepair) place(v *verdict) {
	for _, h := range slices.Backward(v.holes) {
		for offset := h.last; offset >= h.first && v.offset < 0; offset-- {
			if h.isFree(offset, offset) {
				v.in, v.offset = h, offset
			}
		}
	}
	// A gap has no cut to consent to, and a marker there would part this replica from the others.
	if v.offset < 0 || v.in.atLogEnd() && !l.mayPad(v.in) || v.in.step == nil && l.hasPeers() {
		v.in = nil
		return
	}
	epoch := v.epoch
	if v.producer.bumpsEpoch && (v.next == nil || v.next.ProducerEpoch() > epoch) {
		epoch++
	}
	marker := batch.Marker{Commit: v.commit, CoordinatorEpoch: max(v.coordinatorAt, 0)}
	v.in.filling = append(v.in.filling, batch.NewMarker(v.offset, marker, l.stamp(v.in, v.offset, v.producer.id, epoch)))
	// A hole of one offset held the marker alone.
	if v.commit && v.txn.lostIn != nil && (v.txn.certain || v.txn.lostIn.last > v.txn.lostIn.first) {
		v.txn.nameLoss(v.producer.id, v.offset)
	}
}

// holdBack keeps the holes of every transaction whose outcome is not known, and
// with them those of any whose marker belongs in one of these.
func (l *logRepair) holdBack(verdicts []verdict) {
	for _, v := range verdicts {
		for _, h := range v.holes {
			// A leader sends a tail again, with its markers.
			if s := h.step; v.unknown && s != nil && (!h.atLogEnd() || l.mayPad(h)) {
				s.Taken, s.Unresolved = false, append(s.Unresolved, v.producer.id)
				s.note("Producer %d had a transaction open from offset %d, whose marker may be among these bytes, and nothing proves its outcome. "+
					"Look it up with 'kafsck dump-log --transaction-log-decoder' on __transaction_state, or ask its owner, and add --resolve %[1]d=commit or --resolve %[1]d=abort.",
					v.producer.id, v.txn.first)
			}
		}
	}
	for again := true; again; {
		again = false
		for _, v := range verdicts {
			for _, h := range v.holes {
				if v.in != nil && v.in.step != nil && !v.in.step.Taken && h.step != nil && h.step.Taken {
					h.step.Taken, again = false, true
					h.step.note("It waits for the cut at offset %d, where the marker of producer %d belongs.", v.in.first, v.producer.id)
				}
			}
		}
	}
}

// oldAborts is the .txnindex files before the repair, with those whose .log is gone.
type oldAborts struct {
	entries []index.AbortedTxn
	trusted map[int64]bool // by segment base
}

// after finds a producer's first abort after an offset.
func (a oldAborts) after(producer, offset int64) (index.AbortedTxn, bool) {
	for _, e := range a.entries {
		if e.ProducerID == producer && e.LastOffset > offset {
			return e, true
		}
	}
	return index.AbortedTxn{}, false
}

func (l *logRepair) oldAborts() (oldAborts, error) {
	aborts := oldAborts{trusted: map[int64]bool{}}
	listing, err := l.drafted().List()
	if err != nil {
		return aborts, err
	}
	for _, name := range listing.Files {
		if name.Kind != logdir.TxnIndex || name.Leftover != "" {
			continue
		}
		path := l.partition.File(name)
		info, err := l.changes.Stat(path)
		if err != nil {
			return aborts, err
		}
		trusted := info.Size() > 0 && !slices.ContainsFunc(l.found(verify.TxnIndexUnsound), func(f *verify.Finding) bool { return f.Path == path })
		for e, err := range index.AbortedTxns(fileAt{l.changes, path}, info.Size()) {
			if err != nil && !errors.Is(err, index.ErrRagged) {
				return aborts, err
			}
			if err != nil || e.Version != 0 || e.LastOffset < name.Offset || e.FirstOffset > e.LastOffset || e.LastStableOffset == index.Guessed {
				trusted = false
				break
			}
			aborts.entries = append(aborts.entries, e)
		}
		aborts.trusted[name.Offset] = trusted
	}
	return aborts, nil
}
