package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"kafsck/format/logdir"
	"kafsck/format/state"
)

// Dir is a log directory of a Node. Its lock, its clean stop and each of its own files are read once.
type Dir struct {
	*logdir.Dir
	Node *Node
	// Identity is meta.properties. Where it is nil IdentityErr says why, except in a Bare directory.
	Identity    *state.MetaProperties
	IdentityErr error

	running, clean bool
	checkpoints    map[string]func() *Checkpoint
}

func readDir(dir *logdir.Dir, warn func(error)) *Dir {
	d := &Dir{Dir: dir, running: dir.Running(), checkpoints: map[string]func() *Checkpoint{}}
	d.clean = !d.running && dir.CleanShutdown()
	for _, name := range [...]string{logdir.RecoveryPointFile, logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile} {
		d.checkpoints[name] = sync.OnceValue(func() *Checkpoint { return readCheckpoint(dir, name, warn) })
	}
	if dir.Bare {
		return d
	}
	identity, err := dir.Meta()
	if d.IdentityErr = err; err == nil {
		d.Identity = &identity
	}
	return d
}

// Running reports whether a broker held the directory's lock when it was opened.
func (d *Dir) Running() bool { return d.running }

// CleanShutdown reports a stopped broker whose next start will skip recovery.
func (d *Dir) CleanShutdown() bool { return d.clean }

// Offsets is one of the four offset checkpoints, by its file's name.
func (d *Dir) Offsets(name string) *Checkpoint { return d.checkpoints[name]() }

// Partition is the view of one of the directory's partitions. It is cheap, and
// the directory does not keep it.
func (d *Dir) Partition(p *logdir.Partition) *Partition { return &Partition{Partition: p, Dir: d} }

// Narrow is the view of another selection from the same directory, such as one
// partition read through a draft. The directory's own files and the metadata are not read again.
func (d *Dir) Narrow(selection *logdir.Dir) *Dir {
	narrowed := *d
	narrowed.Dir = selection
	return &narrowed
}

// Reread is like Narrow, but reads the directory's own files again, and the
// metadata log if that is selected. The new Node keeps the other directories.
func (d *Dir) Reread(selection *logdir.Dir) *Dir {
	fresh := readDir(selection, d.Node.warn)
	d.Node.with(d, fresh, slices.ContainsFunc(selection.Partitions, func(p *logdir.Partition) bool { return p.Topic == logdir.MetadataTopic }))
	return fresh
}

// Checkpoint is an offset checkpoint.
type Checkpoint struct {
	// Entries are in order of topic and partition. Of a malformed file they are the lines that still read.
	Entries []state.PartitionOffset
	Exists  bool
	// Err is a *state.Error for a malformed file, or an I/O error. A missing file is neither.
	Err error
}

func readCheckpoint(dir *logdir.Dir, name string, warn func(error)) *Checkpoint {
	read, err := dir.Checkpoint(name)
	if dir.Bare || errors.Is(err, fs.ErrNotExist) {
		return &Checkpoint{}
	}
	c := &Checkpoint{Entries: read.Entries, Exists: true, Err: err}
	slices.SortFunc(c.Entries, byPartition)
	if err != nil && c.Failure() == nil && warn != nil {
		warn(fmt.Errorf("%s: %w; going by the lines that still read", dir.File(name), err))
	}
	return c
}

func byPartition(a, b state.PartitionOffset) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Offset is a partition's entry, or -1.
func (c *Checkpoint) Offset(topic string, partition int32) int64 {
	if i, found := slices.BinarySearchFunc(c.Entries, state.PartitionOffset{Topic: topic, Partition: partition}, byPartition); found {
		return c.Entries[i].Offset
	}
	return -1
}

// Failure is Err where the file could not be read, and nil where it is only malformed.
func (c *Checkpoint) Failure() error {
	if _, malformed := errors.AsType[*state.Error](c.Err); malformed {
		return nil
	}
	return c.Err
}
