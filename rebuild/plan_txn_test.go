package rebuild_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

var cutting = rebuild.RepairOptions{Apply: true, Accept: []rebuild.Risk{rebuild.DataLoss}}

func TestALostMarkerKeepsItsOutcome(t *testing.T) {
	for _, set := range corpus.Sets() {
		for _, s := range specimensOf(t, set) {
			markers := slices.DeleteFunc(slices.Clone(s.batches), func(b storedBatch) bool { return !b.isMarker() })
			for i := len(markers) - 1; i >= 0; i -= stride(1 + len(markers)/3) {
				for _, gone := range [][]string{nil, {"*.txnindex"}, {"*.snapshot"}, {"*.txnindex", "*.snapshot"}} {
					t.Run(fmt.Sprint(set, " ", s.name, " ", markers[i].BaseOffset, " ", gone), func(t *testing.T) {
						t.Parallel()
						loseMarker(t, s, markers[i], gone)
					})
				}
			}
		}
	}
}

func loseMarker(t *testing.T, s specimen, marker storedBatch, gone []string) {
	dir, folder := s.copy(t)
	overwrite(t, folder, func(data []byte) {
		for i := range data {
			data[i] = 0xa5
		}
	}, marker)
	removeFiles(t, folder, gone...)
	intact := intactIn(folder, s.batches)
	repairTruthfully(t, dir, s.batches, rebuild.DataLoss)[0].mended(t, dir).survived(t, folder, s.batches, intact)
}

// payments has a transaction every 10 offsets. Those from 10, 40, 70 and so on are aborted.
func payments(t *testing.T) (p *damage.Partition, original []storedBatch, at func(offset int64) storedBatch) {
	p = damage.Add(t, damage.Healthy(t, damage.Clean), damage.Payments, damage.Clean)
	original = batchesIn(t, p.Path)
	return p, original, func(offset int64) storedBatch {
		return original[slices.IndexFunc(original, func(b storedBatch) bool { return b.LastOffset >= offset })]
	}
}

func TestTheOldTxnIndexProvesBothOutcomes(t *testing.T) {
	p, original, at := payments(t)
	overwrite(t, p.Path, zero, at(109))
	overwrite(t, p.Path, zero, at(129))
	runRepair(t, p.Dir, cutting).says(t, "offset 109 that aborts", "offset 129 that commits").mended(t, p.Dir).survived(t, p.Path, original, nil)
}

func TestADamagedHeaderDoesNotHideAMarker(t *testing.T) {
	p, original, at := payments(t)
	overwrite(t, p.Path, func(marker []byte) { clear(marker[18:]) }, at(109))
	runRepair(t, p.Dir, cutting).says(t, "offset 109 that aborts").mended(t, p.Dir).survived(t, p.Path, original, nil)
}

func TestMarkersCutOffBehindABadBatch(t *testing.T) {
	folder := corpus.Partition(t, "4.4-clean", "txn-0")
	original := batchesIn(t, folder)
	bad := original[slices.IndexFunc(original, func(b storedBatch) bool { return b.BaseOffset == 12 })]
	overwrite(t, folder, func(data []byte) { clear(data[100:200]) }, bad)
	editFile(t, filepath.Join(folder, bad.file), func(log []byte) []byte { return log[:bad.End()] })
	repairTruthfully(t, folder, original, rebuild.DataLoss)[0].mended(t, folder).survived(t, folder, original, nil)
}

func TestACommittedTransactionThatLosesRecordsIsNamed(t *testing.T) {
	p, _, at := payments(t)
	overwrite(t, p.Path, func(data []byte) { clear(data[100:200]) }, at(120))
	runRepair(t, p.Dir, cutting).says(t, "committed at offset 129 loses some of its records").mended(t, p.Dir)
}

func TestOneAnswerDoesNotDecideTwoTransactions(t *testing.T) {
	p, original, at := payments(t)
	overwrite(t, p.Path, zero, at(109))
	overwrite(t, p.Path, zero, at(129))
	removeFiles(t, p.Path, "*.txnindex")
	options, producer := cutting, at(109).Producer.ID
	options.Resolve = map[rebuild.Transaction]rebuild.Outcome{{ProducerID: producer, Offset: rebuild.AnyOffset}: rebuild.Commit}
	runRepair(t, p.Dir, options).says(t, fmt.Sprint(producer, "@100=abort"), fmt.Sprint(producer, "@120=abort"), "left: zeros")

	options.Resolve[rebuild.Transaction{ProducerID: producer, Offset: 100}] = rebuild.Abort
	runRepair(t, p.Dir, options).mended(t, p.Dir).survived(t, p.Path, original, nil)
}

// The list of the segment before says nothing of the aborts in one that is lost.
func TestAMarkerInALostSegment(t *testing.T) {
	for _, gone := range [][]string{{".log"}, {".log", ".txnindex"}} {
		for _, s := range specimensOf(t, "4.4-cluster") {
			dir, folder := s.copy(t)
			second := filepath.Base(filesIn(t, folder, "*.log")[1])
			for _, suffix := range gone {
				removeFiles(t, folder, second[:20]+suffix)
			}
			intact := intactIn(folder, s.batches)
			repairTruthfully(t, dir, s.batches, rebuild.DataLoss)[0].mended(t, dir).survived(t, folder, s.batches, intact)
		}
	}
}

func TestARepairThatMustWaitKeepsTheEvidence(t *testing.T) {
	p, original, at := payments(t)
	editFile(t, filepath.Join(p.Path, at(979).file), func(log []byte) []byte { return log[:at(979).Position] })
	applyRepair(t, p.Dir).says(t, "taken: false, needs [data-loss]")
	runRepair(t, p.Dir, cutting).says(t, "offset 979 that aborts").mended(t, p.Dir).survived(t, p.Path, original, nil)
}
