package rescue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/durable"
)

const (
	recordFile    = ".kafsck-copy"
	recordVersion = 1
)

// record is what a copy knows of its source. docs/undo-format.md specifies it.
type record struct {
	Version int `json:"version"`
	// Source is the digest of the source's listing. It is set once everything is copied.
	Source string `json:"source,omitempty"`
	// BadSectors has their positions, by file. The copy holds 0xff in their place.
	BadSectors map[string][]int64 `json:"badSectors,omitempty"`
	Skipped    []string           `json:"skipped,omitempty"`
}

func readRecord(fsys logdir.FS, dir string) (record, error) {
	r, path := record{Version: recordVersion}, filepath.Join(dir, recordFile)
	data, err := logdir.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil && (json.Unmarshal(data, &r) != nil || r.Version != recordVersion) {
		err = fmt.Errorf("%s: is damaged, or of a newer kafsck; copy to an empty folder", path)
	}
	return r, err
}

func (c *Copy) saveRecord() error {
	data, err := json.Marshal(c.record)
	if err != nil {
		return err
	}
	return c.w.Replace(filepath.Join(c.to, recordFile), durable.OwnAttrs(0o644), bytes.NewReader(data))
}

func (r *record) setBadSectors(path string, positions []int64) (changed bool) {
	changed = !slices.Equal(r.BadSectors[path], positions)
	if r.BadSectors == nil {
		r.BadSectors = map[string][]int64{}
	}
	if delete(r.BadSectors, path); len(positions) > 0 {
		r.BadSectors[path] = positions
	}
	return changed
}

// BadSectors gives the positions of the sectors that failed in any run, by each file's path within the directory.
func (c *Copy) BadSectors() map[string][]int64 { return c.record.BadSectors }

// Skipped describes the files and folders that the copy lacks.
func (c *Copy) Skipped() []string { return c.record.Skipped }

// FS shows the copy as its source would have read: without the guard, and with
// read errors where the logs had bad sectors. So a repair plans the same for both.
func (c *Copy) FS() logdir.FS { return asSourceFS{c.w.FS, c} }

type asSourceFS struct {
	logdir.FS
	copy *Copy
}

func (f asSourceFS) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := f.FS.ReadDir(path)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == logdir.UnfinishedCopy }), err
}

func (f asSourceFS) Open(path string) (logdir.File, error) {
	file, err := f.FS.Open(path)
	if err != nil || filepath.Ext(path) != string(logdir.Log) {
		return file, err
	}
	relative, _ := filepath.Rel(f.copy.to, path) // a file elsewhere has no bad sectors
	if positions := f.copy.record.BadSectors[relative]; len(positions) > 0 {
		return fileWithBadSectors{file, path, positions}, nil
	}
	return file, nil
}

type fileWithBadSectors struct {
	logdir.File
	path      string
	positions []int64
}

func (f fileWithBadSectors) ReadAt(into []byte, at int64) (int, error) {
	first, _ := slices.BinarySearch(f.positions, at-at%segment.SectorSize)
	for _, position := range f.positions[first:] {
		if position >= at+int64(len(into)) {
			break
		}
		if f.isStillFilled(position) {
			n, err := f.File.ReadAt(into[:max(position-at, 0)], at)
			return n, errors.Join(err, &fs.PathError{Op: "read", Path: f.path, Err: syscall.EIO})
		}
	}
	return f.File.ReadAt(into, at)
}

// isStillFilled is false once a repair has cut the sector out, or refilled it.
func (f fileWithBadSectors) isStillFilled(position int64) bool {
	sector := make([]byte, segment.SectorSize)
	n, _ := f.File.ReadAt(sector, position) // the last one is short
	return n > 0 && bytes.Count(sector[:n], []byte{0xff}) == n
}
