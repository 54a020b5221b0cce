package forecast

import (
	"io"
	"math"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// reader follows lengths as Kafka's readers do, checking nothing else. It keeps its first error.
type reader struct {
	log    io.ReaderAt
	size   int64
	buffer [batch.HeaderSize]byte
	err    error
	// badSector is set by the last header, and is no error: the scan has reported it.
	badSector bool
}

// header pads with zeros past the file's end.
func (r *reader) header(position int64) batch.Batch {
	clear(r.buffer[:])
	_, err := r.log.ReadAt(r.buffer[:min(batch.HeaderSize, r.size-position)], position)
	if r.badSector = segment.IsMediaError(err); !r.badSector && r.err == nil {
		r.err = err
	}
	return r.buffer[:]
}

// walk stops quietly at a batch that runs past the file's end, and reports
// whether it met a length too small for any batch, on which Kafka throws.
func (r *reader) walk(position, until int64, visit func(batch.Batch)) (throws bool) {
	const upToMagic = 17
	for position < r.size-upToMagic && position != until && r.err == nil {
		b := r.header(position)
		if r.badSector || b.Size() < batch.MinSize {
			return !r.badSector
		}
		if b.Size() > r.size-position {
			break
		}
		visit(b)
		position += b.Size()
	}
	return false
}

// foundEnd is what LogSegment.readNextOffset makes of a segment.
type foundEnd struct {
	from   int64 // the position where it began to look
	offset int64
	dies   bool
	// unreadable is set where it met a bad sector, and so found no end.
	unreadable bool
}

// findEnd looks for the last index entry's offset from that entry's position, and
// takes the last batch after it. If it finds none, the log ends at the segment's base.
func (r *reader) findEnd(base int64, offsets *index.File) foundEnd {
	end, target := foundEnd{offset: base}, base
	if offsets != nil && offsets.Slots() > 0 && !offsets.Padded() {
		target = offsets.At(offsets.Slots() - 1).Offset
		if slot := offsets.Floor(target); slot >= 0 {
			end.from = offsets.At(slot).Position
		}
	}
	found := false
	dies := end.from < 0 || r.walk(end.from, math.MaxInt64, func(b batch.Batch) {
		if found = found || b.LastOffset() >= target; found {
			end.offset = b.LastOffset() + 1
		}
	})
	end.dies, end.unreadable = dies, r.badSector
	return end
}

// DiesFindingEnd reports a segment whose end a broker dies looking for, as it does for each .log.swap.
func DiesFindingEnd(open *logdir.OpenSegment) (bool, error) {
	r := reader{log: open.Log, size: open.Size}
	end := r.findEnd(open.Base, open.Offsets)
	return end.dies || end.unreadable, r.err
}
