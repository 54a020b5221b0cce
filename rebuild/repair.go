// Package rebuild is the only one that writes files. It rebuilds indexes, turns
// findings into a plan of repairs, applies that, and undoes it.
package rebuild

import (
	"cmp"
	"context"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// RepairOptions are the options of Repair.
type RepairOptions struct {
	// Read says how the directories are read. Its OnIndex is not used.
	Read verify.Options
	// Apply carries the plan out. Without it nothing is changed, created or locked.
	Apply  bool
	Accept []Risk
	// Resolve gives the outcome of a transaction whose marker may be lost, where nothing proves it.
	Resolve map[Transaction]Outcome
	// Donors hold other replicas, or copies of their segment files.
	Donors []*logdir.Dir
	// AppendTail also extends a log with what a longer donor holds after its end.
	AppendTail bool
	// Backup is the undo file. By default it is kafsck-TIME.undo in the log directory.
	Backup string
	// OnPlan is given the plan before the first change.
	OnPlan func(*Plan)
	// OnWarning is told, before the first change, of owners that cannot be kept and bytes that cannot be saved.
	OnWarning func(message string)

	// undoFolder is where the undo file goes without Backup, if not in the log directory.
	undoFolder string
	onCopy     bool
	disk       durable.Disk
}

// Repaired is how a repair ended. Without Apply, Left is what the plan would leave.
type Repaired struct {
	Result
	Plan *Plan
	// UndoFile is "" if nothing was changed.
	UndoFile string
	// Resumed says what was done about an earlier run that had been interrupted.
	Resumed []string
}

// Repair plans how to mend what verify finds, losing as little as it can, and
// with Apply carries out the steps that risk nothing or whose risk is accepted.
// If it is stopped at any moment, the same call finishes the job.
func Repair(ctx context.Context, dirs []*logdir.Dir, options RepairOptions) (*Repaired, error) {
	if err := donor.Check(dirs, options.Donors); err != nil {
		return nil, err
	}
	writer, roots, result := newWriter(ctx, dirs, options.disk), journal.RootsOf(dirs, options.Apply), &Repaired{}
	if writer.OnWarning = options.OnWarning; options.Apply {
		unlock, err := journal.Lock(writer, roots)
		if err != nil {
			return nil, err
		}
		defer unlock()
		resumed, err := journal.Resume(writer, roots)
		if err != nil {
			return nil, exported(err)
		}
		result.Resumed, result.UndoFile = resumed.Notes, resumed.UndoFile
	}
	p, err := newPlanner(ctx, roots, options)
	if err != nil {
		return nil, err
	}
	p.plan(options.AppendTail)
	jobs := jobsOf(roots, p.drafts)
	cost, err := journal.Estimate(jobs)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	result.Plan = exportPlan(p.drafts, cost)
	result.Plan.Unused = unusedAnswers(options.Resolve, p.logs.Answers)
	if options.OnPlan != nil {
		options.OnPlan(result.Plan)
	}
	if options.Apply && len(jobs) > 0 {
		if result.UndoFile, err = journal.Apply(writer, jobs, journal.Options{UndoFile: options.Backup, Folder: options.undoFolder}); err != nil {
			return nil, exported(err)
		}
	}
	result.Left, result.OwnersLost = p.left(options.Apply, writer.OwnersLost > 0), writer.OwnersLost
	return result, nil
}

// jobsOf has a job for each root that changes.
func jobsOf(roots []repairRoot, drafts []*plan.Dir) (jobs []journal.Job) {
	for i, d := range drafts {
		if d.Leftovers.Len()+d.Changes.Len() > 0 {
			jobs = append(jobs, journal.Job{Root: roots[i], Leftovers: d.Leftovers, Changes: d.Changes})
		}
	}
	return jobs
}

// UnfinishedError reports a repair that has made some of its changes. The same
// call finishes it, and Undo takes it back.
type UnfinishedError struct {
	UndoFile string
	Err      error
}

func (e *UnfinishedError) Error() string { return e.Err.Error() }
func (e *UnfinishedError) Unwrap() error { return e.Err }
