package txn

import (
	"errors"
	"fmt"
	"io"

	"kafsck/format/index"
)

// IndexFile is a segment's .txnindex, and the verdict on it.
type IndexFile struct {
	Missing, Unreadable bool
	// Fault is the first thing that is wrong with it, or "".
	Fault string
	// Lags is set where that is only the entry for the segment's last batch.
	Lags bool
	// EmptyAbort is the offset of a marker that lacks its entry, where compaction has
	// left its transaction no record. No reader can tell, but recovery writes one. Otherwise it is 0.
	EmptyAbort int64
	// Every start reads the file. At the first entry that it dislikes, it dies or recovers the segment.
	KillsStart, Recovers bool
	// Unbuildable is set where the file depends on segments that were not read.
	Unbuildable bool

	entries, built []index.AbortedTxn
	// ahead holds each lastStableOffset that lies past its own marker, and whether a
	// transaction begins there. A follower that appends many batches at once writes
	// such values: it sees later transactions, but passes over the same producer's.
	ahead map[int64]bool
	// afterHiddenMarker is set from the first segment on whose damage may hide a marker.
	afterHiddenMarker bool
}

// Read reads the entries, up to one that stops a broker from reading on.
func (f *IndexFile) Read(file io.ReaderAt, size, base int64) error {
	f.ahead = map[int64]bool{}
	number, previous := 0, int64(-1)
	for entry, err := range index.AbortedTxns(file, size) {
		number++
		switch {
		case errors.Is(err, index.ErrRagged):
			f.blame("%v", err)
		case err != nil:
			return err
		case entry.Version != 0:
			f.blame("entry %d has version %d, not 0", number, entry.Version)
			f.KillsStart = true
			return nil
		case entry.LastOffset < base:
			f.blame("entry %d ends at offset %d, below the segment's base", number, entry.LastOffset)
			f.Recovers = true
			return nil
		case entry.LastOffset <= previous:
			f.blame("entry %d, which ends at offset %d, is out of order", number, entry.LastOffset)
		default:
			f.entries, previous = append(f.entries, entry), entry.LastOffset
			if entry.LastStableOffset > entry.LastOffset+1 {
				f.ahead[entry.LastStableOffset] = false
			}
		}
	}
	return nil
}

// Rebuilt is the file as recovery would write it. Where it replaces an unsound
// one after damage that may hide a marker, its entries are marked as guesses.
func (f *IndexFile) Rebuilt(replacesUnsound bool) (content []byte) {
	for _, entry := range f.built {
		if replacesUnsound && f.afterHiddenMarker {
			entry.LastStableOffset = index.Guessed
		}
		content = entry.Append(content)
	}
	return content
}

func (f *IndexFile) noteStart(offset int64) {
	if _, named := f.ahead[offset]; named {
		f.ahead[offset] = true
	}
}

func (f *IndexFile) blame(format string, args ...any) {
	if f.Fault == "" {
		f.Fault = fmt.Sprintf(format, args...)
	}
}
