package statefix

import (
	"errors"
	"io/fs"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// checkpoint is the rewriting of one of the four offset checkpoints.
type checkpoint struct {
	*plan.Dir
	name, path string
	lines      []state.PartitionOffset
	lineAt     map[state.PartitionOffset]int // by topic and partition, with offset 0
	// broken is set for a file that is rejected, missing or empty: all of it is derived.
	broken, changed bool
}

// PlanCheckpoints comes after every partition, since a recovery point vouches for the logs.
func PlanCheckpoints(d *plan.Dir) (err error) {
	if d.View.Bare {
		return nil
	}
	for _, name := range []string{logdir.LogStartFile, logdir.CleanerFile, logdir.HighWatermarkFile, logdir.RecoveryPointFile} {
		c := &checkpoint{Dir: d, name: name, path: d.View.File(name), lineAt: map[state.PartitionOffset]int{}}
		err = errors.Join(err, c.plan())
	}
	return err
}

func (c *checkpoint) plan() (failed error) {
	stored, err := c.View.Checkpoint(c.name)
	_, rejected := errors.AsType[*state.Error](err)
	// One that is rejected is mended when the whole directory is asked for, and verify has reported an I/O error.
	if c.broken = slices.ContainsFunc(c.Findings, c.concerns); rejected && !c.broken || err != nil && !rejected && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, line := range stored.Entries {
		c.put(line)
	}
	if c.broken && !c.planWhole(rejected && (stored.Unreadable || stored.Missing > 0)) {
		return nil
	}
	for _, p := range c.Partitions {
		for _, f := range p.Findings {
			if c.concerns(f) {
				failed = errors.Join(failed, c.planLine(p, f))
			}
		}
	}
	if failed != nil || !c.changed {
		return failed
	}
	return c.Changes.Write(c.path, overlay.Literal(state.FormatOffsets(c.lines)))
}

func (c *checkpoint) concerns(f *verify.Finding) bool {
	return f.Path == c.path && plan.IsAlarm(f) && f.Remedy.Command() != ""
}

func (c *checkpoint) put(line state.PartitionOffset) {
	key := state.PartitionOffset{Topic: line.Topic, Partition: line.Partition}
	if at, listed := c.lineAt[key]; listed {
		c.lines[at] = line
		return
	}
	c.lineAt[key], c.lines = len(c.lines), append(c.lines, line)
}

// offsetOf is a partition's line, or -1.
func (c *checkpoint) offsetOf(p *plan.Partition) int64 {
	if at, listed := c.lineAt[state.PartitionOffset{Topic: p.Topic, Partition: p.Number}]; listed {
		return c.lines[at].Offset
	}
	return -1
}

// set changes a partition's line, if the step is taken.
func (c *checkpoint) set(s *plan.Step, p *plan.Partition, offset int64) {
	if s.Taken {
		c.put(state.PartitionOffset{Topic: p.Topic, Partition: p.Number, Offset: offset})
		c.changed = true
	}
}

// planWhole keeps every line that still reads, and derives the others.
func (c *checkpoint) planWhole(lostLines bool) (taken bool) {
	var needs []plan.Risk
	if c.name == logdir.LogStartFile && lostLines {
		needs = []plan.Risk{plan.Undelete}
	}
	s := c.AddRisky(plan.RewriteFile, c.path, needs, "write it anew from the logs, keeping what still reads (%s)", text.Count(len(c.lines), "line"))
	if needs != nil {
		s.Note("A log start is taken from %s where that shows one. Elsewhere, records that were deleted may come back.", logdir.EpochsFile)
	}
	for _, p := range c.Partitions {
		served := p.Topic != logdir.MetadataTopic && (p.Suffix == "" || p.Suffix == logdir.FutureFolder)
		if s.Taken && served && c.offsetOf(p) < 0 && len(p.Log.Segments) > 0 {
			if offset, listed := deriveLine(c.name, p); listed {
				c.set(s, p, offset)
			}
		}
	}
	c.changed = s.Taken
	return s.Taken
}

func deriveLine(checkpoint string, p *plan.Partition) (offset int64, listed bool) {
	log := p.Log
	switch checkpoint {
	case logdir.RecoveryPointFile:
		// Any lower, and a start after a crash would truncate at damage that is left.
		return log.Segments[len(log.Segments)-1].Base, true
	case logdir.HighWatermarkFile:
		// Only a lone replica's whole log is committed, and only a clean stop shows that the metadata is not behind.
		if len(log.Replicas) == 1 && log.EndOffset >= 0 && p.Draft.View.CleanShutdown() {
			return log.EndOffset, true
		}
		return max(log.Segments[0].Base, log.StartOffset), true
	case logdir.LogStartFile:
		return deriveLogStart(p)
	}
	return 0, false // the cleaner starts again from the beginning
}
