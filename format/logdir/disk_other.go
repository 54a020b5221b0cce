//go:build !linux && !darwin

package logdir

import "io/fs"

// Locked implements FS. Windows cannot test a lock without taking it, so a
// running broker looks like a killed one.
func (Disk) Locked(string) bool { return false }

// Free implements FS.
func (Disk) Free(string) (int64, bool) { return 0, false }

// Owner returns a file's user and group, where the system has them.
func Owner(fs.FileInfo) (uid, gid int, known bool) { return 0, 0, false }

// Allocated is the file's size, since the system tells no more.
func Allocated(info fs.FileInfo) (bytes int64, shared bool) { return info.Size(), false }

// VolumeOf knows nothing of the file system here.
func VolumeOf(string) (Volume, error) { return Volume{FreeInodes: -1}, nil }
