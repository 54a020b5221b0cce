package reclaim

import (
	"math"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// lastStableOffset is where the oldest open transaction begins. Where none reaches
// into a closed segment, it is some offset at or above the active segment's base.
func lastStableOffset(log *broker.Log) (int64, error) {
	activeBase := log.Segments[len(log.Segments)-1].Base
	from, open := stateAtSnapshot(log, activeBase)
	if from == activeBase && len(open) == 0 {
		return activeBase, nil
	}
	track := func(s *segment.Scanner) error {
		b := s.Batch
		switch _, isOpen := open[b.ProducerID()]; {
		case b.BaseOffset() < from || !b.Transactional():
		case b.Control():
			delete(open, b.ProducerID())
		case !isOpen:
			open[b.ProducerID()] = b.BaseOffset()
		}
		return nil
	}
	for _, s := range log.Segments {
		if s.NextBase == 0 || s.NextBase > from {
			if err := log.Scan(s, broker.Visitor{Batch: track}); err != nil {
				return 0, err
			}
		}
	}
	stable := int64(math.MaxInt64)
	for _, first := range open {
		stable = min(stable, first)
	}
	return stable, nil
}

// stateAtSnapshot gives the first offset of each producer's open transaction, from the newest
// good snapshot up to an offset. A later one may count a marker that a crash has since lost.
func stateAtSnapshot(log *broker.Log, upTo int64) (offset int64, open map[int64]int64) {
	open = map[int64]int64{}
	for _, name := range slices.Backward(log.Listing.Files) {
		if name.Kind != logdir.Snapshot || name.Leftover != "" || name.Offset > upTo {
			continue
		}
		producers, err := logdir.ReadState(log.Dir.FS, log.File(name), state.ReadOpenTransactions) // the log has all that a bad snapshot had
		if err != nil {
			continue
		}
		for _, p := range producers {
			open[p.ID] = p.CurrentTxnFirstOffset
		}
		return name.Offset, open
	}
	return 0, open
}
