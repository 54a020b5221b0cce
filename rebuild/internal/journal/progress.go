package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// stage is how far a repair has come in one root.
type stage int

const (
	preparing stage = iota // the undo file may not be whole; nothing has changed
	settling               // the Leftovers
	changing               // the Changes: every .cleaned and .swap file of theirs is ours
)

// progress is the content of logdir.UnfinishedFile. It leads the next run to the
// undo file, and is written before that exists.
type progress struct {
	// UndoFile is relative if it lies in the root itself.
	UndoFile rawPath `json:"undoFile"`
	// Directory is the root's number in the undo file.
	Directory int   `json:"directory"`
	Stage     stage `json:"stage"`
	Undoing   bool  `json:"undoing"`
}

// readProgress returns nil where nothing is unfinished.
func readProgress(fsys logdir.FS, folder string) (*progress, error) {
	path := filepath.Join(folder, logdir.UnfinishedFile)
	data, err := logdir.ReadFile(fsys, path)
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

func saveProgress(w *durable.Writer, folder string, p progress) error {
	undoFile, err := filepath.Abs(string(p.UndoFile))
	if err != nil {
		return err
	}
	if durable.SameFile(w.FS, filepath.Dir(undoFile), folder) {
		undoFile = filepath.Base(undoFile)
	}
	p.UndoFile = rawPath(undoFile)
	path := filepath.Join(folder, logdir.UnfinishedFile)
	attrs, err := durable.InheritedAttrs(w.FS, path)
	data, err2 := json.Marshal(p)
	if err = errors.Join(err, err2); err != nil {
		return err
	}
	lost := w.OwnersLost
	defer func() { w.OwnersLost = lost }() // it will not be there for the broker
	return w.Replace(path, attrs, bytes.NewReader(data))
}

func clearProgress(w *durable.Writer, folder string) error {
	return w.Delete(filepath.Join(folder, logdir.UnfinishedFile))
}
