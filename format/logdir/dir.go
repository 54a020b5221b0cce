package logdir

import (
	"path/filepath"
	"slices"

	"kafsck/format/state"
)

// Dir is a log directory, with those of its partitions that were asked for.
type Dir struct {
	FS   FS
	Path string
	// Bare is set for a folder that holds partitions but none of a broker's own
	// files, such as the one that a partition was copied to.
	Bare bool
	// Whole is set where the directory itself was asked for.
	Whole bool
	// Partitions are in order of topic and number.
	Partitions []*Partition
	// Foreign names the other folders of a Whole directory.
	Foreign []string
}

// File is the path of one of the directory's own files.
func (d *Dir) File(name string) string { return filepath.Join(d.Path, name) }

// Running reports whether a broker holds the directory's lock.
func (d *Dir) Running() bool { return !d.Bare && d.FS.Locked(d.File(LockFile)) }

// CleanShutdown reports whether the next start will skip recovery.
func (d *Dir) CleanShutdown() bool { return !d.Bare && exists(d.FS, d.File(CleanShutdownFile)) }

// Checkpoint reads one of the four offset checkpoints. Beside a *state.Error it
// returns what still reads. A Bare directory's are empty.
func (d *Dir) Checkpoint(name string) (state.Checkpoint[state.PartitionOffset], error) {
	if d.Bare {
		return state.Checkpoint[state.PartitionOffset]{}, nil
	}
	return ReadState(d.FS, d.File(name), state.ReadOffsets)
}

// Meta reads meta.properties.
func (d *Dir) Meta() (state.MetaProperties, error) {
	data, err := ReadHead(d.FS, d.File(MetaFile))
	if err != nil {
		return state.MetaProperties{}, err
	}
	return state.ParseMetaProperties(data)
}

// Metadata is the directory's KRaft metadata log, asked for or not, or nil.
func (d *Dir) Metadata() *Partition {
	p := d.newPartition(d.File(MetadataTopic+"-0"), MetadataTopic+"-0")
	if !exists(d.FS, p.Path) {
		return nil
	}
	return p
}

// Through returns the same selection, read through another file system.
func (d *Dir) Through(fsys FS) *Dir {
	other := *d
	other.FS, other.Partitions = fsys, make([]*Partition, len(d.Partitions))
	for i, p := range d.Partitions {
		copied := *p
		copied.Dir, copied.entries = &other, nil
		other.Partitions[i] = &copied
	}
	return &other
}

func (d *Dir) newPartition(path, name string) *Partition {
	p := &Partition{Dir: d, Path: path, Name: name}
	p.Topic, p.Number, p.Suffix, _ = parseFolder(name)
	return p
}

func hasBrokerFiles(fsys FS, path string) bool {
	has := func(name string) bool { return exists(fsys, filepath.Join(path, name)) }
	return slices.ContainsFunc(brokerFiles, has) || has(UnfinishedCopy) // a copy may have stopped before its first file
}
