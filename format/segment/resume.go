package segment

import (
	"bytes"
	"encoding/binary"

	"kafsck/format/batch"
)

// resume finds the first batch after damage at pos that is not a part of the
// damaged batch, or returns limit.
func (s *Scanner) resume(pos, limit int64, damaged claim) int64 {
	var copied [batch.HeaderSize]byte
	for from := pos + 1; ; {
		at := s.nextHeader(from, limit)
		if at >= limit {
			return limit
		}
		h := batch.Batch(copied[:copy(copied[:], s.header(at))])
		if !s.intact(at, h) {
			from = at + 1
			continue
		}
		chainEnd := s.chainEnd(at, min(limit, at+calmBytes))
		if !s.embedded(at, chainEnd, h, damaged) {
			return at
		}
		from = chainEnd
	}
}

// embedded reports whether a chain of valid batches is the content of a record.
// A valid CRC is no proof, as people do store whole batches in values.
func (s *Scanner) embedded(at, chainEnd int64, h batch.Batch, damaged claim) bool {
	if chainEnd-at < calmBytes && s.followsLength(at, chainEnd-at) {
		return true
	}
	if !damaged.believed || chainEnd >= damaged.end {
		return false
	}
	// The last record's value ends where the batch does, or a header count before.
	if damaged.confirmed || s.followsLength(at, damaged.end-at) || s.followsLength(at, damaged.end-at-1) {
		return true
	}
	// A broker that starts on a torn batch writes behind it, from its first offset again.
	continues := h.BaseOffset() == damaged.last+1 || h.BaseOffset() == damaged.first
	return !continues && chainEnd < s.zerosFrom() && chainEnd-at < calmBytes
}

// followsLength reports whether the bytes before pos spell size as a record
// spells the length of its value.
func (s *Scanner) followsLength(pos, size int64) bool {
	before := s.peek(max(pos-binary.MaxVarintLen32, 0), min(pos, binary.MaxVarintLen32))
	varint := binary.AppendVarint(nil, size)
	// One byte would match by chance too often.
	return len(varint) > 1 && bytes.HasSuffix(before, varint) || bytes.HasSuffix(before, binary.BigEndian.AppendUint32(nil, uint32(size)))
}

// chainEnd follows lengths from an intact batch while they lead to plausible
// headers, and stops once it has reached limit.
func (s *Scanner) chainEnd(pos, limit int64) int64 {
	for pos < limit {
		h := s.header(pos)
		if !h.Plausible() || h.Size() > s.size-pos {
			break
		}
		pos += h.Size()
	}
	return pos
}

// nextHeader finds the first plausible header from one position up to limit,
// which it returns if there is none.
func (s *Scanner) nextHeader(pos, limit int64) int64 {
	const magicAt = 16
	for last := min(limit, s.zerosFrom(), s.size-batch.MinSize+1); pos < last && s.err == nil; {
		data := s.view(pos, 2*batch.HeaderSize)
		n := int64(len(data))
		if pos+n < s.size {
			n -= batch.HeaderSize
		}
		n = min(n, last-pos)
		for i, magic := range data[magicAt : magicAt+n] {
			if magic <= 2 && batch.Batch(data[i:]).Size() >= batch.MinSize && batch.Batch(data[i:]).Plausible() {
				return pos + int64(i)
			}
		}
		pos += n
	}
	return limit
}

var zeroBlock [minRead]byte

// zerosFrom is where the zeros that end the file begin, or its size.
func (s *Scanner) zerosFrom() int64 {
	if s.dataEnd < 0 {
		s.dataEnd = s.size
		for step := int64(minRead); s.dataEnd > 0 && s.err == nil; step = min(2*step, maxRead) {
			from := max(s.dataEnd-step, 0)
			data := trimZeros(s.peek(from, s.dataEnd-from))
			if s.dataEnd = from + int64(len(data)); len(data) > 0 {
				break
			}
		}
	}
	return s.dataEnd
}

func (s *Scanner) allZeros(from, to int64) bool {
	for to = min(to, s.zerosFrom()); from < to; from += maxRead {
		if len(trimZeros(s.peek(from, min(to-from, maxRead)))) > 0 {
			return false
		}
	}
	return true
}

func trimZeros(data []byte) []byte {
	for bytes.HasSuffix(data, zeroBlock[:]) {
		data = data[:len(data)-len(zeroBlock)]
	}
	return bytes.TrimRight(data, "\x00")
}
