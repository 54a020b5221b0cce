package rebuild

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kafsck/format/logdir"
)

// stage is how far a repair has come in one home.
type stage int

const (
	preparing stage = iota // the undo file may not be whole; nothing has changed
	settling               // the Leftovers
	changing               // the Changes: every .cleaned and .swap file of theirs is ours
)

// progress is the content of logdir.UnfinishedFile. It leads the next run to the
// undo file, and is written before that exists.
type progress struct {
	// UndoFile is relative if it lies in the home itself.
	UndoFile rawPath `json:"undoFile"`
	// Directory is the home's number in the undo file.
	Directory int   `json:"directory"`
	Stage     stage `json:"stage"`
	Undoing   bool  `json:"undoing"`
}

// readProgress returns nil where nothing is unfinished.
func readProgress(folder string) (*progress, error) {
	path := filepath.Join(folder, logdir.UnfinishedFile)
	data, err := logdir.ReadFile(logdir.Disk{}, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var p progress
	if err == nil {
		if err = json.Unmarshal(data, &p); err != nil {
			err = fmt.Errorf("%s: is damaged; remove it, and repair again: %w", path, err)
		}
	}
	if !filepath.IsAbs(string(p.UndoFile)) {
		p.UndoFile = rawPath(filepath.Join(folder, string(p.UndoFile)))
	}
	return &p, err
}

func (w *writer) saveProgress(folder string, p progress) error {
	undoFile, err := filepath.Abs(string(p.UndoFile))
	if err != nil {
		return err
	}
	if sameFile(filepath.Dir(undoFile), folder) {
		undoFile = filepath.Base(undoFile)
	}
	p.UndoFile = rawPath(undoFile)
	path := filepath.Join(folder, logdir.UnfinishedFile)
	like, err := inheritedBy(logdir.Disk{}, path)
	data, err2 := json.Marshal(p)
	if err = errors.Join(err, err2); err != nil {
		return err
	}
	lost := w.ownersLost
	defer func() { w.ownersLost = lost }() // it will not be there for the broker
	return w.replace(path, like, bytes.NewReader(data))
}

func (w *writer) clearProgress(folder string) error {
	return w.delete(filepath.Join(folder, logdir.UnfinishedFile))
}
