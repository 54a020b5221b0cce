package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"kafsck/format/logdir"
)

// ErrLocked reports a directory that a broker, or another kafsck, holds.
var ErrLocked = errors.New("a running broker, or another kafsck, holds the directory's lock; stop it first")

// lock keeps other kafscks out by a lock on the folder, and brokers by their own lock file.
type lock struct {
	folder *os.File
	bare   bool
	// file is nil while the disk is too full to create it. A broker cannot start then either.
	file    *os.File
	created bool
}

// Lock holds a folder until unlock is called. A bare one is no broker's, and gets
// no lock file. On a full disk, the lock file is made as soon as a removal leaves room for it.
func (w *Writer) Lock(folder string, bare bool) (unlock func(), err error) {
	l := &lock{bare: bare}
	if l.folder, err = lockFolder(folder); err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	w.locks = append(w.locks, l)
	unlock = func() {
		w.locks = slices.DeleteFunc(w.locks, func(held *lock) bool { return held == l })
		l.releaseFile()
		_ = l.folder.Close() // it was only read
	}
	if err = w.completeLocks(); err == nil && bare {
		err = w.checkNoLogIsOpen(folder, true)
	} else if err == nil {
		err = w.checkNoLogIsOpen(filepath.Join(folder, logdir.MetadataTopic+"-0"), false)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// checkNoLogIsOpen finds a broker that no lock file shows: one that reaches a partition through a symbolic
// link, or a combined node that still waits for a quorum. It keeps every segment open for writing.
func (w *Writer) checkNoLogIsOpen(folder string, descend bool) error {
	entries, _ := w.FS.ReadDir(folder) // whatever reads the folder next reports why it cannot
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); {
		case entry.IsDir() && descend:
			if err := w.checkNoLogIsOpen(path, false); err != nil {
				return err
			}
		case isLog(entry) && isOpenForWriting(path):
			return fmt.Errorf("%s: is open for writing: %w", path, ErrLocked)
		}
	}
	return nil
}

func isLog(entry fs.DirEntry) bool {
	name, numbered := logdir.ParseName(entry.Name())
	return numbered && name.Kind == logdir.Log && entry.Type().IsRegular()
}

// completeLocks takes the lock files that are still missing, where there is room.
func (w *Writer) completeLocks() error {
	for _, l := range w.locks {
		if l.bare || l.file != nil {
			continue
		}
		if err := l.takeFile(); err != nil && !isFull(err) {
			return fmt.Errorf("%s: %w", l.folder.Name(), err)
		}
	}
	return nil
}

// makingRoom gives up our own lock files if a new file needs the last inode. So an undo can fill a disk again.
func (w *Writer) makingRoom(create func() error) error {
	err := create()
	if !isFull(err) {
		return err
	}
	released := false
	for _, l := range w.locks {
		if l.created {
			l.releaseFile()
			released = true
		}
	}
	if !released {
		return err
	}
	return errors.Join(create(), w.completeLocks())
}

func (l *lock) releaseFile() {
	if l.created {
		_ = os.Remove(l.file.Name()) // one that stays is harmless
	}
	if l.file != nil {
		_ = l.file.Close() // nothing was written to it
	}
	l.file, l.created = nil, false
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
