package rebuild

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/reclaim"
)

// The parts of a trim's plan.
type (
	// TrimGoal is the free space that is asked for, and where it may come from.
	TrimGoal = reclaim.Goal
	// GroupCommit is a consumer group's committed offset.
	GroupCommit = reclaim.Commit
	// DiskTrim is the plan for the directories of one file system.
	DiskTrim = reclaim.Disk
)

// TrimOptions are the options of Trim.
type TrimOptions struct {
	Node broker.Options
	Goal TrimGoal
	// Apply carries the plan out. Without it nothing is changed, created or locked.
	Apply bool
	// Accept must have DataLoss for any segment to be deleted.
	Accept []Risk
	// MoveTo is a folder on another disk. All that goes is moved there, beside an undo file.
	MoveTo string
	// OnPlan is given the plan before the first change.
	OnPlan func(*Trimmed)

	disk durable.Disk
}

// Trimmed is a trim's plan, and how it ended.
type Trimmed struct {
	Disks []*DiskTrim
	// Failures is what could not be read. It was left alone.
	Failures []error
	// NeedsConsent is set where segments would be deleted without DataLoss. Then nothing changes.
	NeedsConsent bool
	Applied      bool
	// UndoFile is "" unless files were moved.
	UndoFile string
	// Resumed says what was done about an earlier move that had been interrupted.
	Resumed []string
}

// Changes reports whether the plan removes anything.
func (t *Trimmed) Changes() bool {
	return slices.ContainsFunc(t.Disks, func(d *DiskTrim) bool { return len(d.Leftovers)+len(d.Segments) > 0 })
}

// Trim frees space: it removes what a broker's start would, and for a Goal whole oldest
// segments. It needs no free space itself. If it is stopped, the same call finishes the job.
func Trim(ctx context.Context, dirs []*logdir.Dir, options TrimOptions) (*Trimmed, error) {
	w, roots, result := newWriter(ctx, dirs, options.disk), journal.RootsOf(dirs, true), &Trimmed{}
	if err := checkMoveTo(w.FS, options.MoveTo, roots); err != nil {
		return nil, err
	}
	if options.Apply {
		unlock, err := journal.Lock(w, roots)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	if options.Apply && options.MoveTo != "" {
		resumed, err := journal.Resume(w, roots, options.MoveTo)
		if err != nil {
			return nil, exported(err)
		}
		result.Resumed, result.UndoFile = resumed.Notes, resumed.UndoFile
	}
	if err := result.plan(ctx, roots, options); err != nil {
		return nil, err
	}
	if err := result.checkFreesSpace(w.FS, options.MoveTo); err != nil {
		return nil, err
	}
	if options.OnPlan != nil {
		options.OnPlan(result)
	}
	if !options.Apply || result.NeedsConsent || !result.Changes() {
		return result, nil
	}
	result.Applied = true
	if options.MoveTo != "" {
		return result, result.move(w, roots, options.MoveTo)
	}
	for _, d := range result.Disks {
		if err := d.Delete(w); err != nil {
			return nil, fmt.Errorf("the trim is unfinished; run it again: %w", err)
		}
	}
	return result, nil
}

func (t *Trimmed) plan(ctx context.Context, roots []journal.Root, options TrimOptions) error {
	disks, err := reclaim.Plan(ctx, broker.Open(dirsOf(roots), options.Node), options.Goal)
	if disks == nil || ctx.Err() != nil {
		return err
	}
	if t.Disks = disks; err != nil {
		t.Failures = []error{err}
	}
	deletesRecords := options.MoveTo == "" && slices.ContainsFunc(disks, func(d *DiskTrim) bool { return len(d.Segments) > 0 })
	t.NeedsConsent = deletesRecords && !slices.Contains(options.Accept, DataLoss)
	return nil
}

func (t *Trimmed) move(w *durable.Writer, roots []journal.Root, to string) (err error) {
	var jobs []journal.Job
	for _, root := range roots {
		changes := overlay.New(root.Dir.FS)
		for _, d := range t.Disks {
			for _, path := range d.Paths(root.Dir) {
				if err := changes.MoveOut(path); err != nil {
					return err
				}
			}
		}
		if changes.Len() > 0 {
			jobs = append(jobs, journal.Job{Root: root, Changes: changes})
		}
	}
	t.UndoFile, err = journal.Apply(w, jobs, journal.Options{Folder: to})
	return exported(err)
}

// checkFreesSpace refuses a move within one file system.
func (t *Trimmed) checkFreesSpace(fsys logdir.FS, to string) error {
	if to == "" {
		return nil
	}
	device := durable.Device(fsys, to)
	if device == 0 { // the folder is still to be made
		device = durable.Device(fsys, filepath.Dir(filepath.Clean(to)))
	}
	for _, d := range t.Disks {
		if len(d.Leftovers)+len(d.Segments) > 0 && device != 0 && device == durable.Device(fsys, d.Path) {
			return fmt.Errorf("%s: is on the same file system as %s, so moving there frees nothing; is the other disk mounted?", to, d.Path)
		}
	}
	return nil
}

// checkMoveTo refuses a folder in a log directory, where it would stop a broker.
func checkMoveTo(fsys logdir.FS, to string, roots []journal.Root) error {
	if to == "" {
		return nil
	}
	if info, err := fsys.Stat(to); err == nil && !info.IsDir() {
		return fmt.Errorf("%s: is not a folder, so nothing can be moved into it", to)
	}
	folder, err := filepath.Abs(to)
	for ; err == nil && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		_, noIdentity := fsys.Stat(filepath.Join(folder, logdir.MetaFile))
		if noIdentity == nil || slices.ContainsFunc(roots, func(root journal.Root) bool { return durable.SameFile(fsys, root.Path, folder) }) {
			return fmt.Errorf("%s: lies in the log directory %s, where a broker takes every folder for a partition; move to another place", to, folder)
		}
	}
	if _, err := fsys.Stat(filepath.Dir(filepath.Clean(to))); err != nil {
		return fmt.Errorf("%s: cannot be made; is the other disk mounted? %w", to, err)
	}
	return err
}

// Reclaimable is the space that a Trim without consent would free in one folder.
func Reclaimable(log *broker.Log) (int64, error) {
	found, _, err := reclaim.FindLeftovers(log)
	if found == nil {
		return 0, err
	}
	return found.Bytes, err
}
