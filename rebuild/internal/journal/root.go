// Package journal carries out planned changes with an undo file, so that they can
// be finished or taken back after a stop at any moment.
//
// A command locks its roots, resumes what was interrupted there, plans its changes
// in an overlay for each root, and applies those.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// Root is a folder that is locked, changed and restored as a unit: a log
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

// Lock takes every lock or none, and then clears away the temporary files of a killed run. It works on a full disk.
func Lock(w *durable.Writer, roots []Root) (unlock func(), err error) {
	var held []func()
	unlock = func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	for _, root := range roots {
		if err := root.checkIsNoUnfinishedCopy(w); err != nil {
			return nil, err
		}
	}
	for _, root := range roots {
		release, err := w.Lock(root.Path, root.Dir.Bare)
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, release)
	}
	for _, root := range roots {
		err = errors.Join(err, root.sweep(w))
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// checkIsNoUnfinishedCopy keeps a command from giving up records that are only yet to be copied.
// It lists the folder, since that is where a copy hides its guard from its own repair.
func (root Root) checkIsNoUnfinishedCopy(w *durable.Writer) error {
	entries, _ := w.FS.ReadDir(root.Path) // whatever reads the folder next reports why it cannot
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == logdir.UnfinishedCopy }) {
		return fmt.Errorf("%s: is an unfinished copy, so nothing was changed: run the same 'kafsck repair --copy-to' again. "+
			"Only if its source is lost, remove the folder %s to go on with what is there", root.Path, logdir.UnfinishedCopy)
	}
	return nil
}

// sweep goes beyond the selected partitions where an interrupted run may have written in others.
func (root Root) sweep(w *durable.Writer) (err error) {
	if root.Unfinished(w) {
		return sweepAll(w, root.Path)
	}
	for _, p := range root.Dir.Partitions {
		err = errors.Join(err, w.Sweep(p.Path))
	}
	return errors.Join(err, w.Sweep(root.Path))
}

func sweepAll(w *durable.Writer, root string) (err error) {
	entries, _ := w.FS.ReadDir(root) // whatever reads the folder next reports why it cannot
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			err = errors.Join(err, w.Sweep(filepath.Join(root, entry.Name())))
		}
	}
	return errors.Join(err, w.Sweep(root))
}

// Unfinished reports whether a command was interrupted in the root.
func (root Root) Unfinished(w *durable.Writer) bool { return w.Exists(markerIn(root.Path)) }
