package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"kafsck/rebuild/internal/durable"
)

// Rename gives a partition's folder another name in the same directory.
type Rename struct{ From, To string }

// Mkdir makes a folder with the owner and mode of its parent, unless it is there.
func (o *Overlay) Mkdir(path string) error {
	if _, err := o.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent, err := o.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	attrs := durable.AttrsOf(parent)
	attrs.Mode, attrs.Modified = attrs.Mode&(0o775|fs.ModeSetgid), time.Time{}
	return o.set(Change{Path: path, Folder: true, Attrs: attrs})
}

// MoveOut moves a file, or a folder and its files, to the folder of the undo file.
// That is done before any other change, in the order of the calls within each folder, and needs no free space here.
func (o *Overlay) MoveOut(path string) error {
	info, err := o.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return o.moveOutFile(path, info.Mode())
	}
	entries, err := o.ReadDir(path)
	for _, entry := range entries {
		if err == nil {
			err = o.moveOutFile(filepath.Join(path, entry.Name()), entry.Type())
		}
	}
	if err != nil {
		return err
	}
	return o.set(Change{Path: path, Folder: true, Removed: true, MovedOut: true})
}

func (o *Overlay) moveOutFile(path string, mode fs.FileMode) error {
	if !mode.IsRegular() {
		return fmt.Errorf("%s: is not a regular file, so an undo could not put it back; move it away", path)
	}
	return o.set(Change{Path: path, Removed: true, MovedOut: true})
}

// RenameFolder plans to rename a folder, once. Its new name may be one that an
// earlier rename gives up. The overlay goes on showing it, and takes changes to
// its files, under its old name. On disk, folders are renamed before files change.
func (o *Overlay) RenameFolder(from, to string) error {
	if _, err := o.FS.Stat(from); err != nil {
		return err
	}
	if _, again := o.renamed[from]; again || filepath.Dir(from) != filepath.Dir(to) {
		return fmt.Errorf("%s: can be renamed only once, and within its directory", from)
	}
	taken, known := o.renamed[to]
	if _, err := o.Stat(to); taken || !known && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: cannot be renamed to %s, which exists", from, filepath.Base(to))
	}
	o.renames, o.renamed[from], o.renamed[to] = append(o.renames, Rename{from, to}), false, true
	return nil
}

// Renames lists the renames in order.
func (o *Overlay) Renames() []Rename { return o.renames }
