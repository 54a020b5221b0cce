package logfix

import (
	"errors"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
	"kafsck/verify"
)

// txnLog describes the draft to package txn.
func txnLog(l *draftLog) (txn.Log, error) {
	aborts, err := readAborts(l)
	eachBatch := func(visit func(batch.Batch)) error {
		for _, s := range l.view.Segments {
			err := Scan(l.view, s, func(span *segment.Scanner) error {
				if span.Readable() && !l.undecodable[span.Batch.LastOffset()] {
					visit(span.Batch)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	return txn.Log{FirstBase: l.view.Segments[0].Base, Snapshots: l.snapshots, Aborts: aborts, EachBatch: eachBatch}, err
}

func readAborts(l *draftLog) (aborts *txn.Aborts, failed error) {
	aborts, unsound := &txn.Aborts{}, l.Found(verify.TxnIndexUnsound)
	for _, name := range l.view.Listing.Files {
		if name.Kind != logdir.TxnIndex || name.Leftover != "" {
			continue
		}
		sound := !slices.ContainsFunc(unsound, func(f *verify.Finding) bool { return plan.OffsetInName(f.Path) == name.Offset })
		info, err := l.Draft.Changes.Stat(l.File(name))
		if err == nil {
			err = aborts.Read(l.file(l.File(name)), info.Size(), name.Offset, sound)
		}
		failed = errors.Join(failed, err)
	}
	return aborts, failed
}

// txnRange describes a damaged range to package txn.
func txnRange(l *draftLog, r *damagedRange) *txn.Range {
	described := &txn.Range{First: r.first, Last: r.last, SegmentBase: r.in.Base, HeadersKnown: r.headersKnown(), Flushed: wasFlushed(l, r.in)}
	described.MayHoldMarker = !described.HeadersKnown || slices.ContainsFunc(r.spans, func(s segment.Span) bool { return s.Batch.MayBeMarker() })
	for _, s := range r.spans {
		if s.Batch.Plausible() && !s.Batch.Control() {
			described.Producers = append(described.Producers, s.Batch.ProducerID())
		}
	}
	// At a segment's end the offsets may have been those of a lost segment, whose list is
	// gone with it, or a broker may have cut the segment and listed the rest anew.
	described.InSegment = r.end() < r.in.size || r.length > 0 && (r.in.NextBase == 0 || r.first == r.last) ||
		r.in.lastTimeIndexed == r.last || described.HeadersKnown
	// A leader sends a tail again with its markers, and an old gap is no reason to ask for consent to diverge.
	leaderRefills, oldGap := r.atLogEnd() && !mayPad(l, r), r.step == nil
	described.TakesMarkers = !leaderRefills && (!oldGap || !l.hasPeers() || l.Accepts(plan.Divergence))
	return described
}

// wasFlushed takes a copy's closed segments for flushed, as it has no recovery point.
func wasFlushed(l *draftLog, s *segmentScan) bool {
	return l.cleanShutdown() || s.NextBase > 0 && (l.Dir.Bare || s.NextBase <= l.view.Checkpointed(logdir.RecoveryPointFile))
}
