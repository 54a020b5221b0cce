// Package faultydisk is for tests: a disk that fails, or stops for good, at a chosen operation.
package faultydisk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild/internal/durable"
)

// Disk counts operations, brings a fault about at one of them, and keeps what it
// needs to take back whatever was not synced. It does no real fsync.
type Disk struct {
	t       testing.TB
	fault   Fault
	at, ops int // at is -1 for no fault

	scratch  string
	pending  []nameChange
	unsynced map[*output]bool
}

// nameChange is a creation, renaming or removal that its folder has not synced.
type nameChange struct {
	folder string
	revert func()
}

// New has a fault at an operation, counted from 0.
func New(t testing.TB, f Fault, at int) *Disk {
	return &Disk{t: t, fault: f, at: at, unsynced: map[*output]bool{}}
}

// Quick has no fault, and spares a test the wait for syncs.
func Quick(t testing.TB) *Disk { return New(t, Fault{err: ErrDead}, -1) }

// Ops is the number of operations so far.
func (d *Disk) Ops() int { return d.ops }

// Struck reports whether the fault has happened.
func (d *Disk) Struck() bool { return d.at >= 0 && d.ops > d.at }

func (d *Disk) do(op func() error) error {
	switch d.ops++; {
	case d.fault.err != nil && d.ops-1 == d.at:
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
	kept := filepath.Join(d.scratch, fmt.Sprint(d.ops))
	check(d.t, os.Link(path, kept))
	return func() { _ = os.Rename(kept, path) } // the disk may have kept the removal of its folder
}

func (d *Disk) changed(path string, err error, revert func()) error {
	if err == nil {
		d.pending = append(d.pending, nameChange{filepath.Dir(path), revert})
	}
	return err
}

func (d *Disk) open(path string, open func(string) (durable.Output, error), lose func(*output)) (*output, error) {
	out := &output{disk: d, lose: lose}
	return out, d.do(func() (err error) {
		if out.Output, err = open(path); err == nil {
			d.unsynced[out] = true
		}
		return err
	})
}

// Create implements durable.Disk. A power loss empties the file.
func (d *Disk) Create(path string) (durable.Output, error) {
	out, err := d.open(path, durable.RealDisk{}.Create, func(o *output) { check(d.t, o.Output.Truncate(0)) })
	return out, d.changed(path, err, func() { os.Remove(path) })
}

// Open implements durable.Disk. A power loss takes the change back, or if it keeps
// the names, keeps the new size with zeros for the new bytes.
func (d *Disk) Open(path string) (durable.Output, error) {
	old, err := os.ReadFile(path)
	info, err2 := os.Stat(path)
	check(d.t, err, err2)
	return d.open(path, durable.RealDisk{}.Open, func(o *output) {
		if now, err := os.Stat(path); err == nil && d.fault.keepsNames == nil {
			check(d.t, o.Output.Truncate(min(now.Size(), info.Size())), o.Output.Truncate(now.Size()))
			return
		}
		check(d.t, os.WriteFile(path, old, 0), o.Output.SetModified(info.ModTime()))
	})
}

// OpenFolder implements durable.Disk.
func (d *Disk) OpenFolder(path string) (durable.Output, error) {
	out, err := d.open(path, durable.RealDisk{}.OpenFolder, func(*output) {})
	out.folder = path
	return out, err
}

// Mkdir implements durable.Disk.
func (d *Disk) Mkdir(path string) error {
	return d.do(func() error { return d.changed(path, durable.RealDisk{}.Mkdir(path), func() { os.RemoveAll(path) }) })
}

// Rename implements durable.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.do(func() error {
		restore := d.keep(to)
		return d.changed(to, os.Rename(from, to), func() {
			_ = os.Rename(to, from) // a later change that the disk kept may have taken it
			restore()
		})
	})
}

// Remove implements durable.Disk.
func (d *Disk) Remove(path string) error {
	return d.do(func() error {
		restore := d.keep(path)
		return d.changed(path, os.Remove(path), restore)
	})
}

// SyncFolder implements durable.Disk.
func (d *Disk) SyncFolder(path string) error {
	return d.do(func() error {
		d.keepNamesIn(path)
		return nil
	})
}

func (d *Disk) keepNamesIn(folder string) {
	d.pending = slices.DeleteFunc(d.pending, func(c nameChange) bool { return c.folder == filepath.Clean(folder) })
}

// SyncsAtOnce implements durable.Disk. One at a time, the operations have the same order in every run.
func (d *Disk) SyncsAtOnce() int { return 1 }

// PowerOff leaves the files as the next boot finds them.
func (d *Disk) PowerOff() {
	for out := range d.unsynced {
		if d.fault.losesData {
			out.lose(out)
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
