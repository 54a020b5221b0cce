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
	out := newTreeWriter(target)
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
		return errors.Join(out.add(name, info, file), file.Close())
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
	chunk   []byte
}

const chunkSize = 32 << 10

var zeroChunk [chunkSize]byte

func newTreeWriter(root string) *treeWriter {
	return &treeWriter{root: root, chunk: make([]byte, chunkSize)}
}

func (w *treeWriter) add(name string, info fs.FileInfo, content io.Reader) error {
	path := filepath.Join(w.root, name)
	if info.IsDir() {
		w.folders = append(w.folders, folder{path, info})
		return os.MkdirAll(path, 0o755)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(w.writeSparse(file, content, info.Size()), file.Close(), stamp(path, info))
}

func (w *treeWriter) writeSparse(file *os.File, content io.Reader, size int64) error {
	for position := int64(0); position < size; position += chunkSize {
		chunk := w.chunk[:min(chunkSize, size-position)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return err
		}
		if bytes.Equal(chunk, zeroChunk[:len(chunk)]) {
			continue
		}
		if _, err := file.WriteAt(chunk, position); err != nil {
			return err
		}
	}
	return file.Truncate(size)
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
