package journal

import (
	"errors"
	"fmt"
	"path/filepath"

	"kafsck/rebuild/internal/durable"
)

// UnfinishedError reports a repair that has made some of its changes. The same
// call finishes it, and Undo takes it back.
type UnfinishedError struct {
	UndoFile string
	Err      error
}

func (e *UnfinishedError) Error() string { return e.Err.Error() }
func (e *UnfinishedError) Unwrap() error { return e.Err }

// Resumed is what was done about interrupted runs.
type Resumed struct {
	// Notes are sentences for the operator.
	Notes []string
	// UndoFile belongs to the last run that was finished, if any was.
	UndoFile string
}

// Resume finishes what an interrupted run left in some locked roots. Plan only after it.
func Resume(w *durable.Writer, roots []Root) (Resumed, error) {
	r := &resumer{Writer: w}
	for _, root := range roots {
		if err := r.resume(root); err != nil {
			return r.result, err
		}
	}
	return r.result, nil
}

type resumer struct {
	*durable.Writer
	result Resumed
}

// resume finishes an interrupted repair or undo, where the files still allow it.
func (r *resumer) resume(h Root) error {
	at, err := readProgress(r.FS, h.Path)
	if at == nil || err != nil {
		return err
	}
	undoFile := string(at.UndoFile)
	said := func(format string, args ...any) {
		r.result.Notes = append(r.result.Notes, fmt.Sprintf(format, args...))
	}
	if !r.Exists(undoFile) {
		if at.Stage != preparing {
			said("A repair of %s was interrupted, and its undo file %s is gone. This one starts afresh.", h.Path, undoFile)
		}
		return errors.Join(r.Delete(durable.TempFor(undoFile)), clearProgress(r.Writer, h.Path))
	}
	j, err := readJournal(r.FS, undoFile)
	if err == nil && (at.Directory < 0 || at.Directory >= len(j.Directories)) {
		err = fmt.Errorf("%s: it is not the undo file that %s means", undoFile, h.unfinishedPath())
	}
	if err != nil {
		return fmt.Errorf("%w; to repair afresh, remove %s", err, h.unfinishedPath())
	}

	replay := &replay{Writer: r.Writer, record: j.Directories[at.Directory], journal: j, root: h.Path, at: *at}
	for _, p := range replay.rootAt(h.Path).Dir.Partitions {
		err = errors.Join(err, r.Sweep(p.Path))
	}
	if err = errors.Join(err, replay.inspect()); errors.Is(err, errMovedOn) {
		said("A repair of %s was interrupted, and the files have changed since, so %s no longer applies. This one starts afresh.", h.Path, undoFile)
		return clearProgress(r.Writer, h.Path)
	}
	if err == nil {
		err = r.Disk.SyncFolder(filepath.Dir(undoFile)) // the killed run may not have got that far
	}
	if err == nil {
		err = replay.run(at.Undoing)
	}
	if err != nil {
		return &UnfinishedError{undoFile, err}
	}
	if at.Undoing {
		said("Finished the interrupted undo of %s.", h.Path)
	} else {
		said("Finished the interrupted repair of %s.", h.Path)
		r.result.UndoFile = undoFile
	}
	return nil
}
