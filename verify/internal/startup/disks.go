package startup

import (
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// These follow LogManager.
const (
	foreignFolder      Code = "foreign-folder"
	diskFull           Code = "disk-full"
	duplicateDirectory Code = "duplicate-directory"
)

func (f *Faults) checkDisk(d *broker.Dir) {
	f.checkBootstrapSnapshot(d)
	f.checkForeignFolders(d)
	f.checkOwnAccess(d.Dir)
	f.checkRoom(d.Dir)
}

// checkRoom passes a volume that is mounted read-only: that is how a careful operator looks at one.
func (f *Faults) checkRoom(d *logdir.Dir) {
	const needed = 1 << 20 // a start writes checkpoints, snapshots and index pages
	free, known := d.FS.Free(d.Path)
	volume, err := logdir.VolumeOf(d.Path)
	switch {
	case !known:
	case free < needed:
		f.add(diskFull, d, d.Path, "the disk has less than %s free", text.Size(needed))
	case err == nil && volume.FreeInodes == 0:
		f.add(diskFull, d, d.Path, "the disk has %s free, but no inode, so no file can be made", text.Size(free))
	}
}

func (f *Faults) checkForeignFolders(d *broker.Dir) {
	if len(d.Foreign) == 0 || !LoadsPartitions(d) {
		return
	}
	for _, name := range d.Foreign {
		fault := f.add(foreignFolder, d.Dir, d.File(name), "the broker takes every folder here for a partition, and this is no partition's name")
		switch name {
		case "lost+found":
			fault.Advice = "Remove it if it is empty, or better, keep the log directory in a folder below the mount point."
		case logdir.UnfinishedCopy:
			fault.Message = "this log directory is a copy that was not finished, and the folder keeps a broker from starting on it"
			fault.Advice = "Do not remove it. Run the same 'kafsck repair --copy-to' again, which resumes."
		}
	}
}

// checkNamedOnce finds two spellings of one directory, which the node takes for two.
func (f *Faults) checkNamedOnce(home *broker.Dir) {
	if !configured(home) {
		return
	}
	for _, d := range home.Node.Dirs {
		names := slices.DeleteFunc(slices.Clone(d.Node.Config.Dirs), func(path string) bool { return !isDir(d, path) })
		if names = slices.Compact(names); len(names) > 1 {
			f.add(duplicateDirectory, d.Dir, d.Path, "server.properties names it both %s and %s", names[0], names[1])
		}
	}
}

// checkAllDisksSeen goes by server.properties, or else by the broker's registration.
func (f *Faults) checkAllDisksSeen(d *broker.Dir, emptyDirs []string) {
	n := d.Node
	if configured(d) {
		for _, path := range n.Config.Dirs {
			if !slices.Contains(emptyDirs, path) && !slices.ContainsFunc(n.Dirs, func(seen *broker.Dir) bool { return seen.Whole && isDir(seen, path) }) {
				f.add(configUnseen, d.Dir, d.Path, "server.properties also names %s, which was not read", path)
			}
		}
		return
	}
	view, _ := n.Metadata() // the log's own check reports the error
	if view.Image() == nil {
		return
	}
	registered := len(view.Image().Brokers[NodeID(n)].LogDirs)
	seen := len(slices.DeleteFunc(slices.Clone(n.Dirs), func(seen *broker.Dir) bool { return !seen.Whole || !LoadsPartitions(seen) }))
	if seen < registered {
		f.add(configUnseen, d.Dir, d.Path, "not all of the broker's log directories were read: it has registered %d, and %d were given", registered, seen)
	}
}

// Survives reports whether a broker goes on without some log directories that
// have failed: it needs another one, and that of the metadata log.
func Survives(n *broker.Node, failed []*broker.Dir) bool {
	if slices.ContainsFunc(failed, func(d *broker.Dir) bool { return d.Metadata() != nil }) {
		return false
	}
	if logDirs, _ := configuredDirs(n); configured(failed[0]) {
		return slices.ContainsFunc(logDirs, func(path string) bool {
			return !slices.ContainsFunc(failed, func(d *broker.Dir) bool { return isDir(d, path) })
		})
	}
	return slices.ContainsFunc(n.Dirs, func(d *broker.Dir) bool {
		return !slices.ContainsFunc(failed, func(other *broker.Dir) bool { return other.Path == d.Path }) && !d.Bare && LoadsPartitions(d)
	})
}
