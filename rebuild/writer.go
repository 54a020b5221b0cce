package rebuild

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
	"time"

	"kafsck/format/logdir"
)

// attributes is what a file has besides its bytes.
type attributes struct {
	Mode fs.FileMode `json:"mode"`
	UID  int         `json:"uid"`
	GID  int         `json:"gid"`
	// Modified is left to the system where it is zero.
	Modified time.Time `json:"modified,omitzero"`
}

func attributesOf(info fs.FileInfo) attributes {
	if drafted, ok := info.Sys().(attributes); ok {
		return drafted
	}
	uid, gid, _ := logdir.Owner(info)
	return attributes{Mode: info.Mode().Perm(), UID: uid, GID: gid, Modified: info.ModTime().UTC()}
}

// inheritedBy gives a new file the owner and mode of the one that it replaces,
// or else of its segment's .log, or else of its folder.
func inheritedBy(fsys logdir.FS, path string) (attributes, error) {
	models := []string{path}
	if name, ok := logdir.ParseName(filepath.Base(path)); ok {
		models = append(models, filepath.Join(filepath.Dir(path), logdir.Name{Offset: name.Offset, Kind: logdir.Log}.String()))
	}
	var err error
	for _, model := range append(models, filepath.Dir(path)) {
		var info fs.FileInfo
		if info, err = fsys.Stat(model); err == nil {
			inherited := attributesOf(info)
			if inherited.Modified = (time.Time{}); info.IsDir() {
				inherited.Mode &= 0o664
			}
			return inherited, nil
		}
	}
	return attributes{}, err
}

// writer is the one way to write: a temporary file with the right owner and
// mode, fsync, rename, and fsync of the folder.
type writer struct {
	ctx  context.Context
	disk disk
	// ownersLost counts the files that could not be given their owner.
	ownersLost int
	buffer     []byte
}

func newWriter(ctx context.Context, d disk) *writer {
	return &writer{ctx: ctx, disk: cmp.Or[disk](d, realDisk{})}
}

// tempFor is the same for the same target, so that the next run finds what a killed one left.
func tempFor(target string) string {
	return filepath.Join(filepath.Dir(target), fmt.Sprintf(".kafsck-%d.tmp", crc32.ChecksumIEEE([]byte(filepath.Base(target)))))
}

// stage writes the temporary file for a target. It leaves none after an error.
func (w *writer) stage(target string, like attributes, content io.Reader) (temp string, err error) {
	return w.stageAs(tempFor(target), target, like, content)
}

func (w *writer) stageAs(temp, target string, like attributes, content io.Reader) (string, error) {
	out, err := w.disk.create(temp)
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", target, err)
	}
	err = w.copy(out, content)
	if err == nil {
		err = w.dress(out, like)
	}
	if err == nil {
		err = out.Sync()
	}
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = w.disk.remove(temp) // or the next run does
		return "", fmt.Errorf("writing %s: %w", target, err)
	}
	return temp, nil
}

func (w *writer) copy(out io.Writer, content io.Reader) error {
	if w.buffer == nil {
		w.buffer = make([]byte, 256<<10)
	}
	for w.ctx.Err() == nil {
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
	return w.ctx.Err()
}

// dress settles for the group where it may not give the file away.
func (w *writer) dress(out output, like attributes) error {
	err := out.Chown(like.UID, like.GID)
	if mayNot(err) {
		w.ownersLost++
		if err = out.Chown(-1, like.GID); mayNot(err) {
			err = nil
		}
	}
	if err == nil {
		err = out.Chmod(like.Mode)
	}
	if err == nil && !like.Modified.IsZero() {
		err = out.setModified(like.Modified)
	}
	return err
}

// place renames a staged file. The caller syncs the folder.
func (w *writer) place(temp, target string) error {
	err := w.disk.rename(temp, target)
	if err != nil {
		_ = w.disk.remove(temp) // or the next run does
	}
	return err
}

// replace puts a whole file in place, durably.
func (w *writer) replace(target string, like attributes, content io.Reader) error {
	temp, err := w.stage(target, like, content)
	if err == nil {
		err = w.place(temp, target)
	}
	if err != nil {
		return err
	}
	return w.disk.syncFolder(filepath.Dir(target))
}

// delete removes a file durably, if it is there.
func (w *writer) delete(path string) error {
	if !present(path) {
		return nil
	}
	if err := w.disk.remove(path); err != nil {
		return err
	}
	return w.disk.syncFolder(filepath.Dir(path))
}

// sweep removes the temporary files that a killed run left in a folder.
func (w *writer) sweep(folder string) error {
	entries, _ := logdir.Disk{}.ReadDir(folder) // whatever reads the folder next reports why it cannot
	for _, entry := range entries {
		if logdir.IsTemp(entry.Name()) {
			if err := w.delete(filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
