package verify

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sort"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
)

// epochs is a partition's leader-epoch-checkpoint.
type epochs struct {
	path     string
	stored   []state.EpochStart // of a rejected file, the lines that still read
	unusable bool
}

// at is the epoch that the checkpoint gives an offset, or -1.
func (e *epochs) at(offset int64) int32 {
	if i := sort.Search(len(e.stored), func(i int) bool { return e.stored[i].StartOffset > offset }); i > 0 {
		return e.stored[i-1].Epoch
	}
	return -1
}

// epochRun is consecutive batches of one epoch.
type epochRun struct {
	epoch      int32
	first      place
	lastOffset int64
	segment    *scanned
}

func (r *reader) beginEpoch(span *segment.Span) {
	r.endEpoch()
	if r.epoch = span.Batch.LeaderEpoch(); r.epoch >= 0 {
		r.epochs = append(r.epochs, epochRun{epoch: r.epoch, first: placeOf(span), segment: r.scanned})
	}
}

func (r *reader) endEpoch() {
	if r.epoch >= 0 {
		r.epochs[len(r.epochs)-1].lastOffset = r.lastOffset
	}
}

func (p *partition) readEpochs() {
	e := &p.epochs
	e.path = filepath.Join(p.partition.Path, logdir.EpochsFile)
	data, err := logdir.ReadFile(p.dir.FS, e.path)
	if err == nil {
		var read state.Checkpoint[state.EpochStart]
		read, err = state.ParseEpochs(data)
		e.stored = inEpochOrder(read.Entries)
	}
	if e.unusable = err != nil && !errors.Is(err, fs.ErrNotExist); e.unusable && p.whole() {
		p.rejected(&p.findings, BadEpochCheckpoint, e.path, err)
	}
}

// inEpochOrder drops the entries that a later one supersedes, as the broker does.
func inEpochOrder(entries []state.EpochStart) (kept []state.EpochStart) {
	for _, e := range entries {
		for len(kept) > 0 && (kept[len(kept)-1].Epoch >= e.Epoch || kept[len(kept)-1].StartOffset >= e.StartOffset) {
			kept = kept[:len(kept)-1]
		}
		kept = append(kept, e)
	}
	return kept
}

func (p *partition) checkEpochs() {
	var runs []epochRun
	for _, s := range p.segments {
		runs = append(runs, s.epochs...)
		for _, bad := range s.stretches {
			if bad.only(segment.BadEpoch) && bad.RightEpoch < 0 && bad.all.Spans == 1 {
				bad.RightEpoch = p.epochs.at(bad.header.BaseOffset())
			}
		}
	}
	runs = p.withoutLoneBadEpochs(runs)
	p.deriveEpochs(runs)
	if !p.whole() || p.epochs.unusable || p.retired() {
		return
	}
	stored := p.epochs.stored
	switch at := slices.IndexFunc(runs, p.contradictsCheckpoint); {
	case len(stored) == 0 && len(runs) > 0 && !p.dir.Bare && p.checkpointed(logdir.LogStartFile) < p.log.EndOffset:
		p.add(EpochMismatch, p.epochs.path, "the file is missing or empty, but the batches carry leader epochs")
	case at >= 0:
		run := runs[at]
		p.add(EpochMismatch, p.epochs.path, "it does not give leader epoch %d to %s, whose batches carry it",
			run.epoch, text.Offsets(run.first.firstOffset, run.lastOffset))
	case len(stored) > 0 && p.log.EndOffset >= 0 && stored[len(stored)-1].StartOffset > p.log.EndOffset && len(p.segments) > 0 && !p.active().endsDamaged:
		p.add(EpochMismatch, p.epochs.path, "epoch %d starts at offset %d, past the end of the log at %d",
			stored[len(stored)-1].Epoch, stored[len(stored)-1].StartOffset, p.log.EndOffset).mark(forecast.PastLogEnd, true).noteIf(p.isMetadata())
	}
}

// contradictsCheckpoint passes over offsets below the first entry, which the
// broker moves up with the log start.
func (p *partition) contradictsCheckpoint(run epochRun) bool {
	if len(p.epochs.stored) == 0 || run.lastOffset < p.epochs.stored[0].StartOffset {
		return false
	}
	return p.epochs.at(max(run.first.firstOffset, p.epochs.stored[0].StartOffset)) != run.epoch || p.epochs.at(run.lastOffset) != run.epoch
}

// withoutLoneBadEpochs reports the damaged epochs that a scanner cannot see: at
// a segment's first or last batch, or where the wrong value happens to be in order.
func (p *partition) withoutLoneBadEpochs(runs []epochRun) (sound []epochRun) {
	for i, run := range runs {
		before, after := int32(-1), int32(-1)
		if len(sound) > 0 {
			before = sound[len(sound)-1].epoch
		}
		if i+1 < len(runs) {
			after = runs[i+1].epoch
		}
		right := p.epochs.at(run.first.firstOffset)
		// The first entry moves up with the log start, but keeps the epoch of the batches below it.
		if stored := p.epochs.stored; before == after || right < 0 && len(stored) > 0 && stored[0].Epoch == before && run.epoch > before {
			right = before
		}
		lone := run.lastOffset == run.first.lastOffset && run.epoch != before && run.epoch != after
		if !lone || right < 0 || right == run.epoch || right != before && right != after || !p.partition.Selects(run.segment.Base) {
			sound = append(sound, run)
			continue
		}
		f := p.add(BadEpoch, run.segment.path, "the batch at byte %d, with %s, has leader epoch %d where %d belongs",
			run.first.position, text.Offsets(run.first.firstOffset, run.lastOffset), run.epoch, right).in(run.segment)
		f.Bytes = &BadBytes{
			Position: run.first.position, Length: run.first.size, FileSize: run.segment.size, RightEpoch: right,
			LastGoodOffset: run.first.firstOffset - 1, NextGoodOffset: run.lastOffset + 1, LastGoodTimestamp: -1, NextGoodTimestamp: -1,
		}
	}
	return sound
}

// deriveEpochs keeps every stored entry that the batches allow, since an epoch
// need not have any, and adds those that are missing.
func (p *partition) deriveEpochs(runs []epochRun) {
	entries := slices.DeleteFunc(slices.Clone(p.epochs.stored), func(e state.EpochStart) bool {
		return p.log.EndOffset >= 0 && e.StartOffset > p.log.EndOffset || slices.ContainsFunc(runs, func(run epochRun) bool {
			return run.epoch < e.Epoch && run.lastOffset >= e.StartOffset || run.epoch > e.Epoch && run.first.firstOffset <= e.StartOffset
		})
	})
	floor := p.checkpointed(logdir.LogStartFile)
	if stored := p.epochs.stored; len(entries) > 0 && entries[0] == stored[0] {
		floor = max(floor, stored[0].StartOffset)
		// An entry that starts inside its own epoch was moved up with the log start.
		if slices.ContainsFunc(runs, func(run epochRun) bool {
			return run.epoch == stored[0].Epoch && run.first.firstOffset < stored[0].StartOffset
		}) {
			p.log.StartOffset = stored[0].StartOffset
		}
	}
	for _, run := range runs {
		start := max(run.first.firstOffset, floor)
		at := slices.IndexFunc(entries, func(e state.EpochStart) bool { return e.Epoch == run.epoch })
		if at >= 0 {
			entries[at].StartOffset = min(entries[at].StartOffset, start)
		} else if run.lastOffset >= floor {
			entries = append(entries, state.EpochStart{Epoch: run.epoch, StartOffset: start})
		}
	}
	slices.SortFunc(entries, func(a, b state.EpochStart) int { return int(a.Epoch) - int(b.Epoch) })
	p.log.Epochs = inEpochOrder(entries)
}
