package segment

import (
	"hash/crc32"
	"math"

	"kafsck/format/batch"
)

const (
	// maxBelieved is the largest size taken on trust from a header whose CRC fails.
	maxBelieved = batch.DefaultLimit
	// searchBudget, plus a few times the bytes passed, is what a scan may spend
	// on looking for the true ends of batches.
	searchBudget = 2 * maxBelieved
)

// framer finds where batches and bad bytes begin and end.
type framer struct {
	*source
	searched int64 // how much of the searchBudget is spent
}

// frame says what starts at pos and where it ends, without regard to order.
func (f *framer) frame(pos int64) piece {
	var copied [batch.HeaderSize]byte
	h := batch.Batch(copied[:copy(copied[:], f.view(pos, batch.HeaderSize))])
	if len(h) >= batch.MinSize {
		if uint8(h.Magic()) <= 2 && f.intact(pos, h) {
			return newPiece(pos, h)
		}
		if p, ok := f.underOtherMagic(pos, h); ok {
			return p
		}
		if p, ok := f.underOtherLength(pos, h); ok {
			return p
		}
	}
	return f.badBytes(pos, h)
}

func (f *framer) underOtherMagic(pos int64, h batch.Batch) (piece, bool) {
	stored := h.Magic()
	defer h.SetMagic(stored)
	for magic := int8(2); magic >= 0; magic-- {
		if h.SetMagic(magic); magic != stored && h.Plausible() && f.intact(pos, h) {
			p := newPiece(pos, h)
			p.cause, p.mendable = BadMagic, true
			return p, true
		}
	}
	return piece{}, false
}

// underOtherLength runs the CRC forward and tests it wherever the batch could
// end. A match proves that only the length is wrong. Taking the next valid
// batch instead would pick one out of a record's value.
func (f *framer) underOtherLength(pos int64, h batch.Batch) (piece, bool) {
	reach := (searchBudget + 4*pos - f.searched) / 2
	claimed := h.Size()
	if h.Framed() && claimed <= f.size-pos && f.continuesAt(pos+claimed, newPiece(pos, h)) {
		reach = min(reach/64, claimed+1<<20) // the length is all but certainly right
	}
	defer h.SetSize(claimed)
	h.SetSize(math.MaxInt32)
	if !h.Plausible() && (uint8(h.Magic()) > 1 || !h.Framed() || h.CRC() == 0) {
		return piece{}, false
	}

	table, from := h.Checksum()
	limit := min(f.size, pos+reach)
	sum, summed := crc32.Checksum(h[from:batch.MinSize], table), pos+batch.MinSize
	for end := f.possibleEnd(summed, limit); end <= limit; end = f.possibleEnd(end+1, limit) {
		sum, summed = f.update(table, sum, summed, end), end
		if h.SetSize(end - pos); sum == h.CRC() && h.Framed() {
			f.searched += end - pos
			p := newPiece(pos, h)
			p.cause, p.mendable = BadLength, true
			return p, true
		}
		if end-pos > maxBelieved && f.logGoesOnAt(end, h) {
			limit = end
		}
	}
	f.searched += limit - pos
	return piece{}, false
}

// logGoesOnAt reports two consecutive batches whose offsets could come after h's.
func (f *framer) logGoesOnAt(pos int64, h batch.Batch) bool {
	p, ok := f.pieceAt(pos)
	next, nextOK := f.pieceAt(p.end())
	return ok && nextOK && p.first > h.LastOffset() && next.first == p.last+1 && next.last < f.segment.ceiling()
}

// possibleEnd is the next plausible header, or any place near the end of the
// data, where a torn header or preallocated zeros may follow a batch. It
// returns more than limit if there is none.
func (f *framer) possibleEnd(from, limit int64) int64 {
	const margin = 64
	near := f.zerosFrom() - margin
	if from < near {
		return f.nextHeader(from, min(near, limit+1))
	}
	if from > f.zerosFrom()+margin {
		return max(from, f.size)
	}
	return from
}

// badBytes measures damage that no single field explains.
func (f *framer) badBytes(pos int64, h batch.Batch) piece {
	claim := f.claimOf(pos, h)
	limit := f.size
	if claim.believed {
		limit = min(limit, claim.end)
	}
	end := f.resume(pos, limit, claim)
	p := piece{pos: pos, size: end - pos, cause: Garbage}
	switch {
	case claim.believed && end == claim.end:
		p.cause = BadCRC
	case f.allZeros(pos, end):
		p.cause = Zeros
	case claim.believed, p.size < batch.HeaderSize && end == f.size:
		p.cause = Torn
	}
	return p
}

// claim is what the header of a damaged batch says of its extent.
type claim struct {
	believed    bool
	confirmed   bool // another header, or the file's end, is where it says
	end         int64
	first, last int64
}

func (f *framer) claimOf(pos int64, h batch.Batch) claim {
	if !h.Framed() {
		return claim{}
	}
	c := claim{end: pos + h.Size(), first: h.BaseOffset(), last: h.LastOffset()}
	c.confirmed = c.end == f.size || c.end < f.size && f.header(c.end).Plausible()
	inRange := c.first >= f.segment.Base && c.first < f.segment.ceiling()
	c.believed = c.confirmed || h.Plausible() && inRange && h.Size() <= maxBelieved
	return c
}
