package corpus

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// CopyDir returns a fresh copy of dir under the same folder name.
// Modes and modification times are kept, and runs of zeros are holes.
func CopyDir(tb testing.TB, dir string) string {
	tb.Helper()
	target := filepath.Join(tb.TempDir(), filepath.Base(dir))
	CopyDirTo(tb, dir, target)
	return target
}

// CopyDirTo is CopyDir to a chosen path. It overwrites no file.
func CopyDirTo(tb testing.TB, dir, target string) {
	tb.Helper()
	out := treeWriter{root: target}
	walk(tb, dir, func(name string, info fs.FileInfo) error {
		source := filepath.Join(dir, name)
		if info.Mode()&fs.ModeSymlink != 0 {
			link, err := os.Readlink(source)
			if err != nil {
				return err
			}
			return os.Symlink(link, filepath.Join(target, name))
		}
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		e, err := readEntry(name, info, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		return out.add(e)
	})
	check(tb, out.finish())
}

// walk visits dir itself as ".", then everything below it by relative name.
func walk(tb testing.TB, dir string, visit func(name string, info fs.FileInfo) error) {
	tb.Helper()
	check(tb, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	}))
}

type folder struct {
	path string
	info fs.FileInfo
}

type treeWriter struct {
	root    string
	folders []folder // stamped last, as adding a file changes a folder's time
}

// chunk is a part of a file that is not all zeros.
type chunk struct {
	position int64
	data     []byte
}

const chunkSize = 32 << 10

var zeroChunk [chunkSize]byte

func readEntry(name string, info fs.FileInfo, content io.Reader) (entry, error) {
	e := entry{name: name, info: info}
	if info.IsDir() {
		return e, nil
	}
	buffer := make([]byte, min(chunkSize, info.Size()))
	for position := int64(0); position < info.Size(); position += chunkSize {
		data := buffer[:min(chunkSize, info.Size()-position)]
		if _, err := io.ReadFull(content, data); err != nil {
			return e, err
		}
		if !bytes.Equal(data, zeroChunk[:len(data)]) {
			e.chunks = append(e.chunks, chunk{position, bytes.Clone(data)})
		}
	}
	return e, nil
}

func (w *treeWriter) add(e entry) error {
	path := filepath.Join(w.root, e.name)
	if e.info.IsDir() {
		w.folders = append(w.folders, folder{path, e.info})
		return os.MkdirAll(path, 0o755)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(writeSparse(file, e), file.Close(), stamp(path, e.info))
}

func writeSparse(file *os.File, e entry) error {
	for _, c := range e.chunks {
		if _, err := file.WriteAt(c.data, c.position); err != nil {
			return err
		}
	}
	return file.Truncate(e.info.Size())
}

func (w *treeWriter) finish() error {
	for _, f := range slices.Backward(w.folders) {
		if err := stamp(f.path, f.info); err != nil {
			return err
		}
	}
	return nil
}

func stamp(path string, info fs.FileInfo) error {
	return errors.Join(os.Chmod(path, info.Mode().Perm()), os.Chtimes(path, info.ModTime(), info.ModTime()))
}
