package scan

import (
	"math"

	"kafsck/format/broker"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// ReadEnds looks at the first batch, and at those after the last index entry.
// It reports false where anything looks wrong, since findings come only from a full read.
func (s *Summary) ReadEnds(log *broker.Log, open *logdir.OpenSegment) (ends Summary, sound bool) {
	ends = *s
	if !wellFormed(open.Offsets) || !wellFormed(open.Times) || !ends.readHead(open) || !ends.readTail(open) || !ends.indexesEndInside(log, open) {
		return ends, false
	}
	ends.readTxnIndex(log)
	sound = ends.Transactions.Index.Fault == "" && len(ends.Errs) == 0
	// Its offsets stand in for its records, should a start delete it.
	ends.Good = Tally{Records: ends.LastOffset - ends.FirstOffset + 1, Bytes: s.Size}
	ends.Extent, ends.Transactions = EndsOnly, s.Transactions
	if !s.Active() {
		ends.Gaps.add(ends.LastOffset+1, s.NextBase)
	}
	return ends, sound
}

func wellFormed(file *index.File) bool { return file != nil && !file.Padded() && !file.Ragged() }

func (s *Summary) readHead(open *logdir.OpenSegment) bool {
	head := open.Scan()
	defer head.Close()
	if !head.Next() || head.Cause != segment.Good {
		return false
	}
	s.FirstOffset, s.FirstTime, s.Newest = head.Batch.BaseOffset(), head.Batch.MaxTimestamp(), placeOf(&head.Span)
	return true
}

func (s *Summary) readTail(open *logdir.OpenSegment) bool {
	tail, hint := open.ScanFrom(math.MaxInt64, open.Offsets)
	defer tail.Close()
	for tail.Next() && tail.Cause == segment.Good {
		s.LastOffset, s.LastTime = tail.Batch.LastOffset(), tail.Batch.MaxTimestamp()
		if s.LastTime > s.Newest.Timestamp {
			s.Newest = placeOf(&tail.Span)
		}
	}
	return hint.Wrong == nil && !hint.NearDamage && tail.Err() == nil && tail.Cause == segment.Good && open.Offsets.Err() == nil
}

func (s *Summary) indexesEndInside(log *broker.Log, open *logdir.OpenSegment) bool {
	if n := open.Offsets.Len(); n > 0 && open.Offsets.At(n-1).Offset > s.LastOffset {
		return false
	}
	n := open.Times.Len()
	if n == 0 {
		return s.Newest.Timestamp < 0
	}
	last := open.Times.At(n - 1)
	return last.Offset >= s.Base && last.Offset <= s.LastOffset && (!s.endsWithLargestTime(log, open.Times) || last.Timestamp >= s.Newest.Timestamp)
}
