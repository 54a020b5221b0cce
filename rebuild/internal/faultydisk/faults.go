package faultydisk

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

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

// AtEveryOperation runs a command on fresh copies of a directory, with each fault
// at each of its disk operations, and hands on what that left. Under -short the
// faults take turns, so that each operation meets one of them.
func AtEveryOperation(t *testing.T, original string, command func(testing.TB, durable.Disk, string) error, then func(t testing.TB, what, dir string)) {
	for i, f := range Faults {
		first, stride := 0, 1
		if testing.Short() {
			first, stride = i, len(Faults)
		}
		t.Run(f.Name, func(t *testing.T) {
			t.Parallel()
			at := first
			for f.try(t, at, corpus.CopyDir(t, original), command, then) {
				at += stride
			}
			if at < 5 {
				t.Fatalf("it took only %d operations", at)
			}
		})
	}
}

// try reports whether the command got as far as the fault.
func (f Fault) try(t *testing.T, at int, dir string, command func(testing.TB, durable.Disk, string) error, then func(t testing.TB, what, dir string)) bool {
	d := New(t, f, at)
	err := command(t, d, dir)
	if !d.Struck() {
		check(t, err)
		return false
	}
	what := fmt.Sprintf("%s at operation %d", f.Name, at)
	// After ENOSPC a command may make room and try again.
	if err == nil && !errors.Is(f.err, syscall.ENOSPC) {
		t.Fatalf("%s was not reported", what)
	}
	d.PowerOff()
	then(t, what, dir)
	check(t, os.RemoveAll(dir))
	return true
}
