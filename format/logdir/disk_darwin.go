package logdir

import "golang.org/x/sys/unix"

// blockSize is the unit of statfs's block counts.
func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
