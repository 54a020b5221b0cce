// Package faultydisk is for tests: a disk that fails, or stops for good, at a chosen operation.
package faultydisk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"kafsck/rebuild/internal/durable"
	"kafsck/testdata/corpus"
)

// ErrDead is what every operation returns once the machine has stopped.
var ErrDead = errors.New("the machine has stopped")

// Fault is what happens at one operation.
type Fault struct {
	Name string
	// err fails that operation alone. Without one, it and all later ones never happen.
	err error
	// What the disk loses of that which was not synced.
	losesData  bool
	keepsNames func(pending, i int) bool
}

// Disk counts operations, brings a fault about at one of them, and keeps
// what it needs to take back whatever was not synced. It does no real fsync.
type Disk struct {
	t       testing.TB
	fault   Fault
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

func New(t testing.TB, f Fault, at int) *Disk {
	return &Disk{t: t, fault: f, at: at, unsynced: map[*faultyOutput]bool{}}
}

func Quick(t testing.TB) *Disk { return New(t, Fault{err: ErrDead}, -1) }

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

// keep links a file elsewhere, and returns what brings it back.
func (d *Disk) keep(path string) (restore func()) {
	if _, err := os.Lstat(path); d.fault.keepsNames == nil || err != nil {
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

func (d *Disk) changed(path string, err error, revert func()) error {
	if err == nil {
		d.pending = append(d.pending, nameChange{filepath.Dir(path), revert})
	}
	return err
}

func (d *Disk) Create(path string) (durable.Output, error) {
	out := &faultyOutput{disk: d}
	err := d.do(func() error {
		made, err := durable.RealDisk{}.Create(path)
		if err == nil {
			out.Output, d.unsynced[out] = made, true
		}
		return d.changed(path, err, func() { os.Remove(path) })
	})
	return out, err
}

func (d *Disk) Rename(from, to string) error {
	return d.do(func() error {
		restore := d.keep(to)
		return d.changed(to, os.Rename(from, to), func() {
			_ = os.Rename(to, from) // a later change that the disk kept may have taken it
			restore()
		})
	})
}

func (d *Disk) Remove(path string) error {
	return d.do(func() error {
		restore := d.keep(path)
		return d.changed(path, os.Remove(path), restore)
	})
}

func (d *Disk) SyncFolder(path string) error {
	return d.do(func() error {
		d.pending = slices.DeleteFunc(d.pending, func(c nameChange) bool { return c.folder == path })
		return nil
	})
}

// PowerOff leaves the files as the next boot finds them.
func (d *Disk) PowerOff() {
	for out := range d.unsynced {
		if d.fault.losesData {
			check(d.t, out.Output.(interface{ Truncate(int64) error }).Truncate(0))
		}
		out.Output.Close()
	}
	for i, c := range slices.Backward(d.pending) {
		if d.fault.keepsNames != nil && !d.fault.keepsNames(len(d.pending), i) {
			c.revert()
		}
	}
}

// faultyOutput stays open until it is synced, so that PowerOff can reach it under any name.
type faultyOutput struct {
	durable.Output
	disk *Disk
}

func (o *faultyOutput) Write(data []byte) (n int, err error) {
	err = o.disk.do(func() error {
		n, err = o.Output.Write(data)
		return err
	})
	return n, err
}

func (o *faultyOutput) Chown(uid, gid int) error {
	return o.disk.do(func() error { return o.Output.Chown(uid, gid) })
}

func (o *faultyOutput) Chmod(mode fs.FileMode) error {
	return o.disk.do(func() error { return o.Output.Chmod(mode) })
}

func (o *faultyOutput) SetModified(t time.Time) error {
	return o.disk.do(func() error { return o.Output.SetModified(t) })
}

func (o *faultyOutput) Sync() error {
	return o.disk.do(func() error {
		delete(o.disk.unsynced, o)
		return o.Output.Close()
	})
}

func (o *faultyOutput) Close() error { return o.disk.do(func() error { return nil }) }

// Ops is the number of operations so far.
func (d *Disk) Ops() int { return d.ops }

// Killed stops the process and loses nothing that was written.
var Killed = Fault{Name: "killed"}

// Faults are all the faults.
var Faults = []Fault{
	{Name: "ENOSPC", err: syscall.ENOSPC},
	{Name: "EIO", err: syscall.EIO},
	Killed,
	{Name: "power loss", losesData: true, keepsNames: func(int, int) bool { return false }},
	{Name: "power loss that keeps the names", losesData: true},
	{Name: "power loss that keeps only the last name", losesData: true, keepsNames: func(pending, i int) bool { return i == pending-1 }},
}

// AtEveryOperation runs a command on fresh copies of a directory, with each
// fault at each of its disk operations, and hands on what that left.
func AtEveryOperation(t *testing.T, original string, command func(testing.TB, durable.Disk, string) error, then func(t testing.TB, what, dir string)) {
	for _, f := range Faults {
		t.Run(f.Name, func(t *testing.T) {
			t.Parallel()
			for at := 0; ; at++ {
				dir, d := corpus.CopyDir(t, original), New(t, f, at)
				err := command(t, d, dir)
				if !d.Struck() {
					if check(t, err); at < 10 {
						t.Fatalf("it took only %d operations", at)
					}
					return
				}
				what := fmt.Sprintf("%s at operation %d", f.Name, at)
				if err == nil {
					t.Fatalf("%s was not reported", what)
				}
				d.PowerOff()
				then(t, what, dir)
				check(t, os.RemoveAll(dir))
			}
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
