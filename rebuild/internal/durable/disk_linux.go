package durable

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"kafsck/format/logdir"
)

// writeBehind starts the disk on what has just been written, and waits for what came
// well before that. So a large file has few dirty pages, and its fsync little left to do.
// The pages stay cached, since a copy is verified next.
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
	return nil
}

const noFollow = unix.O_NOFOLLOW

// Device tells file systems apart. Paths that cannot be read count as one.
func Device(fsys logdir.FS, path string) uint64 {
	if info, err := fsys.Stat(path); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Dev
		}
	}
	return 0
}

// CanChangeInPlace is false for a file with a second name, which may be a backup's,
// and for one whose bytes or modification time this user may not change.
func CanChangeInPlace(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 1 && (int(stat.Uid) == os.Geteuid() && info.Mode()&0o200 != 0 || hasCapability(unix.CAP_FOWNER) && hasCapability(unix.CAP_DAC_OVERRIDE))
}

// DataEnd is where the hole begins that ends a sparse file, such as a preallocated
// index. It is the size of any other file. No data is read.
func DataEnd(path string, info fs.FileInfo) int64 {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Blocks*512 >= info.Size() {
		return info.Size()
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return info.Size()
	}
	defer unix.Close(fd)
	for end := int64(0); ; {
		data, err := unix.Seek(fd, end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return min(end, info.Size())
		}
		if err == nil {
			end, err = unix.Seek(fd, data, unix.SEEK_HOLE)
		}
		if err != nil || end <= data {
			return info.Size()
		}
	}
}

func hasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<capability) != 0
}

func mayGiveAway() bool { return hasCapability(unix.CAP_CHOWN) }
