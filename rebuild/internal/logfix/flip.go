package logfix

import (
	"cmp"
	"io"
	"math/bits"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
)

// flip is one bit whose correction makes a batch valid and decodable.
type flip struct {
	path   string
	at     int64 // in the file
	mask   byte
	mended byte
	header batch.Batch
}

// flipBits corrects single bits, where that is accepted, and otherwise notes them in their ranges.
func flipBits(l *draftLog, ranges []*damagedRange) error {
	for _, r := range ranges {
		r.flips = nil
		for _, span := range r.spans {
			found, err := findFlip(l, r, span)
			if err != nil {
				return err
			}
			if found == nil {
				continue
			}
			if r.flips = append(r.flips, *found); l.Accepts(plan.BitFlip) {
				found.addStep(&l.Steps)
				l.replace(r.in, found.at, 1, overlay.Literal([]byte{found.mended}))
			}
		}
	}
	return nil
}

func (f flip) offsets() string { return text.Offsets(f.header.BaseOffset(), f.header.LastOffset()) }

func (f flip) addStep(steps *plan.Steps) *plan.Step {
	odds := (1 << 32) / (8 * f.header.Size())
	return steps.AddRisky(plan.FlipBit, f.path, []plan.Risk{plan.BitFlip}, "correct bit %d of byte %d, which saves %s", bits.TrailingZeros8(f.mask), f.at, f.offsets()).
		Note("The CRC then holds and every record decodes. The odds that other damage passes for this are 1 in %s.", text.Number(odds))
}

func findFlip(l *draftLog, r *damagedRange, span segment.Span) (*flip, error) {
	if span.Cause != segment.BadCRC || span.Batch == nil || uint8(span.Batch.Magic()) > 2 || span.Length > cmp.Or(l.decoder.Limit, batch.DefaultLimit) {
		return nil, nil
	}
	b := make(batch.Batch, span.Length)
	if _, err := io.ReadFull(io.NewSectionReader(l.file(r.in.path), span.Position, span.Length), b); err != nil {
		return nil, err
	}
	at, mask, ok := b.FlippedBit()
	if !ok {
		return nil, nil
	}
	b[at] ^= mask
	inOrder := b.BaseOffset() >= r.first && (r.atLogEnd() || b.LastOffset() <= r.last)
	if !b.Plausible() || !b.Valid() || !inOrder || l.decoder.Each(b, func(*batch.Record) bool { return true }) != nil {
		return nil, nil
	}
	return &flip{path: r.in.path, at: span.Position + int64(at), mask: mask, mended: b[at], header: headerOf(b)}, nil
}
