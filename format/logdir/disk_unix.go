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

// Allocated is the space that a file takes, as du counts it: a preallocated index
// takes almost none. Shared is set for a file with a second hard link, whose removal frees nothing.
func Allocated(info fs.FileInfo) (bytes int64, shared bool) {
	const blockUnit = 512
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return info.Size(), false
	}
	return stat.Blocks * blockUnit, stat.Nlink > 1 && !info.IsDir()
}

// VolumeOf describes the file system that holds a path.
func VolumeOf(path string) (Volume, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Volume{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	volume := Volume{Bytes: int64(stat.Blocks) * blockSize(&stat), UnusedBytes: int64(stat.Bfree) * blockSize(&stat), FreeInodes: int64(stat.Ffree)}
	if stat.Files == 0 {
		volume.FreeInodes = -1
	}
	return volume, nil
}
