package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Volume is the size of a file system. Its free bytes come from FS.Free.
type Volume struct {
	Bytes int64
	// UnusedBytes includes those that are reserved for root.
	UnusedBytes int64
	// FreeInodes is -1 where the file system has no fixed number of them.
	FreeInodes int64
}

// Walk visits all that lies in a folder, and then the folder itself. It follows no
// symbolic link inside it, and passes over what a running broker deletes meanwhile.
func Walk(fsys FS, folder string, visit func(path string, info fs.FileInfo)) error {
	info, err := fsys.Stat(folder)
	if err != nil {
		return unlessGone(err)
	}
	entries, err := fsys.ReadDir(folder)
	failed := unlessGone(err)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() {
			failed = errors.Join(failed, Walk(fsys, path, visit))
		} else if info, err := entry.Info(); err == nil {
			visit(path, info)
		} else {
			failed = errors.Join(failed, unlessGone(err))
		}
	}
	visit(folder, info)
	return failed
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Lstat is Stat, but describes a symbolic link itself.
func Lstat(fsys FS, path string) (fs.FileInfo, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return info, nil
	}
	return fsys.Stat(path)
}

// Named is the directory's live folder for a partition, whether or not it exists or was asked for.
func (d *Dir) Named(topic string, number int32) *Partition {
	name := fmt.Sprintf("%s-%d", topic, number)
	return d.newPartition(d.File(name), name)
}

// DiskBytes is the space that a folder takes with all that lies in it, as du counts it.
func DiskBytes(fsys FS, folder string) (total int64, err error) {
	err = Walk(fsys, folder, func(_ string, info fs.FileInfo) {
		bytes, _ := Allocated(info)
		total += bytes
	})
	return total, err
}

// OtherBytes is the space that a Whole directory takes outside its partitions.
// A folder that cannot be read, such as root's lost+found, counts as far as it can.
func (d *Dir) OtherBytes() (total int64, err error) {
	partitions := map[string]bool{}
	for _, p := range d.Partitions {
		partitions[p.Name] = true
	}
	info, err := d.FS.Stat(d.Path)
	if err != nil {
		return 0, err
	}
	total, _ = Allocated(info)
	entries, err := d.FS.ReadDir(d.Path)
	for _, entry := range entries {
		var bytes int64
		if entry.IsDir() && !partitions[entry.Name()] {
			bytes, _ = DiskBytes(d.FS, d.File(entry.Name()))
		} else if info, gone := entry.Info(); gone == nil && !entry.IsDir() {
			bytes, _ = Allocated(info)
		}
		total += bytes
	}
	return total, err
}
