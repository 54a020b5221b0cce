// Package index reads, judges and builds a segment's three indexes.
package index

import (
	"encoding/binary"
	"io"
	"sort"
)

// The entries, with offsets relative to the segment's base in the first two:
//
//	.index      offset int32, position int32
//	.timeindex  timestamp int64, offset int32
//	.txnindex   version int16, then producerId, firstOffset, lastOffset
//	            and lastStableOffset, each an int64
const (
	OffsetEntrySize = 8
	TimeEntrySize   = 12
	TxnEntrySize    = 34
)

var be = binary.BigEndian

// Entry is an entry of .index, which has no Timestamp, or of .timeindex, which
// has no Position. Offset is absolute.
type Entry struct {
	Offset    int64
	Position  int64
	Timestamp int64
}

// File reads a .index or a .timeindex, whatever it holds, in constant memory.
// After a read error its entries are zero and Err says why.
type File struct {
	r         io.ReaderAt
	size      int64
	base      int64
	entrySize int64

	page   []byte
	pageAt int64
	used   int
	err    error
}

// NewOffsets reads the .index of the segment with that base offset.
func NewOffsets(r io.ReaderAt, size, base int64) *File {
	return &File{r: r, size: size, base: base, entrySize: OffsetEntrySize, used: -1}
}

// NewTimes reads the .timeindex of the segment with that base offset.
func NewTimes(r io.ReaderAt, size, base int64) *File {
	return &File{r: r, size: size, base: base, entrySize: TimeEntrySize, used: -1}
}

// Err is the first read error.
func (f *File) Err() error { return f.err }

// Slots is the number of entries that the file has room for. A broker that
// opens the file takes them all for entries.
func (f *File) Slots() int { return int(f.size / f.entrySize) }

// Ragged reports a size that is not a whole number of entries.
func (f *File) Ragged() bool { return f.size%f.entrySize != 0 }

// Padded reports whether the file ends in zeros, as a preallocated one does.
// A lone zero .timeindex entry is not padding: timestamp 0 is legal.
func (f *File) Padded() bool {
	slots := f.Slots()
	return slots > 0 && f.zero(slots-1) && (slots > 1 || f.entrySize == OffsetEntrySize)
}

// Len is the number of entries before the padding.
func (f *File) Len() int {
	if f.used < 0 {
		f.used = f.Slots()
		if f.Padded() {
			f.used = sort.Search(f.used, f.zero)
		}
	}
	return f.used
}

// At returns the entry in slot i.
func (f *File) At(i int) Entry {
	raw := f.slot(i)
	if f.entrySize == OffsetEntrySize {
		return Entry{Offset: f.base + int64(int32(be.Uint32(raw))), Position: int64(int32(be.Uint32(raw[4:])))}
	}
	return Entry{Timestamp: int64(be.Uint64(raw)), Offset: f.base + int64(int32(be.Uint32(raw[8:])))}
}

// Floor finds by binary search the last entry at or below an offset, or in a
// .timeindex a timestamp. It returns -1 if there is none.
func (f *File) Floor(key int64) int {
	return sort.Search(f.Len(), func(i int) bool {
		if f.entrySize == OffsetEntrySize {
			return f.At(i).Offset > key
		}
		return f.At(i).Timestamp > key
	}) - 1
}

func (f *File) zero(i int) bool {
	raw := f.slot(i)
	return be.Uint64(raw) == 0 && be.Uint32(raw[len(raw)-4:]) == 0
}

// slot reads one entry for a jump, and a page for a walk.
func (f *File) slot(i int) []byte {
	const pageEntries = 4096
	at, pageEnd := int64(i)*f.entrySize, f.pageAt+int64(len(f.page))
	if at < f.pageAt || at >= pageEnd {
		size := f.entrySize
		if at == pageEnd && len(f.page) > 0 {
			size = min(int64(len(f.page))*8, pageEntries*f.entrySize, int64(f.Slots()-i)*f.entrySize)
		}
		f.page, f.pageAt = append(f.page[:0], make([]byte, size)...), at
		if n, err := f.r.ReadAt(f.page, at); n < len(f.page) && f.err == nil {
			f.err = err
		}
	}
	return f.page[at-f.pageAt:][:f.entrySize]
}
