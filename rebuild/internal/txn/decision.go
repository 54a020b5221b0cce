package txn

import (
	"slices"

	"kafsck/format/state"
)

// Decision is what becomes of a transaction whose marker may be lost. It gets a
// marker, needs none, or is Unknown.
type Decision struct {
	Name
	FirstOffset int64
	// Ranges are those that may have held its marker.
	Ranges []*Range
	// Marker is nil where none is written.
	Marker *Marker

	// Unknown is set where only the operator can give the outcome, and Ambiguous
	// where the producer has more than one such transaction.
	Unknown, Ambiguous bool
	// NotOpen is set where the operator calls it open, but it has ended.
	NotOpen bool
	// NoRoom is set where its marker finds no free offset, so that some outcome must be wrong.
	NoRoom bool

	*unresolvedTxn
	// ended is set where the ranges are proved to have held its marker.
	ended bool
}

// Marker is a marker to write.
type Marker struct {
	In               *Range
	Offset           int64
	Commit           bool
	ProducerEpoch    int16
	CoordinatorEpoch int32
	// Proof says how the outcome is known, as a clause.
	Proof string
}

// MayBeOpen reports that nothing shows the transaction to have ended.
func (d *Decision) MayBeOpen() bool { return d.nextMarker == nil && !d.ended }

func (u *unresolvedTxn) judge(log Log) *Decision {
	d := &Decision{Name: Name{u.producer.id, u.txn.lastBatch}, FirstOffset: u.txn.first, Ranges: u.ranges, unresolvedTxn: u}
	abort, aborted := log.Aborts.after(u.producer.id, u.txn.lastBatch)
	if aborted && abort.FirstOffset <= u.txn.lastBatch {
		if at := slices.IndexFunc(u.ranges, func(r *Range) bool { return r.covers(abort.LastOffset) }); at >= 0 {
			d.ended, d.Marker = true, &Marker{In: u.ranges[at], Offset: abort.LastOffset, Proof: "as the old .txnindex proves"}
		}
		return d
	}
	ended, continued := u.fate(log.Snapshots)
	if continued {
		return d
	}
	d.ended = ended || aborted && u.next != nil && abort.FirstOffset <= u.next.offset
	noAbort := !slices.ContainsFunc(u.ranges, func(r *Range) bool { return !log.Aborts.wouldList(r) })
	switch {
	case noAbort && d.ended:
		d.Marker = &Marker{Commit: true, Proof: "since it ended here and the old .txnindex lists no abort"}
	case noAbort && u.nextMarker != nil && u.nextMarker.Commit: // whichever marker ended it was a commit
	default:
		d.Unknown = true
	}
	return d
}

// fate looks for proof that a transaction ended in its ranges, or went on past them.
func (u *unresolvedTxn) fate(snapshots []Snapshot) (ended, continued bool) {
	if n := u.next; n != nil {
		sameTxnEpoch := u.epoch
		if n.control {
			sameTxnEpoch++ // a marker may raise it by one
		}
		ended = n.epoch > sameTxnEpoch
		continued = n.continues || u.producer.bumpsEpoch && n.epoch == sameTxnEpoch
	}
	at := slices.IndexFunc(snapshots, func(s Snapshot) bool { return s.Offset > u.ranges[len(u.ranges)-1].Last })
	if at < 0 {
		return ended, continued
	}
	first := snapshots[at].openSince(u.producer.id)
	stillOpen := first >= 0 && first <= u.txn.lastBatch
	beforeNext := u.next == nil || snapshots[at].Offset <= u.next.offset || first >= 0 && first <= u.next.offset
	return ended || !stillOpen && beforeNext, stillOpen || continued
}

// openSince is the first offset of a producer's open transaction, or -1.
func (s Snapshot) openSince(id int64) int64 {
	if at := slices.IndexFunc(s.Producers, func(p state.Producer) bool { return p.ID == id }); at >= 0 {
		return s.Producers[at].CurrentTxnFirstOffset
	}
	return -1
}

// ruleOutByRoom settles the transactions whose ranges have no offset to spare
// beside the markers that they are proved to have held.
func ruleOutByRoom(decisions []*Decision) {
	markers := map[*Range]int64{}
	for _, d := range decisions {
		if d.hasExactOffset() {
			markers[d.Marker.In]++
		} else if d.ended && len(d.Ranges) == 1 {
			markers[d.Ranges[0]]++
		}
	}
	for _, d := range decisions {
		hasRoom := slices.ContainsFunc(d.Ranges, func(r *Range) bool { return markers[r] < r.size() })
		d.Unknown = d.Unknown && (d.ended || hasRoom)
	}
}

// apply takes the operator's word where nothing proves an outcome. A producer's
// id alone must not decide two of its transactions, which may have ended differently.
func (a *Answers) apply(decisions []*Decision) {
	unknown := map[int64]int{}
	for _, d := range decisions {
		if _, exact := a.given[d.Name]; d.Unknown && !exact {
			unknown[d.ProducerID]++
		}
	}
	for _, d := range decisions {
		general := Name{d.ProducerID, AnyOffset}
		a.used[d.Name], a.used[general] = true, true
		outcome, given := a.given[d.Name]
		if d.Ambiguous = unknown[d.ProducerID] > 1; !given && !d.Ambiguous {
			outcome, given = a.given[general]
		}
		if given {
			d.take(outcome)
		}
	}
}

func (d *Decision) take(outcome Outcome) {
	switch {
	case !d.Unknown:
		if d.Marker != nil && d.Marker.Commit != (outcome == Commit) {
			d.Marker.Proof += ", whatever --resolve says"
		}
	case outcome != Open:
		d.Unknown, d.Marker = false, &Marker{Commit: outcome == Commit, Proof: "as --resolve says"}
	case d.MayBeOpen():
		d.Unknown = false
	default:
		d.NotOpen = true
	}
}
