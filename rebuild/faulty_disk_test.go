//go:build linux

package rebuild

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

var errDead = errors.New("the machine has stopped")

// fault is what happens at one operation.
type fault struct {
	name string
	// err fails that operation alone. Without one, it and all later ones never happen.
	err error
	// What the disk loses of that which was not synced.
	losesData  bool
	keepsNames func(pending, i int) bool
}

// faultyDisk counts operations, brings a fault about at one of them, and keeps
// what it needs to take back whatever was not synced. It does no real fsync.
type faultyDisk struct {
	t       testing.TB
	fault   fault
	at, ops int // at is -1 for no fault

	scratch  string
	pending  []nameChange
	unsynced map[*faultyOutput]bool
}

// nameChange is a creation, renaming or removal that its folder has not synced.
type nameChange struct {
	folder string
	revert func()
}

func newFaultyDisk(t testing.TB, f fault, at int) *faultyDisk {
	return &faultyDisk{t: t, fault: f, at: at, unsynced: map[*faultyOutput]bool{}}
}

func quickDisk(t testing.TB) *faultyDisk { return newFaultyDisk(t, fault{err: errDead}, -1) }

func (d *faultyDisk) struck() bool { return d.at >= 0 && d.ops > d.at }

func (d *faultyDisk) do(op func() error) error {
	switch d.ops++; {
	case d.fault.err != nil && d.ops-1 == d.at:
		return d.fault.err
	case d.fault.err == nil && d.struck():
		return errDead
	}
	return op()
}

// keep links a file elsewhere, and returns what brings it back.
func (d *faultyDisk) keep(path string) (restore func()) {
	if d.fault.keepsNames == nil || !present(path) {
		return func() {}
	}
	if d.scratch == "" {
		d.scratch = d.t.TempDir()
	}
	kept := filepath.Join(d.scratch, fmt.Sprint(d.ops))
	if err := os.Link(path, kept); err != nil {
		d.t.Fatal(err)
	}
	return func() { check(d.t, os.Rename(kept, path)) }
}

func (d *faultyDisk) changed(path string, err error, revert func()) error {
	if err == nil {
		d.pending = append(d.pending, nameChange{filepath.Dir(path), revert})
	}
	return err
}

func (d *faultyDisk) create(path string) (output, error) {
	out := &faultyOutput{disk: d}
	err := d.do(func() error {
		made, err := realDisk{}.create(path)
		if err == nil {
			out.realOutput, d.unsynced[out] = made.(*realOutput), true
		}
		return d.changed(path, err, func() { os.Remove(path) })
	})
	return out, err
}

func (d *faultyDisk) rename(from, to string) error {
	return d.do(func() error {
		restore := d.keep(to)
		return d.changed(to, os.Rename(from, to), func() {
			_ = os.Rename(to, from) // a later change that the disk kept may have taken it
			restore()
		})
	})
}

func (d *faultyDisk) remove(path string) error {
	return d.do(func() error {
		restore := d.keep(path)
		return d.changed(path, os.Remove(path), restore)
	})
}

func (d *faultyDisk) syncFolder(path string) error {
	return d.do(func() error {
		d.pending = slices.DeleteFunc(d.pending, func(c nameChange) bool { return c.folder == path })
		return nil
	})
}

// powerOff leaves the files as the next boot finds them.
func (d *faultyDisk) powerOff() {
	for out := range d.unsynced {
		if d.fault.losesData {
			check(d.t, out.Truncate(0))
		}
		out.File.Close()
	}
	for i, c := range slices.Backward(d.pending) {
		if d.fault.keepsNames != nil && !d.fault.keepsNames(len(d.pending), i) {
			c.revert()
		}
	}
}

// faultyOutput stays open until it is synced, so that powerOff can reach it under any name.
type faultyOutput struct {
	*realOutput
	disk *faultyDisk
}

func (o *faultyOutput) Write(data []byte) (n int, err error) {
	err = o.disk.do(func() error {
		n, err = o.realOutput.Write(data)
		return err
	})
	return n, err
}

func (o *faultyOutput) Chown(uid, gid int) error {
	return o.disk.do(func() error { return o.realOutput.Chown(uid, gid) })
}

func (o *faultyOutput) Chmod(mode fs.FileMode) error {
	return o.disk.do(func() error { return o.realOutput.Chmod(mode) })
}

func (o *faultyOutput) setModified(t time.Time) error {
	return o.disk.do(func() error { return o.realOutput.setModified(t) })
}

func (o *faultyOutput) Sync() error {
	return o.disk.do(func() error {
		delete(o.disk.unsynced, o)
		return o.File.Close()
	})
}

func (o *faultyOutput) Close() error { return o.disk.do(func() error { return nil }) }
