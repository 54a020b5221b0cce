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
