package verify_test

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/verify"
)

var modes = map[string]verify.Options{"plain": {}, "deep": {Deep: true}, "quick": {Quick: true}}

func TestHealthyDirectoriesRaiseNoAlarm(t *testing.T) {
	for _, set := range corpus.Sets() {
		if testing.Short() && set != "4.4-killed" {
			continue
		}
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			root := corpus.Unpack(t, set)
			facts := corpus.Facts(t, root)
			brokers := map[string]map[string]corpus.PartitionFacts{"data": facts.Partitions}
			maps.Copy(brokers, facts.OtherBrokers)
			var all []string
			for name, partitions := range brokers {
				dir := filepath.Join(root, name)
				before := corpus.Fingerprint(t, dir)
				checkWhole(t, dir, partitions)
				checkParts(t, dir)
				before.AssertSame(t, dir)
				all = append(all, dir)
			}
			wantNoAlarm(t, "all brokers at once", run(t, verify.Options{}, all...))
			for name, partitions := range brokers {
				useCRLF(t, filepath.Join(root, name))
				checkWhole(t, filepath.Join(root, name), partitions)
				checkMovedAway(t, filepath.Join(root, name))
			}
		})
	}
}

func checkWhole(t *testing.T, dir string, facts map[string]corpus.PartitionFacts) {
	for mode, options := range modes {
		report := run(t, options, dir)
		wantNoAlarm(t, mode, report)
		equal(t, mode+": signs of a loss", describe(append(withCode(report, verify.OffsetGap), withCode(report, verify.PartitionMissing)...)), "")
		equal(t, mode+": complete", report.Complete(), report.Skipped == 0)
		ends, open := map[string]int64{}, map[string][]corpus.OpenTransaction{}
		for _, log := range report.Logs {
			ends[log.Partition.Name] = log.EndOffset
		}
		for _, f := range withCode(report, verify.OpenTransaction) {
			open[f.Partition.Name] = append(open[f.Partition.Name],
				corpus.OpenTransaction{ProducerID: f.Transaction.ProducerID, Epoch: f.Transaction.ProducerEpoch, FirstOffset: f.Transaction.FirstOffset})
		}
		for name, want := range facts {
			equal(t, mode+": end of "+name, ends[name], want.LogEndOffset)
			equal(t, mode+": open transactions of "+name, open[name], slices.SortedFunc(slices.Values(want.OpenTransactions),
				func(a, b corpus.OpenTransaction) int { return cmp.Compare(a.ProducerID, b.ProducerID) }))
		}
	}
}

// checkParts names each partition, and each segment, alone.
func checkParts(t *testing.T, dir string) {
	for _, partition := range partitionsIn(t, dir) {
		for mode, options := range modes {
			wantNoAlarm(t, mode, run(t, options, partition))
		}
		for _, log := range glob(t, partition, "*.log") {
			report := run(t, verify.Options{}, log)
			wantNoAlarm(t, "one segment", report)
			equal(t, "segments read of "+log, report.Segments, 1)
		}
	}
}

func checkMovedAway(t *testing.T, dir string) {
	for _, partition := range partitionsIn(t, dir) {
		for _, name := range []string{filepath.Base(partition), "copy of it"} {
			moved := filepath.Join(t.TempDir(), name)
			check(t, os.Rename(partition, moved))
			for mode, options := range modes {
				wantNoAlarm(t, mode+", "+filepath.Base(partition)+" moved", run(t, options, moved))
			}
			wantNoAlarm(t, "the folder above "+filepath.Base(partition), run(t, verify.Options{}, filepath.Dir(moved)))
			partition = moved
		}
	}
}

func useCRLF(t *testing.T, dir string) {
	for _, pattern := range []string{"*-checkpoint", "meta.properties", ".kafka_cleanshutdown", "*/*-checkpoint", "*/partition.metadata", "*/quorum-state"} {
		for _, path := range glob(t, dir, pattern) {
			write(t, path, bytes.ReplaceAll(read(t, path), []byte("\n"), []byte("\r\n")))
		}
	}
}

func partitionsIn(t *testing.T, dir string) []string {
	return slices.DeleteFunc(glob(t, dir, "*"), func(path string) bool { return len(glob(t, path, "*.log")) == 0 })
}

func glob(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	check(t, err)
	return paths
}
