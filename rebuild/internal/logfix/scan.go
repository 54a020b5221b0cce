package logfix

import (
	"bytes"
	"cmp"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// segmentScan is one segment of the draft.
type segmentScan struct {
	logdir.Segment
	path string
	size int64
	// first and last are the headers of its outermost good batches, or nil.
	first, last batch.Batch
	// firstOffset is first's, and nextOffset follows last.
	firstOffset, nextOffset int64
	ranges                  []*damagedRange
	// wrongEpochs are readable batches whose epoch can be mended.
	wrongEpochs []segment.Span
	// The offsets in the last entries of its old .index and .timeindex, or -1.
	lastIndexed, lastTimeIndexed int64

	// unclosed is the range that no good batch has followed yet, or nil.
	unclosed *damagedRange
}

// scanSegment finds the bad bytes and, if asked to, the offsets that are missing between batches.
// Of the first soundBytes, which are known to be good batches, it reads only both ends.
func scanSegment(l *draftLog, which logdir.Segment, withGaps bool, soundBytes int64) (*segmentScan, error) {
	open, err := l.view.Open(which, logdir.OffsetIndex, logdir.TimeIndex)
	if err != nil {
		return nil, err
	}
	defer open.Close()
	s := &segmentScan{Segment: which, path: open.Path, size: open.Size, nextOffset: which.Base}
	takeThen := func(result error) func(*segment.Scanner) error {
		return func(span *segment.Scanner) error {
			s.take(l, span, withGaps)
			return result
		}
	}
	spans := open.Scan()
	if soundBytes > 0 {
		err = visitSpans(open.Path, spans, takeThen(errEnough))
		spans = (&segment.Seeker{Segment: open.Segment, Offsets: open.Offsets}).FromPosition(soundBytes - 1).Scanner
	}
	spans.ReadAhead(func() bool { return l.mayReadAhead })
	if err = cmp.Or(err, visitSpans(open.Path, spans, takeThen(nil))); err != nil {
		return nil, err
	}
	var offsetsErr, timesErr error
	s.lastIndexed, offsetsErr = lastOffsetIn(open.Offsets)
	s.lastTimeIndexed, timesErr = lastOffsetIn(open.Times)
	return s, cmp.Or(offsetsErr, timesErr, s.judgeTail(open.Segment))
}

func (s *segmentScan) take(l *draftLog, span *segment.Scanner, withGaps bool) {
	if undecodable := span.Readable() && len(l.undecodable) > 0 && l.undecodable[span.Batch.LastOffset()]; undecodable || !span.Readable() {
		bad := span.Span
		if bad.Foreign > 0 {
			bad.Batch = nil // its offsets and its producer are not this log's
		}
		s.openRange(span.Position).add(bad, undecodable)
		return
	}
	if withGaps && span.Batch.BaseOffset() > s.nextOffset && !span.Batch.Wrapper() {
		s.openRange(span.Position)
	}
	s.addGood(span, l.decoder.Limit)
}

func (s *segmentScan) openRange(position int64) *damagedRange {
	if s.unclosed == nil {
		s.unclosed = s.rangeAt(position)
		s.ranges = append(s.ranges, s.unclosed)
	}
	return s.unclosed
}

// rangeAt is a range that begins after the latest good batch.
func (s *segmentScan) rangeAt(position int64) *damagedRange {
	return &damagedRange{in: s, position: position, first: s.nextOffset, before: bytes.Clone(s.last), next: -1}
}

func (s *segmentScan) addGood(span *segment.Scanner, maxBatchBytes int64) {
	b := span.Batch
	if s.first == nil {
		s.first, s.firstOffset = headerOf(b), span.FirstOffset(maxBatchBytes)
	}
	if r := s.unclosed; r != nil {
		r.after, r.next, s.unclosed = headerOf(b), span.FirstOffset(maxBatchBytes), nil
		r.last = r.next - 1
	}
	if span.Mended != nil {
		s.wrongEpochs = append(s.wrongEpochs, segment.Span{Position: span.Position, Cause: span.Cause, Batch: headerOf(b), Mended: bytes.Clone(span.Mended)})
	}
	s.last, s.nextOffset = append(s.last[:0], b[:min(len(b), batch.HeaderSize)]...), b.LastOffset()+1
}

func (s *segmentScan) judgeTail(file segment.Segment) error {
	r := s.unclosed
	if r == nil || r.undecodable || s.NextBase != 0 {
		return nil
	}
	cause, err := r.stretch.Cause(file)
	if r.only(segment.Torn, segment.Zeros) {
		cause = segment.Torn
	}
	r.crashTail = r.stretch.Tail(file, cause, r.first-1) != segment.NoTail
	return err
}

func lastOffsetIn(f *index.File) (int64, error) {
	if f == nil || f.Len() == 0 {
		return -1, nil
	}
	offset := f.At(f.Len() - 1).Offset
	return offset, f.Err()
}
