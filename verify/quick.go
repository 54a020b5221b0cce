package verify

import (
	"math"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// readEnds looks at the first batch, and at those after the last index entry.
// It reports false where the next start will read more, or where anything looks
// wrong: findings come only from a full read.
func (p *partition) readEnds(s *scanned, open *logdir.OpenSegment) bool {
	offsets, times := open.Offsets, open.Times
	if p.inCrashRecovery(s, nextStart) || offsets == nil || times == nil ||
		offsets.Padded() || offsets.Ragged() || times.Padded() || times.Ragged() {
		return false
	}
	ends := *s
	head := open.Scan()
	defer head.Close()
	if !head.Next() || head.Cause != segment.Good {
		return false
	}
	ends.firstOffset, ends.firstTime, ends.newest = head.Batch.BaseOffset(), head.Batch.MaxTimestamp(), placeOf(&head.Span)

	tail, hint := open.ScanFrom(math.MaxInt64, offsets)
	defer tail.Close()
	for tail.Next() && tail.Cause == segment.Good {
		ends.lastOffset, ends.lastTime = tail.Batch.LastOffset(), tail.Batch.MaxTimestamp()
		if ends.lastTime > ends.newest.timestamp {
			ends.newest = placeOf(&tail.Span)
		}
	}
	sound := hint.Wrong == nil && !hint.NearDamage && tail.Err() == nil && tail.Cause == segment.Good && offsets.Err() == nil
	if n := offsets.Len(); n > 0 {
		sound = sound && offsets.At(n-1).Offset <= ends.lastOffset
	}
	if n := times.Len(); n > 0 {
		last := times.At(n - 1)
		sound = sound && last.Offset >= s.Base && last.Offset <= ends.lastOffset && (s.isActive() || last.Timestamp >= ends.newest.timestamp)
	} else {
		sound = sound && ends.newest.timestamp < 0
	}
	if p.readAborts(&ends); !sound || p.isReplayed(ends.lastOffset) || ends.aborts.fault != "" || len(ends.errs) > 0 {
		return false
	}
	// Its offsets stand in for its records, should a start delete it.
	ends.good, ends.extent = tally{records: ends.lastOffset - ends.firstOffset + 1, bytes: s.size}, endsOnly
	s.firstOffset, s.firstTime, s.lastOffset, s.lastTime = ends.firstOffset, ends.firstTime, ends.lastOffset, ends.lastTime
	s.good, s.newest, s.extent = ends.good, ends.newest, ends.extent
	return true
}

// isReplayed reports whether the next start reads up to an offset, since no producer snapshot lies beyond it.
func (p *partition) isReplayed(offset int64) bool {
	<-p.stateRead
	return (!p.clean || len(p.snapshots) > 0) && !slices.ContainsFunc(p.snapshots, func(s snapshot) bool { return s.valid && s.offset > offset })
}
