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
	"time"

	"kafsck/format/logdir"
)

// Attrs is what a file has besides its bytes.
type Attrs struct {
	Mode fs.FileMode `json:"mode"`
	UID  int         `json:"uid"`
	GID  int         `json:"gid"`
	// Modified is left to the system where it is zero.
	Modified time.Time `json:"modified,omitzero"`
}

func AttrsOf(info fs.FileInfo) Attrs {
	if drafted, ok := info.Sys().(Attrs); ok {
		return drafted
	}
	uid, gid, _ := logdir.Owner(info)
	return Attrs{Mode: info.Mode().Perm(), UID: uid, GID: gid, Modified: info.ModTime().UTC()}
}

// InheritedAttrs gives a new file the owner and mode of the one that it replaces,
// or else of its segment's .log, or else of its folder.
func InheritedAttrs(fsys logdir.FS, path string) (Attrs, error) {
	models := []string{path}
	if name, ok := logdir.ParseName(filepath.Base(path)); ok {
		models = append(models, filepath.Join(filepath.Dir(path), logdir.Name{Offset: name.Offset, Kind: logdir.Log}.String()))
	}
	var err error
	for _, model := range append(models, filepath.Dir(path)) {
		var info fs.FileInfo
		if info, err = fsys.Stat(model); err == nil {
			inherited := AttrsOf(info)
			if inherited.Modified = (time.Time{}); info.IsDir() {
				inherited.Mode &= 0o664
			}
			return inherited, nil
		}
	}
	return Attrs{}, err
}

// Writer is the one way to write: a temporary file with the right owner and
// mode, fsync, rename, and fsync of the folder.
type Writer struct {
	Ctx  context.Context
	Disk Disk
	FS   logdir.FS
	// OwnersLost counts the files that could not be given their owner.
	OwnersLost int
	buffer     []byte
}

// NewWriter reads through fsys, and writes to the real disk unless it is given another.
func NewWriter(ctx context.Context, fsys logdir.FS, disk Disk) *Writer {
	return &Writer{Ctx: ctx, FS: fsys, Disk: cmp.Or[Disk](disk, RealDisk{})}
}

// TempFor is the same for the same target, so that the next run finds what a killed one left.
func TempFor(target string) string {
	return filepath.Join(filepath.Dir(target), fmt.Sprintf(".kafsck-%d.tmp", crc32.ChecksumIEEE([]byte(filepath.Base(target)))))
}

// Stage writes the temporary file for a target. It leaves none after an error.
func (w *Writer) Stage(target string, attrs Attrs, content io.Reader) (temp string, err error) {
	return w.StageAs(TempFor(target), target, attrs, content)
}

func (w *Writer) StageAs(temp, target string, attrs Attrs, content io.Reader) (string, error) {
	out, err := w.Disk.Create(temp)
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", target, err)
	}
	err = w.copy(out, content)
	if err == nil {
		err = w.applyAttrs(out, attrs)
	}
	if err == nil {
		err = out.Sync()
	}
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = w.Disk.Remove(temp) // or the next run does
		return "", fmt.Errorf("writing %s: %w", target, err)
	}
	return temp, nil
}

func (w *Writer) copy(out io.Writer, content io.Reader) error {
	if w.buffer == nil {
		w.buffer = make([]byte, 256<<10)
	}
	for w.Ctx.Err() == nil {
		n, err := content.Read(w.buffer)
		if n > 0 {
			if _, err := out.Write(w.buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return w.Ctx.Err()
}

// applyAttrs settles for the group where it may not give the file away.
func (w *Writer) applyAttrs(out Output, attrs Attrs) error {
	err := out.Chown(attrs.UID, attrs.GID)
	if mayNot(err) {
		w.OwnersLost++
		if err = out.Chown(-1, attrs.GID); mayNot(err) {
			err = nil
		}
	}
	if err == nil {
		err = out.Chmod(attrs.Mode)
	}
	if err == nil && !attrs.Modified.IsZero() {
		err = out.SetModified(attrs.Modified)
	}
	return err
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

// Delete removes a file durably, if it is there.
func (w *Writer) Delete(path string) error {
	if !w.Exists(path) {
		return nil
	}
	if err := w.Disk.Remove(path); err != nil {
		return err
	}
	return w.Disk.SyncFolder(filepath.Dir(path))
}

// Sweep removes the temporary files that a killed run left in a folder.
func (w *Writer) Sweep(folder string) error {
	entries, _ := w.FS.ReadDir(folder) // whatever reads the folder next reports why it cannot
	for _, entry := range entries {
		if logdir.IsTemp(entry.Name()) {
			if err := w.Delete(filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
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

// ErrLocked reports a directory that a broker, or another kafsck, holds.
var ErrLocked = errors.New("a running broker, or another kafsck, holds the directory's lock; stop it first")

// mayNot also covers a user namespace that has no such owner.
func mayNot(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL)
}
