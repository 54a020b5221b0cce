//go:build linux

package runbooks

import (
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/volume"
)

// fullDisk puts a log directory on a volume of its own, and fills that.
func fullDisk(t *testing.T, m *machine) {
	dir := damage.Healthy(t, damage.Clean)
	for range 24 {
		damage.Add(t, dir, damage.Orders, damage.Clean)
	}
	damage.Named(t, ".deleted").Apply(damage.Add(t, dir, damage.Orders, damage.Clean))
	small := volume.Mount(t, m.path("/var/lib"), "size=8m,nr_inodes=700")
	corpus.CopyDirTo(t, dir, filepath.Join(small, "kafka"))
	volume.Fill(t, small)
	must(t, os.MkdirAll(m.path("/mnt/spare"), 0o755))
}
