package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

// UndoOptions are the options of Undo.
type UndoOptions struct {
	// Dir is where the directory is now, if it has moved without its undo file.
	Dir       string
	OnRestore func(Restored)
}

// Restored is a file or a folder that an undo has put back or removed.
type Restored struct {
	Path    string
	Removed bool
	// UnreadableBytes could not be saved, and have come back as 0xff.
	UnreadableBytes int64
}

// Undo takes the locks, and puts back what an undo file describes.
func Undo(w *durable.Writer, undoFile string, options UndoOptions) error {
	info, err := w.FS.Stat(undoFile)
	if errors.Is(err, fs.ErrNotExist) {
		return undoUnbegun(w, undoFile, options.Dir)
	}
	if err == nil && info.IsDir() {
		return adviceForFolder(w, undoFile)
	}
	replays, roots, err := openForUndo(w, undoFile, options)
	if err != nil {
		return err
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
		if err := r.run(true); err != nil {
			return fmt.Errorf("the undo is unfinished; run it again: %w", err)
		}
	}
	return nil
}

func openForUndo(w *durable.Writer, undoFile string, options UndoOptions) (replays []*replay, roots []Root, err error) {
	j, err := readJournal(w.FS, undoFile)
	if err != nil {
		return nil, nil, err
	}
	if options.Dir != "" && len(j.Directories) != 1 {
		return nil, nil, fmt.Errorf("%s: it covers %d directories, which must be where they were", undoFile, len(j.Directories))
	}
	for i, record := range j.Directories {
		root := record.locate(w, undoFile, options.Dir)
		if _, err := w.FS.Stat(root); err != nil {
			return nil, nil, fmt.Errorf("%s: its directory is not there; if that has moved, say where with --dir: %w", undoFile, err)
		}
		r := newReplay(w, j, root, progress{UndoFile: rawPath(undoFile), Directory: i})
		r.onRestore = options.OnRestore
		replays, roots = append(replays, r), append(roots, Root{root, &logdir.Dir{Bare: record.Bare}})
	}
	return replays, roots, nil
}

// locate prefers the directory that the undo file lies in, so that the two can
// be moved or mounted elsewhere together, and a copy never acts on its original.
func (r *record) locate(w *durable.Writer, undoFile, given string) string {
	if given != "" {
		return given
	}
	beside := filepath.Join(filepath.Dir(undoFile), string(r.Beside))
	if dirs, _ := logdir.Resolve(w.FS, beside); r.Beside != "" && len(dirs) == 1 && dirs[0].Bare == r.Bare &&
		(!r.Bare || slices.ContainsFunc(r.entries(), func(e *entry) bool { return w.Exists(filepath.Join(beside, e.folder())) })) {
		return beside
	}
	return string(r.Path)
}

func prepareUndo(fsys logdir.FS, replays []*replay) error {
	var demands []demand
	for _, r := range replays {
		unfinished, err := readProgress(fsys, r.markers()...)
		switch {
		case err != nil:
			return err
		case unfinished == nil: // so any .swap or .cleaned file there is not ours
		case r.isAnotherUndoFile(string(unfinished.UndoFile)):
			return fmt.Errorf("%s: another repair is unfinished there; finish that one first, or run: %s", r.root, undoCommand(unfinished))
		default:
			r.at.Stage, r.at.Undoing = unfinished.Stage, unfinished.Undoing
		}
		if err := r.getReady(true); err != nil {
			return err
		}
		if unfinished == nil && (!maps.Equal(r.now, r.originalStates()) || len(r.notRenamed) < len(r.Renames)) {
			r.at.Stage = changing
		}
		demands = append(demands, demand{r.root, r.leftToUndo().spaceNeeded(true)})
	}
	return checkSpace(fsys, demands)
}

// isAnotherUndoFile is false for a copy of the replay's own, and for a file that has been moved away.
func (r *replay) isAnotherUndoFile(path string) bool {
	if !r.Exists(path) || durable.SameFile(r.FS, path, string(r.at.UndoFile)) {
		return false
	}
	other, err := readJournal(r.FS, path)
	return err != nil || !other.Created.Equal(r.journal.Created)
}

// leftToUndo leaves out the files that are back already, and take their space.
func (r *replay) leftToUndo() *record {
	original := r.originalStates()
	left := func(entries []*entry) []*entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return r.now[e.Path] == original[e.Path] })
	}
	return &record{Moves: left(r.Moves), Leftovers: left(r.Leftovers), Changes: left(r.Changes)}
}

func undoCommand(at *progress) string { return "kafsck undo " + text.QuotePath(string(at.UndoFile)) }

// undoUnbegun tidies up after a run that was killed before its undo file was whole.
func undoUnbegun(w *durable.Writer, undoFile, dir string) error {
	folder := filepath.Dir(undoFile)
	if dir == "" {
		dir = folder
	}
	at, _ := readProgress(w.FS, markerIn(dir)) // without one, the advice below holds
	if at != nil && w.Exists(string(at.UndoFile)) {
		return fmt.Errorf("%s: there is no such undo file; to take back the repair that was interrupted in %s, run: %s", undoFile, dir, undoCommand(at))
	}
	if at != nil && at.Stage == preparing {
		return clearUnbegun(w, dir, at)
	}
	if err := sweepIfUnused(w, dir); err != nil {
		return err
	}
	return fmt.Errorf("%s: there is no such undo file. %s", undoFile, adviceWithoutUndoFile)
}

const adviceWithoutUndoFile = "If a command was stopped before it had written one, there is nothing to undo: run that command again, which also clears away its temporary files"

// sweepIfUnused removes the temporary marker of a run that was killed before it had any other file.
func sweepIfUnused(w *durable.Writer, dir string) error {
	if !w.Exists(durable.TempFor(markerIn(dir))) {
		return nil
	}
	return clearUnbegun(w, dir, nil)
}

func clearUnbegun(w *durable.Writer, dir string, at *progress) error {
	unlock, err := Lock(w, []Root{{dir, &logdir.Dir{Bare: !logdir.IsLogDir(w.FS, dir)}}})
	if err != nil {
		return err
	}
	defer unlock()
	// It is read again, since its writer may have been at work until we had the lock.
	if now, err := readProgress(w.FS, markerIn(dir)); err != nil || at == nil || now == nil || *now != *at {
		return err
	}
	return deleteAll(w, durable.TempFor(string(at.UndoFile)), markerIn(dir))
}

// adviceForFolder names what to run instead of an undo of a folder.
func adviceForFolder(w *durable.Writer, folder string) error {
	at, err := readProgress(w.FS, markerIn(folder))
	switch {
	case err != nil:
		return err
	case at != nil:
		return fmt.Errorf("%s: is a folder; to take back the repair that was interrupted there, run: %s", folder, undoCommand(at))
	}
	entries, _ := w.FS.ReadDir(folder) // then no file is suggested
	var newest string
	for _, entry := range entries {
		if named, _ := filepath.Match("kafsck-*.undo", entry.Name()); named {
			newest = max(newest, entry.Name())
		}
	}
	if newest == "" {
		return fmt.Errorf("%s: is a folder; give the undo file that the repair named. %s", folder, adviceWithoutUndoFile)
	}
	return fmt.Errorf("%s: is a folder; to take back its last repair, run: kafsck undo %s", folder, text.QuotePath(filepath.Join(folder, newest)))
}
