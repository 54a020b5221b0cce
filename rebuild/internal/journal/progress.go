package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// stage is how far a run has come in one root. Its numbers are stored.
type stage int

const (
	preparing stage = iota // the undo file may not be whole; nothing has changed
	settling               // the Leftovers
	changing               // the Changes: every .cleaned and .swap file of theirs is ours
	renaming
	moving
)

var stageOrder = []stage{preparing, renaming, moving, settling, changing}

func (s stage) before(other stage) bool {
	return slices.Index(stageOrder, s) < slices.Index(stageOrder, other)
}

// progress is the content of a marker file. It leads the next run to the undo
// file, and is written before that exists.
type progress struct {
	// UndoFile is relative if it lies beside the marker.
	UndoFile rawPath `json:"undoFile"`
	// Directory is the root's number in the undo file.
	Directory int   `json:"directory"`
	Stage     stage `json:"stage"`
	Undoing   bool  `json:"undoing"`
}

func markerIn(root string) string { return filepath.Join(root, logdir.UnfinishedFile) }

// markerAway is a root's marker in the folder that its files move to. The root may have no room for one.
func markerAway(root, folder string) string {
	root, _ = filepath.Abs(root) // at worst the marker is not found, and the next run plans afresh
	return filepath.Join(folder, fmt.Sprint(logdir.UnfinishedFile, "-", crc32.ChecksumIEEE([]byte(root))))
}

// readProgress reads the first of some markers that exists. It returns nil where nothing is unfinished.
func readProgress(fsys logdir.FS, markers ...string) (*progress, error) {
	for _, marker := range markers {
		data, err := logdir.ReadFile(fsys, marker)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var p progress
		if err := json.Unmarshal(data, &p); err != nil {
			return nil, fmt.Errorf("%s: is damaged; remove it, and run the command again: %w", marker, err)
		}
		if !filepath.IsAbs(string(p.UndoFile)) {
			p.UndoFile = rawPath(filepath.Join(filepath.Dir(marker), string(p.UndoFile)))
		}
		return &p, nil
	}
	return nil, nil
}

// markers lists the places of the replay's marker, in the order in which they count.
func (r *replay) markers() []string {
	if len(r.Moves) == 0 {
		return []string{markerIn(r.root)}
	}
	return []string{markerIn(r.root), markerAway(r.root, filepath.Dir(string(r.at.UndoFile)))}
}

// saveProgress keeps the marker out of the root until the moves have made room there.
func (r *replay) saveProgress() error {
	markers, p := r.markers(), r.at
	if p.Stage.before(settling) {
		slices.Reverse(markers)
	}
	undoFile, err := filepath.Abs(string(p.UndoFile))
	if err != nil {
		return err
	}
	if p.UndoFile = rawPath(undoFile); durable.SameFile(r.FS, filepath.Dir(undoFile), filepath.Dir(markers[0])) {
		p.UndoFile = rawPath(filepath.Base(undoFile))
	}
	data, err := json.Marshal(p)
	if err == nil {
		err = deleteAll(r.Writer, durable.TempFor(markers[0]))
	}
	if err == nil {
		err = r.Replace(markers[0], durable.OwnAttrs(0o644), bytes.NewReader(data))
	}
	if err != nil {
		return err
	}
	return deleteAll(r.Writer, markers[1:]...)
}

// clearMarkers also removes the temporary files of a run that was killed while it wrote one.
func clearMarkers(w *durable.Writer, markers []string) error {
	for _, marker := range markers {
		if err := deleteAll(w, durable.TempFor(marker), marker); err != nil {
			return err
		}
	}
	return nil
}

func deleteAll(w *durable.Writer, paths ...string) error {
	for _, path := range paths {
		if !w.Exists(path) {
			continue
		}
		if err := w.Delete(path); err != nil {
			return err
		}
	}
	return nil
}
