package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"kafsck/format/logdir"
)

// Writer is the one way to write: a temporary file with the right attributes,
// fsync, rename, and fsync of the folder. It is for one goroutine at a time.
type Writer struct {
	Ctx  context.Context
	Disk Disk
	// FS is what it reads through.
	FS logdir.FS
	// OnWarning, if set, is told what the operator should know before the first change.
	OnWarning func(message string)
	// OwnersLost counts the files that could not be given their owner.
	OwnersLost int

	warnedOf []string
	locks    []*lock
	buffer   []byte
}

// NewWriter writes to the real disk unless it is given another.
func NewWriter(ctx context.Context, fsys logdir.FS, disk Disk) *Writer {
	return &Writer{Ctx: ctx, FS: fsys, Disk: cmp.Or[Disk](disk, RealDisk{})}
}

// TempFor is the same for the same target, so that the next run finds what a killed one left.
func TempFor(target string) string {
	return filepath.Join(filepath.Dir(target), fmt.Sprintf(".kafsck-%d.tmp", crc32.ChecksumIEEE([]byte(filepath.Base(target)))))
}

// Stage writes the temporary file for a target, durably. It leaves none after an error.
func (w *Writer) Stage(target string, attrs Attrs, content io.Reader) (temp string, err error) {
	temp = TempFor(target)
	return temp, w.Do(func(b *Batch) error { return b.Stage(temp, target, attrs, content) })
}

// Place renames a staged file. The caller syncs the folder.
func (w *Writer) Place(temp, target string) error {
	err := w.Disk.Rename(temp, target)
	if err != nil {
		_ = w.Disk.Remove(temp) // or the next run does
	}
	return err
}

// Replace puts a whole file in place, durably.
func (w *Writer) Replace(target string, attrs Attrs, content io.Reader) error {
	temp, err := w.Stage(target, attrs, content)
	if err == nil {
		err = w.Place(temp, target)
	}
	if err != nil {
		return err
	}
	return w.Disk.SyncFolder(filepath.Dir(target))
}

// NeedFolder makes a folder unless it is there. Its name is durable afterwards, also if a killed run made it.
func (w *Writer) NeedFolder(path string, attrs Attrs) error {
	if path = filepath.Clean(path); !w.Exists(path) {
		return w.Do(func(b *Batch) error { return b.Mkdir(path, attrs) })
	}
	if err := w.Disk.SyncFolder(filepath.Dir(path)); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil // a mount point, in a folder that this user cannot read or that is read-only
}

// Delete removes a file or an empty folder durably, if it is there. It works on a full disk.
func (w *Writer) Delete(path string) error {
	return w.Do(func(b *Batch) error { return b.Remove(path) })
}

// Sweep removes the temporary files that a killed run left in a folder.
func (w *Writer) Sweep(folder string) error {
	entries, _ := w.FS.ReadDir(folder) // whatever reads the folder next reports why it cannot
	return w.Do(func(b *Batch) (err error) {
		for _, entry := range entries {
			if err == nil && logdir.IsTemp(entry.Name()) {
				err = b.Remove(filepath.Join(folder, entry.Name()))
			}
		}
		return err
	})
}

// Exists is true unless the path is known not to exist.
func (w *Writer) Exists(path string) bool {
	_, err := w.FS.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// SameFile reports whether two paths lead to one file.
func SameFile(fsys logdir.FS, a, b string) bool {
	infoA, errA := fsys.Stat(a)
	infoB, errB := fsys.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Within reports whether a path is a folder or lies below it, whatever links lead there. The path need not exist.
func Within(fsys logdir.FS, path, folder string) bool {
	path, _ = filepath.Abs(path) // a relative path is then followed as far as it goes
	for ; !SameFile(fsys, path, folder); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

// Padded is content that zeros follow, up to Size. They take no space on the disk.
type Padded struct {
	io.Reader
	Size int64
}

func (w *Writer) copy(out Output, content io.Reader) error {
	if w.buffer == nil {
		w.buffer = make([]byte, 256<<10)
	}
	n, err := io.CopyBuffer(struct{ io.Writer }{out}, interruptible{w.Ctx, content}, w.buffer)
	if padded, ok := content.(Padded); ok && err == nil && n < padded.Size {
		return out.Truncate(padded.Size)
	}
	return err
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(into)
}
