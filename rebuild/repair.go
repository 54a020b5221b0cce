package rebuild

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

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
		r.planners = append(r.planners, p)
		r.result.Plan.DiskBytes += record.spaceNeeded(false)
	}
	if len(r.planners) > 0 {
		_, size, err := estimate.encode()
		if err != nil {
			return err
		}
		r.result.Plan.UndoBytes, r.result.Plan.DiskBytes = size, r.result.Plan.DiskBytes+size
	}
	return r.ctx.Err()
}

func (r *repair) apply() error {
	undoFile, err := r.undoFileName()
	if err != nil {
		return err
	}
	j := &journal{Created: time.Now().UTC()}
	var demands []demand
	for _, p := range r.planners {
		record, err := j.add(p.home, p.leftovers, p.changes, true)
		if err != nil {
			return err
		}
		record.Beside = besideOf(undoFile, p.home.path)
		demands = append(demands, demand{p.home.path, record.spaceNeeded(false)})
	}
	encoded, size, err := j.encode()
	fsys := r.homes[0].dir.FS
	if err == nil {
		err = checkSpace(fsys, append(demands, demand{filepath.Dir(undoFile), size}))
	}
	if err != nil {
		return err
	}

	replays := make([]*replay, len(r.planners))
	for i, p := range r.planners {
		replays[i] = &replay{writer: r.writer, record: j.Directories[i], journal: j, fsys: fsys, home: p.home.path, at: progress{UndoFile: rawPath(undoFile), Directory: i}}
		replays[i].assumeUntouched()
	}
	if err := r.prepare(replays, undoFile, encoded); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	// The plan's sources are about to change, and the undo file has all that is needed.
	j.data = content{{fileAt{fsys, undoFile}, size - j.data.size() - sha256.Size, j.data.size()}}
	for _, replay := range replays {
		if err := replay.run(false); err != nil {
			return unfinished(undoFile, err)
		}
	}
	r.result.UndoFile = undoFile
	return nil
}

// UnfinishedError reports a repair that has made some of its changes. The same
// call finishes it, and Undo takes it back.
type UnfinishedError struct {
	UndoFile string
	Err      error
}

func (e *UnfinishedError) Error() string { return e.Err.Error() }
func (e *UnfinishedError) Unwrap() error { return e.Err }

func unfinished(undoFile string, err error) error { return &UnfinishedError{undoFile, err} }

// prepare marks every home and then writes the undo file, so that a run which is
// killed in between can tell that file for its own.
func (r *repair) prepare(replays []*replay, undoFile string, encoded io.Reader) (err error) {
	for _, replay := range replays {
		if err = r.saveProgress(replay.home, replay.at); err != nil {
			break
		}
	}
	if err == nil {
		err = r.delete(tempFor(undoFile))
	}
	if err == nil {
		err = r.replace(undoFile, attributes{Mode: 0o600, UID: -1, GID: -1}, encoded)
	}
	if err != nil && r.delete(undoFile) == nil {
		for _, replay := range replays {
			_ = r.clearProgress(replay.home) // or the next run does
		}
	}
	return err
}

// undoFileName never names a file that exists, nor one that would stop a broker.
func (r *repair) undoFileName() (string, error) {
	if r.Backup != "" {
		if present(r.Backup) {
			return "", fmt.Errorf("%s: exists, and an undo file is never overwritten; give --backup another name", r.Backup)
		}
		if dirs, _ := logdir.Resolve(logdir.Disk{}, filepath.Dir(r.Backup)); len(dirs) > 0 && !dirs[0].Whole && !dirs[0].Bare {
			return "", fmt.Errorf("%s: lies in a partition's folder, where a file that the broker cannot read stops it; put it elsewhere", r.Backup)
		}
		return r.Backup, nil
	}
	stem := filepath.Join(r.planners[0].home.dir.Path, "kafsck-"+time.Now().UTC().Format("20060102T150405Z"))
	name := stem + ".undo"
	for n := 2; present(name); n++ {
		name = fmt.Sprintf("%s_%d.undo", stem, n)
	}
	return name, nil
}

func besideOf(undoFile, home string) rawPath {
	absolute, _ := filepath.Abs(home) // add has just done the same
	ways := []string{".", filepath.Base(absolute)}
	if at := slices.IndexFunc(ways, func(way string) bool { return sameFile(filepath.Join(filepath.Dir(undoFile), way), home) }); at >= 0 {
		return rawPath(ways[at])
	}
	return ""
}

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
		return unfinished(undoFile, err)
	}
	if at.Undoing {
		said("Finished the interrupted undo of %s.", h.path)
	} else {
		said("Finished the interrupted repair of %s.", h.path)
		r.result.UndoFile = undoFile
	}
	return nil
}
