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
	// runsAgain has the command run to its end before the power is lost.
	runsAgain bool
	// What the disk loses of that which was not synced. With keepsSizes, a file
	// that was changed in place has its new size, and zeros for its new bytes.
	losesData, keepsSizes bool
	keepsNames            func(pending, i int) bool

	// matters picks the operations at which the fault may leave something new.
	matters func(previous, next operation) bool
}

func none(int, int) bool       { return false }
func last(pending, i int) bool { return i == pending-1 }

// Killed stops the process and loses nothing that was written. It passes over
// the stops in the middle of a temporary file, which the next run removes unread.
var Killed = Fault{Name: "killed", matters: func(previous, next operation) bool {
	return previous.kind == naming || previous.kind == overwriting || previous.kind == filling && next.kind == syncing
}}

var faults = []Fault{
	{Name: "EIO", err: syscall.EIO, matters: func(_, _ operation) bool { return true }},
	{Name: "ENOSPC", err: syscall.ENOSPC, matters: func(_, next operation) bool { return next.kind == naming }}, // elsewhere no code tells it from EIO
	Killed,
	{Name: "power loss", losesData: true, keepsNames: none, matters: func(previous, next operation) bool {
		return previous.kind == syncing && next.unsyncedNames+next.unsyncedFiles > 0
	}},
	{Name: "power loss that keeps the names", losesData: true, keepsSizes: true, matters: func(previous, next operation) bool {
		return previous.kind != filling && previous.kind != opening && next.unsyncedFiles > 0
	}},
	{Name: "power loss that keeps only the last name", losesData: true, keepsNames: last, matters: func(previous, next operation) bool {
		return previous.kind == naming && next.unsyncedNames > 1
	}},
	{Name: "killed, run again, and power loss", runsAgain: true, losesData: true, keepsSizes: true, keepsNames: none, matters: func(previous, next operation) bool {
		return previous.kind != syncing && next.kind == syncing
	}},
}

// Command changes a directory through a disk.
type Command func(t testing.TB, disk durable.Disk, dir string) error

// AtEveryOperation runs a command on fresh copies of a directory, fails each of its
// disk operations in turn, stops it at each that matters, and hands on what that left.
// KAFSCK_FULL=1 tries every fault at every operation, and -short only a sample.
func AtEveryOperation(t *testing.T, original string, command Command, then func(t testing.TB, what, dir string)) {
	whole := Quick(t)
	check(t, command(t, whole, corpus.CopyDir(t, original)))
	if whole.Ops() < 5 || len(whole.pending)+len(whole.unsynced) > 0 {
		t.Fatalf("it ended after %d operations, with %d names and %d files not synced", whole.Ops(), len(whole.pending), len(whole.unsynced))
	}
	for _, f := range faults {
		t.Run(f.Name, func(t *testing.T) {
			t.Parallel()
			for _, at := range f.places(whole.done) {
				f.try(t, at, corpus.CopyDir(t, original), command, then)
			}
		})
	}
}

func (f Fault) places(operations []operation) (places []int) {
	const sampleStride = 9
	full, count := os.Getenv("KAFSCK_FULL") == "1", 0
	for i, next := range operations {
		if !full && !f.matters(operations[max(i-1, 0)], next) {
			continue
		}
		if count++; full || !testing.Short() || count%sampleStride == sampleStride/2 {
			places = append(places, i)
		}
	}
	return places
}

func (f Fault) try(t *testing.T, at int, dir string, command Command, then func(t testing.TB, what, dir string)) {
	d, what := New(t, f, at), fmt.Sprintf("%s at operation %d", f.Name, at)
	// After ENOSPC a command may make room and try again.
	if err := command(t, d, dir); !d.Struck() || err == nil && !errors.Is(f.err, syscall.ENOSPC) {
		t.Fatalf("%s was not reached, or not reported: %v", what, err)
	}
	if f.runsAgain {
		d.at = never
		if err := command(t, d, dir); err != nil {
			t.Fatalf("%s: the second run: %v", what, err)
		}
	}
	d.PowerOff()
	then(t, what, dir)
	check(t, os.RemoveAll(dir))
}
