package logdir

import "golang.org/x/sys/unix"

// blockSize is the unit of statfs's block counts. Bsize is only the best size for a read.
func blockSize(stat *unix.Statfs_t) int64 { return stat.Frsize }
