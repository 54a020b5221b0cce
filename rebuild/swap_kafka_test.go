//go:build kafka && linux

package rebuild

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
)

// segmentFiles joins a segment's .log and indexes.
func segmentFiles(t *testing.T, log string) (all []byte) {
	for _, kind := range []logdir.Kind{logdir.Log, logdir.OffsetIndex, logdir.TimeIndex} {
		all = append(all, read(t, log[:len(log)-len(logdir.Log)]+string(kind))...)
	}
	return all
}

// Each partition is stopped at another operation of the same repair, and one start loads them all.
func TestABrokerLoadsAnInterruptedSwapAsWhollyOldOrWhollyNew(t *testing.T) {
	dir := damage.Healthy(t, damage.Clean)
	var logs []string
	var old, repaired []byte
	for at := 0; repaired == nil; at++ {
		p := damage.Add(t, dir, damage.Orders, damage.Clean)
		log := filepath.Join(p.Path, numbered(400, ".log"))
		data := read(t, log)
		clear(data[10_000:14_096])
		check(t, os.WriteFile(log, data, 0o644))
		old = segmentFiles(t, log)

		d := faultydisk.New(t, faultydisk.Killed, at)
		_, err := Repair(t.Context(), resolve(t, p.Path), RepairOptions{Apply: true, Accept: everyRisk, Backup: filepath.Join(t.TempDir(), fmt.Sprint(at)), disk: d})
		if !d.Struck() {
			check(t, err)
			repaired = segmentFiles(t, log)
		}
		os.Remove(filepath.Join(dir, logdir.UnfinishedFile)) // or the next repair would finish this one
		logs = append(logs, log)
	}

	kafka.Start(t, kafka.Options{Dir: dir}).Stop()
	loaded := map[bool]int{}
	for at, log := range logs {
		got := segmentFiles(t, log)
		if loaded[bytes.Equal(got, repaired)]++; !bytes.Equal(got, old) && !bytes.Equal(got, repaired) {
			t.Errorf("stopped at operation %d, the segment is neither old nor new", at)
		}
	}
	if t.Logf("%d old, %d new", loaded[false], loaded[true]); loaded[false] < 10 || loaded[true] < 5 {
		t.Error("the stops did not fall on both sides of the swap")
	}
}
