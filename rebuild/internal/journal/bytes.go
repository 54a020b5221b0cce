package journal

import (
	"bytes"
	"io"
	"sync"

	"kafsck/format/segment"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

const bufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// feed writes the bytes between two positions.
func feed(to io.Writer, from io.ReaderAt, start, end int64) error {
	if start >= end {
		return nil
	}
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(to, io.NewSectionReader(from, start, end-start), buffer[:])
	return err
}

// discard is unlike io.Discard in that it leaves the size of reads to feed.
type discard struct{}

func (discard) Write(data []byte) (int, error) { return len(data), nil }

// unreadable reads as what a segment.Salvager gives for a bad sector.
type unreadable struct{}

func (unreadable) ReadAt(into []byte, _ int64) (int, error) {
	for i := range into {
		into[i] = 0xff
	}
	return len(into), nil
}

// dataEndOf is a position after which a file holds only zeros. It reads no data.
func dataEndOf(file overlay.FileAt) int64 {
	info, err := file.FS.Stat(file.Path)
	if err != nil {
		return 1 << 62 // reading it will say what is wrong
	}
	return durable.DataEnd(file.Path, info)
}

// withoutPadding shortens a part of a file by whole blocks of zeros at its end.
func withoutPadding(p overlay.Part) (_ overlay.Part, err error) {
	if file, onDisk := p.From.(overlay.FileAt); onDisk && p.Length > 0 {
		data := io.NewSectionReader(&segment.Salvager{File: file}, p.At, p.Length)
		p.Length, _, err = lengthBeforeZeros(data, max(min(p.Length, dataEndOf(file)-p.At), 0))
	}
	return p, err
}

// lengthBeforeZeros reads backwards in growing blocks. It returns the end of the
// last block that is not all zeros, and the end of the last byte that is not zero.
// Stored logs digests depend on the sizes of the blocks.
func lengthBeforeZeros(data io.ReaderAt, length int64) (blocks, exact int64, err error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for step := int64(512); length > 0; step = min(step*8, bufferSize) {
		tail := buffer[:min(step, length)]
		start := length - int64(len(tail))
		if _, err := io.ReadFull(io.NewSectionReader(data, start, int64(len(tail))), tail); err != nil {
			return 0, 0, err
		}
		if bytes.Count(tail, []byte{0}) < len(tail) {
			return length, start + int64(len(bytes.TrimRight(tail, "\x00"))), nil
		}
		length = start
	}
	return 0, 0, nil
}

// unreadableIn returns the edits that hide from a file what a version could not read of it.
func unreadableIn(v *version) (edits []overlay.Edit, end int64) {
	var at int64
	for _, x := range v.Extents {
		if x.From == fromUnreadable {
			edits, end = append(edits, overlay.Edit{At: at, Length: x.Length, With: overlay.Range(unreadable{}, 0, x.Length)}), at+x.Length
		}
		at += x.Length
	}
	return edits, end
}

// asVersion reads a file that may be at a version, without touching the sectors
// that were unreadable then. Only zeros follow the end of the reader.
func asVersion(file overlay.FileAt, v *version) *io.SectionReader {
	edits, end := unreadableIn(v)
	return overlay.Range(file, 0, min(max(dataEndOf(file), end), v.Size)).Edited(edits).Over(nil)
}
