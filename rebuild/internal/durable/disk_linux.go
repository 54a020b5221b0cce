package durable

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// writeBehind starts the disk on what has just been written, and takes what came
// before that out of the page cache. So a large file needs little memory, and
// its fsync has little left to do.
func writeBehind(file *os.File, from, to int64) error {
	const wait = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER
	fd, done := int(file.Fd()), from-3*(to-from)
	_ = unix.SyncFileRange(fd, from, to-from, unix.SYNC_FILE_RANGE_WRITE) // only a hint
	if done <= 0 {
		return nil
	}
	// A write error that this call takes is not reported again by fsync.
	if err := unix.SyncFileRange(fd, 0, done, wait); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return &os.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	_ = unix.Fadvise(fd, 0, done, unix.FADV_DONTNEED) // only a hint
	return nil
}
