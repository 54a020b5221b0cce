package rebuild

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// checkpointPlan is the rewriting of one of the four offset checkpoints.
type checkpointPlan struct {
	*planner
	name, path string
	stored     state.Checkpoint[state.PartitionOffset]
	// broken is set for a file that is rejected, missing or empty: all of it is derived.
	broken  bool
	changed bool
}

// planCheckpoints comes after the logs, since a recovery point vouches for them.
func (p *planner) planCheckpoints() (err error) {
	if p.root.Dir.Bare {
		return nil
	}
	for _, name := range []string{logdir.LogStartFile, logdir.CleanerFile, logdir.HighWatermarkFile, logdir.RecoveryPointFile} {
		c := &checkpointPlan{planner: p, name: name, path: p.root.Dir.File(name)}
		err = errors.Join(err, c.plan())
	}
	return err
}

func (c *checkpointPlan) plan() error {
	stored, err := c.root.Dir.Checkpoint(c.name)
	_, rejected := errors.AsType[*state.Error](err)
	c.stored, c.broken = stored, slices.ContainsFunc(c.own, c.concerns)
	switch {
	case rejected && !c.broken:
		return nil // it is mended when the whole directory is asked for
	case err != nil && !rejected && !errors.Is(err, fs.ErrNotExist):
		return nil // verify has reported that it cannot be read
	}
	if c.broken && !c.planWhole(rejected) {
		return nil
	}
	for _, p := range c.partitions {
		for _, f := range p.findings {
			if c.concerns(f) {
				if err := c.planLine(p, f); err != nil {
					return err
				}
			}
		}
	}
	if !c.changed {
		return nil
	}
	return c.changes.Write(c.path, overlay.Literal(state.FormatOffsets(c.stored.Entries)))
}

func (c *checkpointPlan) concerns(f *verify.Finding) bool {
	return f.Path == c.path && isAlarm(f) && f.Code != verify.NotWritable
}

func (c *checkpointPlan) add(needs []Risk, format string, args ...any) *Step {
	s := c.newStep(rewriteFile, c.path, needs, format, args...)
	c.result.Plan.Steps, c.changed = append(c.result.Plan.Steps, s), c.changed || s.Taken
	return s
}

func (c *checkpointPlan) lineOf(p *logdir.Partition) *state.PartitionOffset {
	at := slices.IndexFunc(c.stored.Entries, func(e state.PartitionOffset) bool { return e.Topic == p.Topic && e.Partition == p.Number })
	if at < 0 {
		c.stored.Entries, at = append(c.stored.Entries, state.PartitionOffset{Topic: p.Topic, Partition: p.Number}), len(c.stored.Entries)
	}
	return &c.stored.Entries[at]
}

// planWhole keeps every line that still reads, and derives the others.
func (c *checkpointPlan) planWhole(rejected bool) (taken bool) {
	var needs []Risk
	lostLines := rejected && (c.stored.Unreadable || c.stored.Missing > 0)
	if c.name == logdir.LogStartFile && lostLines {
		needs = []Risk{Undelete}
	}
	s := c.add(needs, "write it anew from the logs, keeping what still reads (%s)", text.Count(len(c.stored.Entries), "line"))
	if needs != nil {
		s.note("A log start is taken from %s where that shows one. Elsewhere, records that were deleted may come back.", logdir.EpochsFile)
	}
	if !s.Taken {
		return false
	}
	listed := map[state.PartitionOffset]bool{}
	for _, e := range c.stored.Entries {
		listed[state.PartitionOffset{Topic: e.Topic, Partition: e.Partition}] = true
	}
	for _, p := range c.partitions {
		line := state.PartitionOffset{Topic: p.partition.Topic, Partition: p.partition.Number}
		served := p.partition.Topic != logdir.MetadataTopic && (p.partition.Suffix == "" || p.partition.Suffix == logdir.FutureFolder)
		if served && !listed[line] && len(p.log.Segments) > 0 {
			if offset, ok := c.derive(p.log); ok {
				line.Offset = offset
				c.stored.Entries = append(c.stored.Entries, line)
			}
		}
	}
	return true
}

func (c *checkpointPlan) derive(log *verify.Log) (offset int64, ok bool) {
	switch c.name {
	case logdir.RecoveryPointFile:
		// Any lower, and a start after a crash would truncate at damage that is left.
		return log.Segments[len(log.Segments)-1].Base, true
	case logdir.HighWatermarkFile:
		// Only a lone replica's whole log is known to be committed. Others learn it from the leader.
		if len(log.Replicas) == 1 && log.EndOffset >= 0 {
			return log.EndOffset, true
		}
		return max(log.Segments[0].Base, log.StartOffset), true
	case logdir.LogStartFile:
		return log.StartOffset, log.StartOffset > 0
	}
	return 0, false // the cleaner starts again from the beginning
}

func (c *checkpointPlan) planLine(p *partitionPlan, f *verify.Finding) error {
	name, end := p.partition.Name, p.log.EndOffset
	switch {
	case f.Code == verify.CheckpointPastEnd && p.awaitsLostEnd():
	case f.Code == verify.CheckpointPastEnd, f.Code == verify.LogStartPastEnd && c.lineOf(p.partition).Offset <= p.log.Acknowledged:
		c.add(nil, "lower %s to the end of its log, %d", name, end)
		c.lineOf(p.partition).Offset = end
	case f.Code == verify.LogStartPastEnd:
		// The log never reached that start, so it is the checkpoint that is wrong.
		start := p.log.StartOffset
		if len(p.log.Segments) > 0 {
			start = max(start, p.log.Segments[0].Base)
		}
		s := c.add([]Risk{Undelete}, "reset the start of %s, which lies past its end, to %d", name, start).
			note("Its true start is lost. Records between the two that were deleted come back.")
		if s.Taken {
			c.lineOf(p.partition).Offset = start
		}
	case f.Code == verify.LogStartLost && !c.broken:
		return c.planLostStart(p)
	}
	return nil
}

// planLostStart is for two files that both read, but disagree. Raising a log
// start hides records, so that takes the sign that the checkpoint was lost.
func (c *checkpointPlan) planLostStart(p *partitionPlan) error {
	start := p.log.StartOffset
	if info, err := c.root.Dir.FS.Stat(c.path); err != nil || info.Size() == 0 {
		c.add(nil, "restore the start of %s, %d, from its %s", p.partition.Name, start, logdir.EpochsFile)
		c.lineOf(p.partition).Offset = start
		return nil
	}
	s := c.newStep(rewriteFile, filepath.Join(p.partition.Path, logdir.EpochsFile), []Risk{Undelete}, "forget the log start %d, which %s does not confirm", start, c.name).
		note("To keep the records below it deleted, add the line '%s %d %d' to %s instead, and raise its count.", p.partition.Topic, p.partition.Number, start, c.name)
	s.Partition, c.result.Plan.Steps = p.partition, append(c.result.Plan.Steps, s)
	epochs := slices.Clone(p.log.Epochs)
	epochs[0].StartOffset = p.log.Segments[0].Base
	return c.rewrite(s, state.FormatEpochs(epochs))
}
