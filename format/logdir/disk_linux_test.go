package logdir

import (
	"testing"

	"golang.org/x/sys/unix"
)

// NFS and virtiofs report such sizes, and by Bsize would seem 256 times as large.
func TestBlocksAreCountedInFragments(t *testing.T) {
	if got := blockSize(&unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096}); got != 4096 {
		t.Errorf("a block has %d bytes", got)
	}
}
