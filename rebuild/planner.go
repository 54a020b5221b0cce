package rebuild

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/remote"
	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/logfix"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/statefix"
	"kafsck/rebuild/internal/txn"
	"kafsck/verify"
)

// planner changes drafts in stages: leftovers, logs, indexes, state files. Between
// the stages it verifies the drafts, all at once, to see what is still to be done.
type planner struct {
	ctx    context.Context
	read   verify.Options
	logs   logfix.Options
	report *verify.Report
	drafts []*plan.Dir // one for each root
	// work is the partitions that need some, less those that have failed.
	work []*plan.Partition
}

// newPlanner verifies the roots.
func newPlanner(ctx context.Context, roots []repairRoot, options RepairOptions) (*planner, error) {
	dirs := dirsOf(roots)
	report, err := verify.RunContext(ctx, dirs, options.Read)
	if err != nil {
		return nil, err
	}
	p := &planner{ctx: ctx, read: options.Read, report: report}
	answers := map[txn.Name]txn.Outcome{}
	for name, outcome := range options.Resolve {
		answers[txn.Name(name)] = txn.Outcome(outcome)
	}
	p.logs = logfix.Options{Donors: donor.NewSet(ctx, options.Donors, dirs, p.fail), Answers: txn.NewAnswers(answers), MaxBatchBytes: p.read.MaxBatchBytes, MayReadAhead: p.read.Jobs > 1}
	catalog := sync.OnceValue(func() *remote.Catalog {
		c, _ := remote.Load(distinctDirs(slices.Concat(dirs, options.Donors))...) // what cannot be read proves nothing
		return c
	})
	draftOf := map[*logdir.Dir]*plan.Dir{}
	for _, view := range broker.Open(dirs, viewOptions(p.read)) {
		draftOf[view.Dir] = plan.NewDir(view, convertWords[plan.Risk](options.Accept), catalog)
		draftOf[view.Dir].IsCopy = options.onCopy
		p.drafts = append(p.drafts, draftOf[view.Dir])
	}
	byPartition := findingsByPartition(p.report)
	for _, f := range byPartition[nil] {
		if d := draftOf[f.Dir]; d != nil {
			d.Findings = append(d.Findings, f)
		}
	}
	for _, log := range p.report.Logs {
		draftOf[log.Partition.Dir].AddPartition(log, byPartition[log.Partition])
	}
	return p, nil
}

func viewOptions(read verify.Options) broker.Options {
	return broker.Options{Config: read.Config, OneNode: read.OneBroker}
}

func distinctDirs(dirs []*logdir.Dir) []*logdir.Dir {
	seen := map[string]bool{}
	return slices.DeleteFunc(dirs, func(d *logdir.Dir) bool {
		again := seen[d.Path]
		seen[d.Path] = true
		return again
	})
}

func findingsByPartition(report *verify.Report) map[*logdir.Partition][]*verify.Finding {
	byPartition := map[*logdir.Partition][]*verify.Finding{}
	for _, f := range report.Findings {
		byPartition[f.Partition] = append(byPartition[f.Partition], f)
	}
	return byPartition
}

func (p *planner) plan(appendTail bool) {
	extensible := p.chooseWork(appendTail)
	// Settling leftovers and judging transactions take the whole partition.
	p.reread(slices.DeleteFunc(slices.Clone(p.work), func(each *plan.Partition) bool { return each.Only == nil }), p.read)
	p.eachThenReread(planLeftovers)
	p.each(func(each *plan.Partition) error {
		if err := logfix.Plan(each, p.logs); err != nil || !extensible[each] {
			return err
		}
		return logfix.AppendTail(each, p.logs)
	})
	p.planIndexes()
	p.planStateFiles()
}

// chooseWork returns the partitions that a donor may extend, which are part of the work.
func (p *planner) chooseWork(appendTail bool) (extensible map[*plan.Partition]bool) {
	extensible = map[*plan.Partition]bool{}
	for _, d := range p.drafts {
		for _, each := range d.Partitions {
			if appendTail && p.logs.Donors.MayExtend(each) {
				extensible[each] = true
			}
			if !each.Log.Unread && (extensible[each] || needsWork(each, p.logs.Donors.Given())) {
				p.work = append(p.work, each)
			}
		}
	}
	return extensible
}

// needsWork passes over a partition that has only notes, unless a donor may fill its gaps or a compaction is half done.
func needsWork(p *plan.Partition, hasDonors bool) bool {
	if slices.ContainsFunc(p.Findings, plan.IsAlarm) {
		return true
	}
	doomed := p.Dir.Whole && p.Suffix == logdir.DeleteFolder
	return !doomed && slices.ContainsFunc(p.Findings, func(f *verify.Finding) bool {
		return f.Remedy == verify.RemedyRefill && hasDonors || f.Code == verify.Leftover && isCompactions(f.Path) && !p.Draft.View.Running()
	})
}

func (p *planner) planStateFiles() {
	planners := map[*plan.Dir]*statefix.Planner{}
	for _, d := range p.drafts {
		planners[d] = statefix.NewPlanner(d, p.logs.Donors)
	}
	p.each(func(each *plan.Partition) error {
		logfix.LeaveBadEpochs(each)
		if err := planners[each.Draft].Plan(each); err != nil {
			return err
		}
		return planDeleted(each)
	})
	for _, d := range p.drafts {
		p.fail(statefix.PlanCheckpoints(d))
	}
}

// each takes every partition through one stage. One that fails is left as it is.
func (p *planner) each(stage func(*plan.Partition) error) {
	p.work = slices.DeleteFunc(p.work, func(each *plan.Partition) bool {
		if p.ctx.Err() != nil {
			return true
		}
		err := fmt.Errorf("%s: not repaired, since it cannot all be read", each.Path)
		if !each.Log.Unread {
			err = stage(each)
		}
		if err != nil {
			each.Abandon()
			p.fail(err)
		}
		return err != nil
	})
}

// eachThenReread is each for a stage after which the partitions that it changed must be verified again.
func (p *planner) eachThenReread(stage func(*plan.Partition) (changed bool, err error)) {
	var stale []*plan.Partition
	p.each(func(each *plan.Partition) error {
		changed, err := stage(each)
		if changed && err == nil {
			stale = append(stale, each)
		}
		return err
	})
	p.reread(stale, p.read)
}

func (p *planner) fail(err error) {
	if err != nil {
		p.report.Failures = append(p.report.Failures, err)
	}
}

// reread verifies the drafts of some partitions, and renews their logs and findings.
func (p *planner) reread(partitions []*plan.Partition, read verify.Options) {
	if len(partitions) == 0 {
		return
	}
	chosen, byPath := map[*plan.Dir][]*plan.Partition{}, map[string]*plan.Partition{}
	for _, each := range partitions {
		chosen[each.Draft], byPath[each.Path] = append(chosen[each.Draft], each), each
	}
	var dirs []*logdir.Dir
	for _, d := range p.drafts {
		drafted := d.Drafted(chosen[d]...)
		drafted.Whole = false
		dirs = append(dirs, drafted)
	}
	report, err := verify.RunContext(p.ctx, dirs, read)
	if err != nil {
		return // Repair reports the end of the context
	}
	findings := findingsByPartition(report)
	for _, log := range report.Logs {
		each := byPath[log.Partition.Path]
		each.Log, each.Findings = log, findings[log.Partition]
	}
	addFailures(p.report, report.Failures)
}
