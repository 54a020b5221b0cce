package verify_test

import (
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/damage"
	"kafsck/testdata/volume"
	"kafsck/verify"
)

// withoutInodes returns a healthy directory on a volume that has bytes to spare, but cannot make a file.
func withoutInodes(t *testing.T) (dir string) {
	root := volume.Mount(t, t.TempDir(), "size=36m,nr_inodes=200")
	dir = filepath.Join(root, "data")
	check(t, os.CopyFS(dir, os.DirFS(healthyOrders(t, damage.Clean).Dir)))
	wantNoAlarm(t, "with inodes", run(t, verify.Options{}, dir))
	volume.Fill(t, root)
	check(t, os.Truncate(filepath.Join(root, "bytes"), 0))
	return dir
}

func TestADiskWithoutInodesIsFull(t *testing.T) {
	dir := withoutInodes(t)
	wantFinding(t, only(t, run(t, verify.Options{}, dir), verify.DiskFull), verify.Error, verify.RefusesStart, verify.RefusesStart, "no inode", "kafsck trim "+dir)
}
