package index_test

import (
	"bytes"
	"errors"
	"testing"

	"kafsck/format/index"
)

func FuzzIndexFiles(f *testing.F) {
	const base = 100
	feed := func(add func(position, lastOffset, maxTimestamp int64)) {
		for i := range int64(8) {
			add(i*70, base+i*3+2, 1000+i)
		}
	}
	builder := index.NewBuilder(base, 100)
	feed(builder.Add)
	offsets, times := builder.Finish()
	f.Add(offsets, times)
	f.Add(append(offsets, make([]byte, 19)...), append(times, make([]byte, 24)...))
	f.Fuzz(func(t *testing.T, offsetData, timeData []byte) {
		offsets := index.NewOffsets(bytes.NewReader(offsetData), int64(len(offsetData)), base)
		times := index.NewTimes(bytes.NewReader(timeData), int64(len(timeData)), base)
		checker := index.NewChecker(base, offsets, times)
		feed(checker.Batch)
		offsetFault, timeFault := checker.Finish(true)
		wantFloors(t, offsets, offsetFault == nil, func(e index.Entry) int64 { return e.Offset })
		wantFloors(t, times, timeFault == nil, func(e index.Entry) int64 { return e.Timestamp })
	})
}

// wantFloors holds any file to an entry at or below the key, and a sound one to the very entry.
func wantFloors(t *testing.T, file *index.File, sound bool, keyOf func(index.Entry) int64) {
	for i := range file.Len() {
		key := keyOf(file.At(i))
		if at := file.Floor(key); at >= file.Len() || at >= 0 && keyOf(file.At(at)) > key || sound && at != i {
			t.Fatalf("the floor of entry %d's key is entry %d", i, at)
		}
	}
	if file.Len() > file.Slots() || file.Err() != nil {
		t.Fatalf("%d entries in %d slots, %v", file.Len(), file.Slots(), file.Err())
	}
}

func FuzzAbortedTxns(f *testing.F) {
	entry := index.AbortedTxn{ProducerID: 1, FirstOffset: 2, LastOffset: 5, LastStableOffset: 6}.Append(nil)
	f.Add(entry)
	f.Add(bytes.Repeat(entry, 3)[:80])
	f.Fuzz(func(t *testing.T, data []byte) {
		var written []byte
		var failed error
		for txn, err := range index.AbortedTxns(bytes.NewReader(data), int64(len(data))) {
			if failed = err; err == nil {
				written = txn.Append(written)
			}
		}
		rest := len(data) % index.TxnEntrySize
		if !bytes.Equal(written, data[:len(data)-rest]) || errors.Is(failed, index.ErrRagged) != (rest > 0) {
			t.Errorf("comes back as %x, %v", written, failed)
		}
	})
}
