package verify_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"kafsck/format/index"
	"kafsck/format/state"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

func TestATransactionWhoseRecordsBeginInALaterSegment(t *testing.T) {
	emptied := forge.Batch{Timestamp: 1000, Producer: &forge.Producer{ID: 7}, Transactional: true, SkipAfter: 1}
	folder := folderWith(t, emptied.Bytes())
	for suffix, data := range map[string][]byte{".log": slices.Concat(transactional(1, 7, "aborted"), abort(2, 7), small(3)), ".index": nil, ".timeindex": nil} {
		write(t, filepath.Join(folder, fmt.Sprintf("%020d%s", 1, suffix)), data)
	}
	built, report := rebuiltAborts(t, folder)
	wantFinding(t, only(t, report, verify.TxnIndexMissing), verify.Error, verify.ServesWrong, verify.ServesWrong, "from offset 1, aborted at 2")
	equal(t, "entry", built.Content, index.AbortedTxn{ProducerID: 7, FirstOffset: 0, LastOffset: 2, LastStableOffset: 3}.Append(nil))
}

// An entry that begins too early hides committed records, and one that begins too late shows aborted ones.
func TestAnAbortsEntryBeginsWithItsTransaction(t *testing.T) {
	commit := forge.Marker(1, 1000, forge.Producer{ID: 7}, true).Bytes()
	folder := folderWith(t, slices.Concat(transactional(0, 7, "committed"), commit, transactional(2, 7, "aborted"), transactional(3, 7, "too"), abort(4, 7)))
	for first, faults := range map[int64]int{0: 1, 2: 0, 3: 1} {
		write(t, filepath.Join(folder, "00000000000000000000.txnindex"), index.AbortedTxn{ProducerID: 7, FirstOffset: first, LastOffset: 4, LastStableOffset: 5}.Append(nil))
		equal(t, fmt.Sprint("from offset ", first), len(withCode(run(t, verify.Options{}, folder), verify.TxnIndexUnsound)), faults)
	}
}

func TestQuickTakesAnOpenTransactionFromTheSnapshot(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	began := time.Now().Add(-time.Hour).UnixMilli()
	producers, err := binary.Append([]byte{0, 0, 0, 1}, binary.BigEndian,
		state.Producer{ID: 77, Epoch: 3, LastOffset: 1499, Timestamp: began, CoordinatorEpoch: 9, CurrentTxnFirstOffset: 1490})
	check(t, err)
	head := binary.BigEndian.AppendUint32([]byte{0, 1}, crc32.Checksum(producers, crc32.MakeTable(crc32.Castagnoli)))
	write(t, filepath.Join(p.Path, "00000000000000001500.snapshot"), append(head, producers...))

	got := *only(t, run(t, verify.Options{Quick: true}, p.Dir), verify.OpenTransaction).Transaction
	got.AgeMillis /= time.Hour.Milliseconds()
	equal(t, "transaction", got, verify.Transaction{ProducerID: 77, ProducerEpoch: 3, CoordinatorEpoch: 9, FirstOffset: 1490, AgeMillis: 1})
}
