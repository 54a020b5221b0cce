package rebuild

import (
	"cmp"
	"hash/crc32"
	"io"
	"math/bits"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
)

// flip is one bit whose correction makes a batch valid and decodable.
type flip struct {
	span   segment.Span
	at     int64 // in the file
	mask   byte
	mended byte
	header batch.Batch
}

// flip corrects single bits, where that is accepted, and otherwise notes them in their holes.
func (l *logRepair) flip(holes []*hole) error {
	for _, h := range holes {
		h.flips = nil
		for _, span := range h.spans {
			found, err := l.findFlip(h, span)
			if err != nil {
				return err
			}
			if found == nil {
				continue
			}
			if h.flips = append(h.flips, *found); l.accepts(BitFlip) {
				l.flipStep(h, *found)
				l.replace(h.in, found.at, 1, overlay.Literal([]byte{found.mended}))
			}
		}
	}
	return nil
}

func (l *logRepair) flipStep(h *hole, f flip) *Step {
	odds := (1 << 32) / (8 * f.span.Length)
	return l.riskyStep(flipBit, h.in.path, []Risk{BitFlip}, "correct bit %d of byte %d, which saves %s", bits.TrailingZeros8(f.mask), f.at,
		text.Offsets(f.header.BaseOffset(), f.header.LastOffset())).
		note("The CRC then holds and every record decodes. The odds that other damage passes for this are 1 in %s.", text.Number(odds))
}

func (l *logRepair) findFlip(h *hole, span segment.Span) (*flip, error) {
	if span.Cause != segment.BadCRC || span.Batch == nil || uint8(span.Batch.Magic()) > 2 || span.Length > cmp.Or(l.Read.MaxBatchBytes, batch.DefaultLimit) {
		return nil, nil
	}
	b := make(batch.Batch, span.Length)
	if _, err := io.ReadFull(io.NewSectionReader(overlay.FileAt{FS: l.changes, Path: h.in.path}, span.Position, span.Length), b); err != nil {
		return nil, err
	}
	at, mask, ok := flippedBit(b)
	if !ok {
		return nil, nil
	}
	b[at] ^= mask
	inOrder := b.BaseOffset() >= h.first && (h.atLogEnd() || b.LastOffset() <= h.last)
	if !b.Plausible() || !b.Valid() || !inOrder || l.decoder.Each(b, func(*batch.Record) bool { return true }) != nil {
		return nil, nil
	}
	return &flip{span: span, at: span.Position + int64(at), mask: mask, mended: b[at], header: headerOf(b)}, nil
}

// flippedBit finds, in linear time, the one bit that explains a failed CRC. A
// CRC is linear, so the two sums differ by the CRC of that bit alone, which
// depends only on how far the bit is from the end.
func flippedBit(b batch.Batch) (at int, mask byte, ok bool) {
	table, from := b.Checksum()
	difference := crc32.Checksum(b[from:], table) ^ b.CRC()
	if bits.OnesCount32(difference) == 1 {
		// The stored CRC itself, which stands just before what it covers.
		bit := bits.TrailingZeros32(difference)
		return from - 1 - bit/8, 1 << (bit % 8), true
	}
	polynomial := table[0x80]
	effect := polynomial // of the last bit
	for at = len(b) - 1; at >= from; at-- {
		for mask = 0x80; mask != 0; mask >>= 1 {
			if effect == difference {
				return at, mask, true
			}
			effect = effect>>1 ^ polynomial&-(effect&1)
		}
	}
	return 0, 0, false
}
