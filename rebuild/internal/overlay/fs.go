package overlay

import (
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"kafsck/format/logdir"
)

// Open implements logdir.FS.
func (o *Overlay) Open(path string) (logdir.File, error) {
	c := o.byPath[path]
	if c == nil {
		return o.FS.Open(path)
	}
	info, err := o.Stat(path)
	if err != nil {
		return nil, err
	}
	file := plannedFile{info: info, Closer: io.NopCloser(nil)}
	var old logdir.File
	if c.Content.Keeps() {
		if old, err = o.FS.Open(path); err != nil {
			return nil, err
		}
		file.Closer = old
	}
	file.ReaderAt = c.Content.Over(old)
	return file, nil
}

// Stat implements logdir.FS.
func (o *Overlay) Stat(path string) (fs.FileInfo, error) {
	c := o.byPath[path]
	if c == nil {
		return o.FS.Stat(path)
	}
	if c.Removed {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	return plannedInfo{c}, nil
}

// ReadDir implements logdir.FS.
func (o *Overlay) ReadDir(folder string) ([]fs.DirEntry, error) {
	entries, err := o.FS.ReadDir(folder)
	if c := o.byPath[filepath.Clean(folder)]; c != nil && c.Removed {
		return nil, &fs.PathError{Op: "open", Path: folder, Err: fs.ErrNotExist}
	} else if c != nil {
		err = nil // it is new
	}
	changes := o.byFolder[filepath.Clean(folder)]
	if len(changes) == 0 {
		return entries, err
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return o.byPath[filepath.Join(folder, e.Name())] != nil })
	for _, c := range changes {
		if !c.Removed {
			entries = append(entries, fs.FileInfoToDirEntry(plannedInfo{c}))
		}
	}
	return entries, err
}

type plannedFile struct {
	io.ReaderAt
	io.Closer
	info fs.FileInfo
}

func (f plannedFile) Info() fs.FileInfo { return f.info }

type plannedInfo struct{ *Change }

func (i plannedInfo) Name() string       { return filepath.Base(i.Path) }
func (i plannedInfo) Size() int64        { return i.Content.Size() }
func (i plannedInfo) ModTime() time.Time { return i.Attrs.Modified }
func (i plannedInfo) IsDir() bool        { return i.Folder }
func (i plannedInfo) Sys() any           { return i.Attrs }

func (i plannedInfo) Mode() fs.FileMode {
	if i.Folder {
		return i.Attrs.Mode | fs.ModeDir
	}
	return i.Attrs.Mode
}
