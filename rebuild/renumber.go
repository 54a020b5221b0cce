package rebuild

import (
	"bytes"
	"math"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// renumber proves the offsets that the scanner cannot. A compressed message of
// magic 0 or 1 stores only its last offset, so a wrong one may get its neighbour
// blamed, and only the count of its records tells which of them is right.
func (l *logRepair) renumber(holes []*hole) error {
	for _, h := range holes {
		if h.length > 0 && h.only(segment.Good, segment.BadOffset) {
			l.misnumbered[h.in.Base] = true
		}
	}
	defer clear(l.misnumbered)
	for _, each := range l.segments {
		if s := l.surveys[each.Base]; s != nil && l.misnumbered[s.Base] {
			if err := l.renumberSegment(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// renumberSegment moves each batch that just fills the room between its two neighbours.
func (l *logRepair) renumberSegment(s *survey) error {
	var suspect *segment.Span // the batch before, if it does not follow its own predecessor
	next := s.Base
	err := scan(l.drafted(), s.Segment, l.log.Acknowledged, func(span *scanner) error {
		width, known := l.widthOf(span)
		if !known {
			suspect, next = nil, -1
			return nil
		}
		b := span.Batch
		first := b.LastOffset() - width + 1
		if suspect != nil && suspect.Mended.LastOffset()+1 == first {
			l.move(s, *suspect, b)
			next = first
		}
		if suspect = nil; next >= 0 && first != next {
			suspect = &segment.Span{Position: span.Position, Batch: headerOf(b), Mended: headerOf(b)}
			suspect.Mended.SetBaseOffset(b.BaseOffset() - first + next)
		}
		next = b.LastOffset() + 1
		return nil
	})
	if err == nil && suspect != nil && suspect.Position+suspect.Batch.Size() == s.size && suspect.Mended.LastOffset()+1 == l.endOf(s) {
		l.move(s, *suspect, suspect.Batch)
	}
	return err
}

func (l *logRepair) move(s *survey, span segment.Span, following batch.Batch) {
	l.mendHeader(s, span)
	delete(l.undecodable, span.Batch.LastOffset())
	delete(l.undecodable, following.LastOffset())
}

// widthOf is how many offsets an intact batch takes, if no record is missing from it.
func (l *logRepair) widthOf(span *scanner) (width int64, known bool) {
	if !span.Readable() && span.Cause != segment.BadOffset || span.Batch == nil || span.Batch.Size() != span.Length {
		return 0, false
	}
	if !span.Batch.Wrapper() {
		return span.Batch.LastOffset() - span.Batch.BaseOffset() + 1, true
	}
	whole, err := span.Whole(l.Read.MaxBatchBytes)
	if err != nil {
		return 0, false
	}
	whole = bytes.Clone(whole)
	whole.SetBaseOffset(math.MaxInt64 / 2) // its records must not lie above it
	err = l.decoder.Each(whole, func(*batch.Record) bool { width++; return true })
	return width, err == nil
}
