package verify_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"kafsck/format/logdir"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

func TestAKRaftSnapshotIsCheckedWhenItIsThePath(t *testing.T) {
	snapshots, _ := filepath.Glob(filepath.Join(corpus.Partition(t, "4.4-clean", "__cluster_metadata-0"), "*.checkpoint"))
	newest := snapshots[len(snapshots)-1]
	wantNoAlarm(t, "healthy", run(t, verify.Options{}, newest))
	data := read(t, newest)
	data[300] ^= 1
	check(t, os.Remove(newest))
	write(t, newest, data)
	equal(t, "outcome", only(t, run(t, verify.Options{}, newest), verify.BadKRaftSnapshot).Broker.Outcome, verify.RefusesStart)
}

func TestACopysSnapshotExposesARaisedLastOffset(t *testing.T) {
	copied := corpus.CopyDir(t, corpus.Partition(t, "4.4-clean", "epochs-0"))
	logs, _ := filepath.Glob(filepath.Join(copied, "*.log"))
	data := read(t, logs[len(logs)-1])
	frames := forge.Walk(data)
	data[frames[len(frames)-1].Position+5] ^= 1
	write(t, logs[len(logs)-1], data)
	equal(t, "position", only(t, run(t, verify.Options{}, copied), verify.BadOffset).Bytes.Position, frames[len(frames)-1].Position)
}

func TestLogsCopiedWithoutIndexesOnlyNeedHealing(t *testing.T) {
	copied := corpus.CopyDir(t, corpus.Partition(t, "4.4-clean", "txn-0"))
	indexes, _ := filepath.Glob(filepath.Join(copied, "*index"))
	for _, path := range indexes {
		check(t, os.Remove(path))
	}
	report := run(t, verify.Options{}, copied)
	equal(t, "errors and findings", []int{report.Count(verify.Error), len(report.Findings)}, []int{0, len(indexes)})
}

func TestAFolderThatIsGoneIsNoted(t *testing.T) {
	for _, folder := range []string{filepath.Join(corpus.LogDir(t, "3.9-clean"), "txn-0"), healthyOrders(t, damage.Crashed).Path} {
		check(t, os.RemoveAll(folder))
		equal(t, "path", only(t, run(t, verify.Options{}, filepath.Dir(folder)), verify.PartitionMissing).Path, folder)
	}
}

func TestAFolderThatWasMovedOrDeletedIsNotMissed(t *testing.T) {
	n := newLoneNode(t)
	n.moveOrders()
	equal(t, "on another disk", len(withCode(n.verify(), verify.PartitionMissing)), 0)

	dir := damage.Healthy(t, damage.Crashed)
	write(t, filepath.Join(dir, logdir.HighWatermarkFile), []byte("0\n1\ndeleted 0 15\n"))
	equal(t, "deleted just before a crash", len(withCode(run(t, verify.Options{}, dir), verify.PartitionMissing)), 0)
}

func TestASegmentBetweenTwoSwapsIsAnOnlyCopy(t *testing.T) {
	partition := corpus.Partition(t, "4.4-clean", "java-none-0")
	logs, _ := filepath.Glob(filepath.Join(partition, "*.log"))
	for _, log := range []string{logs[0], logs[2]} {
		write(t, log+".swap", read(t, log))
	}
	equal(t, "path", only(t, run(t, verify.Options{}, partition), verify.OnlyCopy).Path, logs[1])
}

func TestOldBlocksAtTheEndAfterACrashAreHealed(t *testing.T) {
	partition := corpus.Partition(t, "4.4-killed", "idle-0")
	logs, _ := filepath.Glob(filepath.Join(partition, "*.log"))
	active := logs[len(logs)-1]
	healthy, old := read(t, active), bytes.Repeat([]byte("old text "), 100)
	write(t, active, slices.Concat(healthy, old))
	equal(t, "after the last batch", only(t, run(t, verify.Options{}, partition), verify.Garbage).Broker.Outcome, verify.Heals)

	frames := forge.Walk(healthy)
	write(t, active, slices.Concat(healthy[:frames[len(frames)-1].Position], old))
	equal(t, "in place of it", only(t, run(t, verify.Options{}, partition), verify.Garbage).Broker.Outcome, verify.LosesData)
}

func TestALogWhoseEndWasNotReadIsNotHeldToItsCheckpoints(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Trimmed, damage.Clean)
	report := run(t, verify.Options{ModifiedSince: time.Now().Add(time.Hour)}, p.Dir)
	wantNoAlarm(t, "alarms", report)
	equal(t, "segments read", report.Segments, 0)
}
