package reclaim

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/logdir"
)

// Leftovers is what a broker's start would delete of one folder: some files, or all of it.
type Leftovers struct {
	Partition *logdir.Partition
	// Paths are in the order in which they can go. The last is the folder's own, if that goes too.
	Paths []string
	space
}

// WholeFolder reports a -delete folder.
func (l *Leftovers) WholeFolder() bool { return l.Paths[len(l.Paths)-1] == l.Partition.Path }

// planLeftovers returns the logs that the broker serves.
func (d *Disk) planLeftovers(ctx context.Context) (logs []*broker.Log, failed error) {
	for _, dir := range d.dirs {
		for _, selected := range dir.Partitions {
			if ctx.Err() != nil {
				return logs, failed
			}
			p := dir.Partition(selected)
			log, err := p.Load()
			if err == nil {
				err = d.planLeftoversOf(log)
			}
			if failed = errors.Join(failed, err); err == nil && p.Suffix == "" {
				logs = append(logs, log)
			}
		}
	}
	return logs, failed
}

func (d *Disk) planLeftoversOf(log *broker.Log) error {
	found, keptBecause, err := FindLeftovers(log)
	switch {
	case err != nil:
	case found != nil:
		d.Leftovers = append(d.Leftovers, found)
	case keptBecause != "":
		d.keep(log.Partition, keptBecause)
	}
	if log.Suffix == logdir.StrayFolder {
		d.keep(log.Partition, "no broker serves or deletes a stray folder, but it may be the only copy: move it to another disk by hand")
	}
	return err
}

// FindLeftovers returns what can go without consent, or nil. Then it may say why something stays.
func FindLeftovers(log *broker.Log) (found *Leftovers, keptBecause string, err error) {
	if log.Suffix == logdir.DeleteFolder && !log.Dir.Bare {
		return findDeletedFolder(log)
	}
	paths, keptBecause, err := droppedFiles(log)
	if len(paths) == 0 {
		return nil, keptBecause, err
	}
	found = &Leftovers{Partition: log.Partition.Partition}
	if found.Paths, err = found.countFiles(log.Dir.FS, paths); len(found.Paths) == 0 {
		return nil, "", err
	}
	return found, "", nil
}

func findDeletedFolder(log *broker.Log) (found *Leftovers, keptBecause string, err error) {
	if only, err := onlyCopyOfPartition(log); only || err != nil {
		return nil, "it is marked for deletion, but the metadata still gives this node the partition, and no other folder has its records", err
	}
	if info, err := logdir.Lstat(log.Dir.FS, log.Path); err != nil || !info.IsDir() {
		return nil, "", err // the broker removes only the link, which frees nothing
	}
	found = &Leftovers{Partition: log.Partition.Partition}
	err = logdir.Walk(log.Dir.FS, log.Path, func(path string, info fs.FileInfo) {
		found.Paths = append(found.Paths, path)
		found.count(info)
	})
	if err != nil || len(found.Paths) == 0 {
		return nil, "", err
	}
	// Its topic id goes last, so that a folder which is half gone is still judged alike.
	last := func(path string) int {
		return slices.Index([]string{filepath.Join(log.Path, logdir.TopicIDFile), log.Path}, path)
	}
	slices.SortStableFunc(found.Paths, func(a, b string) int { return last(a) - last(b) })
	return found, "", nil
}

// droppedFiles lists the files that LogLoader deletes. None goes while one of them
// is needed, since the others decide what the broker does with that one.
func droppedFiles(log *broker.Log) (paths []string, keptBecause string, err error) {
	var dropped []logdir.Name
	for _, file := range log.Leftovers {
		if file.Fate != broker.Dropped {
			continue
		}
		if only, err := onlyCopyOfRecords(log, file.Name); only || err != nil {
			return nil, "a file that the broker would delete has records that no segment holds: run 'kafsck repair'", err
		}
		dropped = append(dropped, file.Name)
	}
	// A .cleaned file is what makes the broker delete a .swap, and not install it.
	// A .log.deleted is what shows that indexes without a log are no sign of a loss.
	for _, suffix := range []string{logdir.Swap, logdir.Cleaned, logdir.Deleted} {
		for _, name := range dropped {
			if name.Leftover == suffix {
				paths = append(append(paths, orphansOf(log, name)...), log.File(name))
			}
		}
	}
	for _, name := range log.Listing.Others {
		if strings.HasSuffix(name, logdir.Deleted) {
			paths = append(paths, filepath.Join(log.Path, name))
		}
	}
	return paths, "", nil
}

// orphansOf lists what is left of a segment whose deletion was interrupted after its .log was renamed.
func orphansOf(log *broker.Log, name logdir.Name) []string {
	if name.Kind != logdir.Log || name.Leftover != logdir.Deleted || len(log.Segments) == 0 || name.Offset >= log.Segments[0].Base {
		return nil
	}
	return companionsOf(log, name.Offset)
}

// companionsOf lists the files that go with a segment's .log.
func companionsOf(log *broker.Log, base int64) (paths []string) {
	for _, kind := range []logdir.Kind{logdir.OffsetIndex, logdir.TimeIndex, logdir.TxnIndex, logdir.Snapshot} {
		if name := (logdir.Name{Offset: base, Kind: kind}); log.Listing.Has(name) {
			paths = append(paths, log.File(name))
		}
	}
	return paths
}
