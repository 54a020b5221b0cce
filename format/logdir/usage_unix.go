//go:build linux || darwin

package logdir

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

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
	volume := Volume{Bytes: int64(stat.Blocks) * blockSize(&stat), FreeInodes: int64(stat.Ffree)}
	if stat.Files == 0 {
		volume.FreeInodes = -1
	}
	return volume, nil
}
