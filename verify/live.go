package verify

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// recheckPauses give a running broker time to finish a roll, a swap or a
// deletion, even on a slow disk.
var recheckPauses = []time.Duration{50 * time.Millisecond, 250 * time.Millisecond, time.Second}

// recheckRunning keeps, of the alarms in a running broker's directory, only
// those that recur unchanged in the same file.
func (r *run) recheckRunning(checked []*directory) {
	for _, d := range checked {
		for _, pause := range recheckPauses {
			if !d.running || !r.recheck(d, pause) {
				break
			}
		}
	}
}

// recheck reports whether there was anything to look at again.
func (r *run) recheck(d *directory, pause time.Duration) bool {
	var suspects []int
	var selected []*logdir.Partition
	for i, p := range d.partitions {
		if slices.ContainsFunc(p.all, isAlarm) {
			suspects, selected = append(suspects, i), append(selected, p.partition)
		}
	}
	if len(suspects) == 0 && !slices.ContainsFunc(d.all, isAlarm) {
		return false
	}
	time.Sleep(pause)
	narrowed := *d.dir
	narrowed.Partitions = selected
	r.OnIndex = nil // each index has been offered
	again := r.check([]*logdir.Dir{&narrowed})[0]
	d.keepRecurring(&again.findings)
	for i, at := range suspects {
		d.partitions[at].keepRecurring(&again.partitions[i].findings)
	}
	return true
}

func (f *findings) keepRecurring(again *findings) {
	type key struct {
		code          Code
		path, message string
	}
	recurring := map[key]fs.FileInfo{}
	for _, found := range again.all {
		if isAlarm(found) {
			recurring[key{found.Code, found.Path, found.Message}] = found.file
		}
	}
	f.all = slices.DeleteFunc(f.all, func(found *Finding) bool {
		file, recurs := recurring[key{found.Code, found.Path, found.Message}]
		return isAlarm(found) && (!recurs || file != nil && !os.SameFile(file, found.file))
	})
}

// vanished reports the errors that a running broker causes in the ordinary way:
// it deletes files, and trims those of a segment that it rolls.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, segment.ErrChanged) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
