package journal

import (
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// locate prefers the directory that the undo file lies in, so that the two can
// be moved or mounted elsewhere together, and a copy never acts on its original.
func (r *record) locate(w *durable.Writer, undoFile, given string) string {
	if given != "" {
		return given
	}
	beside := filepath.Join(filepath.Dir(undoFile), string(r.Beside))
	if dirs, _ := logdir.Resolve(w.FS, beside); r.Beside != "" && len(dirs) == 1 && dirs[0].Bare == r.Bare &&
		(!r.Bare || slices.ContainsFunc(r.entries(), func(e *entry) bool { return w.Exists(filepath.Join(beside, filepath.Dir(string(e.Path)))) })) {
		return beside
	}
	return string(r.Path)
}

func prepareUndo(fsys logdir.FS, replays []*replay) error {
	var demands []demand
	for _, r := range replays {
		unfinished, err := readProgress(fsys, r.root)
		switch {
		case err != nil:
			return err
		case unfinished == nil: // so any .swap or .cleaned file there is not ours
		case !durable.SameFile(r.FS, string(unfinished.UndoFile), string(r.at.UndoFile)) && r.Exists(string(unfinished.UndoFile)):
			return fmt.Errorf("%s: the repair of %s is unfinished there; finish or undo that one first", r.root, unfinished.UndoFile)
		default:
			r.at.Stage, r.at.Undoing = unfinished.Stage, unfinished.Undoing
		}
		if err := r.inspect(); err != nil {
			return err
		}
		if unfinished == nil {
			r.at.Stage = r.stageAtRest()
		}
		demands = append(demands, demand{r.root, r.spaceNeeded(true)})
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

// UndoOptions are the options of Undo.
type UndoOptions struct {
	Dir       string
	OnRestore func(path string, removed bool)
}

// Undo takes the locks, and puts back what an undo file describes.
func Undo(w *durable.Writer, undoFile string, options UndoOptions) error {
	if at, _ := readProgress(w.FS, filepath.Dir(undoFile)); at != nil && at.Stage == preparing && !w.Exists(undoFile) && string(at.UndoFile) == filepath.Clean(undoFile) {
		return dropUnbegun(w, filepath.Dir(undoFile))
	}
	j, err := readJournal(w.FS, undoFile)
	if err != nil {
		return err
	}
	if options.Dir != "" && len(j.Directories) != 1 {
		return fmt.Errorf("%s: it covers %d directories, which must be where they were", undoFile, len(j.Directories))
	}
	var roots []Root
	var replays []*replay
	for i, r := range j.Directories {
		folder := r.locate(w, undoFile, options.Dir)
		if _, err := w.FS.Stat(folder); err != nil {
			return fmt.Errorf("%s: its directory is not there; if that has moved, say where with --dir: %w", undoFile, err)
		}
		roots = append(roots, r.rootAt(folder))
		replays = append(replays, &replay{Writer: w, record: r, journal: j, root: folder, at: progress{UndoFile: rawPath(undoFile), Directory: i}})
	}
	unlock, err := Lock(w, roots)
	if err != nil {
		return err
	}
	defer unlock()

	if err := prepareUndo(w.FS, replays); err != nil {
		return fmt.Errorf("%w; nothing was undone", err)
	}
	for _, r := range slices.Backward(replays) {
		err := r.run(true)
		for _, e := range r.written {
			if options.OnRestore != nil {
				options.OnRestore(r.pathOf(e.Path), e.Before == nil)
			}
		}
		if err != nil {
			return fmt.Errorf("the undo is unfinished; run it again: %w", err)
		}
	}
	return nil
}

// dropUnbegun tidies up after a repair that was killed before its undo file was whole.
func dropUnbegun(w *durable.Writer, folder string) error {
	dirs, errs := logdir.Resolve(w.FS, folder)
	if len(errs) > 0 {
		return errs[0]
	}
	unlock, err := Lock(w, RootsOf(dirs, true))
	if err != nil {
		return err
	}
	defer unlock()
	return clearProgress(w, folder)
}

// rootAt selects the folders in which a killed run may have left temporary files.
func (r *record) rootAt(folder string) Root {
	root := Root{folder, &logdir.Dir{Bare: r.Bare}}
	for digested := range r.LogsDigests {
		root.Dir.Partitions = append(root.Dir.Partitions, &logdir.Partition{Path: filepath.Join(folder, string(digested))})
	}
	return root
}
