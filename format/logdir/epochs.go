package logdir

import (
	"path/filepath"
	"sort"
	"sync"

	"kafsck/format/segment"
	"kafsck/format/state"
)

// Epochs is a leader-epoch-checkpoint as the broker keeps it: both columns increase.
type Epochs []state.EpochStart

// NewEpochs drops the entries that a later one supersedes, as the broker does.
func NewEpochs(entries []state.EpochStart) (kept Epochs) {
	for _, e := range entries {
		for len(kept) > 0 && (kept[len(kept)-1].Epoch >= e.Epoch || kept[len(kept)-1].StartOffset >= e.StartOffset) {
			kept = kept[:len(kept)-1]
		}
		kept = append(kept, e)
	}
	return kept
}

// At is the epoch of an offset, or -1 below the first entry.
func (e Epochs) At(offset int64) int32 {
	if i := sort.Search(len(e), func(i int) bool { return e[i].StartOffset > offset }); i > 0 {
		return e[i-1].Epoch
	}
	return -1
}

// Epochs reads leader-epoch-checkpoint. Beside a *state.Error it returns the lines that still read.
func (p *Partition) Epochs() (Epochs, error) {
	read, err := ReadState(p.Dir.FS, filepath.Join(p.Path, EpochsFile), state.ReadEpochs)
	return NewEpochs(read.Entries), err
}

// EpochCheck judges the epochs in a scan of a segment that has no Evidence.
// The segments that package broker opens need none.
type EpochCheck struct {
	log      segment.Segment
	previous int32
}

// CheckEpochs starts a check for one scan of a segment. A nil partition has no checkpoint, so nothing is found.
func (p *Partition) CheckEpochs(log segment.Segment) EpochCheck {
	if p == nil {
		return EpochCheck{log: log, previous: -1}
	}
	stored := sync.OnceValue(func() Epochs {
		epochs, _ := p.Epochs() // whether it is sound is for verify to say
		return epochs
	})
	log.Evidence = &segment.Evidence{
		Running: p.Dir.Running(),
		EpochAt: func(offset int64) int32 { return stored().At(offset) },
	}
	if log.NextBase != 0 {
		log.Evidence.EpochAfter = func() int32 { return p.FirstEpoch(Segment{Base: log.NextBase}) }
	}
	return EpochCheck{log: log, previous: -1}
}

// Judge takes each span in turn. It sets the cause to BadEpoch where a good
// batch alone has its epoch, and the checkpoint or its neighbours contradict it.
func (c *EpochCheck) Judge(span *segment.Span) {
	if span.Cause != segment.Good || span.Batch.LeaderEpoch() == c.previous {
		return
	}
	if c.log.JudgeEpoch(span, c.previous); span.Cause == segment.Good {
		c.previous = span.Batch.LeaderEpoch()
	}
}

// FirstEpoch is the leader epoch in a segment's first header, or -1 if none can be read.
func (p *Partition) FirstEpoch(s Segment) int32 {
	open, err := p.Open(s)
	if err != nil {
		return -1
	}
	defer open.Close()
	return open.EpochAt(0)
}
