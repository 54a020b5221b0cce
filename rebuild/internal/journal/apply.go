package journal

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// Job is the changes to one root. Those in one folder are made in their order, each
// durable before the next. So are those to the root's own files and folders, with all others.
type Job struct {
	Root
	// Changes may lie over Leftovers, which is then made first. That is needed only
	// where .swap or .cleaned files are in the way of a segment that changes.
	Leftovers, Changes *overlay.Overlay
}

// Options are the options of Apply.
type Options struct {
	// UndoFile is by default kafsck-TIME.undo in Folder. What is moved out goes beside it.
	UndoFile string
	// Folder is by default the first job's directory. It is made if only it is missing.
	Folder string
}

// UnfinishedError reports a run that has made some of its changes. Resume finishes it, and Undo takes it back.
type UnfinishedError struct {
	UndoFile string
	Err      error
}

func (e *UnfinishedError) Error() string { return e.Err.Error() }
func (e *UnfinishedError) Unwrap() error { return e.Err }

// Apply writes the undo file, carries the jobs out, and returns the undo file's path.
// The roots have been locked and resumed. After any error but an *UnfinishedError, they are unchanged.
func Apply(w *durable.Writer, jobs []Job, options Options) (undoFile string, err error) {
	if len(jobs) == 0 {
		return "", nil
	}
	if undoFile, err = undoFileName(w, options, jobs[0].Dir.Path); err != nil {
		return "", err
	}
	a := &applier{Writer: w, jobs: jobs, undoFile: undoFile}
	if err = a.check(options.Folder); err == nil {
		err = a.prepare()
	}
	if err != nil {
		return "", fmt.Errorf("%w; nothing was changed", err)
	}
	for _, r := range a.replays {
		if err := r.run(false); err != nil {
			return "", &UnfinishedError{undoFile, err}
		}
	}
	return undoFile, nil
}

// undoFileName never names a file that exists, nor one that would stop a broker.
func undoFileName(w *durable.Writer, options Options, logDir string) (string, error) {
	if name := options.UndoFile; name != "" {
		if w.Exists(name) {
			return "", fmt.Errorf("%s: exists, and an undo file is never overwritten; give --backup another name", name)
		}
		if dirs, _ := logdir.Resolve(w.FS, filepath.Dir(name)); len(dirs) > 0 && !dirs[0].Whole && !dirs[0].Bare {
			return "", fmt.Errorf("%s: lies in a partition's folder, where a file that the broker cannot read stops it; put it elsewhere", name)
		}
		return name, nil
	}
	stem := filepath.Join(cmp.Or(options.Folder, logDir), "kafsck-"+time.Now().UTC().Format("20060102T150405Z"))
	name := stem + ".undo"
	for n := 2; ; n++ {
		if _, err := w.FS.Stat(name); err != nil { // if it is not for want of the file, writing it will say so
			return name, nil
		}
		name = fmt.Sprintf("%s_%d.undo", stem, n)
	}
}

// applier is one call of Apply.
type applier struct {
	*durable.Writer
	jobs     []Job
	undoFile string
	journal  *journal
	replays  []*replay
}

// check describes the jobs, and finds what would stop them halfway.
func (a *applier) check(folder string) (err error) {
	if a.journal, err = describe(a.jobs, true); err != nil {
		return err
	}
	if slices.ContainsFunc(a.journal.Directories, func(r *record) bool { return len(r.Moves) > 0 }) {
		if err := checkMoveTarget(a.FS, filepath.Dir(a.undoFile), a.jobs); err != nil {
			return err
		}
	}
	for i, job := range a.jobs {
		r := newReplay(a.Writer, a.journal, job.Path, progress{UndoFile: rawPath(a.undoFile), Directory: i})
		r.fresh, r.notRenamed, r.Beside = true, r.oldNames(), a.wayTo(job.Path)
		if a.replays, err = append(a.replays, r), r.checkOwners(false); err != nil {
			return err
		}
	}
	if folder != "" {
		if err := a.NeedFolder(folder, durable.OwnAttrs(0o750)); err != nil {
			return err
		}
	}
	a.warnOfUnreadable()
	return a.checkSpace()
}

func (a *applier) checkSpace() error {
	size, err := a.journal.sizeWithDigests(a.jobs)
	demands := []demand{{filepath.Dir(a.undoFile), size}}
	for _, r := range a.replays {
		demands = append(demands, demand{r.root, r.spaceNeeded(false)}, demand{filepath.Dir(a.undoFile), r.movedBytes()})
	}
	return cmp.Or(err, checkSpace(a.FS, demands))
}

func (r *replay) checkOwners(undoing bool) error {
	for _, e := range r.entries() {
		if _, to := e.ends(undoing); to != nil && !e.inPlace {
			if err := r.CheckOwner(r.pathOf(e.Path), to.Attrs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) warnOfUnreadable() {
	for _, r := range a.replays {
		for _, e := range r.entries() {
			if a.OnWarning != nil && e.Before != nil && e.Before.bytesFrom(fromUnreadable) > 0 {
				a.OnWarning(fmt.Sprintf("%s: %s cannot be read, so the undo file cannot hold them; an undo writes 0xff in their place",
					r.pathOf(e.Path), text.Count(e.Before.bytesFrom(fromUnreadable), "byte")))
			}
		}
	}
}

// wayTo is "" unless the undo file lies in the root or next to it.
func (a *applier) wayTo(root string) rawPath {
	absolute, _ := filepath.Abs(root) // describe has just done the same
	for _, way := range []string{".", filepath.Base(absolute)} {
		if durable.SameFile(a.FS, filepath.Join(filepath.Dir(a.undoFile), way), root) {
			return rawPath(way)
		}
	}
	return ""
}
