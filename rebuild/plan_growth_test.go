package rebuild_test

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/damage"
)

// countingDisk counts the entries that are listed, and the sizes of the files that are opened.
type countingDisk struct {
	logdir.Disk
	count atomic.Int64
}

func (d *countingDisk) Open(path string) (logdir.File, error) {
	file, err := d.Disk.Open(path)
	if err == nil {
		d.count.Add(file.Info().Size())
	}
	return file, err
}

func (d *countingDisk) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := d.Disk.ReadDir(path)
	d.count.Add(int64(len(entries)))
	return entries, err
}

func TestEachPartitionAddsTheSameWorkToAPlan(t *testing.T) {
	dir, replica := damage.Healthy(t, damage.Crashed), damage.Healthy(t, damage.Clean)
	var work []int64
	for range 3 {
		for _, kind := range []string{"torn last batch", "topic id missing", "epochs zeroed"} {
			damage.Named(t, kind).Apply(damage.Add(t, dir, damage.Orders, damage.Crashed))
			damage.Add(t, replica, damage.Orders, damage.Clean)
		}
		disk := &countingDisk{}
		dirs, errs := logdir.Resolve(disk, dir, replica)
		result, err := rebuild.Repair(t.Context(), dirs[:1], rebuild.RepairOptions{Donors: dirs[1:]})
		if must(t, errors.Join(append(errs, err)...)); len(alarmsIn(result.Left)) > 0 {
			t.Fatal(outcome{result, alarmsIn(result.Left)})
		}
		work = append(work, disk.count.Load())
	}
	if work[2]-work[1] != work[1]-work[0] {
		t.Errorf("3, 6 and 9 partitions cost %v", work)
	}
}
