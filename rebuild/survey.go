package rebuild

import (
	"bytes"
	"cmp"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

type scanner = segment.Scanner

// scan visits a segment's spans. End is as in segment.Segment.
func scan(p *logdir.Partition, s logdir.Segment, end int64, visit func(*scanner) error) error {
	open, err := p.Open(s)
	if err != nil {
		return err
	}
	defer open.Close()
	if s.NextBase == 0 {
		open.End = end
	}
	spans := open.Scan()
	defer spans.Close()
	for err == nil && spans.Next() {
		err = visit(spans)
	}
	if err = cmp.Or(err, spans.Err()); err != nil {
		return fmt.Errorf("%s: %w", open.Path, err)
	}
	return nil
}

// survey is one segment of the draft.
type survey struct {
	logdir.Segment
	path string
	size int64
	// first and last are the headers of its outermost good batches, or nil.
	first, last batch.Batch
	firstOffset int64
	holes       []*hole
	// wrongEpochs are readable batches whose epoch can be mended.
	wrongEpochs []segment.Span
	// The offsets in the last entries of its old indexes, or -1.
	offsetsReach, timesReach int64
}

func (l *logRepair) readReach(s *survey) error {
	open, err := l.drafted().Open(s.Segment, logdir.OffsetIndex, logdir.TimeIndex)
	if err != nil {
		return err
	}
	defer open.Close()
	last := func(f *index.File) int64 {
		if f == nil || f.Len() == 0 {
			return -1
		}
		offset := f.At(f.Len() - 1).Offset
		err = cmp.Or(err, f.Err())
		return offset
	}
	s.offsetsReach, s.timesReach = last(open.Offsets), last(open.Times)
	return err
}

func headerOf(b batch.Batch) batch.Batch { return bytes.Clone(b[:min(len(b), batch.HeaderSize)]) }

// surveyOf scans a segment, or returns the last scan if it has not been edited since.
func (l *logRepair) surveyOf(i int) (*survey, error) {
	if s := l.surveys[l.segments[i].Base]; s != nil {
		return s, nil
	}
	s := &survey{Segment: l.segments[i], path: l.partition.File(l.segments[i].Name(logdir.Log))}
	var open *hole
	var last [batch.HeaderSize]byte
	next, gaps := s.Base, l.gapsIn[s.Base]
	err := scan(l.drafted(), s.Segment, l.log.Acknowledged, func(span *scanner) error {
		s.size = span.End()
		undecodable := span.Readable() && len(l.undecodable) > 0 && l.undecodable[span.Batch.LastOffset()]
		if !span.Readable() || undecodable {
			if open == nil {
				open = s.newHole(span.Position, next)
			}
			open.add(span.Span, undecodable)
			return nil
		}
		b := span.Batch
		if open == nil && gaps && b.BaseOffset() > next && !b.Wrapper() {
			open = s.newHole(span.Position, next)
		}
		if open != nil || s.first == nil {
			first := l.firstOffsetOf(span)
			if s.first == nil {
				s.first, s.firstOffset = headerOf(b), first
			}
			if open != nil {
				open.after, open.next, open.last, open = headerOf(b), first, first-1, nil
			}
		}
		if span.Mended != nil {
			s.wrongEpochs = append(s.wrongEpochs, segment.Span{Position: span.Position, Cause: span.Cause, Batch: headerOf(b), Mended: bytes.Clone(span.Mended)})
		}
		s.last, next = last[:copy(last[:], b)], b.LastOffset()+1
		return nil
	})
	if err = cmp.Or(err, l.readReach(s)); err != nil {
		return nil, err
	}
	if open != nil {
		open.last = l.endOf(s) - 1
	} else {
		l.findLostEnd(s, next)
	}
	l.surveys[s.Base] = s
	return s, nil
}

// findLostEnd adds a hole for the offsets that a segment lacks after its last batch.
func (l *logRepair) findLostEnd(s *survey, next int64) {
	h := &hole{in: s, position: s.size, first: next, last: l.endOf(s) - 1, before: bytes.Clone(s.last), next: -1}
	_, orphaned := l.firstOrphan(h)
	named := orphaned || h.indexed()
	if s.NextBase > 0 {
		h.fresh = named
	} else {
		// One file alone may just be wrong.
		checkpointed, snapshotted := l.log.Acknowledged > next, l.newestSnapshot() > next
		h.fresh = checkpointed && snapshotted || named && (checkpointed || snapshotted)
	}
	if h.losesOffsets() && (h.fresh || s.NextBase > 0 && (l.gapsIn[s.Base] || len(l.Donors) > 0 && !l.log.Compacted)) {
		s.holes = append(s.holes, h)
	}
}

func (s *survey) newHole(position, first int64) *hole {
	h := &hole{in: s, position: position, first: first, before: bytes.Clone(s.last), next: -1}
	s.holes = append(s.holes, h)
	return h
}

// firstOffsetOf decodes a compressed message of magic 0 or 1, which stores only its last offset.
func (l *logRepair) firstOffsetOf(span *scanner) int64 {
	if whole, err := span.Whole(l.Read.MaxBatchBytes); span.Batch.Wrapper() && err == nil {
		return l.decoder.FirstOffset(whole)
	}
	return span.Batch.BaseOffset()
}

// endOf is where the segment's offsets are known to have ended.
func (l *logRepair) endOf(s *survey) int64 {
	if s.NextBase > 0 {
		return s.NextBase
	}
	end := max(l.log.Acknowledged, l.newestSnapshot())
	if len(s.holes) == 0 || s.holes[len(s.holes)-1].after != nil {
		return end
	}
	// The checkpoints lag behind a crash, and a whole batch was most likely acknowledged.
	h := s.holes[len(s.holes)-1]
	next := h.first
	for _, span := range h.spans {
		b := span.Batch
		whole := span.Cause == segment.BadCRC || span.Readable()
		if !whole || !b.Plausible() || b.BaseOffset() != next || b.LastOffset()-b.BaseOffset() >= max(int64(b.Count()), 1) {
			break
		}
		next = b.LastOffset() + 1
	}
	if l.clean && end > h.first {
		return end
	}
	return max(end, next)
}

// holes surveys the damaged segments, and finds the neighbours that lie in other ones.
func (l *logRepair) holes() (all []*hole, err error) {
	for i, segment := range l.segments {
		if !l.damaged[segment.Base] {
			continue
		}
		s, err := l.surveyOf(i)
		if err != nil {
			return nil, err
		}
		for _, h := range s.holes {
			if err := l.findNeighbours(h, i); err != nil {
				return nil, err
			}
		}
		all = append(all, s.holes...)
	}
	return all, nil
}

func (l *logRepair) findNeighbours(h *hole, at int) error {
	for i := at - 1; i >= 0 && h.before == nil; i-- {
		s, err := l.surveyOf(i)
		if err != nil {
			return err
		}
		h.before = s.last
	}
	for i := at + 1; i < len(l.segments) && h.after == nil; i++ {
		s, err := l.surveyOf(i)
		if err != nil {
			return err
		}
		if h.after = s.first; s.first != nil {
			h.next = s.firstOffset
		}
	}
	return nil
}
