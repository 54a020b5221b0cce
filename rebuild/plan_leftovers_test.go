package rebuild_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/corpus"
)

func TestLeftoversNeverCostARecord(t *testing.T) {
	for name, c := range map[string]struct {
		set   string
		spoil func(t *testing.T, folder, log string, batches []storedBatch)
	}{
		"a short swap, with no metadata log": {"2.8-clean", func(t *testing.T, _, log string, batches []storedBatch) {
			must(t, os.WriteFile(log+".swap", bytesOf(t, log)[:batches[3].End()], 0o644))
		}},
		"a segment and its swap, each with a hole": {"4.4-clean", func(t *testing.T, folder, log string, batches []storedBatch) {
			swap := bytesOf(t, log)
			clear(batches[9].In(swap))
			must(t, os.WriteFile(log+".swap", swap, 0o644))
			overwrite(t, folder, zero, batches[3])
		}},
		"a hole beside a deleted copy": {"4.4-clean", func(t *testing.T, folder, log string, batches []storedBatch) {
			must(t, os.WriteFile(log+".deleted", bytesOf(t, log), 0o644))
			overwrite(t, folder, zero, batches[3])
		}},
		"a middle segment that is only a deleted file": {"4.4-clean", func(t *testing.T, _, log string, _ []storedBatch) {
			must(t, os.Rename(log, log+".deleted"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			folder := filepath.Join(corpus.LogDir(t, c.set), "java-none-0")
			log := filesIn(t, folder, "*.log")[0]
			if c.set == "4.4-clean" {
				log = filesIn(t, folder, "*.log")[1]
			}
			original := bytesOf(t, log)
			c.spoil(t, folder, log, slices.DeleteFunc(batchesIn(t, folder), func(b storedBatch) bool { return b.file != filepath.Base(log) }))
			if o := applyRepair(t, folder).mended(t, folder); !bytes.Equal(bytesOf(t, log), original) {
				t.Errorf("the segment is not as it was:%s", o)
			}
		})
	}
}

func TestACopyFromBeforeCompactionRefillsOnlyWithConsent(t *testing.T) {
	folder := filepath.Join(corpus.LogDir(t, "4.4-killed", "compacted-0"), "compacted-0")
	// The cleaner has thinned these batches, and left their neighbours as they were.
	overwrite(t, folder, zero, slices.DeleteFunc(batchesIn(t, folder), func(b storedBatch) bool { return b.BaseOffset < 641 || b.BaseOffset > 656 })...)
	before := logsIn(t, folder)
	o := applyRepair(t, folder).says(t, "taken: false, needs [undelete]", "from 00000000000000000530.log.deleted", "left: zeros")
	if !maps.EqualFunc(logsIn(t, folder), before, bytes.Equal) {
		t.Fatalf("a log was changed:%s", o)
	}
	runRepair(t, folder, rebuild.RepairOptions{Accept: []rebuild.Risk{rebuild.DataLoss}}).says(t, "cut out", "--accept undelete would copy them")
	applyRepair(t, folder, rebuild.Undelete).says(t, "refill", "a deleted key could come back").mended(t, folder)
}

func TestAnAcknowledgedMarkerAtTheEndIsNotTrimmedWithoutConsent(t *testing.T) {
	folder := corpus.CopyDir(t, corpus.Partition(t, "4.4-clean", "txn-0"))
	batches := batchesIn(t, folder)
	marker := batches[len(batches)-1]
	overwrite(t, folder, zero, marker)
	before := corpus.Fingerprint(t, folder)
	applyRepair(t, folder).says(t, "needs [data-loss]")
	before.AssertSame(t, folder)
	applyRepair(t, folder, rebuild.DataLoss).says(t, "aborts the transaction").mended(t, folder)
}

func TestOutcomesThatTheFilesDisproveAreNotTaken(t *testing.T) {
	folder := corpus.CopyDir(t, corpus.Partition(t, "4.4-clean", "txn-0"))
	batches := batchesIn(t, folder)
	abort := batches[slices.IndexFunc(batches, func(b storedBatch) bool { return b.isMarker() && b.fate == rebuild.Abort })]
	overwrite(t, folder, zero, abort)
	plan := func(given rebuild.Outcome) outcome {
		return runRepair(t, folder, rebuild.RepairOptions{Accept: everyRisk, Resolve: map[rebuild.Transaction]rebuild.Outcome{{ProducerID: abort.Producer.ID, Offset: rebuild.AnyOffset}: given}})
	}
	if o := plan(rebuild.Commit).says(t, "aborts the transaction", "whatever --resolve says"); bytes.Contains([]byte(o.String()), []byte("some of its records")) {
		t.Errorf("only a marker is lost, but:%s", o)
	}
	removeFiles(t, folder, "*.txnindex")
	if o := plan(rebuild.Open).says(t, "is not open"); len(o.unresolved()) == 0 {
		t.Errorf("it does not ask again:%s", o)
	}
}

func TestARaisedEpochBelowTheLogStartIsMended(t *testing.T) {
	folder := corpus.Partition(t, "4.4-clean", "drained-0")
	batches := batchesIn(t, folder)
	last := batches[len(batches)-1]
	overwrite(t, folder, func(b []byte) { b[12] ^= 2 }, last)
	if applyRepair(t, folder).mended(t, folder); len(intactIn(folder, []storedBatch{last})) == 0 {
		t.Error("the batch is not as it was")
	}
}
