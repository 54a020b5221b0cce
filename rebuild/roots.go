package rebuild

import (
	"context"
	"errors"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
)

// ErrLocked reports a directory that a broker, or another kafsck, holds.
var ErrLocked = durable.ErrLocked

// repairRoot is a folder that is locked, repaired and restored as a unit.
type repairRoot = journal.Root

// newWriter reads through the file system of the directories.
func newWriter(ctx context.Context, dirs []*logdir.Dir, disk durable.Disk) *durable.Writer {
	if len(dirs) == 0 {
		return durable.NewWriter(ctx, logdir.Disk{}, disk)
	}
	return durable.NewWriter(ctx, dirs[0].FS, disk)
}

func dirsOf(roots []repairRoot) (dirs []*logdir.Dir) {
	for _, root := range roots {
		dirs = append(dirs, root.Dir)
	}
	return dirs
}

// narrowed is a directory with only some partitions selected, read through fsys.
func narrowed(d *logdir.Dir, fsys logdir.FS, whole bool, partitions ...*logdir.Partition) *logdir.Dir {
	some := *d
	some.Whole, some.Partitions = whole, partitions
	return some.Through(fsys)
}

// exported turns the journal's *UnfinishedError into the one that callers know.
func exported(err error) error {
	if unfinished, ok := errors.AsType[*journal.UnfinishedError](err); ok {
		return (*UnfinishedError)(unfinished)
	}
	return err
}
