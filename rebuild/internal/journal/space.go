package journal

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

const (
	// blockSize is what a file's size is rounded up to, on most file systems.
	blockSize = 4096
	// spareBytes is for the marker, and for what else is too small to count.
	spareBytes = 64 << 10
	// digestBytes is at most what an entry's digests add to a manifest, with its share of the logs digests.
	digestBytes = 128
)

// Cost is the space that some jobs need.
type Cost struct {
	// DiskBytes is needed in the roots and for the undo file. UndoBytes is the latter's share.
	DiskBytes, UndoBytes int64
	// MovedBytes is needed beside the undo file, for what is moved out.
	MovedBytes int64
	// ByPath has each changed file's share of DiskBytes. What belongs to no file is left out.
	ByPath map[string]int64
}

// Estimate reads no more of the files than their ends.
func Estimate(jobs []Job) (Cost, error) {
	j, err := describe(jobs, false)
	if err != nil || len(jobs) == 0 {
		return Cost{}, err
	}
	cost := Cost{ByPath: map[string]int64{}}
	if cost.UndoBytes, err = j.sizeWithDigests(jobs); err != nil {
		return cost, err
	}
	cost.DiskBytes = cost.UndoBytes
	for _, r := range j.Directories {
		cost.DiskBytes += r.spaceNeeded(false)
		cost.MovedBytes += r.movedBytes()
		r.shareOut(cost.ByPath)
	}
	return cost, nil
}

func (j *journal) sizeWithDigests(jobs []Job) (int64, error) {
	_, size, err := j.encode()
	for i, r := range j.Directories {
		size += int64(len(r.entries())+len(r.digestedFolders(jobs[i].Dir))+1) * digestBytes
	}
	return size, err
}

func (r *record) shareOut(byPath map[string]int64) {
	for _, e := range r.Leftovers {
		byPath[e.planned.Path] += e.growth(false) // its data may be stored once for two files
	}
	for _, e := range r.Changes {
		byPath[e.planned.Path] += e.growth(false)
		for _, v := range []*version{e.Before, e.After} {
			if v != nil {
				byPath[e.planned.Path] += v.bytesFrom(fromData)
			}
		}
	}
	for _, lane := range r.largestWave(false).lanes {
		segment, _ := largestSegment(lane, false)
		for _, e := range segment {
			byPath[e.planned.Path] += e.overlap(false)
		}
	}
}

func blocks(v *version) int64 {
	if v == nil {
		return 0
	}
	return (v.dataEnd() + blockSize - 1) / blockSize * blockSize
}

func (e *entry) growth(undoing bool) int64 {
	from, to := e.ends(undoing)
	return max(blocks(to)-blocks(from), 0)
}

// overlap is what an entry takes only while both of its versions are on the disk.
func (e *entry) overlap(undoing bool) int64 {
	if _, to := e.ends(undoing); !e.inPlace {
		return blocks(to) - e.growth(undoing)
	}
	return 0
}

// largestSegment finds the files of a folder that overlap most. A segment is written in full before the old one goes.
func largestSegment(lane []*entry, undoing bool) (largest []*entry, bytes int64) {
	segments, sizes := map[string][]*entry{}, map[string]int64{}
	for _, e := range lane {
		stem, _, _ := strings.Cut(string(e.Path[strings.LastIndexByte(string(e.Path), '/')+1:]), ".")
		segments[stem] = append(segments[stem], e)
		if sizes[stem] += e.overlap(undoing); sizes[stem] > bytes {
			bytes = sizes[stem]
		}
		if sizes[stem] == bytes {
			largest = segments[stem]
		}
	}
	return largest, bytes
}

func (r *record) largestWave(undoing bool) (largest wave) {
	for _, w := range slices.Concat(wavesOf(r.Leftovers, undoing), wavesOf(r.Changes, undoing)) {
		if w.tempBytes > largest.tempBytes {
			largest = w
		}
	}
	return largest
}

func (r *record) movedBytes() (bytes int64) {
	for _, e := range r.Moves {
		bytes += blocks(e.Before)
	}
	return bytes
}

// spaceNeeded is the most that a record takes in its root at once. Of the space
// that it frees, only that of the moves is counted on.
func (r *record) spaceNeeded(undoing bool) int64 {
	var growth, passing int64
	for _, e := range slices.Concat(r.Leftovers, r.Changes) {
		growth += e.growth(undoing)
	}
	if len(r.Leftovers)+len(r.Changes) > 0 {
		// A swap also copies the indexes that do not change, which are about this share of a log.
		largest := r.largestWave(undoing).tempBytes
		passing = largest + largest/512 + spareBytes
	}
	if undoing {
		return growth + max(passing, r.movedBytes())
	}
	return max(growth+passing-r.movedBytes(), 0)
}

// demand is bytes that will be written in a folder.
type demand struct {
	folder string
	bytes  int64
}

// checkSpace adds up the demands on each file system.
func checkSpace(fsys logdir.FS, demands []demand) error {
	byDevice := map[uint64]int64{}
	for _, d := range demands {
		byDevice[durable.Device(fsys, d.folder)] += d.bytes
	}
	for _, d := range demands {
		needed := byDevice[durable.Device(fsys, d.folder)]
		if free, known := fsys.Free(d.folder); known && free < needed {
			return fmt.Errorf("%s: not enough space: this needs %d bytes (%s), and %d are free", d.folder, needed, text.Size(needed), free)
		}
	}
	return nil
}
