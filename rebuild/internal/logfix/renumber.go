package logfix

import (
	"bytes"
	"math"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// renumber proves the offsets that the scanner cannot. A compressed message of
// magic 0 or 1 stores only its last offset, so a wrong one may get its neighbour
// blamed, and only the count of its records tells which of them is right.
func renumber(l *draftLog, f *finder, ranges []*damagedRange) error {
	for _, r := range ranges {
		if r.length > 0 && r.only(segment.Good, segment.BadOffset) {
			f.misnumbered[r.in.Base] = true
		}
	}
	defer clear(f.misnumbered)
	for _, s := range f.damagedScans() {
		if f.misnumbered[s.Base] {
			if err := renumberSegment(l, s, f.endOf(s)); err != nil {
				return err
			}
		}
	}
	return nil
}

// renumberSegment moves each batch that just fills the room between its two neighbours, or before the segment's end.
func renumberSegment(l *draftLog, s *segmentScan, endOffset int64) error {
	var suspect *segment.Span // the batch before, if it does not follow its own predecessor
	next := s.Base
	err := Scan(l.view, s.Segment, func(span *segment.Scanner) error {
		width, known := widthOf(span, &l.decoder)
		if !known {
			suspect, next = nil, -1
			return nil
		}
		b := span.Batch
		first := b.LastOffset() - width + 1
		if suspect != nil && suspect.Mended.LastOffset()+1 == first {
			moveBatch(l, s, *suspect, b)
			next = first
		}
		if suspect = nil; next >= 0 && first != next && b.Magic() < 2 {
			suspect = &segment.Span{Position: span.Position, Batch: headerOf(b), Mended: headerOf(b)}
			suspect.Mended.SetBaseOffset(b.BaseOffset() - first + next)
		}
		next = b.LastOffset() + 1
		return nil
	})
	if err == nil && suspect != nil && suspect.Position+suspect.Batch.Size() == s.size && suspect.Mended.LastOffset()+1 == endOffset {
		moveBatch(l, s, *suspect, suspect.Batch)
	}
	return err
}

func moveBatch(l *draftLog, s *segmentScan, span segment.Span, following batch.Batch) {
	mendHeader(l, s, span)
	delete(l.undecodable, span.Batch.LastOffset())
	delete(l.undecodable, following.LastOffset())
}

// widthOf is how many offsets an intact batch takes, if no record is missing from it.
func widthOf(span *segment.Scanner, decoder *batch.Decoder) (width int64, known bool) {
	if !span.Readable() && span.Cause != segment.BadOffset || span.Batch == nil || span.Batch.Size() != span.Length || span.Foreign+span.Doubtful > 0 {
		return 0, false
	}
	if !span.Batch.Wrapper() {
		return span.Batch.LastOffset() - span.Batch.BaseOffset() + 1, true
	}
	whole, err := span.Whole(decoder.Limit)
	if err != nil {
		return 0, false
	}
	whole = bytes.Clone(whole)
	whole.SetBaseOffset(math.MaxInt64 / 2) // its records must not lie above it
	err = decoder.Each(whole, func(*batch.Record) bool { width++; return true })
	return width, err == nil
}
