package rebuild

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/verify"
)

// UndoOptions are the options of Undo.
type UndoOptions struct {
	// Dir is where the directory is now, if it has moved without its undo file.
	Dir string
	// OnRestore is told of each file that was put back, or removed because the repair had made it.
	OnRestore func(path string, removed bool)

	disk disk
}

// Undo puts back what the repair that wrote an undo file changed, also if that
// was interrupted. It changes nothing unless every file is as the repair found
// it or left it. Its Result holds no findings: the old damage is back by design.
func Undo(ctx context.Context, fsys logdir.FS, undoFile string, options UndoOptions) (*Result, error) {
	w := newWriter(ctx, options.disk)
	if at, _ := readProgress(filepath.Dir(undoFile)); at != nil && at.Stage == preparing && !present(undoFile) && string(at.UndoFile) == filepath.Clean(undoFile) {
		return &Result{Left: &verify.Report{}}, w.dropUnbegun(filepath.Dir(undoFile))
	}
	j, err := readJournal(fsys, undoFile)
	if err != nil {
		return nil, err
	}
	if options.Dir != "" && len(j.Directories) != 1 {
		return nil, fmt.Errorf("%s: it covers %d directories, which must be where they were", undoFile, len(j.Directories))
	}
	var homes []home
	var replays []*replay
	for i, r := range j.Directories {
		folder := r.locate(undoFile, options.Dir)
		if _, err := fsys.Stat(folder); err != nil {
			return nil, fmt.Errorf("%s: its directory is not there; if that has moved, say where with --dir: %w", undoFile, err)
		}
		homes = append(homes, r.homeAt(folder))
		replays = append(replays, &replay{writer: w, record: r, journal: j, fsys: fsys, home: folder,
			at: progress{UndoFile: rawPath(undoFile), Directory: i}})
	}
	unlock, err := w.lockAll(homes)
	if err != nil {
		return nil, err
	}
	defer unlock()

	if err := prepareUndo(fsys, replays); err != nil {
		return nil, fmt.Errorf("%w; nothing was undone", err)
	}
	for _, r := range slices.Backward(replays) {
		err := r.run(true)
		for _, e := range r.written {
			if options.OnRestore != nil {
				options.OnRestore(r.pathOf(e.Path), e.Before == nil)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("the undo is unfinished; run it again: %w", err)
		}
	}
	return &Result{Left: &verify.Report{}, OwnersLost: w.ownersLost}, nil
}

// dropUnbegun tidies up after a repair that was killed before its undo file was whole.
func (w *writer) dropUnbegun(folder string) error {
	dirs, errs := logdir.Resolve(logdir.Disk{}, folder)
	if len(errs) > 0 {
		return errs[0]
	}
	unlock, err := w.lockAll(homesOf(dirs, true))
	if err != nil {
		return err
	}
	defer unlock()
	return w.clearProgress(folder)
}

// locate prefers the directory that the undo file lies in, so that the two can
// be moved or mounted elsewhere together, and a copy never acts on its original.
func (r *record) locate(undoFile, given string) string {
	if given != "" {
		return given
	}
	beside := filepath.Join(filepath.Dir(undoFile), string(r.Beside))
	if dirs, _ := logdir.Resolve(logdir.Disk{}, beside); r.Beside != "" && len(dirs) == 1 && dirs[0].Bare == r.Bare &&
		(!r.Bare || slices.ContainsFunc(r.entries(), func(e *entry) bool { return present(filepath.Join(beside, filepath.Dir(string(e.Path)))) })) {
		return beside
	}
	return string(r.Path)
}

// homeAt selects the folders in which a killed run may have left temporary files.
func (r *record) homeAt(folder string) home {
	h := home{folder, &logdir.Dir{Bare: r.Bare}}
	for witnessed := range r.Witnesses {
		h.dir.Partitions = append(h.dir.Partitions, &logdir.Partition{Path: filepath.Join(folder, string(witnessed))})
	}
	return h
}

func prepareUndo(fsys logdir.FS, replays []*replay) error {
	var demands []demand
	for _, r := range replays {
		unfinished, err := readProgress(r.home)
		switch {
		case err != nil:
			return err
		case unfinished == nil: // so any .swap or .cleaned file there is not ours
		case !sameFile(string(unfinished.UndoFile), string(r.at.UndoFile)) && present(string(unfinished.UndoFile)):
			return fmt.Errorf("%s: the repair of %s is unfinished there; finish or undo that one first", r.home, unfinished.UndoFile)
		default:
			r.at.Stage, r.at.Undoing = unfinished.Stage, unfinished.Undoing
		}
		if err := r.inspect(); err != nil {
			return err
		}
		if unfinished == nil {
			r.at.Stage = r.stageAtRest()
		}
		demands = append(demands, demand{r.home, r.spaceNeeded(true)})
	}
	return checkSpace(fsys, demands)
}

// stageAtRest tells a repair that is done from one that is undone already.
func (r *replay) stageAtRest() stage {
	original := map[rawPath]string{}
	for _, e := range slices.Backward(r.entries()) {
		original[e.Path] = hashOf(e.Before)
	}
	if !slices.ContainsFunc(r.entries(), func(e *entry) bool { return r.now[e.Path] != original[e.Path] }) {
		return preparing
	}
	return changing
}
