// Package journal carries out planned changes with an undo file, so that they can
// be finished or taken back after a stop at any moment.
package journal

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// Root is a folder that is locked, repaired and restored as a unit: a log
// directory, or a partition that lies in none.
type Root struct {
	Path string
	Dir  *logdir.Dir
}

// RootsOf also makes the directories read as unlocked, if they are to be locked:
// our own lock would otherwise pass for a running broker's.
func RootsOf(dirs []*logdir.Dir, locking bool) (roots []Root) {
	for _, d := range dirs {
		if locking {
			d = d.Through(lockHolder{d.FS})
		}
		if d.Whole || !d.Bare {
			roots = append(roots, Root{d.Path, d})
			continue
		}
		for _, p := range d.Partitions {
			one := *d
			one.Partitions = []*logdir.Partition{p}
			roots = append(roots, Root{p.Path, one.Through(d.FS)})
		}
	}
	return roots
}

type lockHolder struct{ logdir.FS }

func (lockHolder) Locked(string) bool { return false }

// Lock takes every lock or none, and then clears away what a killed run left.
func Lock(w *durable.Writer, roots []Root) (unlock func(), err error) {
	var held []func()
	unlock = func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	for _, root := range roots {
		release, err := durable.Lock(root.Path, root.Dir.Bare)
		if err != nil {
			unlock()
			return nil, fmt.Errorf("%s: %w", root.Path, err)
		}
		held = append(held, release)
	}
	for _, root := range roots {
		err = errors.Join(err, w.Sweep(root.Path))
		for _, p := range root.Dir.Partitions {
			err = errors.Join(err, w.Sweep(p.Path))
		}
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (root Root) unfinishedPath() string { return filepath.Join(root.Path, logdir.UnfinishedFile) }

// Unfinished reports whether a command was interrupted in the root.
func (root Root) Unfinished(w *durable.Writer) bool { return w.Exists(root.unfinishedPath()) }
