package segment

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"kafsck/format/batch"
)

// resume finds the first batch after damage at pos that is not a part of the
// damaged batch, or returns limit.
func (s *Scanner) resume(pos, limit int64, damaged claim) int64 {
	var copied [batch.HeaderSize]byte
	records := recordWalk{source: &s.source, next: pos + batch.HeaderSize}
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
		lastAt, chainEnd := s.chain(at, min(limit, at+calmBytes))
		if !s.embedded(at, chainEnd, h, damaged, &records) {
			return at
		}
		// The chain's last batch may be torn, and so claim bytes that are the log's.
		from = max(lastAt+1, at+h.Size())
	}
}

// chain follows lengths from an intact batch while they lead to plausible headers,
// and stops once it has reached limit. It returns the bounds of the last batch.
func (s *Scanner) chain(pos, limit int64) (lastAt, end int64) {
	for pos < limit {
		h := s.header(pos)
		if !h.Plausible() || h.Size() > s.size-pos {
			break
		}
		lastAt, pos = pos, pos+h.Size()
	}
	return lastAt, pos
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
		magics := data[magicAt : magicAt+n]
		for i := nextMagic(magics, 0); i < len(magics); i = nextMagic(magics, i+1) {
			if h := batch.Batch(data[i:]); h.Size() >= batch.MinSize && h.Plausible() {
				return pos + int64(i)
			}
		}
		pos += n
	}
	return limit
}

// nextMagic finds the next byte from i on that is at most 2, or returns len(data).
func nextMagic(data []byte, i int) int {
	const eachByte = 0x0101010101010101
	for ; i+8 <= len(data); i += 8 {
		// Subtracting 3 sets a top bit that was clear in the first such byte, and in none before it.
		word := binary.LittleEndian.Uint64(data[i:])
		if found := (word - 3*eachByte) &^ word & (0x80 * eachByte); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] > 2 {
		i++
	}
	return i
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
