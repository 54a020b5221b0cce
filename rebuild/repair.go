package rebuild

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"kafsck/format/logdir"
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

	disk disk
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
	r := &repair{RepairOptions: options, writer: newWriter(ctx, options.disk), homes: homesOf(dirs, options.Apply)}
	if r.Apply {
		unlock, err := r.lockAll(r.homes)
		if err != nil {
			return nil, err
		}
		defer unlock()
		for _, h := range r.homes {
			if err := r.resume(h); err != nil {
				return nil, err
			}
		}
	}
	if err := r.plan(); err != nil {
		return nil, err
	}
	if r.OnPlan != nil {
		r.OnPlan(r.result.Plan)
	}
	if r.Apply && r.result.Plan.Changes() {
		if err := r.apply(); err != nil {
			return nil, err
		}
	}
	for _, p := range r.planners {
		p.refreshLeft()
	}
	r.result.OwnersLost = r.ownersLost
	return &r.result, nil
}

// repair is one call of Repair.
type repair struct {
	RepairOptions
	*writer
	homes    []home
	planners []*planner // of the homes that change
	demands  []demand
	indexes  indexStore
	result   Repaired
}

func (r *repair) plan() error {
	r.result.Left, r.result.Plan = verify.Run(dirsOf(r.homes), r.Read), &Plan{}
	estimate := &journal{}
	for _, h := range r.homes {
		p := r.newPlanner(h)
		if p.plan(); len(p.leftovers.changes)+len(p.changes.changes) == 0 {
			continue
		}
		record, err := estimate.add(h, p.leftovers, p.changes, false)
		if err != nil {
			return err
		}
		r.planners, r.demands = append(r.planners, p), append(r.demands, demand{h.path, record.spaceNeeded(false)})
		r.result.Plan.DiskBytes += record.spaceNeeded(false)
	}
	if len(r.planners) > 0 {
		_, size, err := estimate.encode()
		if err != nil {
			return err
		}
		size += estimate.hashesSize()
		r.result.Plan.UndoBytes, r.result.Plan.DiskBytes = size, r.result.Plan.DiskBytes+size
	}
	return r.ctx.Err()
}

// UnfinishedError reports a repair that has made some of its changes. The same
// call finishes it, and Undo takes it back.
type UnfinishedError struct {
	UndoFile string
	Err      error
}

func (e *UnfinishedError) Error() string { return e.Err.Error() }
func (e *UnfinishedError) Unwrap() error { return e.Err }

// resume finishes an interrupted repair or undo, where the files still allow it.
func (r *repair) resume(h home) error {
	at, err := readProgress(h.path)
	if at == nil || err != nil {
		return err
	}
	undoFile := string(at.UndoFile)
	said := func(format string, args ...any) {
		r.result.Resumed = append(r.result.Resumed, fmt.Sprintf(format, args...))
	}
	if !present(undoFile) {
		if at.Stage != preparing {
			said("A repair of %s was interrupted, and its undo file %s is gone. This one starts afresh.", h.path, undoFile)
		}
		return errors.Join(r.delete(tempFor(undoFile)), r.clearProgress(h.path))
	}
	j, err := readJournal(h.dir.FS, undoFile)
	if err == nil && (at.Directory < 0 || at.Directory >= len(j.Directories)) {
		err = fmt.Errorf("%s: it is not the undo file that %s means", undoFile, h.unfinishedPath())
	}
	if err != nil {
		return fmt.Errorf("%w; to repair afresh, remove %s", err, h.unfinishedPath())
	}

	replay := &replay{writer: r.writer, record: j.Directories[at.Directory], journal: j, fsys: h.dir.FS, home: h.path, at: *at}
	for _, p := range replay.homeAt(h.path).dir.Partitions {
		err = errors.Join(err, r.sweep(p.Path))
	}
	if err = errors.Join(err, replay.inspect()); errors.Is(err, errMovedOn) {
		said("A repair of %s was interrupted, and the files have changed since, so %s no longer applies. This one starts afresh.", h.path, undoFile)
		return r.clearProgress(h.path)
	}
	if err == nil {
		err = r.writer.disk.syncFolder(filepath.Dir(undoFile)) // the killed run may not have got that far
	}
	if err == nil {
		err = replay.run(at.Undoing)
	}
	if err != nil {
		return &UnfinishedError{undoFile, err}
	}
	if at.Undoing {
		said("Finished the interrupted undo of %s.", h.path)
	} else {
		said("Finished the interrupted repair of %s.", h.path)
		r.result.UndoFile = undoFile
	}
	return nil
}
