package journal

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

// blockSize is what a file's size is rounded up to, on most file systems.
const blockSize = 4096

func blocks(v *version) int64 {
	if v == nil {
		return 0
	}
	return (v.Size + blockSize - 1) / blockSize * blockSize
}

// spaceNeeded is the most that a record takes at once: each segment is written
// in full before the old one goes. Space that is freed is not counted on, since
// the old files may be sparse.
func (r *record) spaceNeeded(undoing bool) int64 {
	var growth int64
	bySegment := map[string]int64{}
	for _, e := range r.entries() {
		from, to := e.Before, e.After
		if undoing {
			from, to = to, from
		}
		growth += max(blocks(to)-blocks(from), 0)
		stem, _, _ := strings.Cut(filepath.Base(string(e.Path)), ".")
		bySegment[filepath.Dir(string(e.Path))+"/"+stem] += min(blocks(to), blocks(from))
	}
	var largest int64
	for _, size := range bySegment {
		largest = max(largest, size)
	}
	// A swap also copies the indexes that do not change, which are about this share of a log.
	return growth + largest + largest/512 + maxSmallCopy
}

// demand is bytes that will be written in a folder.
type demand struct {
	folder string
	bytes  int64
}

// checkSpace adds up the demands on each file system.
func checkSpace(fsys logdir.FS, demands []demand) error {
	for _, d := range demands {
		var needed int64
		for _, other := range slices.DeleteFunc(slices.Clone(demands), func(other demand) bool { return durable.Device(other.folder) != durable.Device(d.folder) }) {
			needed += other.bytes
		}
		if free, known := fsys.Free(d.folder); known && free < needed {
			return fmt.Errorf("%s: not enough space: this needs %d bytes (%s), and %d are free; nothing was changed", d.folder, needed, text.Size(needed), free)
		}
	}
	return nil
}
