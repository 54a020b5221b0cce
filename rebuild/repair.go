// Package rebuild is the only one that writes files. It rebuilds indexes, turns
// findings into a plan of repairs, applies that, and undoes it.
package rebuild

import (
	"context"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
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
	// Backup is the undo file. By default it is kafsck-TIME.undo in the log directory.
	Backup string
	// OnPlan is given the plan before the first change.
	OnPlan func(*Plan)
	// OnWarning is told, before the first change, of owners that cannot be kept and bytes that cannot be saved.
	OnWarning func(message string)

	disk durable.Disk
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
	if err := checkDonors(dirs, options.Donors); err != nil {
		return nil, err
	}
	r := &repair{RepairOptions: options, Writer: newWriter(ctx, dirs, options.disk), roots: journal.RootsOf(dirs, options.Apply)}
	if r.Writer.OnWarning = options.OnWarning; r.Apply {
		unlock, err := journal.Lock(r.Writer, r.roots)
		if err != nil {
			return nil, err
		}
		defer unlock()
		resumed, err := journal.Resume(r.Writer, r.roots)
		if err != nil {
			return nil, exported(err)
		}
		r.result.Resumed, r.result.UndoFile = resumed.Notes, resumed.UndoFile
	}
	if err := r.plan(); err != nil {
		return nil, err
	}
	if r.OnPlan != nil {
		r.OnPlan(r.result.Plan)
	}
	if r.Apply && r.result.Plan.Changes() {
		undoFile, err := journal.Apply(r.Writer, r.jobs, journal.Options{UndoFile: r.Backup})
		if err != nil {
			return nil, exported(err)
		}
		r.result.UndoFile = undoFile
	}
	for _, p := range r.planners {
		p.refreshLeft()
	}
	r.result.OwnersLost = r.OwnersLost
	return &r.result, nil
}

// repair is one call of Repair.
type repair struct {
	RepairOptions
	*durable.Writer
	roots    []repairRoot
	planners []*planner // of the roots that change
	jobs     []journal.Job
	indexes  indexStore
	result   Repaired
}

func (r *repair) plan() error {
	r.result.Left, r.result.Plan = verify.Run(dirsOf(r.roots), r.Read), &Plan{}
	for _, root := range r.roots {
		p := r.newPlanner(root)
		if p.plan(); p.leftovers.Len()+p.changes.Len() > 0 {
			r.planners = append(r.planners, p)
			r.jobs = append(r.jobs, journal.Job{Root: root, Leftovers: p.leftovers, Changes: p.changes})
		}
	}
	cost, err := journal.Estimate(r.jobs)
	if err != nil {
		return err
	}
	r.result.Plan.DiskBytes, r.result.Plan.UndoBytes = cost.DiskBytes, cost.UndoBytes
	return r.Ctx.Err()
}

// UnfinishedError reports a repair that has made some of its changes. The same
// call finishes it, and Undo takes it back.
type UnfinishedError struct {
	UndoFile string
	Err      error
}

func (e *UnfinishedError) Error() string { return e.Err.Error() }
func (e *UnfinishedError) Unwrap() error { return e.Err }
