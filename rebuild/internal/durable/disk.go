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
	// Open opens a file that exists, to change it in place.
	Open(path string) (Output, error)
	// Mkdir makes a folder that only its creator can enter.
	Mkdir(path string) error
	// OpenFolder opens a folder, to change its attributes.
	OpenFolder(path string) (Output, error)
	Rename(from, to string) error
	// Remove removes a file or an empty folder.
	Remove(path string) error
	SyncFolder(path string) error
	// SyncsAtOnce is the number of syncs that may run side by side.
	SyncsAtOnce() int
}

// Output is a file that is being written.
type Output interface {
	io.WriteCloser
	// Truncate sets the size. The next Write goes to the new end.
	Truncate(size int64) error
	Chown(uid, gid int) error
	Chmod(mode fs.FileMode) error
	SetXattrs(Xattrs) error
	SetModified(time.Time) error
	Sync() error
}

// RealDisk is the system's own.
type RealDisk struct{}

type realOutput struct {
	*os.File
	// Writing to the disk has been started for the bytes before flushed.
	end, flushed int64
}

func openOutput(path string, flags int) (Output, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return &realOutput{File: file}, nil
}

// Create implements Disk.
func (RealDisk) Create(path string) (Output, error) {
	return openOutput(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
}

// Open implements Disk.
func (RealDisk) Open(path string) (Output, error) { return openOutput(path, os.O_WRONLY|noFollow) }

// Mkdir implements Disk.
func (RealDisk) Mkdir(path string) error { return os.Mkdir(path, 0o700) }

// OpenFolder implements Disk.
func (RealDisk) OpenFolder(path string) (Output, error) { return openOutput(path, os.O_RDONLY) }

// Rename implements Disk.
func (RealDisk) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements Disk.
func (RealDisk) Remove(path string) error { return os.Remove(path) }

// SyncFolder implements Disk.
func (RealDisk) SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// SyncsAtOnce implements Disk. Syncs that wait together share one commit of the file system's journal.
func (RealDisk) SyncsAtOnce() int { return 64 }

func (o *realOutput) Write(data []byte) (int, error) {
	const step = 8 << 20
	n, err := o.WriteAt(data, o.end)
	if o.end += int64(n); err == nil && o.end-o.flushed >= step {
		err = writeBehind(o.File, o.flushed, o.end)
		o.flushed = o.end
	}
	return n, err
}

func (o *realOutput) Truncate(size int64) error {
	o.end, o.flushed = size, size
	return o.File.Truncate(size)
}

func (o *realOutput) SetXattrs(xattrs Xattrs) error { return setXattrs(o.File, xattrs) }

func (o *realOutput) SetModified(t time.Time) error { return os.Chtimes(o.Name(), time.Time{}, t) }
