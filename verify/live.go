package verify

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// recheckPauses give a running broker time to finish a roll, a swap or a
// deletion, even on a slow disk.
var recheckPauses = []time.Duration{50 * time.Millisecond, 250 * time.Millisecond, time.Second}

// recheckRunning keeps, of the alarms in a running broker's directory, only
// those that recur unchanged in the same file.
func (r *run) recheckRunning(checked []*directory) {
	r.OnIndex, r.OnSegment, r.OnLog = nil, nil, nil // each has had its calls
	for _, d := range checked {
		for _, pause := range recheckPauses {
			if !d.Running() || r.ctx.Err() != nil || !r.recheck(d, pause) {
				break
			}
		}
	}
}

// recheck reports whether there was anything to look at again.
func (r *run) recheck(d *directory, pause time.Duration) bool {
	suspects := slices.DeleteFunc(slices.Clone(d.partitions), func(p *partition) bool { return !p.hasAlarm() })
	if len(suspects) == 0 && !d.hasAlarm() {
		return false
	}
	time.Sleep(pause)
	narrowed := *d.Dir.Dir
	narrowed.Partitions = make([]*logdir.Partition, len(suspects))
	for i, p := range suspects {
		narrowed.Partitions[i] = p.partition
	}
	again := r.check([]*broker.Dir{d.Reread(&narrowed)})[0]
	d.keepRecurring(&again.findings)
	for i, p := range again.partitions {
		suspects[i].keepRecurring(&p.findings)
	}
	return true
}

func (f *findings) keepRecurring(again *findings) {
	type key struct {
		code          Code
		path, message string
	}
	recurring := map[key]*Finding{}
	for _, found := range again.all {
		if isAlarm(found) {
			recurring[key{found.Code, found.Path, found.Message}] = found
		}
	}
	f.all = slices.DeleteFunc(f.all, func(found *Finding) bool {
		later := recurring[key{found.Code, found.Path, found.Message}]
		return isAlarm(found) && (later == nil || replaced(found.file, later.file))
	})
}

// replaced is false for a file that the system does not know, such as a drafted one.
func replaced(before, after fs.FileInfo) bool {
	return before != nil && after != nil && os.SameFile(before, before) && !os.SameFile(before, after)
}

// vanished reports the errors that a running broker causes in the ordinary way:
// it deletes files, and trims those of a segment that it rolls.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, segment.ErrChanged) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
