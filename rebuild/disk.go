// Package rebuild is the only one that writes files. It rebuilds indexes, turns
// findings into a plan of repairs, applies that, and undoes it.
package rebuild

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// disk is every call that changes a file, so that a test can fail each in turn.
type disk interface {
	// create makes a new file that only its creator can read.
	create(path string) (output, error)
	rename(from, to string) error
	remove(path string) error
	syncFolder(path string) error
}

type output interface {
	io.WriteCloser
	Chown(uid, gid int) error
	Chmod(mode fs.FileMode) error
	setModified(time.Time) error
	Sync() error
}

type realDisk struct{}

type realOutput struct {
	*os.File
	written, started int64
}

func (realDisk) create(path string) (output, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &realOutput{File: file}, nil
}

func (realDisk) rename(from, to string) error { return os.Rename(from, to) }
func (realDisk) remove(path string) error     { return os.Remove(path) }

func (realDisk) syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (o *realOutput) Write(data []byte) (int, error) {
	const step = 8 << 20
	n, err := o.File.Write(data)
	if o.written += int64(n); err == nil && o.written-o.started >= step {
		err = writeBehind(o.File, o.started, o.written)
		o.started = o.written
	}
	return n, err
}

func (o *realOutput) setModified(t time.Time) error { return os.Chtimes(o.Name(), time.Time{}, t) }
