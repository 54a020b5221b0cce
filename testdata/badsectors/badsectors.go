// Package badsectors makes reads fail as those of a dying disk do.
package badsectors

import (
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"kafsck/format/logdir"
)

// Range is bytes that cannot be read.
type Range struct{ Position, Length int64 }

// Touches reports whether any of the bytes from one position up to another is in the range.
func (r Range) Touches(from, to int64) bool { return from < r.Position+r.Length && r.Position < to }

// Reader fails with EIO where a read touches one of the ranges.
type Reader struct {
	io.ReaderAt
	Bad []Range
	// Partial makes it return the bytes before the range too, as Linux does.
	Partial bool
	// Failures, if set, counts the reads that failed.
	Failures *atomic.Int64
}

// ReadAt implements io.ReaderAt.
func (r Reader) ReadAt(into []byte, at int64) (int, error) {
	good := int64(len(into))
	for _, bad := range r.Bad {
		if bad.Touches(at, at+int64(len(into))) {
			good = min(good, max(bad.Position-at, 0))
		}
	}
	if good == int64(len(into)) {
		return r.ReaderAt.ReadAt(into, at)
	}
	n, err := r.ReaderAt.ReadAt(into[:good], at)
	if err != nil {
		return n, err
	}
	if !r.Partial {
		n = 0
	}
	if r.Failures != nil {
		r.Failures.Add(1)
	}
	return n, &fs.PathError{Op: "read", Path: "the disk", Err: syscall.EIO}
}

// FS is the real file system with bad sectors. They belong to a file, not to its
// name: they follow a rename, and a file that is put in its place has none.
type FS struct {
	logdir.Disk
	// Failures counts the reads that failed.
	Failures atomic.Int64

	mu    sync.Mutex
	files []spoiled
}

type spoiled struct {
	// held keeps the inode from being given to a new file.
	held *os.File
	info fs.FileInfo
	bad  Range
}

// Spoil makes a range of an existing file unreadable.
func (f *FS) Spoil(path string, position, length int64) error {
	held, err := os.Open(path)
	if err != nil {
		return err
	}
	info, err := held.Stat()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = append(f.files, spoiled{held, info, Range{position, length}})
	return err
}

// Open implements logdir.FS.
func (f *FS) Open(path string) (logdir.File, error) {
	opened, err := f.Disk.Open(path)
	if err != nil {
		return nil, err
	}
	reader := Reader{ReaderAt: opened, Partial: true, Failures: &f.Failures}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.files {
		if os.SameFile(s.info, opened.Info()) {
			reader.Bad = append(reader.Bad, s.bad)
		}
	}
	return file{opened, reader}, nil
}

type file struct {
	logdir.File
	reader Reader
}

func (f file) ReadAt(into []byte, at int64) (int, error) { return f.reader.ReadAt(into, at) }
