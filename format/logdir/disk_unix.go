//go:build linux || darwin

package logdir

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Locked implements FS. Java takes a POSIX record lock, which flock(2) does not see.
func (Disk) Locked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// Free implements FS. It leaves out the blocks that are reserved for root.
func (Disk) Free(path string) (int64, bool) {
	const readOnly = 1 // ST_RDONLY on Linux, MNT_RDONLY on macOS
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 || stat.Flags&readOnly != 0 {
		return 0, false
	}
	return int64(stat.Bavail) * blockSize(&stat), true
}

// Owner returns a file's user and group, where the system has them.
func Owner(info fs.FileInfo) (uid, gid int, known bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0, false
	}
	return int(stat.Uid), int(stat.Gid), true
}
