package journal

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/overlay"
)

// digestedBeforeCut is how much a digest covers of what a truncated log keeps.
// A broker only appends and truncates, so it cannot change the rest and spare these.
const digestedBeforeCut = 64 << 10

func (e *entry) digestStart() int64 {
	if e.Truncated {
		return max(e.After.Size-digestedBeforeCut, 0)
	}
	return 0
}

// takeDigests reads once what both versions begin with, and the rest side by side.
func (e *entry) takeDigests() error {
	if e.Folder {
		return nil
	}
	sides, err := e.sides()
	if err != nil {
		return err
	}
	start, shared := e.digestStart(), int64(0)
	if len(sides) == 2 && len(e.After.Extents) > 0 && e.After.Extents[0].From == fromKept && e.After.Extents[0].At == 0 {
		shared = min(e.After.Extents[0].Length, sides[0].end, sides[1].end)
	}
	sum := xxhash.New()
	if err := feed(sum, e.below, start, shared); err != nil {
		return err
	}
	var sums errgroup.Group
	for _, s := range sides {
		sums.Go(func() error {
			own := *sum
			err := feed(&own, s.bytes, max(start, shared), s.end)
			s.XXH64 = fmt.Sprintf("%016x", own.Sum64())
			return err
		})
	}
	return sums.Wait()
}

// side is a version and its bytes, which are zeros from end on.
type side struct {
	*version
	bytes *io.SectionReader
	end   int64
}

func (e *entry) sides() (sides []side, err error) {
	if e.Before != nil {
		sides = append(sides, side{version: e.Before, bytes: asVersion(e.below, e.Before)})
	}
	if e.After != nil {
		sides = append(sides, side{version: e.After, bytes: e.planned.Content.Over(e.below)})
	}
	for i, s := range sides {
		if _, sides[i].end, err = lengthBeforeZeros(s.bytes, min(s.bytes.Size(), s.dataEnd())); err != nil {
			return nil, err
		}
	}
	return sides, nil
}

// hasDigest reports whether some bytes, and zeros after them, are a version of the entry.
func (e *entry) hasDigest(v *version, data *io.SectionReader) (bool, error) {
	if v.XXH64 == "" {
		padded := slices.Concat(overlay.Range(data, 0, data.Size()), overlay.Range(overlay.Zeros{}, 0, v.Size-data.Size()))
		sum, err := sha256Of(padded.Over(nil))
		return sum == v.SHA256, err
	}
	sum := xxhash.New()
	_, end, err := lengthBeforeZeros(data, data.Size())
	if err == nil {
		err = feed(sum, data, e.digestStart(), end)
	}
	return fmt.Sprintf("%016x", sum.Sum64()) == v.XXH64, err
}

func sha256Of(data *io.SectionReader) (string, error) {
	sum := sha256.New()
	err := feed(sum, data, 0, data.Size())
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// digestedFolders are the changed partitions, every selected one if the directory's
// own files change, and the metadata log, which grows at each start.
func (r *record) digestedFolders(dir *logdir.Dir) map[rawPath]bool {
	folders, newNames := map[rawPath]bool{}, r.newNames()
	for _, e := range r.entries() {
		folders[rawPath(filepath.Dir(string(e.Path)))] = true
	}
	for _, each := range r.Renames {
		folders[each.To] = true
	}
	if folders["."] && !r.Bare {
		for _, p := range dir.Partitions {
			folders[newNames.in(rawPath(p.Name))] = true
		}
	}
	if !r.Bare && dir.Metadata() != nil {
		folders[newNames.in(rawPath(dir.Metadata().Name))] = true
	}
	return folders
}

func (r *record) changedPaths() map[rawPath]bool {
	changed := map[rawPath]bool{}
	for _, e := range r.entries() {
		changed[e.Path] = true
	}
	return changed
}

// logsDigest covers the names and sizes of a folder's logs that do not change.
// A preallocated log is written without growing, so the content of such a last one counts too.
func logsDigest(fsys logdir.FS, path string, folder rawPath, changed map[rawPath]bool) (string, error) {
	entries, err := fsys.ReadDir(path)
	if err != nil && !changed[folder] { // a folder that is made or removed may be missing
		return "", err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	sum := sha256.New()
	var last segment.Salvager
	var lastSize int64
	for _, entry := range entries {
		name, ok := logdir.ParseName(entry.Name())
		if !ok || name.Kind != logdir.Log || name.Leftover != "" || changed[rawPath(filepath.Join(string(folder), entry.Name()))] {
			continue
		}
		log := overlay.FileAt{FS: fsys, Path: filepath.Join(path, entry.Name())}
		info, err := fsys.Stat(log.Path)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(sum, entry.Name(), info.Size())
		last.File, lastSize = log, info.Size()
	}
	used, _, err := lengthBeforeZeros(&last, lastSize)
	if err == nil && used < lastSize {
		var content string
		content, err = sha256Of(io.NewSectionReader(&last, 0, used))
		fmt.Fprintln(sum, content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
