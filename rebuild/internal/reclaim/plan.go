// Package reclaim decides what may go from a full disk, and removes it.
package reclaim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

// Goal is the free space that is asked for, and where it may come from.
type Goal struct {
	// Bytes, or else Percent of the file system, is to be free. With neither, no segment goes.
	Bytes   int64
	Percent float64
	// Topics limits the segments to those of some topics.
	Topics []string
	// Commits gives the consumer groups' offsets. It is called only if segments must go, and may be nil.
	Commits func() []Commit
}

// Commit is a group's committed offset.
type Commit struct {
	Group, Topic string
	Partition    int32
	Offset       int64
}

// Disk is the plan for the directories of one file system.
type Disk struct {
	// Path is that of its first directory.
	Path string
	// FreeBytes is what it has now, and StartBytes an estimate of what a broker's start needs.
	FreeBytes, WantedBytes, StartBytes int64
	// FreeInodes is -1 where there is no limit.
	FreeInodes, StartInodes int64

	Leftovers []*Leftovers
	Segments  []*OldestSegments
	// Kept is what would have helped, but must stay.
	Kept []Kept

	dirs        []*broker.Dir
	unusedBytes int64
}

// Kept is a partition from which nothing, or nothing more, may go.
type Kept struct {
	Partition *logdir.Partition
	// Reason is a clause that does not name the partition, so that like ones can be counted.
	Reason string
}

// Freed is the bytes and inodes that the plan frees.
func (d *Disk) Freed() (bytes, inodes int64) {
	for _, l := range d.Leftovers {
		bytes, inodes = bytes+l.Bytes, inodes+l.inodes
	}
	for _, s := range d.Segments {
		bytes, inodes = bytes+s.Bytes, inodes+s.inodes
	}
	return bytes, inodes
}

// Suffices reports whether that much more free space would meet the goal or,
// where there is none, let the broker start.
func (d *Disk) Suffices(bytes, inodes int64) bool {
	wanted := d.WantedBytes
	if wanted == 0 {
		wanted = d.StartBytes
	}
	return d.FreeBytes+bytes >= wanted && (d.FreeInodes < 0 || d.FreeInodes+inodes >= d.StartInodes)
}

// Plan only reads. What cannot be read stays, and comes as an error beside the plan.
func Plan(ctx context.Context, dirs []*broker.Dir, goal Goal) (disks []*Disk, failed error) {
	if err := checkSelection(dirs, goal.Topics); err != nil {
		return nil, err
	}
	disks, err := disksOf(dirs, goal)
	if err != nil {
		return nil, err
	}
	rules := &ranking{now: time.Now(), commits: sync.OnceValue(func() commits { return indexCommits(goal.Commits) }), remote: remoteCatalog(dirs)}
	for _, d := range disks {
		logs, err := d.planLeftovers(ctx)
		if failed = errors.Join(failed, err); d.WantedBytes > 0 && !d.Suffices(d.Freed()) {
			failed = errors.Join(failed, d.planSegments(ctx, logs, goal.Topics, rules))
		}
	}
	return disks, errors.Join(failed, ctx.Err())
}

func checkSelection(dirs []*broker.Dir, topics []string) error {
	present := map[string]bool{}
	for _, d := range dirs {
		for _, p := range d.Partitions {
			if present[p.Topic] = true; p.Only != nil {
				return fmt.Errorf("%s: a trim takes the oldest segments, not one by name: give this folder, or its log directory", p.Path)
			}
		}
	}
	if at := slices.IndexFunc(topics, func(topic string) bool { return !present[topic] }); at >= 0 {
		return fmt.Errorf("no partition of topic %s is there; 'kafsck list' shows the topics", text.Quote(topics[at]))
	}
	return nil
}

func disksOf(dirs []*broker.Dir, goal Goal) (disks []*Disk, err error) {
	byDevice := map[uint64]*Disk{}
	for _, dir := range dirs {
		device := durable.Device(dir.FS, dir.Path)
		if byDevice[device] == nil {
			if byDevice[device], err = newDisk(dir, goal); err != nil {
				return nil, err
			}
			disks = append(disks, byDevice[device])
		}
		byDevice[device].add(dir)
	}
	return disks, nil
}

func newDisk(dir *broker.Dir, goal Goal) (*Disk, error) {
	d := &Disk{Path: dir.Path, WantedBytes: goal.Bytes}
	volume, err := d.measure(dir.FS)
	if goal.Bytes == 0 {
		d.WantedBytes = int64(goal.Percent / 100 * float64(volume.Bytes))
	}
	return d, err
}

// measure takes the free space anew.
func (d *Disk) measure(fsys logdir.FS) (logdir.Volume, error) {
	volume, err := logdir.VolumeOf(d.Path)
	free, known := fsys.Free(d.Path)
	if err == nil && !known {
		err = fmt.Errorf("%s: its file system is read-only, or does not tell its free space", d.Path)
	}
	d.FreeBytes, d.FreeInodes, d.unusedBytes = free, volume.FreeInodes, volume.UnusedBytes
	return volume, err
}

// SufficesNow looks at the file system again. Once the plan is applied, it adds what
// that has yet to count, as some do only seconds later. The result can still fall short of
// the plan's: where root has written into its reserve, freed blocks fill that up first.
func (d *Disk) SufficesNow(applied bool) (enough bool, freeBytes int64, err error) {
	now := *d
	_, err = now.measure(d.dirs[0].FS)
	if !applied {
		return now.Suffices(0, 0), now.FreeBytes, err
	}
	bytes, inodes := d.Freed()
	now.FreeBytes += max(d.unusedBytes+bytes-now.unusedBytes, 0)
	return now.Suffices(0, max(d.FreeInodes+inodes-now.FreeInodes, 0)), now.FreeBytes, err
}

// add counts what a start writes: the lock, the checkpoints and the metadata log's
// next batches, and after a crash a snapshot and the indexes of each partition that it recovers.
func (d *Disk) add(dir *broker.Dir) {
	const dirBytes, dirInodes, recoveryBytes, recoveryInodes = 1 << 20, 16, 16 << 10, 2
	d.dirs = append(d.dirs, dir)
	d.StartBytes, d.StartInodes = d.StartBytes+dirBytes, d.StartInodes+dirInodes
	if recovered := int64(len(dir.Partitions)); !dir.CleanShutdown() {
		d.StartBytes, d.StartInodes = d.StartBytes+recovered*recoveryBytes, d.StartInodes+recovered*recoveryInodes
	}
}

func (d *Disk) keep(p *broker.Partition, reason string) {
	d.Kept = append(d.Kept, Kept{p.Partition, reason})
}

// space adds up what removing files frees.
type space struct {
	Bytes  int64
	inodes int64
}

func (s *space) count(info fs.FileInfo) {
	if bytes, shared := logdir.Allocated(info); !shared {
		s.Bytes, s.inodes = s.Bytes+bytes, s.inodes+1
	}
}

// countFiles returns the paths that exist. A link frees nothing of what it points to.
func (s *space) countFiles(fsys logdir.FS, paths []string) (found []string, err error) {
	for _, path := range paths {
		info, err := logdir.Lstat(fsys, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s.count(info)
		found = append(found, path)
	}
	return found, nil
}
