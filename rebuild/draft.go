package rebuild

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kafsck/format/logdir"
)

// draft shows the files as they will be after some changes, without making them.
// Planning verifies a draft, so each step is planned on the result of those before it.
type draft struct {
	logdir.FS
	changes []*change
	byPath  map[string]*change
}

// change is one file's new state.
type change struct {
	path    string
	removed bool
	content content
	like    attributes
}

func newDraft(below logdir.FS) *draft { return &draft{FS: below, byPath: map[string]*change{}} }

func (d *draft) set(c change) error {
	if info, err := os.Lstat(c.path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return fmt.Errorf("%s: is a symbolic link, which an undo could not put back; replace it with the file", c.path)
	}
	if d.byPath[c.path] == nil {
		d.byPath[c.path] = &change{}
		d.changes = append(d.changes, d.byPath[c.path])
	}
	*d.byPath[c.path] = c
	return nil
}

func (d *draft) remove(path string) error {
	if _, err := d.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return d.set(change{path: path, removed: true})
}

// write gives a file new content. Its attributes are inherited, as they are on disk.
func (d *draft) write(path string, c content) error {
	like, err := inheritedBy(d.FS, path)
	if err != nil {
		return err
	}
	return d.set(change{path: path, content: c, like: like})
}

// copy gives a file another's bytes and attributes, as a rename would.
func (d *draft) copy(from, to string) error {
	info, err := d.FS.Stat(from)
	if err != nil {
		return err
	}
	return d.set(change{path: to, content: content{{fileAt{d.FS, from}, 0, info.Size()}}, like: attributesOf(info)})
}

// edit keeps the modification time, which retention may go by.
func (d *draft) edit(path string, edits []edit) error {
	if c := d.byPath[path]; c != nil {
		c.content = c.content.edited(edits)
		return nil
	}
	info, err := d.FS.Stat(path)
	if err != nil {
		return err
	}
	return d.set(change{path: path, content: content{{nil, 0, info.Size()}}.edited(edits), like: attributesOf(info)})
}

// forget drops the changes in a folder.
func (d *draft) forget(folder string) {
	d.changes = slices.DeleteFunc(d.changes, func(c *change) bool {
		if filepath.Dir(c.path) == folder {
			delete(d.byPath, c.path)
		}
		return d.byPath[c.path] == nil
	})
}

// Open implements logdir.FS.
func (d *draft) Open(path string) (logdir.File, error) {
	c := d.byPath[path]
	if c == nil {
		return d.FS.Open(path)
	}
	info, err := d.Stat(path)
	if err != nil {
		return nil, err
	}
	file := draftFile{info: info, Closer: io.NopCloser(nil)}
	var old logdir.File
	if slices.ContainsFunc(c.content, func(p part) bool { return p.from == nil }) {
		if old, err = d.FS.Open(path); err != nil {
			return nil, err
		}
		file.Closer = old
	}
	file.ReaderAt = c.content.over(old)
	return file, nil
}

// Stat implements logdir.FS.
func (d *draft) Stat(path string) (fs.FileInfo, error) {
	c := d.byPath[path]
	if c == nil {
		return d.FS.Stat(path)
	}
	if c.removed {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	return draftInfo{c}, nil
}

// ReadDir implements logdir.FS.
func (d *draft) ReadDir(folder string) ([]fs.DirEntry, error) {
	entries, err := d.FS.ReadDir(folder)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return d.byPath[filepath.Join(folder, e.Name())] != nil })
	for _, c := range d.changes {
		if !c.removed && filepath.Dir(c.path) == folder {
			entries = append(entries, fs.FileInfoToDirEntry(draftInfo{c}))
		}
	}
	return entries, err
}

type draftFile struct {
	io.ReaderAt
	io.Closer
	info fs.FileInfo
}

func (f draftFile) Info() fs.FileInfo { return f.info }

type draftInfo struct{ *change }

func (i draftInfo) Name() string       { return filepath.Base(i.path) }
func (i draftInfo) Size() int64        { return i.content.size() }
func (i draftInfo) Mode() fs.FileMode  { return i.like.Mode }
func (i draftInfo) ModTime() time.Time { return i.like.Modified }
func (i draftInfo) IsDir() bool        { return false }
func (i draftInfo) Sys() any           { return i.like }
