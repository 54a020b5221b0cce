package index

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
)

// AbortedTxn is an entry of .txnindex.
type AbortedTxn struct {
	Version          int16
	ProducerID       int64
	FirstOffset      int64
	LastOffset       int64 // the abort marker's
	LastStableOffset int64
}

// Guessed is the LastStableOffset of an entry that was built from a log whose
// damage may hide a marker. A broker merely reads on past such an entry, and a
// repair knows not to take its file for proof of how a transaction ended.
const Guessed = -1

// ErrRagged reports a .txnindex that ends inside an entry. Kafka ignores those bytes.
var ErrRagged = errors.New("the file ends inside an entry")

// AbortedTxns yields the entries of a .txnindex, and then any error.
func AbortedTxns(r io.ReaderAt, size int64) iter.Seq2[AbortedTxn, error] {
	return func(yield func(AbortedTxn, error) bool) {
		in := bufio.NewReader(io.NewSectionReader(r, 0, size))
		raw := make([]byte, TxnEntrySize)
		for range size / TxnEntrySize {
			if _, err := io.ReadFull(in, raw); err != nil {
				yield(AbortedTxn{}, err)
				return
			}
			field := func(i int) int64 { return int64(be.Uint64(raw[2+8*i:])) }
			if !yield(AbortedTxn{int16(be.Uint16(raw)), field(0), field(1), field(2), field(3)}, nil) {
				return
			}
		}
		if rest := size % TxnEntrySize; rest != 0 {
			yield(AbortedTxn{}, fmt.Errorf("%w, at byte %d", ErrRagged, size-rest))
		}
	}
}

// Append appends the entry as it is stored.
func (t AbortedTxn) Append(dst []byte) []byte {
	dst = be.AppendUint16(dst, uint16(t.Version))
	for _, field := range [...]int64{t.ProducerID, t.FirstOffset, t.LastOffset, t.LastStableOffset} {
		dst = be.AppendUint64(dst, uint64(field))
	}
	return dst
}
