package logdir

import (
	"path/filepath"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// EpochCheck finds the damaged leader epochs that a scanner cannot see: in a
// segment's first or last batch, or where the wrong value happens to be in order.
type EpochCheck struct {
	partition *Partition
	log       segment.Segment
	previous  int32
	stored    []state.EpochStart
	loaded    bool
}

// CheckEpochs starts a check for one scan of a segment. A nil partition has no checkpoint, so nothing is found.
func (p *Partition) CheckEpochs(log segment.Segment) EpochCheck {
	return EpochCheck{partition: p, log: log, previous: -1, loaded: p == nil}
}

// Judge takes each span in turn. It sets the cause to BadEpoch where a good
// batch alone has its epoch, and leader-epoch-checkpoint gives it a neighbour's.
func (c *EpochCheck) Judge(span *segment.Span) {
	if span.Cause == segment.Good && span.Batch.LeaderEpoch() != c.previous {
		c.judgeChange(span)
	}
}

func (c *EpochCheck) judgeChange(span *segment.Span) {
	epoch, right := span.Batch.LeaderEpoch(), c.storedAt(span.Batch.BaseOffset())
	if epoch >= 0 && right >= 0 && right != epoch {
		next := c.epochAfter(span)
		// A running broker writes the checkpoint after an epoch's first batch.
		lone := next != epoch && (next >= 0 || !c.partition.Dir.Running())
		if lone && (right == c.previous || right == next || c.previous < 0 && next < 0) {
			span.Cause = segment.BadEpoch
			return
		}
	}
	c.previous = epoch
}

// storedAt is -1 where the checkpoint does not say. Whether that is sound is for verify to tell.
func (c *EpochCheck) storedAt(offset int64) int32 {
	if !c.loaded {
		data, _ := ReadFile(c.partition.Dir.FS, filepath.Join(c.partition.Path, EpochsFile))
		if read, err := state.ParseEpochs(data); err == nil {
			c.stored = read.Entries
		}
		c.loaded = true
	}
	for _, e := range slices.Backward(c.stored) {
		if e.StartOffset <= offset {
			return e.Epoch
		}
	}
	return -1
}

// epochAfter is that of the next header, in the next segment if need be, or -1.
func (c *EpochCheck) epochAfter(span *segment.Span) int32 {
	log, at := c.log, span.End()
	if at == log.Size && log.NextBase != 0 {
		next, err := c.partition.Open(Segment{Base: log.NextBase})
		if err != nil {
			return -1
		}
		defer next.Close()
		log, at = next.Segment, 0
	}
	header := make(batch.Batch, batch.HeaderSize)
	if n, _ := log.Log.ReadAt(header, at); n < len(header) || !header.Plausible() {
		return -1
	}
	return header.LeaderEpoch()
}
