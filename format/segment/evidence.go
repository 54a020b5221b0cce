package segment

import (
	"kafsck/format/batch"
	"kafsck/format/index"
)

// Evidence is what the other files of a partition and of its broker say about a
// segment. The functions may be nil. They are called only where the bytes leave a doubt.
type Evidence struct {
	// Running is set while a broker may be writing the log.
	Running bool
	// LeftOpen is set unless a clean stop has closed the log.
	LeftOpen bool
	// Preallocated reports whether log.preallocate may have left the file at its size.
	Preallocated func() bool

	// EpochAt is the leader epoch that leader-epoch-checkpoint gives an offset, or -1.
	EpochAt func(offset int64) int32
	// EpochBefore and EpochAfter are those of the nearest batches in other segments, or -1.
	EpochBefore, EpochAfter func() int32
	// Indexes lends the segment's .index and .timeindex, either of which may be nil.
	Indexes func(use func(offsets, times *index.File))
	// KeepDoubtful takes batches for the log's own unless something contradicts them.
	KeepDoubtful bool
}

func (e *Evidence) epochAt(offset int64) int32 {
	if e == nil || e.EpochAt == nil {
		return -1
	}
	return e.EpochAt(offset)
}

// epochsAround replaces the neighbours' epochs at the file's ends by those in the other segments.
func (s Segment) epochsAround(from, to int64, before, after int32) (int32, int32) {
	if e := s.Evidence; e != nil && e.EpochBefore != nil && from == 0 {
		before = e.EpochBefore()
	}
	if e := s.Evidence; e != nil && e.EpochAfter != nil && to == s.Size {
		after = e.EpochAfter()
	}
	return before, after
}

// Tail says whether bad bytes are only how a log ends that was not closed.
type Tail uint8

// The kinds of tail.
const (
	// NoTail is damage: the bytes lie inside the log, held acknowledged records, or follow a clean stop.
	NoTail Tail = iota
	// CrashTail is a write that a crash cut short, above every offset known to be acknowledged.
	CrashTail
	// HarmlessTail is no damage at all: preallocated space, or a batch that a running broker is writing.
	HarmlessTail
)

// Tail judges a stretch, given its Cause and the last good offset before it.
func (s *Stretch) Tail(in Segment, cause Cause, lastGood int64) Tail {
	e := in.Evidence
	switch {
	case e == nil || !e.LeftOpen || in.NextBase != 0 || s.End() != in.Size || cause != Torn && cause != Zeros:
		return NoTail
	case e.Running:
		return HarmlessTail
	case lastGood+1 < in.End:
		return NoTail
	case s.Only(Zeros) && e.Preallocated != nil && e.Preallocated():
		return HarmlessTail
	}
	return CrashTail
}

// EpochAt is the leader epoch in the header at a position, or -1 if there is none.
func (s Segment) EpochAt(position int64) int32 {
	header := make(batch.Batch, batch.HeaderSize)
	n, _ := s.Log.ReadAt(header, position)
	return epochOf(header[:n])
}

func epochOf(header batch.Batch) int32 {
	if !header.Plausible() {
		return -1
	}
	return header.LeaderEpoch()
}

// JudgeEpoch marks a good span as BadEpoch where its epoch stands alone and the
// Evidence contradicts it. Before is the previous batch's epoch, or -1. A Scanner
// does this by itself.
func (s Segment) JudgeEpoch(span *Span, before int32) {
	s.judgeEpoch(span, before, s.EpochAt(span.End()))
}

// judgeEpoch finds what the order within one file cannot show: a wrong epoch in
// its first or last batch, or one that happens to be in order.
func (s Segment) judgeEpoch(span *Span, before, after int32) {
	e, epoch := s.Evidence, span.Batch.LeaderEpoch()
	if e == nil || epoch < 0 || epoch == after {
		return
	}
	stored := e.epochAt(span.Batch.BaseOffset())
	if stored == epoch {
		return
	}
	before, after = s.epochsAround(span.Position, span.End(), before, after)
	// A running broker writes the checkpoint after an epoch's first batch.
	if epoch == before || epoch == after || after < 0 && e.Running {
		return
	}
	// The checkpoint's first entry moves up with the log start, but keeps the epoch of the batches below it.
	if stored < 0 && e.epochAt(span.Batch.LastOffset()+1) == before {
		stored = before
	}
	right := rightEpoch(stored, before, after)
	outOfOrder := before <= after && after >= 0 && (epoch < before || epoch > after)
	if right >= 0 || outOfOrder {
		span.Cause = BadEpoch
	}
	if right >= 0 && !fillsPages(span.Position, span.Length) {
		span.Mended = append(batch.Batch{}, span.Batch[:batch.HeaderSize]...)
		span.Mended.SetLeaderEpoch(right)
	}
}

// rightEpoch is the epoch on which two of the checkpoint and the neighbours
// agree, or the checkpoint's where there is no neighbour. Otherwise it is -1.
func rightEpoch(stored, before, after int32) int32 {
	switch {
	case before >= 0 && before == after:
		return before
	case stored == before || stored == after || before < 0 && after < 0:
		return stored
	}
	return -1
}
