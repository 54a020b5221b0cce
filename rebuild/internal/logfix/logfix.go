// Package logfix plans the changes to a partition's .log files. For each piece of
// damage it prefers, in this order: derive it, copy it from a replica, correct one bit, cut it out.
package logfix

import (
	"cmp"
	"slices"

	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
	"kafsck/verify"
)

// maxRounds bounds the passes in which one mend makes the next one provable.
const maxRounds = 32

// Options are the same for all the partitions of a repair.
type Options struct {
	Donors  *donor.Set
	Answers *txn.Answers
	// MaxBatchBytes is as in verify.Options.
	MaxBatchBytes int64
	// MayReadAhead lets a long scan use a second core.
	MayReadAhead bool
}

// Plan adds the steps for the partition's findings, and makes their changes in its draft.
func Plan(p *plan.Partition, options Options) error {
	if len(p.Log.Segments) == 0 || !slices.ContainsFunc(p.Findings, bearsOnLog) {
		return nil
	}
	l, err := loadDraft(p, options.MaxBatchBytes)
	if err != nil {
		return err
	}
	l.mayReadAhead = options.MayReadAhead
	if err := cmp.Or(dropOverlaps(l), l.readSnapshots()); err != nil {
		return err
	}
	finder, donors := newFinder(l, options.Donors.Given()), &refiller{draftLog: l, set: options.Donors}
	ranges, err := mendAllThatCanBe(l, finder, donors)
	if err != nil {
		return err
	}
	c := &cutter{draftLog: l, answers: options.Answers, donorNote: donors.note()}
	return cmp.Or(c.cut(ranges), l.commit(), l.removeEmptied())
}

// bearsOnLog reports a finding that is damage to a .log, or may be the trace of some.
func bearsOnLog(f *verify.Finding) bool {
	switch f.Remedy {
	case verify.RemedyMendLog, verify.RemedyRefill, verify.RemedyLowerCheckpoint, verify.RemedyRemoveOrphan:
		return true
	}
	return f.Bytes != nil || slices.Contains([]verify.Code{verify.OrphanIndex, verify.IndexUnsound, verify.TimeIndexUnsound, verify.TxnIndexUnsound}, f.Code)
}

// mendAllThatCanBe returns the damage that only a cut would remove.
func mendAllThatCanBe(l *draftLog, finder *finder, donors *refiller) ([]*damagedRange, error) {
	mends := []func([]*damagedRange) error{
		func(ranges []*damagedRange) error { return mendHeaders(l, finder.damagedScans(), ranges) },
		func(ranges []*damagedRange) error { return renumber(l, finder, ranges) },
		func([]*damagedRange) error { return exchangeBlocks(l, finder.damagedScans()) },
		donors.refill,
		func(ranges []*damagedRange) error { return flipBits(l, ranges) },
	}
	for round := 0; ; round++ {
		ranges, err := finder.ranges()
		for _, mend := range mends {
			if err == nil && !l.edited() && round < maxRounds {
				err = mend(ranges)
			}
		}
		if err != nil || !l.edited() && !keepDoubtful(l, ranges) {
			return ranges, err
		}
		if err := l.commit(); err != nil {
			return nil, err
		}
	}
}
