package segment

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"kafsck/format/batch"
)

// pieceAt takes the header at pos at its word.
func (s *source) pieceAt(pos int64) (piece, bool) {
	if pos < 0 || pos >= s.size {
		return piece{}, false
	}
	h := s.header(pos)
	if !h.Plausible() || h.Size() > s.size-pos {
		return piece{}, false
	}
	return newPiece(pos, h), true
}

func (s *source) continuesAt(pos int64, p piece) bool {
	next := s.header(pos)
	return next.Plausible() && next.BaseOffset() == p.last+1
}

func (s *source) repeatsAt(p piece, pos int64) bool {
	if pos < 0 || pos >= s.size {
		return false
	}
	n := min(p.size, batch.HeaderSize)
	h := slices.Clone(s.peek(pos, n))
	return slices.Equal(h, s.peek(p.pos, n)) && s.intact(pos, h)
}

// overshootsEnd reports a last batch that stands after a gap, and that would
// end the log just where the checkpoint says if it did not.
func (s *source) overshootsEnd(p piece, previous int64) bool {
	return p.first > previous+1 && !p.wrapper && previous+1+p.width() == s.segment.End && p.end() >= s.zerosFrom()
}

// chain follows lengths from an intact batch while they lead to plausible headers,
// and stops once it has reached limit. It returns the bounds of the last batch.
func (s *source) chain(pos, limit int64) (lastAt, end int64) {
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
func (s *source) nextHeader(pos, limit int64) int64 {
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
