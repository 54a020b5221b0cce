package rebuild_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
)

// replica is one broker's copy of a partition of the cluster set, beside its metadata log.
type replica struct {
	path, original string
	batches        []storedBatch
}

const leader, caughtUp, lagging = "data", "data2", "data3"

func replicaOn(t *testing.T, broker, name string) replica {
	path := filepath.Join(corpus.BrokerLogDir(t, "4.4-cluster", broker, name, "__cluster_metadata-0"), name)
	return replica{path, corpus.CopyDir(t, path), batchesIn(t, path)}
}

func (r replica) segment(n int) []storedBatch {
	files := slices.CompactFunc(slices.Clone(r.batches), func(a, b storedBatch) bool { return a.file == b.file })
	file := files[(n+len(files))%len(files)].file
	return slices.DeleteFunc(slices.Clone(r.batches), func(b storedBatch) bool { return b.file != file })
}

func (r replica) refill(t *testing.T, accept []rebuild.Risk, donors ...string) outcome {
	t.Helper()
	return runRepair(t, r.path, rebuild.RepairOptions{Apply: true, Accept: accept, Donors: dirsAt(t, donors...)})
}

func (r replica) restoredFrom(t *testing.T, donors ...string) {
	t.Helper()
	o := r.refill(t, nil, donors...).says(t, "refill").mended(t, r.path)
	o.sameFiles(t, r.original, r.path, "*.log")
	o.survived(t, r.path, r.batches, r.batches)
}

func TestARefilledSegmentIsTheOriginal(t *testing.T) {
	truncate := func(t *testing.T, r replica, b storedBatch, extra int64) {
		must(t, os.Truncate(filepath.Join(r.path, b.file), b.Position+extra))
	}
	for name, spoil := range map[string]func(*testing.T, replica){
		"a hole":          func(t *testing.T, r replica) { overwrite(t, r.path, zero, r.segment(1)[3:12]...) },
		"the first batch": func(t *testing.T, r replica) { overwrite(t, r.path, zero, r.batches[0]) },
		"the last batch":  func(t *testing.T, r replica) { overwrite(t, r.path, zero, r.batches[len(r.batches)-1]) },
		"across a roll": func(t *testing.T, r replica) {
			overwrite(t, r.path, zero, r.segment(0)[5:]...)
			overwrite(t, r.path, zero, r.segment(1)[:5]...)
		},
		"a whole segment":     func(t *testing.T, r replica) { overwrite(t, r.path, zero, r.segment(1)...) },
		"cut inside a batch":  func(t *testing.T, r replica) { truncate(t, r, r.segment(1)[4], 70) },
		"cut between batches": func(t *testing.T, r replica) { truncate(t, r, r.segment(1)[4], 0) },
		"cut to nothing":      func(t *testing.T, r replica) { truncate(t, r, r.segment(1)[0], 0) },
		"the end cut off":     func(t *testing.T, r replica) { truncate(t, r, r.segment(-1)[1], 0) },
		"a lost .log":         func(t *testing.T, r replica) { removeFiles(t, r.path, r.segment(1)[0].file) },
		"a lost first .log":   func(t *testing.T, r replica) { removeFiles(t, r.path, r.segment(0)[0].file) },
		"a lost last .log":    func(t *testing.T, r replica) { removeFiles(t, r.path, r.segment(-1)[0].file) },
		"a lost segment":      func(t *testing.T, r replica) { removeFiles(t, r.path, r.segment(1)[0].file[:20]+".*") },
	} {
		for _, partition := range []string{"replicated-0", "replicated-txn-0"} {
			t.Run(name+" "+partition, func(t *testing.T) {
				t.Parallel()
				r := replicaOn(t, leader, partition)
				spoil(t, r)
				r.restoredFrom(t, replicaOn(t, caughtUp, partition).path)
			})
		}
	}
}

func TestReplicasWithDifferentHolesMendEachOther(t *testing.T) {
	a, b := replicaOn(t, leader, "replicated-txn-0"), replicaOn(t, caughtUp, "replicated-txn-0")
	overwrite(t, a.path, zero, a.batches[3:6]...)
	overwrite(t, b.path, zero, b.batches[6:9]...) // so each lacks a neighbour of the other's hole
	overwrite(t, b.path, zero, b.segment(2)[2:5]...)
	a.restoredFrom(t, b.path)
	b.restoredFrom(t, filepath.Dir(a.path))
}

func TestTheFilesThatThePlanNamesAreEnough(t *testing.T) {
	r, donor := replicaOn(t, leader, "replicated-0"), replicaOn(t, caughtUp, "replicated-0")
	lost := r.segment(2)[3:6]
	overwrite(t, r.path, zero, lost...)
	runRepair(t, r.path, rebuild.RepairOptions{}).says(t, "needs [data-loss divergence]", "copy its segment files that hold offsets")
	copied := t.TempDir()
	for _, b := range donor.batches {
		if b.LastOffset >= lost[0].BaseOffset-1 && b.BaseOffset <= lost[2].LastOffset+1 {
			must(t, os.WriteFile(filepath.Join(copied, b.file), bytesOf(t, filepath.Join(donor.path, b.file)), 0o644))
		}
	}
	r.restoredFrom(t, copied)
}

func TestWhatNoDonorHasIsCutWithConsent(t *testing.T) {
	r, behind := replicaOn(t, leader, "replicated-0"), replicaOn(t, lagging, "replicated-0")
	late := r.batches[len(r.batches)-2]
	overwrite(t, r.path, zero, r.batches[3])
	overwrite(t, r.path, zero, late)
	r.refill(t, []rebuild.Risk{rebuild.DataLoss}, behind.path).says(t, "refill", "taken: false, needs [data-loss divergence]", "restore it instead", "No donor has")
	rest := slices.DeleteFunc(slices.Clone(r.batches), func(b storedBatch) bool { return b.BaseOffset == late.BaseOffset })
	o := r.refill(t, everyRisk, behind.path).mended(t, r.path)
	o.survived(t, r.path, r.batches, rest)

	// The gap can still be filled, by the second donor.
	r.restoredFrom(t, behind.path, replicaOn(t, caughtUp, "replicated-0").path)
}

func TestTwoDonorsEachGiveAPart(t *testing.T) {
	r, a, b := replicaOn(t, leader, "replicated-0"), replicaOn(t, caughtUp, "replicated-0"), replicaOn(t, lagging, "replicated-0")
	overwrite(t, r.path, zero, r.batches[2:8]...)
	overwrite(t, a.path, zero, a.batches[3])
	overwrite(t, b.path, zero, b.batches[6])
	r.restoredFrom(t, a.path, b.path)
}

func TestAWrongDonorIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*testing.T, replica){
		"has another topic id": func(t *testing.T, d replica) {
			must(t, os.WriteFile(filepath.Join(d.path, "partition.metadata"), []byte("version: 0\ntopic_id: b3RoZXItdG9waWMtaWQtMQ"), 0o644))
		},
		"has diverged": func(t *testing.T, d replica) {
			overwrite(t, d.path, func(b []byte) { b[len(b)-2] ^= 1; forge.Seal(b) }, d.batches[len(d.batches)-1])
		},
	} {
		r, donor := replicaOn(t, leader, "replicated-0"), replicaOn(t, caughtUp, "replicated-0")
		overwrite(t, r.path, zero, r.batches[3])
		spoil(t, donor)
		before := corpus.CopyDir(t, r.path)
		r.refill(t, everyRisk, donor.path).says(t, want, "left: zeros").sameFiles(t, before, r.path, "*.log")
	}
}

func TestADonorWithoutThePartitionAllowsNoCut(t *testing.T) {
	r := replicaOn(t, leader, "replicated-0")
	overwrite(t, r.path, zero, r.batches[3])
	before := corpus.CopyDir(t, r.path)
	for _, donor := range []string{r.path, corpus.LogDir(t, "4.4-clean", "trimmed-0")} {
		r.refill(t, everyRisk, donor).says(t, "names no other copy of replicated-0", "left: zeros").sameFiles(t, before, r.path, "*.log")
	}
	whole := rebuild.RepairOptions{Accept: everyRisk, Donors: dirsAt(t, corpus.LogDir(t, "4.4-clean", "trimmed-0"))}
	runRepair(t, filepath.Dir(r.path), whole).says(t, "cut out", "No donor has a copy of this partition")
}

// Without leader epochs, nothing stands in for the side that the donor lacks.
func TestOldFormatsMustAgreeOnBothSides(t *testing.T) {
	path := corpus.Partition(t, "0.10-clean", "odd-bytes-0")
	r := replica{path, corpus.CopyDir(t, path), batchesIn(t, path)}
	short := corpus.CopyDir(t, path)
	overwrite(t, short, zero, r.batches[4])
	overwrite(t, path, zero, r.batches[3])
	r.refill(t, nil, short).says(t, "No donor has", "left: zeros")
	r.restoredFrom(t, r.original)
}

func TestTheMetadataLogIsOnlyEverRefilled(t *testing.T) {
	r := replicaOn(t, leader, "__cluster_metadata-0")
	overwrite(t, r.path, zero, r.batches[10:13]...)
	before := corpus.CopyDir(t, r.path)
	applyRepair(t, r.path, everyRisk...).says(t, "never cut", "--from").sameFiles(t, before, r.path, "*.log")
	r.restoredFrom(t, replicaOn(t, caughtUp, "__cluster_metadata-0").path)
}

func TestThePlanSaysWhatIsKnownOfReplicas(t *testing.T) {
	p := damage.Named(t, "hole, closed").Make(t, damage.Clean)
	runRepair(t, p.Path, rebuild.RepairOptions{}).says(t, "needs [data-loss]", "the only replica")
	runRepair(t, corpus.CopyDir(t, p.Path), rebuild.RepairOptions{}).says(t, "needs [data-loss]", "other replicas is not known")
}
