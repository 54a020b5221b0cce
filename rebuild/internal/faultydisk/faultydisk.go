// Package faultydisk is for tests: a disk that fails, or stops for good, at a chosen operation.
package faultydisk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild/internal/durable"
)

// Disk counts operations, brings a fault about at one of them, and keeps what it
// needs to take back whatever was not synced. It does no real fsync.
type Disk struct {
	t     testing.TB
	fault Fault
	at    int
	done  []operation

	scratch  string
	pending  []nameChange
	unsynced []*output
}

// never is the place of no fault.
const never = -1

// kind is what an operation does to the disk.
type kind int

const (
	naming      kind = iota // makes, renames or removes
	filling                 // writes the bytes or attributes of a new file
	overwriting             // changes a file or a folder that has its name
	syncing
	opening // or closing
)

// operation is one call, and what a power loss before it would have lost.
type operation struct {
	kind                         kind
	unsyncedNames, unsyncedFiles int
}

// nameChange is a creation, renaming or removal that its folder has not synced.
type nameChange struct {
	folder string
	revert func()
}

// New has a fault at an operation, counted from 0.
func New(t testing.TB, f Fault, at int) *Disk {
	return &Disk{t: t, fault: f, at: at}
}

// Quick has no fault, and spares a test the wait for syncs.
func Quick(t testing.TB) *Disk { return New(t, Fault{err: ErrDead}, never) }

// Ops is the number of operations so far.
func (d *Disk) Ops() int { return len(d.done) }

// Struck reports whether the fault has happened.
func (d *Disk) Struck() bool { return d.at != never && d.Ops() > d.at }

func (d *Disk) do(k kind, op func() error) error {
	switch d.done = append(d.done, operation{k, len(d.pending), len(d.unsynced)}); {
	case d.fault.err != nil && d.Ops()-1 == d.at:
		return d.fault.err
	case d.fault.err == nil && d.Struck():
		return ErrDead
	}
	return op()
}

// keep returns what brings a file or an empty folder back.
func (d *Disk) keep(path string) (restore func()) {
	info, err := os.Lstat(path)
	if d.fault.keepsNames == nil || err != nil {
		return func() {}
	}
	if info.IsDir() {
		return func() { check(d.t, os.MkdirAll(path, 0o700), os.Chmod(path, info.Mode())) }
	}
	if d.scratch == "" {
		d.scratch = d.t.TempDir()
	}
	kept := filepath.Join(d.scratch, fmt.Sprint(d.Ops()))
	check(d.t, os.Link(path, kept))
	return func() { _ = os.Rename(kept, path) } // the disk may have kept the removal of its folder
}

func (d *Disk) changed(path string, err error, revert func()) error {
	if err == nil {
		d.pending = append(d.pending, nameChange{filepath.Dir(path), revert})
	}
	return err
}

func (d *Disk) open(path string, open func(string) (durable.Output, error), k kind, out *output) error {
	return d.do(k, func() (err error) {
		if out.Output, err = open(path); err == nil {
			out.disk, d.unsynced = d, append(d.unsynced, out)
			out.before, err = os.Stat(path)
		}
		return err
	})
}

// Create implements durable.Disk. A power loss empties the file.
func (d *Disk) Create(path string) (durable.Output, error) {
	out := &output{changes: filling}
	out.lose = func() { check(d.t, out.Output.Truncate(0)) }
	err := d.open(path, durable.RealDisk{}.Create, naming, out)
	return out, d.changed(path, err, func() { os.Remove(path) })
}

// Open implements durable.Disk. A power loss takes the change back, all of it or all but the size.
func (d *Disk) Open(path string) (durable.Output, error) {
	old, err := os.ReadFile(path)
	check(d.t, err)
	out := &output{changes: overwriting}
	out.lose = func() {
		now, err := os.Stat(path)
		if check(d.t, err); d.fault.keepsSizes {
			check(d.t, out.Output.Truncate(min(now.Size(), out.before.Size())), out.Output.Truncate(now.Size()))
			return
		}
		check(d.t, os.WriteFile(path, old, 0), out.Output.SetModified(out.before.ModTime()))
	}
	return out, d.open(path, durable.RealDisk{}.Open, opening, out)
}

// OpenFolder implements durable.Disk. A power loss takes a new mode back.
func (d *Disk) OpenFolder(path string) (durable.Output, error) {
	out := &output{changes: overwriting, folder: path}
	out.lose = func() { check(d.t, out.Output.Chmod(out.before.Mode())) }
	return out, d.open(path, durable.RealDisk{}.OpenFolder, opening, out)
}

// Mkdir implements durable.Disk.
func (d *Disk) Mkdir(path string) error {
	return d.do(naming, func() error { return d.changed(path, durable.RealDisk{}.Mkdir(path), func() { os.RemoveAll(path) }) })
}

// Rename implements durable.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.do(naming, func() error {
		restore := d.keep(to)
		return d.changed(to, os.Rename(from, to), func() {
			_ = os.Rename(to, from) // a later change that the disk kept may have taken it
			restore()
		})
	})
}

// Remove implements durable.Disk.
func (d *Disk) Remove(path string) error {
	return d.do(naming, func() error {
		restore := d.keep(path)
		return d.changed(path, os.Remove(path), restore)
	})
}

// SyncFolder implements durable.Disk.
func (d *Disk) SyncFolder(path string) error {
	return d.do(syncing, func() error {
		info, err := os.Stat(path)
		if err == nil {
			d.synced(info, path)
		}
		return err
	})
}

// synced covers what was written through any descriptor of a file, and the names in a folder.
func (d *Disk) synced(file fs.FileInfo, folder string) {
	d.unsynced = slices.DeleteFunc(d.unsynced, func(out *output) bool {
		same := os.SameFile(out.before, file)
		if same {
			out.Output.Close()
		}
		return same
	})
	d.pending = slices.DeleteFunc(d.pending, func(c nameChange) bool { return folder != "" && c.folder == filepath.Clean(folder) })
}

// SyncsAtOnce implements durable.Disk. One at a time, the operations have the same order in every run.
func (d *Disk) SyncsAtOnce() int { return 1 }

// PowerOff leaves the files as the next boot finds them.
func (d *Disk) PowerOff() {
	for _, out := range slices.Backward(d.unsynced) {
		if d.fault.losesData {
			out.lose()
		}
		out.Output.Close()
	}
	for i, c := range slices.Backward(d.pending) {
		if d.fault.keepsNames != nil && !d.fault.keepsNames(len(d.pending), i) {
			c.revert()
		}
	}
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
