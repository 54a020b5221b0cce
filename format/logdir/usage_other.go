//go:build !linux && !darwin

package logdir

import "io/fs"

// Allocated is the file's size, since the system tells no more.
func Allocated(info fs.FileInfo) (bytes int64, shared bool) { return info.Size(), false }

// VolumeOf knows nothing of the file system here.
func VolumeOf(string) (Volume, error) { return Volume{FreeInodes: -1}, nil }
