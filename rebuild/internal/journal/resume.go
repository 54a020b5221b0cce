package journal

import (
	"errors"
	"fmt"
	"path/filepath"

	"kafsck/rebuild/internal/durable"
)

// Resumed is what was done about interrupted runs.
type Resumed struct {
	// Notes are sentences for the operator.
	Notes []string
	// UndoFile belongs to the last run that was finished, if any was.
	UndoFile string
}

func (r *Resumed) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Resume finishes what was interrupted in some locked roots, where the files still
// allow it. A run that moved files out is found only in the folder that they went
// to. Resume may rename, make and remove partitions, so plan only after it, and list them again if it has notes.
func Resume(w *durable.Writer, roots []Root, movedTo ...string) (resumed Resumed, err error) {
	for _, root := range roots {
		markers := []string{markerIn(root.Path)}
		for _, folder := range movedTo {
			if folder != "" {
				markers = append(markers, markerAway(root.Path, folder))
			}
		}
		if err := resumed.resume(w, root.Path, markers); err != nil {
			return resumed, err
		}
	}
	return resumed, nil
}

func (r *Resumed) resume(w *durable.Writer, root string, markers []string) error {
	at, err := readProgress(w.FS, markers...)
	if at == nil || err != nil {
		return err
	}
	undoFile := string(at.UndoFile)
	if !w.Exists(undoFile) {
		if at.Stage != preparing {
			r.note("A repair of %s was interrupted, and its undo file %s is gone. This one starts afresh.", root, undoFile)
		}
		return errors.Join(deleteAll(w, durable.TempFor(undoFile)), clearMarkers(w, markers))
	}
	j, err := readJournal(w.FS, undoFile)
	if err == nil && (at.Directory < 0 || at.Directory >= len(j.Directories)) {
		err = fmt.Errorf("%s: it is not the undo file that %s means", undoFile, markers[0])
	}
	if err != nil {
		return fmt.Errorf("%w; to repair afresh, remove %s", err, markers[0])
	}

	switch err := newReplay(w, j, root, *at).finish(); {
	case errors.Is(err, errMovedOn):
		r.note("A repair of %s was interrupted, and the files have changed since, so %s no longer applies. This one starts afresh.", root, undoFile)
		return clearMarkers(w, markers)
	case err != nil:
		return &UnfinishedError{undoFile, err}
	case at.Undoing:
		r.note("Finished the interrupted undo of %s.", root)
	default:
		r.note("Finished the interrupted repair of %s.", root)
		r.UndoFile = undoFile
	}
	return nil
}

func (r *replay) finish() error {
	undoing := r.at.Undoing
	if err := r.getReady(undoing); err != nil {
		return err
	}
	return r.run(undoing)
}

// getReady finds out where an earlier run stopped, and what would stop this one halfway.
func (r *replay) getReady(undoing bool) error {
	if err := sweepAll(r.Writer, r.root); err != nil {
		return err
	}
	if err := r.inspect(); err != nil {
		return err
	}
	if err := errors.Join(r.checkPendingMoves(undoing), r.checkOwners(undoing)); err != nil {
		return err
	}
	return r.syncLastStep(undoing)
}

// syncLastStep does what a killed run may not have got to, and what the next steps build on.
func (r *replay) syncLastStep(undoing bool) error {
	return r.Do(func(b *durable.Batch) error {
		if !undoing { // an undo may read its file from a medium that cannot be synced
			b.Touch(filepath.Dir(string(r.at.UndoFile)))
		}
		b.Touch(r.root)
		for _, e := range r.entries() {
			if folder := filepath.Dir(r.pathOf(e.Path)); r.at.Stage != preparing && r.Exists(folder) {
				b.Touch(folder)
			}
			if e.inPlace && r.interruptedAt(e) {
				if err := b.TouchFile(r.pathOf(e.Path)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
