package verify

import (
	"errors"
	"io/fs"
	"slices"
	"sync"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
)

// directory is the check of one log directory.
type directory struct {
	findings
	*run
	running, clean bool
	// identity is nil where meta.properties is missing or bad.
	identity    *state.MetaProperties
	checkpoints map[string]*checkpoint
	metadata    func() *kraft.View
	access      access
	partitions  []*partition
}

func (r *run) readDirectories(dirs []*logdir.Dir) []*directory {
	checked := make([]*directory, len(dirs))
	for i, dir := range dirs {
		d := &directory{findings: findings{dir: dir}, run: r, running: dir.Running()}
		d.clean = !d.running && dir.CleanShutdown()
		d.readCheckpoints()
		d.readIdentity()
		d.access = accessOf(dir)
		checked[i] = d
	}
	shareMetadata(checked)
	if r.OneBroker {
		checkOneIdentity(checked)
	}
	return checked
}

// fail records an I/O error.
func (d *directory) fail(into *findings, err error) {
	if err != nil && (!d.running || !vanished(err)) {
		into.errs = append(into.errs, err)
	}
}

// rejected reports a file that a broker would not accept, and records any other error.
func (d *directory) rejected(into *findings, code Code, path string, err error) {
	if bad, ok := errors.AsType[*state.Error](err); ok {
		into.add(code, path, "%v", bad).Line = bad.Line
		return
	}
	d.fail(into, err)
}

func (d *directory) readIdentity() {
	if d.dir.Bare {
		return
	}
	path := d.dir.File(logdir.MetaFile)
	identity, err := d.dir.Meta()
	if err == nil {
		d.identity = &identity
	}
	switch {
	case !d.dir.Whole:
	case errors.Is(err, fs.ErrNotExist):
		// Brokers under ZooKeeper write it again, and a folder without checkpoints was never a broker's.
		used := d.checkpoints[logdir.RecoveryPointFile].exists
		d.add(BadMetaProperties, path, "the file is missing").noteIf(!used || d.running)
	default:
		d.rejected(&d.findings, BadMetaProperties, path, err)
	}
}

func (d *directory) sameBroker(other *directory) bool {
	return d.OneBroker || d == other || d.identity != nil && other.identity != nil &&
		d.identity.NodeID == other.identity.NodeID && d.identity.ClusterID == other.identity.ClusterID
}

// shareMetadata gives each directory the metadata log of its broker, which is
// replayed only when something asks for it.
func shareMetadata(dirs []*directory) {
	var holders []*directory
	for _, d := range dirs {
		log := d.dir.Metadata()
		d.metadata = sync.OnceValue(func() *kraft.View {
			view, _ := kraft.Load(log) // everything works without it; its own check reports why
			return view
		})
		if log != nil {
			holders = append(holders, d)
		}
	}
	for _, d := range dirs {
		if at := slices.IndexFunc(holders, d.sameBroker); at >= 0 && !slices.Contains(holders, d) {
			d.metadata = holders[at].metadata
		}
	}
}

func checkOneIdentity(dirs []*directory) {
	var first *directory
	for _, d := range dirs {
		switch {
		case d.identity == nil:
		case first == nil:
			first = d
		case d.identity.NodeID != first.identity.NodeID || d.identity.ClusterID != first.identity.ClusterID:
			d.add(BadMetaProperties, d.dir.File(logdir.MetaFile), "it names node %d of cluster %s, but %s names node %d of cluster %s",
				d.identity.NodeID, d.identity.ClusterID, first.dir.Path, first.identity.NodeID, first.identity.ClusterID).
				advise("Mount this broker's own disk here, or take the directory out of log.dirs.")
		}
	}
}

// checkDuplicates finds a partition that one broker has in two directories.
func checkDuplicates(dirs []*directory) {
	type key struct {
		topic, suffix string
		number        int32
	}
	seen := map[key][]*partition{}
	for _, d := range dirs {
		for _, p := range d.partitions {
			at := key{p.partition.Topic, p.partition.Suffix, p.partition.Number}
			if d.dir.Bare || p.retired() {
				continue
			}
			if i := slices.IndexFunc(seen[at], func(other *partition) bool { return d.sameBroker(other.directory) }); i >= 0 {
				p.add(DuplicatePartition, p.partition.Path, "the same partition is also in %s", seen[at][i].partition.Path).
					advise("Compare the two with 'kafsck diff %s %s', and move the worse one out of its log directory.",
						text.QuotePath(seen[at][i].partition.Path), text.QuotePath(p.partition.Path)).concludeAlone()
			}
			seen[at] = append(seen[at], p)
		}
	}
}

// finish checks the directory's own files, now that the logs are known.
func (d *directory) finish() {
	if d.dir.Whole && !d.dir.Bare {
		d.checkCheckpointsExist()
		d.checkListedPartitionsExist()
		d.checkBootstrapSnapshot()
		d.checkForeignFolders()
		d.checkOwnAccess()
		d.checkFreeSpace()
	}
	if d.dir.Whole || !d.dir.Bare {
		d.checkUnfinished(&d.findings, d.dir.Path)
	}
	for _, f := range d.all {
		f.concludeAlone()
	}
}

func (d *directory) checkForeignFolders() {
	for _, name := range d.dir.Foreign {
		found := d.add(ForeignFolder, d.dir.File(name), "the broker takes every folder here for a partition, and this is no partition's name").
			advise("Move the folder out of the log directory.")
		if name == "lost+found" {
			found.advise("Remove it if it is empty, or better, keep the log directory in a folder below the mount point.")
		}
	}
}

func (d *directory) checkFreeSpace() {
	const needed = 1 << 20 // a start writes checkpoints, snapshots and index pages
	if free, known := d.dir.FS.Free(d.dir.Path); known && free < needed {
		d.add(DiskFull, d.dir.Path, "the disk has less than %s free", text.Size(needed))
	}
}
