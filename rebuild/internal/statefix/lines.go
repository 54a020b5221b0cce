package statefix

import (
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// planLine is for a checkpoint that reads, but says something wrong of one partition.
func (c *checkpoint) planLine(p *plan.Partition, f *verify.Finding) error {
	switch {
	case f.Remedy == verify.RemedyLowerCheckpoint, f.Remedy == verify.RemedyResetLogStart && c.offsetOf(p) <= p.Log.Acknowledged:
		c.lower(p)
	case f.Remedy == verify.RemedyResetLogStart:
		c.resetLogStart(p)
	case f.Remedy == verify.RemedyRestoreLogStart && !c.broken:
		return c.restoreLogStart(p)
	}
	return nil
}

// lower gives up the offsets that the checkpoint names past the log's end.
func (c *checkpoint) lower(p *plan.Partition) {
	end, named := p.Log.EndOffset, c.offsetOf(p)
	if p.AwaitsLostEnd() || named <= end {
		return
	}
	s := c.AddRisky(plan.RewriteFile, c.path, risksOfForgetting(p, named), "lower %s to the end of its log, %d", p.Name, end)
	c.set(s, p, end)
	givesUpEnd := func(s *plan.Step) bool { return s.Loss != nil && s.Loss.LastOffset >= end }
	if s.Needs != nil && !slices.ContainsFunc(p.All, givesUpEnd) {
		s.Note("Unless the checkpoint is wrong, the log has lost %s. --from with another replica refills them.", text.Offsets(end, named-1))
		if named == p.Log.Acknowledged && (c.name == logdir.HighWatermarkFile || p.View().Checkpointed(logdir.HighWatermarkFile) < named) {
			s.Loss = &plan.Loss{FirstOffset: end, LastOffset: named - 1, AfterTimestamp: -1, BeforeTimestamp: -1, ResumeOffset: end, Producers: []int64{}}
		}
	}
}

// resetLogStart is for a start that the log never reached, so that it is the checkpoint that is wrong.
func (c *checkpoint) resetLogStart(p *plan.Partition) {
	start := p.Log.StartOffset
	if len(p.Log.Segments) > 0 {
		start, _ = deriveLogStart(p)
	}
	c.set(c.AddRisky(plan.RewriteFile, c.path, []plan.Risk{plan.Undelete}, "reset the start of %s, which lies past its end, to %d", p.Name, start).
		Note("Its true start is lost. Records between the two that were deleted come back."), p, start)
}

// restoreLogStart is for two files that both read, but disagree. Raising a log
// start hides records, so that takes the sign that the checkpoint was lost.
func (c *checkpoint) restoreLogStart(p *plan.Partition) error {
	start := p.Log.StartOffset
	if info, err := c.View.FS.Stat(c.path); err != nil || info.Size() == 0 {
		c.set(c.Add(plan.RewriteFile, c.path, "restore the start of %s, %d, from its %s", p.Name, start, logdir.EpochsFile), p, start)
		return nil
	}
	s := p.AddRisky(plan.RewriteFile, filepath.Join(p.Path, logdir.EpochsFile), []plan.Risk{plan.Undelete}, "forget the log start %d, which %s does not confirm", start, c.name).
		Note("To keep the records below it deleted, add the line '%s %d %d' to %s instead, and raise its count.", p.Topic, p.Number, start, c.name)
	epochs := slices.Clone(p.Log.Epochs)
	epochs[0].StartOffset = min(epochs[0].StartOffset, p.Log.Segments[0].Base)
	return c.Rewrite(s, state.FormatEpochs(epochs))
}

// deriveLogStart never puts the start of a partition that may be tiered at its
// first local segment, since the broker would delete all the remote ones.
func deriveLogStart(p *plan.Partition) (start int64, listed bool) {
	localStart := p.Log.Segments[0].Base
	if p.Log.StartOffset > 0 {
		return p.Log.StartOffset, true
	}
	tiered, known := p.Tiered()
	if known && !tiered {
		return localStart, false
	}
	// The broker cuts the epochs at the log start. A start that is too low it raises by itself.
	if epochs, err := p.View().Epochs(); err == nil && len(epochs) > 0 && epochs[0].StartOffset < localStart {
		return epochs[0].StartOffset, true
	}
	return 0, tiered
}
