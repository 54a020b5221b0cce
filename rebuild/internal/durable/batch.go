package durable

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// maxOpenFiles is well below the smallest usual limit of a process.
const maxOpenFiles = 256

// Batch is changes that become durable together, which costs about as much as
// one sync. After a power loss the disk may have kept any of them.
type Batch struct {
	w       *Writer
	open    []openFile
	temps   []string
	folders map[string]bool
}

type openFile struct {
	Output
	path string
}

// Do makes the changes of one batch, and syncs them. After an error it removes the files that they staged.
func (w *Writer) Do(changes func(*Batch) error) error {
	b := &Batch{w: w, folders: map[string]bool{}}
	err := changes(b)
	if err == nil {
		err = b.sync()
	}
	if err != nil {
		_ = b.closeFiles() // the first error is the cause
		for _, temp := range b.temps {
			_ = w.Disk.Remove(temp) // or the next run does
		}
	}
	return err
}

// Stage writes the content of a target under a temporary name. A later batch renames it.
func (b *Batch) Stage(temp, target string, attrs Attrs, content io.Reader) error {
	var out Output
	err := b.w.makingRoom(func() (err error) {
		out, err = b.w.Disk.Create(temp)
		return err
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", target, err)
	}
	b.temps = append(b.temps, temp)
	if err = b.w.copy(out, content); err == nil {
		err = b.w.applyAttrs(out, target, attrs)
	}
	return b.hold(out, target, err)
}

// ReplaceTail cuts a file short in place, and appends a tail. It restores the modification time of attrs.
func (b *Batch) ReplaceTail(path string, keep int64, tail io.Reader, attrs Attrs) error {
	out, err := b.w.Disk.Open(path)
	if err != nil {
		return err
	}
	if err = out.Truncate(keep); err == nil {
		err = b.w.copy(out, tail)
	}
	if err == nil && !attrs.Modified.IsZero() {
		err = out.SetModified(attrs.Modified)
	}
	return b.hold(out, path, err)
}

// Mkdir makes a folder unless it is there, and gives it its attributes.
func (b *Batch) Mkdir(path string, attrs Attrs) error {
	if !b.w.Exists(path) {
		if err := b.w.makingRoom(func() error { return b.w.Disk.Mkdir(path) }); err != nil {
			return err
		}
		b.Touch(filepath.Dir(path))
	}
	out, err := b.w.Disk.OpenFolder(path)
	if err != nil {
		return err
	}
	return b.hold(out, path, b.w.applyAttrs(out, path, attrs))
}

// Rename renames a file or a folder within its folder.
func (b *Batch) Rename(from, to string) error {
	b.Touch(filepath.Dir(to))
	return b.w.Disk.Rename(from, to)
}

// Remove removes a file or an empty folder, if it is there.
func (b *Batch) Remove(path string) error {
	err := b.w.Disk.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	delete(b.folders, path)
	b.Touch(filepath.Dir(path))
	return b.w.completeLocks()
}

// Touch has a folder synced with the batch.
func (b *Batch) Touch(folder string) { b.folders[folder] = true }

// TouchFile has a file synced with the batch.
func (b *Batch) TouchFile(path string) error {
	out, err := b.w.Disk.Open(path)
	if err != nil {
		return err
	}
	return b.hold(out, path, nil)
}

// hold keeps a file open for its sync, since only that descriptor is sure to learn of a failed write.
func (b *Batch) hold(out Output, path string, err error) error {
	if b.open = append(b.open, openFile{out, path}); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if len(b.open) >= maxOpenFiles {
		return b.sync()
	}
	return nil
}

func (b *Batch) sync() error {
	var syncs errgroup.Group
	syncs.SetLimit(b.w.Disk.SyncsAtOnce())
	for _, file := range b.open {
		syncs.Go(func() error {
			if err := file.Sync(); err != nil {
				return fmt.Errorf("writing %s: %w", file.path, err)
			}
			return nil
		})
	}
	for _, folder := range slices.Sorted(maps.Keys(b.folders)) {
		syncs.Go(func() error { return b.w.Disk.SyncFolder(folder) })
	}
	clear(b.folders)
	return cmp.Or(syncs.Wait(), b.closeFiles())
}

func (b *Batch) closeFiles() (err error) {
	for _, file := range b.open {
		err = cmp.Or(err, file.Close())
	}
	b.open = nil
	return err
}
