// Package durable has the few calls that change a disk, and the lock that guards them.
package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Disk is every call that changes a file, so that a test can fail each in turn.
type Disk interface {
	// Create makes a new file that only its creator can read.
	Create(path string) (Output, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncFolder(path string) error
}

// Output is a file that is being written.
type Output interface {
	io.WriteCloser
	Chown(uid, gid int) error
	Chmod(mode fs.FileMode) error
	SetModified(time.Time) error
	Sync() error
}

// RealDisk is the system's own.
type RealDisk struct{}

type realOutput struct {
	*os.File
	written, started int64
}

func (RealDisk) Create(path string) (Output, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &realOutput{File: file}, nil
}

func (RealDisk) Rename(from, to string) error { return os.Rename(from, to) }
func (RealDisk) Remove(path string) error     { return os.Remove(path) }

func (RealDisk) SyncFolder(path string) error {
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

func (o *realOutput) SetModified(t time.Time) error { return os.Chtimes(o.Name(), time.Time{}, t) }
