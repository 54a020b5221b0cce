package verify

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
)

// epochCheck holds a partition's leader-epoch-checkpoint against its batches.
type epochCheck struct {
	log    *forecast.Log
	path   string
	stored logdir.Epochs // of a malformed file, the lines that still read
	err    error
	runs   []scan.EpochRun
}

func newEpochCheck(log *forecast.Log) *epochCheck {
	c := &epochCheck{log: log, path: filepath.Join(log.Path, logdir.EpochsFile)}
	c.stored, c.err = log.Epochs()
	for _, s := range log.Scanned {
		c.runs = append(c.runs, s.Epochs...)
	}
	return c
}

func (c *epochCheck) report(out *findings) {
	if c.err != nil && !errors.Is(c.err, fs.ErrNotExist) {
		if out.rejected(BadEpochCheckpoint, c.path, c.err) != nil {
			c.reportRemote(out)
		}
		return
	}
	if c.log.Retired() {
		return
	}
	if mismatch := c.reportMismatch(out); c.reportRemote(out) && mismatch == nil {
		out.add(EpochMismatch, c.path, "it begins at the first local segment, and not at the log start")
	}
}

func (c *epochCheck) reportMismatch(out *findings) *Finding {
	log, n := c.log, len(c.stored)
	switch at := slices.IndexFunc(c.runs, c.contradicts); {
	case n == 0 && len(c.runs) > 0 && !log.Dir.Bare && log.Checkpointed(logdir.LogStartFile) < log.End:
		return out.add(EpochMismatch, c.path, "the file is missing or empty, but the batches carry leader epochs")
	case at >= 0:
		run := c.runs[at]
		return out.add(EpochMismatch, c.path, "it does not give leader epoch %d to %s, whose batches carry it", run.Epoch, text.Offsets(run.First.FirstOffset, run.LastOffset))
	case n > 0 && log.End >= 0 && c.stored[n-1].StartOffset > log.End && len(log.Scanned) > 0 && !log.EndsDamaged():
		return out.add(EpochMismatch, c.path, "epoch %d starts at offset %d, past the end of the log at %d", c.stored[n-1].Epoch, c.stored[n-1].StartOffset, log.End).
			with(forecast.PastLogEnd).noteIf(log.IsMetadata())
	}
	return nil
}

// contradicts passes over offsets below the first entry, which the broker moves up with the log start.
func (c *epochCheck) contradicts(run scan.EpochRun) bool {
	if len(c.stored) == 0 || run.LastOffset < c.stored[0].StartOffset {
		return false
	}
	return c.stored.At(max(run.First.FirstOffset, c.stored[0].StartOffset)) != run.Epoch || c.stored.At(run.LastOffset) != run.Epoch
}

// reportRemote finds a file that does not reach down to the offsets that only the remote tier holds.
// The broker deletes every remote segment whose epochs lie below its first entry.
func (c *epochCheck) reportRemote(out *findings) bool {
	log := c.log
	if len(log.Segments) == 0 || log.Retired() || log.Dir.Running() || !isTiered(log) {
		return false
	}
	start, local := max(log.Checkpointed(logdir.LogStartFile), 0), log.Segments[0].Base
	// After a crash the checkpointed start may lag behind retention, which cuts this file.
	covered := len(c.stored) > 0 && (c.stored[0].StartOffset < local || c.err == nil && !log.Dir.CleanShutdown())
	if start >= local || covered {
		return false
	}
	f := out.add(RemoteEpochsLost, c.path, "it lacks the epochs of %s, which only remote storage holds; a broker that starts without them deletes those segments",
		text.Offsets(start, local-1))
	f.fault.Loss = &forecast.Loss{FromOffset: start, Records: local - start}
	return true
}

// isTiered is true only where that is known. A clean stop lists a start below
// the first local segment for no other partition.
func isTiered(log *forecast.Log) bool {
	if tiered, known := log.Settings().Tiered(); known {
		return tiered
	}
	start := log.Checkpointed(logdir.LogStartFile)
	return log.Dir.CleanShutdown() && len(log.Segments) > 0 && start >= 0 && start < log.Segments[0].Base
}

// derive keeps every stored entry that the batches allow, since an epoch need not
// have any, and adds those that are missing. logStart is 0 unless the file shows it.
func (c *epochCheck) derive() (epochs []state.EpochStart, logStart int64) {
	entries := slices.DeleteFunc(slices.Clone(c.stored), c.rulesOut)
	floor := c.log.Checkpointed(logdir.LogStartFile)
	if len(entries) > 0 && entries[0] == c.stored[0] {
		first := entries[0]
		floor = max(floor, first.StartOffset)
		// An entry that starts inside its own epoch was moved up with the log start.
		if slices.ContainsFunc(c.runs, func(run scan.EpochRun) bool {
			return run.Epoch == first.Epoch && run.First.FirstOffset < first.StartOffset
		}) {
			logStart = first.StartOffset
		}
	}
	for _, run := range c.runs {
		start := max(run.First.FirstOffset, floor)
		if at := slices.IndexFunc(entries, func(e state.EpochStart) bool { return e.Epoch == run.Epoch }); at >= 0 {
			entries[at].StartOffset = min(entries[at].StartOffset, start)
		} else if run.LastOffset >= floor {
			entries = append(entries, state.EpochStart{Epoch: run.Epoch, StartOffset: start})
		}
	}
	slices.SortFunc(entries, func(a, b state.EpochStart) int { return int(a.Epoch) - int(b.Epoch) })
	return logdir.NewEpochs(entries), logStart
}

func (c *epochCheck) rulesOut(e state.EpochStart) bool {
	return c.log.End >= 0 && e.StartOffset > c.log.End || slices.ContainsFunc(c.runs, func(run scan.EpochRun) bool {
		return run.Epoch < e.Epoch && run.LastOffset >= e.StartOffset || run.Epoch > e.Epoch && run.First.FirstOffset <= e.StartOffset
	})
}
