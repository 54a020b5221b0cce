package segment

import (
	"fmt"
	"slices"
	"syscall"

	"kafsck/format/batch"
)

// lookahead is how many headers must agree with a jump in offset or epoch
// before it is believed, since no CRC covers those fields.
const lookahead = 32

// Scanner yields spans that tile a file. A batch that continues the one before
// it costs one CRC. Anything else is settled by examining what follows.
type Scanner struct {
	// Span is the current span.
	Span

	source
	predecessor
	framer framer
	ahead  readAhead

	orderedUntil int64   // batches that start before this are known to be in order
	settled      []piece // spans that have been examined, but not yet yielded
	mended       [batch.HeaderSize]byte
}

// predecessor is what the last readable batch leaves for the next one to follow.
type predecessor struct {
	lastOffset int64
	lastEpoch  int32
	adjacent   bool // no bad bytes have come since
}

// Scan starts at the file's first byte.
func (s Segment) Scan() *Scanner {
	scanner := &Scanner{
		source:      source{r: s.Log, size: s.Size, segment: s, dataEnd: -1},
		predecessor: predecessor{lastOffset: s.Base - 1, lastEpoch: -1, adjacent: true},
	}
	scanner.framer.source = &scanner.source
	if s.Salvage {
		scanner.sectors.File = s.Log
	}
	return scanner
}

// Close gives the scanner's buffers back for reuse. It does not close the file.
func (s *Scanner) Close() {
	s.ahead.stop()
	s.main.release()
	s.side.release()
}

// Err is the I/O error that ended the scan. Damage is never an error.
func (s *Scanner) Err() error { return s.err }

// Next steps to the next span, and returns false at the end or on an error.
func (s *Scanner) Next() bool {
	pos := s.End()
	if pos >= s.size || s.err != nil {
		return false
	}
	if len(s.settled) == 0 {
		if s.Cause == Good && s.stepAhead(pos) {
			return true
		}
		if b := s.goodBatch(pos); b != nil {
			// Field by field: copying a whole Span in stalls the processor on small batches.
			s.Position, s.Length, s.Cause, s.Batch, s.Mended, s.Remains = pos, b.Size(), Good, b, nil, Remains{}
			s.follow(b)
			return s.err == nil
		}
		s.examine(pos)
	}
	if s.err == nil {
		s.take(s.settled[0])
		s.settled = s.settled[1:]
	}
	return s.err == nil
}

// Whole returns all the bytes of a span that has a Batch. It refuses more than
// limit bytes, or batch.DefaultLimit if limit is 0.
func (s *Scanner) Whole(limit int64) (batch.Batch, error) {
	if limit == 0 {
		limit = batch.DefaultLimit
	}
	if s.Length > limit {
		return nil, fmt.Errorf("%w: it is %d bytes long, more than %d", batch.ErrTooLarge, s.Length, limit)
	}
	if int64(len(s.Batch)) < s.Length {
		s.Batch = s.view(s.Position, s.Length)[:s.Length]
		if s.sectors.touches(s.Position, s.End()) {
			return nil, fmt.Errorf("a sector that was read a moment ago has failed: %w", syscall.EIO)
		}
	}
	return s.Batch, s.err
}

// FirstOffset is where a readable batch's offsets begin. A wrapper is decoded
// for that, within a limit as for Whole, or else stands for its last offset.
func (s *Scanner) FirstOffset(limit int64) int64 {
	if s.Batch.Wrapper() {
		if whole, err := s.Whole(limit); err == nil {
			return (&batch.Decoder{Limit: limit}).FirstOffset(whole)
		}
	}
	return s.Batch.BaseOffset()
}

// goodBatch returns the batch at pos if it is intact and in order.
func (s *Scanner) goodBatch(pos int64) batch.Batch {
	var b batch.Batch
	if s.ahead.idle != nil {
		b = s.batchAhead(pos)
	}
	if b == nil {
		if b = s.intactBatch(pos); b == nil {
			return nil
		}
	}
	continues := b.BaseOffset() == s.lastOffset+1 && b.LeaderEpoch() == s.lastEpoch && b.LastOffset() > s.lastOffset
	if splitsHeader(pos) && s.jumpsAfter(pos, b) || pos == 0 && s.firstPageBreaks(b.Size()) {
		return nil
	}
	if continues || pos < s.orderedUntil || s.jumpIsInOrder(pos) {
		return b
	}
	return nil
}

// jumpsAfter reports a seam that may lie in a batch's own header.
func (s *Scanner) jumpsAfter(pos int64, b batch.Batch) bool {
	p := newPiece(pos, b)
	next := s.ahead.header(p.end())
	if next == nil {
		next = s.header(p.end())
	}
	return next.Framed() && splitsAtSector(p, newPiece(p.end(), next))
}

// firstPageBreaks reports a broken batch at the end of the first page, given where the
// first batch ends. The page may then be foreign, so none of it may be yielded unexamined.
func (s *source) firstPageBreaks(pos int64) bool {
	for pos < min(pageSize, s.size) {
		p, ok := s.pieceAt(pos)
		if !ok {
			return true
		}
		if p.end() > pageSize {
			return !s.intact(pos, slices.Clone(s.header(pos)))
		}
		pos = p.end()
	}
	return false
}

func (s *Scanner) intactBatch(pos int64) batch.Batch {
	b := batch.Batch(s.view(pos, batch.HeaderSize))
	if !b.Framed() || uint8(b.Magic()) > 2 || b.Size() > s.size-pos {
		return nil
	}
	if size := b.Size(); size <= int64(len(b)) || size <= maxHeld {
		if size > int64(len(b)) {
			b = s.view(pos, size)
		}
		if b = b[:size]; !b.Valid() || s.sectors.touches(pos, pos+size) {
			return nil
		}
	} else if b = b[:batch.HeaderSize]; !s.intact(pos, b) {
		return nil
	}
	return b
}

// jumpIsInOrder walks twice the lookahead, so that a compacted log, which jumps
// at every batch, needs one walk for many of them.
func (s *Scanner) jumpIsInOrder(pos int64) bool {
	last, epoch, size, halfway := s.lastOffset, s.lastEpoch, s.Length, s.size
	for i := 0; i < 2*lookahead && pos < s.size; i++ {
		h := s.header(pos)
		if !h.Framed() || h.Size() > s.size-pos {
			return false
		}
		p := newPiece(pos, h)
		if !p.follows(last, epoch) || p.last >= s.segment.ceiling() && last < s.segment.ceiling() || s.overshootsEnd(p, last) {
			return false
		}
		// Among batches of one size, a page from elsewhere breaks no CRC.
		if pos%pageSize < p.size && p.size == size && splitsAtSector(piece{pos: pos - size, size: size, last: last, epoch: epoch}, p) && s.continuesAt(p.end(), p) {
			return false
		}
		if size = p.size; i == lookahead {
			halfway = pos
		}
		last, epoch, pos = p.last, max(epoch, p.epoch), p.end()
	}
	s.orderedUntil = halfway
	return true
}

func (s *Scanner) follow(b batch.Batch) {
	s.lastOffset, s.adjacent = b.LastOffset(), true
	if b.LeaderEpoch() > s.lastEpoch {
		s.beginEpoch()
	}
}

// beginEpoch follows the current batch into its epoch, if that is believable.
func (s *Scanner) beginEpoch() {
	if s.segment.Evidence != nil {
		s.segment.judgeEpoch(&s.Span, s.lastEpoch, epochOf(s.header(s.End())))
	}
	if s.Cause == Good {
		s.lastEpoch = s.Batch.LeaderEpoch()
	}
}

// take makes a settled piece the current span.
func (s *Scanner) take(p piece) {
	var b batch.Batch
	if n := min(p.size, maxHeld); p.cause <= Torn {
		b = s.view(p.pos, n)[:n]
	}
	s.Span = Span{Position: p.pos, Length: p.size, Cause: p.cause, Remains: Remains{Foreign: p.foreign}}
	if p.doubtful {
		s.Doubtful = 1
	}
	if s.UnreadableBytes = s.sectors.unreadableIn(p.pos, p.end()); s.UnreadableBytes > 0 {
		s.Cause = Unreadable
	}
	if s.adjacent = false; s.Cause > Torn {
		return
	}
	if b.Framed() {
		s.Batch = b
	}
	if p.cause <= BadEpoch && (s.Batch == nil || b.Size() != p.size || b.LastOffset() != p.last) {
		if s.err == nil {
			s.err = fmt.Errorf("at byte %d: %w", p.pos, ErrChanged)
		}
		return
	}
	if p.mendable {
		s.Mended = p.mend(s.mended[:copy(s.mended[:], b)])
	}
	switch p.cause {
	case Good:
		s.follow(b)
	case BadEpoch:
		s.lastOffset, s.adjacent = p.last, true
	case BadLength, BadMagic:
		s.lastOffset, s.adjacent = p.last, true
	}
}
