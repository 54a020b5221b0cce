package segment

import (
	"bytes"
	"encoding/binary"

	"kafsck/format/batch"
)

// resume finds the first batch after damage at pos that is not a part of the
// damaged batch, or returns limit.
func (f *framer) resume(pos, limit int64, damaged claim) int64 {
	var copied [batch.HeaderSize]byte
	records := recordWalk{source: f.source, next: pos + batch.HeaderSize}
	for from := pos + 1; ; {
		at := f.nextHeader(from, limit)
		if at >= limit {
			return limit
		}
		h := batch.Batch(copied[:copy(copied[:], f.header(at))])
		if !f.intact(at, h) {
			from = at + 1
			continue
		}
		lastAt, chainEnd := f.chain(at, min(limit, at+calmBytes))
		if !damaged.confirmed && f.endsSegment(lastAt) || !f.embedded(at, chainEnd, h, damaged, &records) {
			return at
		}
		// The chain's last batch may be torn, and so claim bytes that are the log's.
		from = max(lastAt+1, at+h.Size())
	}
}

// endsSegment reports a batch that ends both the file and the segment's offsets. A chain
// that leads to it is the log's own, even where a foreign header claims it as a value.
func (f *framer) endsSegment(pos int64) bool {
	p, ok := f.pieceAt(pos)
	end := max(f.segment.NextBase, f.segment.End)
	return ok && p.end() == f.size && end > 0 && p.last+1 == end
}

// embedded reports whether a chain of valid batches is the content of a record.
// A valid CRC is no proof, as people do store whole batches in values.
func (f *framer) embedded(at, chainEnd int64, h batch.Batch, damaged claim, records *recordWalk) bool {
	if chainEnd-at < calmBytes && f.followsLength(at, chainEnd-at) {
		return true
	}
	// A broker that starts on a torn batch writes behind it, from its first offset again.
	behindTear := damaged.believed && h.BaseOffset() == damaged.first && chainEnd >= f.zerosFrom()
	if records.holds(at, chainEnd) && (damaged.confirmed || !behindTear) {
		return true
	}
	// Snappy can leave a wrapper's last message as it is, CRC and all.
	if damaged.confirmed && h.Magic() < 2 && at+h.Size() == damaged.end && (h.BaseOffset() <= damaged.last || h.BaseOffset() >= f.segment.ceiling()) {
		return true
	}
	if !damaged.believed || chainEnd >= damaged.end {
		return false
	}
	return damaged.confirmed || h.BaseOffset() != damaged.last+1 && chainEnd < f.zerosFrom() && chainEnd-at < calmBytes
}

// followsLength reports whether the bytes before pos spell size as a record
// spells the length of its value.
func (f *framer) followsLength(pos, size int64) bool {
	before := f.peek(max(pos-binary.MaxVarintLen32, 0), min(pos, binary.MaxVarintLen32))
	varint := binary.AppendVarint(nil, size)
	// One byte would match by chance too often.
	return len(varint) > 1 && bytes.HasSuffix(before, varint) || bytes.HasSuffix(before, binary.BigEndian.AppendUint32(nil, uint32(size)))
}

// recordWalk steps through the uncompressed records of a damaged batch for as
// long as they are well formed. It needs nothing of the batch's header.
type recordWalk struct {
	*source
	next             int64 // the record after this one, or -1 once one was malformed
	keyAt, valueEnds int64
}

// holds reports whether a stretch lies within one record's key and value. The
// stretches must come in order.
func (w *recordWalk) holds(from, to int64) bool {
	for w.next >= 0 && w.next <= from {
		w.step()
	}
	return w.next >= 0 && from > w.keyAt && to <= w.valueEnds
}

func (w *recordWalk) step() {
	at, malformed := w.next, false
	varint := func() int64 {
		value, size := binary.Varint(w.peek(min(at, w.size), binary.MaxVarintLen64))
		at, malformed = at+int64(size), malformed || size <= 0
		if malformed {
			at = w.size
		}
		return value
	}
	skip := func(size int64) {
		malformed = malformed || size < -1 || size > maxBelieved
		at += min(max(size, 0), maxBelieved)
	}
	length := varint()
	end := at + length
	attributes, _, offsetDelta := varint(), varint(), varint()
	w.keyAt = at
	skip(varint())
	skip(varint())
	w.valueEnds, w.next = at, end
	// Only the headers are left, and they are seldom long.
	if malformed || attributes != 0 || offsetDelta < 0 || length > maxBelieved || at >= end || end-at > 64<<10 {
		w.next = -1
	}
}
