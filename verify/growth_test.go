package verify_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

func TestAPaddedStateFileGetsItsVerdictInLittleMemory(t *testing.T) {
	const size = 16 << 20
	for name, code := range map[string]verify.Code{
		logdir.RecoveryPointFile: verify.BadCheckpoint, logdir.MetaFile: "", metadataFolder + "/" + logdir.QuorumStateFile: "",
		"orders-0/" + logdir.EpochsFile: verify.BadEpochCheckpoint, "orders-0/" + logdir.TopicIDFile: verify.BadTopicID,
		"orders-0/00000000000000001500.snapshot": verify.BadProducerSnapshot,
	} {
		dir := healthyOrders(t, damage.Clean).Dir
		check(t, os.Truncate(filepath.Join(dir, name), size))
		var report *verify.Report
		if used, _ := allocated(func() { report = run(t, verify.Options{}, dir) }); used >= size {
			t.Errorf("%s: allocated %d bytes", name, used)
		}
		if code == "" {
			wantNoAlarm(t, name, report)
		} else {
			only(t, report, code)
		}
	}
}

func transactional(offset, producer int64, values ...string) []byte {
	return forge.Batch{Offset: offset, Timestamp: 1000, Producer: &forge.Producer{ID: producer}, Transactional: true, Records: forge.Values(values...)}.Bytes()
}

func abort(offset, producer int64) []byte {
	return forge.Marker(offset, 1000, forge.Producer{ID: producer}, false).Bytes()
}

func rebuiltAborts(t *testing.T, folder string) (built verify.Index, report *verify.Report) {
	report = run(t, verify.Options{OnIndex: func(each verify.Index) {
		if each.Name.Kind == logdir.TxnIndex {
			built = each
		}
	}}, folder)
	return built, report
}

func TestEachAbortNamesTheOldestOpenTransaction(t *testing.T) {
	const open = 500
	var log, want []byte
	for producer := range int64(open) {
		log = append(log, transactional(producer, producer, "value")...)
	}
	// They end from the middle outwards, so the oldest changes only in the second half.
	for i := range int64(open - 1) {
		producer, stable := i+open/2, int64(0)
		if producer >= open {
			producer -= open
			stable = producer + 1
		}
		log = append(log, abort(open+i, producer)...)
		want = index.AbortedTxn{ProducerID: producer, FirstOffset: producer, LastOffset: open + i, LastStableOffset: stable}.Append(want)
	}
	built, report := rebuiltAborts(t, folderWith(t, log))
	equal(t, "entries", built.Content, want)
	equal(t, "still open", only(t, report, verify.OpenTransaction).Transaction.ProducerID, open/2-1)
}

// Compaction keeps a producer's last batch, emptied, and recovery still writes its abort.
func abortedEmptyBatch() []byte {
	emptied := forge.Batch{Offset: 1, Timestamp: 1000, Producer: &forge.Producer{ID: 7}, Transactional: true, SkipAfter: 1}
	return slices.Concat(small(0), emptied.Bytes(), abort(2, 7))
}

func TestAnAbortedEmptyBatchGetsItsEntry(t *testing.T) {
	built, report := rebuiltAborts(t, folderWith(t, abortedEmptyBatch()))
	wantNoAlarm(t, "no reader can tell", report)
	equal(t, "reason", built.Reason, verify.TxnIndexMissing)
	equal(t, "entry", built.Content, index.AbortedTxn{ProducerID: 7, FirstOffset: 1, LastOffset: 2, LastStableOffset: 3}.Append(nil))
}
