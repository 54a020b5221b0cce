package rebuild

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// planner plans one root. It changes drafts, and verifies those to see what is
// still to be done: leftovers first, then logs, indexes and state files.
type planner struct {
	*repair
	root               repairRoot
	leftovers, changes *overlay.Overlay
	// own is the findings about the directory's own files.
	own        []*verify.Finding
	partitions []*partitionPlan
}

// partitionPlan is a partition, and the latest reading of it.
type partitionPlan struct {
	*planner
	partition *logdir.Partition
	log       *verify.Log
	findings  []*verify.Finding
	steps     []*Step
	// resized holds the bases of the segments whose batches have moved.
	resized map[int64]bool
	// unsettled holds the holes that stay. A later repair needs what the other files say of them.
	unsettled []*hole
}

func (r *repair) newPlanner(h repairRoot) *planner {
	p := &planner{repair: r, root: h, leftovers: overlay.New(h.Dir.FS)}
	p.changes = overlay.New(p.leftovers)
	byPartition := map[*logdir.Partition][]*verify.Finding{}
	for _, f := range r.result.Left.Findings {
		if f.Dir == h.Dir {
			byPartition[f.Partition] = append(byPartition[f.Partition], f)
		}
	}
	p.own = byPartition[nil]
	for _, log := range r.result.Left.Logs {
		if log.Partition.Dir == h.Dir {
			p.partitions = append(p.partitions, &partitionPlan{planner: p, partition: log.Partition, log: log, findings: byPartition[log.Partition]})
		}
	}
	return p
}

func (p *planner) plan() {
	for _, each := range p.partitions {
		if !each.needsWork() {
			continue
		}
		if err := each.plan(); err != nil {
			p.leftovers.Forget(each.partition.Path)
			p.changes.Forget(each.partition.Path)
			each.steps, each.findings = nil, nil
			p.fail(err)
		}
		p.result.Plan.Steps = append(p.result.Plan.Steps, each.steps...)
	}
	p.fail(p.planCheckpoints())
}

func (p *planner) fail(err error) {
	if err != nil {
		p.result.Left.Failures = append(p.result.Left.Failures, err)
	}
}

// needsWork passes over a partition that has only notes, unless a donor may fill
// its gaps or a compaction is half done. An I/O error is never repaired as damage.
func (p *partitionPlan) needsWork() bool {
	if p.log.Unread || p.partition.Dir.Whole && p.partition.Suffix == logdir.DeleteFolder && !slices.ContainsFunc(p.findings, isAlarm) {
		return false
	}
	return slices.ContainsFunc(p.findings, func(f *verify.Finding) bool {
		return isAlarm(f) || f.Code == verify.OffsetGap && len(p.Donors) > 0 || f.Code == verify.Leftover && isCompactions(f.Path) && !p.partition.Dir.Running()
	})
}

func isAlarm(f *verify.Finding) bool { return f.Severity != verify.Note }

func isCompactions(path string) bool {
	return filepath.Ext(path) == logdir.Swap || filepath.Ext(path) == logdir.Cleaned
}

func (p *partitionPlan) plan() error {
	// Settling leftovers and judging transactions take the whole partition.
	if p.partition.Only != nil {
		if err := p.reread(p.Read); err != nil {
			return err
		}
	}
	settled, err := p.planLeftovers()
	if err == nil && settled {
		err = p.reread(p.Read)
	}
	for _, next := range []func() error{p.planLog, p.planIndexes, p.planLastEpochs, p.planStateFiles, p.planDeleted} {
		if err == nil {
			err = next()
		}
	}
	return err
}

// drafted is the whole partition as the steps so far will leave it.
func (p *partitionPlan) drafted() *logdir.Partition {
	whole := narrowed(p.partition.Dir, p.changes, p.partition.Dir.Whole, p.partition).Partitions[0]
	whole.Only = nil
	return whole
}

func (p *partitionPlan) reread(read verify.Options) error {
	whole := p.drafted()
	report := verify.Run([]*logdir.Dir{whole.Dir}, read)
	replicas, topicID := p.log.Replicas, p.log.TopicID
	p.log = report.Logs[0]
	if p.log.Unread {
		return fmt.Errorf("%s: not repaired, since it cannot all be read: %w", p.partition.Path, errors.Join(report.Failures...))
	}
	// The metadata log may be in another of the broker's directories, which this reading lacks.
	if p.log.Replicas == nil {
		p.log.Replicas, p.log.TopicID = replicas, topicID
	}
	p.findings = slices.DeleteFunc(report.Findings, func(f *verify.Finding) bool { return f.Partition == nil })
	return nil
}

// isEvidence reports a file that must stay as it is for an unsettled hole: the
// only sign of a gap, or a .txnindex that would be built without a lost marker.
// One that is unsound beside bad bytes is built all the same, and marked as a guess.
func (p *partitionPlan) isEvidence(path string, unsound bool) bool {
	offset := offsetInName(path)
	return slices.ContainsFunc(p.unsettled, func(h *hole) bool {
		if filepath.Ext(path) == ".txnindex" {
			return offset >= h.in.Base && (h.fresh || !unsound)
		}
		return h.fresh && offset >= h.in.Base && (offset <= h.last || h.atLogEnd())
	})
}

// awaitsLostEnd reports that the checkpoints must go on naming the offsets that the log's end has lost.
func (p *partitionPlan) awaitsLostEnd() bool {
	return slices.ContainsFunc(p.unsettled, (*hole).atLogEnd)
}

func offsetInName(path string) int64 {
	name, _ := logdir.ParseName(filepath.Base(path))
	return name.Offset
}

// found lists the findings of some codes, notes included.
func (p *partitionPlan) found(codes ...verify.Code) []*verify.Finding {
	return slices.DeleteFunc(slices.Clone(p.findings), func(f *verify.Finding) bool { return !slices.Contains(codes, f.Code) })
}

func (p *planner) newStep(action Action, path string, needs []Risk, format string, args ...any) *Step {
	s := &Step{Action: action, Path: path, Dir: p.root.Dir, Message: fmt.Sprintf(format, args...), Needs: needs}
	s.Taken = action != leave && p.accepts(needs...)
	if info, err := p.leftovers.Stat(path); err == nil && action != leave {
		s.DiskBytes = info.Size()
	}
	return s
}

// step adds a step that needs no consent.
func (p *partitionPlan) step(action Action, path, format string, args ...any) *Step {
	return p.riskyStep(action, path, nil, format, args...)
}

func (p *partitionPlan) riskyStep(action Action, path string, needs []Risk, format string, args ...any) *Step {
	s := p.newStep(action, path, needs, format, args...)
	s.Partition, p.steps = p.partition, append(p.steps, s)
	return s
}

func (s *Step) note(format string, args ...any) *Step {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
	return s
}

func (p *planner) accepts(risks ...Risk) bool {
	return !slices.ContainsFunc(risks, func(risk Risk) bool { return !slices.Contains(p.Accept, risk) })
}

// refreshLeft verifies what was touched: on disk after a repair, and otherwise in the draft.
func (p *planner) refreshLeft() {
	fsys, touched, own := p.root.Dir.FS, map[string]bool{}, false
	if !p.Apply {
		fsys = p.changes
	}
	for _, c := range slices.Concat(p.leftovers.Changes(), p.changes.Changes()) {
		touched[filepath.Dir(c.Path)] = true
		own = own || filepath.Dir(c.Path) == p.root.Dir.Path
	}
	for _, each := range p.partitions {
		// A checkpoint bears on the forecast of every partition with damage.
		touched[each.partition.Path] = touched[each.partition.Path] || own && slices.ContainsFunc(each.findings, isAlarm)
	}
	refresh(p.result.Left, p.root.Dir, fsys, p.Read, touched, own)
}
