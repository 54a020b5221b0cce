package rebuild_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

func (r replica) appendTail(t *testing.T, donors ...string) outcome {
	t.Helper()
	return runRepair(t, r.path, rebuild.RepairOptions{Apply: true, AppendTail: true, Donors: dirsAt(t, donors...)})
}

func (o outcome) holds(t *testing.T, folder string, want []storedBatch) outcome {
	t.Helper()
	if got := batchesIn(t, folder); !slices.EqualFunc(got, want, func(a, b storedBatch) bool { return bytes.Equal(a.bytes, b.bytes) }) {
		t.Fatalf("it holds %d batches, want these %d:%s", len(got), len(want), o)
	}
	return o
}

func TestAShortReplicaGetsTheTailOnlyWhenAsked(t *testing.T) {
	for _, name := range []string{"replicated-0", "replicated-txn-0"} {
		short, long := replicaOn(t, lagging, name), replicaOn(t, leader, name)
		must(t, os.WriteFile(filepath.Join(filepath.Dir(short.path), logdir.LockFile), nil, 0o644))
		before := corpus.Fingerprint(t, short.path)
		short.refill(t, everyRisk, long.path).holds(t, short.path, short.batches)

		o := short.appendTail(t, long.path).says(t, "append-tail").mended(t, short.path).holds(t, short.path, long.batches)
		o.survived(t, short.path, long.batches, long.batches)
		if again := short.appendTail(t, long.path); len(again.Plan.Steps) > 0 {
			t.Errorf("a second run has steps:%s", again)
		}
		o.undo(t)
		before.AssertSame(t, short.path)
	}
}

// shortened is a copy that has kept only its first batches, as a power cut leaves it.
func shortened(t *testing.T, whole replica, kept int) replica {
	short := replica{path: corpus.CopyDir(t, whole.path), batches: whole.batches[:kept]}
	lost := whole.batches[kept]
	must(t, os.Truncate(filepath.Join(short.path, lost.file), lost.Position))
	for _, path := range filesIn(t, short.path, "*.log") {
		if filepath.Base(path) > lost.file {
			must(t, os.Remove(path))
		}
	}
	removeFiles(t, short.path, "*index", "*.snapshot")
	applyRepair(t, short.path).mended(t, short.path)
	return short
}

func TestATailIsAppendedAfterAnyBatch(t *testing.T) {
	for _, from := range [][2]string{{"4.4-clean", "epochs-0"}, {"4.4-clean", "txn-0"}, {"0.10-clean", "java-gzip-0"}} {
		path := corpus.Partition(t, from[0], from[1])
		whole := replica{path: path, batches: batchesIn(t, path)}
		for kept := 1; kept < len(whole.batches); kept += stride(1 + len(whole.batches)/4) {
			short := shortened(t, whole, kept)
			o := short.appendTail(t, whole.path).mended(t, short.path).holds(t, short.path, whole.batches)
			o.survived(t, short.path, whole.batches, whole.batches)
		}
	}
}

// Its own empty epoch would otherwise pass for that of the appended batches.
func TestAnEpochWithoutRecordsGivesWayToTheTail(t *testing.T) {
	whole := replicaOn(t, leader, "replicated-0")
	short := shortened(t, whole, len(whole.batches)-1)
	epochs, err := dirsAt(t, short.path)[0].Partitions[0].Epochs()
	must(t, err)
	end := whole.batches[len(whole.batches)-1].BaseOffset
	epochs = append(epochs, state.EpochStart{Epoch: 99, StartOffset: end})
	must(t, os.WriteFile(filepath.Join(short.path, logdir.EpochsFile), state.FormatEpochs(logdir.NewEpochs(epochs)), 0o644))
	short.appendTail(t, whole.path).mended(t, short.path).holds(t, short.path, whole.batches)
}

func TestNoTailWithoutProofOfAPrefix(t *testing.T) {
	for want, spoil := range map[string]func(donor replica, last int){
		"has diverged": func(donor replica, last int) {
			overwrite(t, donor.path, func(b []byte) { b[len(b)-2] ^= 1; forge.Seal(b) }, donor.batches[last-5])
		},
		"lacks the last batch": func(donor replica, last int) { overwrite(t, donor.path, zero, donor.batches[last]) },
	} {
		short, donor := replicaOn(t, lagging, "replicated-0"), replicaOn(t, leader, "replicated-0")
		spoil(donor, len(short.batches)-1)
		short.appendTail(t, donor.path).says(t, want).holds(t, short.path, short.batches)
	}
}

func TestATailEndsAtTheDonorsDamageAndTheLongestIsTaken(t *testing.T) {
	short, damaged := replicaOn(t, lagging, "replicated-0"), replicaOn(t, caughtUp, "replicated-0")
	hole := len(short.batches) + 3
	overwrite(t, damaged.path, zero, damaged.batches[hole])
	short.appendTail(t, damaged.path).holds(t, short.path, damaged.batches[:hole]).undo(t)
	short.appendTail(t, damaged.path, replicaOn(t, leader, "replicated-0").path).holds(t, short.path, damaged.batches)
}
