package rebuild

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"kafsck/format/logdir"
)

// ErrLocked reports a directory that a broker, or another kafsck, holds.
var ErrLocked = errors.New("a running broker, or another kafsck, holds the directory's lock; stop it first")

// home is a folder that is locked, repaired and restored as a unit: a log
// directory, or a partition that lies in none.
type home struct {
	path string
	dir  *logdir.Dir
}

// homesOf also makes the directories read as unlocked, if they are to be locked:
// our own lock would otherwise pass for a running broker's.
func homesOf(dirs []*logdir.Dir, locking bool) (homes []home) {
	for _, d := range dirs {
		if locking {
			d = d.Through(lockHolder{d.FS})
		}
		if d.Whole || !d.Bare {
			homes = append(homes, home{d.Path, d})
			continue
		}
		for _, p := range d.Partitions {
			homes = append(homes, home{p.Path, narrowed(d, d.FS, false, p)})
		}
	}
	return homes
}

func dirsOf(homes []home) (dirs []*logdir.Dir) {
	for _, h := range homes {
		dirs = append(dirs, h.dir)
	}
	return dirs
}

// narrowed is a directory with only some partitions selected, read through fsys.
func narrowed(d *logdir.Dir, fsys logdir.FS, whole bool, partitions ...*logdir.Partition) *logdir.Dir {
	some := *d
	some.Whole, some.Partitions = whole, partitions
	return some.Through(fsys)
}

type lockHolder struct{ logdir.FS }

func (lockHolder) Locked(string) bool { return false }

// lockAll takes every lock or none, and then clears away what a killed run left.
func (w *writer) lockAll(homes []home) (unlock func(), err error) {
	var held []func()
	unlock = func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	for _, h := range homes {
		release, err := lock(h.path, h.dir.Bare)
		if err != nil {
			unlock()
			return nil, fmt.Errorf("%s: %w", h.path, err)
		}
		held = append(held, release)
	}
	for _, h := range homes {
		err = errors.Join(err, w.sweep(h.path))
		for _, p := range h.dir.Partitions {
			err = errors.Join(err, w.sweep(p.Path))
		}
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// mayNot also covers a user namespace that has no such owner.
func mayNot(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL)
}

func (h home) unfinishedPath() string { return filepath.Join(h.path, logdir.UnfinishedFile) }
