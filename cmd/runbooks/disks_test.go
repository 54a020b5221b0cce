//go:build linux

package runbooks

import (
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/badsectors"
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

const dyingPage = "dying-disk.md"

// dyingDisk has a bad sector in each of two partitions, and another broker's replica of the first.
func dyingDisk(t *testing.T, m *machine) {
	dir := damage.Healthy(t, damage.Clean)
	for range 2 {
		damage.Add(t, dir, damage.Orders, damage.Clean)
	}
	volume.MountDying(t, dir, m.path("/var/lib/kafka"), map[string]badsectors.Range{
		"orders-0/00000000000000000400.log": {Position: 32 << 10, Length: 4 << 10},
		"orders-1/00000000000000000800.log": {Position: 8 << 10, Length: 4 << 10},
	})
	m.mount(damage.Add(t, damage.Healthy(t, damage.Clean), damage.Orders, damage.Clean).Path, "/mnt/broker2/orders-0")
	must(t, os.MkdirAll(m.path("/mnt/new"), 0o755))
}
