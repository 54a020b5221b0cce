package reclaim

import (
	"errors"
	"path/filepath"
	"syscall"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// Delete carries a plan out for good. It creates nothing, so it needs no free space.
//
// No checkpoint changes: a broker takes the first segment's base for the log start, as
// after its own retention. A tiered log's start and epochs must stay as they are.
func (d *Disk) Delete(w *durable.Writer) error {
	for _, l := range d.Leftovers {
		if err := deleteLeftovers(w, l); err != nil {
			return err
		}
	}
	for _, oldest := range d.Segments {
		for _, s := range oldest.segments {
			if err := deleteSegment(w, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteLeftovers makes each removal durable before the next, since their order matters.
func deleteLeftovers(w *durable.Writer, l *Leftovers) error {
	for _, path := range l.Paths {
		if err := errors.Join(w.Ctx.Err(), w.Delete(path)); err != nil {
			return err
		}
	}
	return nil
}

// deleteSegment first renames the .log, as the broker does. From then on the segment is
// out of the log, and a start or another trim takes whatever is left of it for leftovers.
func deleteSegment(w *durable.Writer, s segmentFiles) error {
	if err := w.Ctx.Err(); err != nil {
		return err
	}
	folder, marked := filepath.Dir(s.log), s.log+logdir.Deleted
	err := w.Disk.Rename(s.log, marked)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) { // a longer name can need a new block of the folder
		err = w.Disk.Remove(s.log)
	}
	if err == nil {
		err = w.Disk.SyncFolder(folder)
	}
	for _, path := range s.companions {
		if err == nil {
			err = w.Disk.Remove(path)
		}
	}
	if err == nil {
		err = w.Disk.SyncFolder(folder)
	}
	if err != nil {
		return err
	}
	return w.Delete(marked)
}

// Paths lists the files and whole folders that go from a directory, in an order in which it can.
func (d *Disk) Paths(dir *logdir.Dir) (paths []string) {
	for _, l := range d.Leftovers {
		switch {
		case l.Partition.Dir != dir:
		case l.WholeFolder():
			paths = append(paths, l.Partition.Path)
		default:
			paths = append(paths, l.Paths...)
		}
	}
	for _, oldest := range d.Segments {
		for _, s := range oldest.segments {
			if oldest.Partition.Dir == dir {
				paths = append(append(paths, s.log), s.companions...)
			}
		}
	}
	return paths
}
