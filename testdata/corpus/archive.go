package corpus

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/gzip"
)

// entry is a file or folder, without the runs of zeros that a broker preallocates.
type entry struct {
	name   string
	info   fs.FileInfo
	chunks []chunk
}

// unpacked holds the reader of each archive's entries, since inflating those zeros again would be most of a test's time.
var unpacked sync.Map

type archiveKey struct {
	from fs.FS
	name string
}

// Extract unpacks a whole .tar.gz into root, as Unpack does a set.
func Extract(tb testing.TB, from fs.FS, archive, root string) {
	tb.Helper()
	extract(tb, from, archive, root, func(string, bool) bool { return true })
}

func extract(tb testing.TB, from fs.FS, archive, root string, wanted func(name string, isDir bool) bool) {
	tb.Helper()
	read, _ := unpacked.LoadOrStore(archiveKey{from, archive}, sync.OnceValues(func() ([]entry, error) { return readArchive(from, archive) }))
	entries, err := read.(func() ([]entry, error))()
	check(tb, err)
	out := treeWriter{root: root}
	for _, e := range entries {
		if wanted(e.name, e.info.IsDir()) {
			check(tb, out.add(e))
		}
	}
	check(tb, out.finish())
}

func readArchive(from fs.FS, name string) (entries []entry, err error) {
	file, err := from.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		e, err := readEntry(strings.TrimSuffix(header.Name, "/"), header.FileInfo(), archive)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
}
