package logfix

import (
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// overlap is the end of a segment that reaches into the next one's offsets.
type overlap struct {
	position, length int64
	lastOffset       int64
	// unrepeated holds those of its spans that no later segment has.
	unrepeated map[fingerprint]bool
}

// dropOverlaps cuts off the end of a segment if the later ones hold the same batches.
func dropOverlaps(l *draftLog) error {
	for _, f := range l.Found(verify.SegmentOverlap) {
		s := l.segmentAt(plan.OffsetInName(f.Path))
		if !l.Selects(s.Base) {
			continue
		}
		o, err := overlapOf(l, s)
		if err != nil {
			return err
		}
		if len(o.unrepeated) > 0 {
			l.Add(plan.Leave, f.Path, "the later segments lack %s of those that overlap them, or hold other records at those offsets", text.Count(len(o.unrepeated), "batch")).
				Note("Look at both with 'kafsck dump-log', and move the wrong segment's files out of the folder.")
			continue
		}
		l.Add(plan.DropDuplicate, f.Path, "drop its batches from offset %d on, which the later segments hold too", s.NextBase)
		l.MarkMoved(s.Base)
		if err := l.Draft.Changes.Edit(f.Path, []overlay.Edit{{At: o.position, Length: o.length}}); err != nil {
			return err
		}
	}
	return nil
}

func overlapOf(l *draftLog, s logdir.Segment) (overlap, error) {
	o := overlap{position: -1, unrepeated: map[fingerprint]bool{}}
	err := Scan(l.view, s, func(span *segment.Scanner) error {
		switch {
		case span.Readable() && span.Batch.LastOffset() >= s.NextBase:
			o.unrepeated[fingerprintOf(span.Batch)], o.lastOffset = true, span.Batch.LastOffset()
			if o.position < 0 {
				o.position = span.Position
			}
		case o.position >= 0:
			o.unrepeated[fingerprint{base: -span.Position}] = true
		}
		o.length = span.End() - o.position
		return nil
	})
	for _, later := range l.view.Segments[slices.Index(l.view.Segments, s)+1:] {
		if err == nil && later.Base <= o.lastOffset {
			err = Scan(l.view, later, func(span *segment.Scanner) error {
				if span.Readable() {
					delete(o.unrepeated, fingerprintOf(span.Batch))
				}
				return nil
			})
		}
	}
	return o, err
}
