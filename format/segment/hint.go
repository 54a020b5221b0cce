package segment

import (
	"fmt"
	"math"

	"kafsck/format/batch"
	"kafsck/format/index"
)

// maxChecked bounds the entries that a Seeker remembers.
const maxChecked = 4096

// start is a batch at which a scan may begin.
type start struct {
	piece
	epochBefore int32
}

// check returns the batch that an .index entry points at, if that is intact and agrees with it.
func (k *Seeker) check(s *Scanner, slot int, entry index.Entry) (start, error) {
	if at, ok := k.checked[entry]; ok {
		return at, nil
	}
	if err := k.misplaced(slot); err != nil {
		return start{}, err
	}
	var copied [batch.HeaderSize]byte
	p, ok := s.pieceAt(entry.Position)
	ok = ok && p.first >= k.Base && (p.first <= entry.Offset || p.wrapper)
	if !ok || !k.reached(s, slot) || !s.intact(p.pos, append(copied[:0], s.header(p.pos)...)) {
		return start{}, fmt.Errorf("entry %d: no run of good batches leads to offset %d at position %d", slot+1, entry.Offset, entry.Position)
	}
	if k.checked == nil || len(k.checked) >= maxChecked {
		k.checked = map[index.Entry]start{}
	}
	k.checked[entry] = start{p, s.epochBefore(p)}
	return k.checked[entry], nil
}

// damageExplains reports an entry that failed its check only because it points
// into bad bytes, or at its batch behind some.
func (k *Seeker) damageExplains(entry index.Entry) bool {
	if k.outside(entry) {
		return false
	}
	c := k.fromMark(func(m mark) bool { return m.position > entry.Position })
	defer c.Close()
	for c.Next() {
		if c.End() > entry.Position {
			atBatch := c.Readable() && c.Position == entry.Position && (c.Batch.BaseOffset() <= entry.Offset || c.Batch.Wrapper())
			return !c.Readable() || atBatch && c.MaxTimestamp == math.MaxInt64
		}
	}
	return false
}

// misplaced reports an entry that cannot be right, whatever the log holds.
func (k *Seeker) misplaced(slot int) error {
	entry := k.Offsets.At(slot)
	if k.outside(entry) {
		return fmt.Errorf("entry %d: offset %d at position %d is outside the segment", slot+1, entry.Offset, entry.Position)
	}
	return nil
}

func (k *Seeker) outside(entry index.Entry) bool {
	return entry.Position < 0 || entry.Position >= k.Size || entry.Offset < k.Base || entry.Offset >= k.ceiling()
}

// reached reports whether headers lead to an entry from position 0, or from
// earlier entries over a long run. A valid CRC is not enough, as a record's
// value can hold batches.
func (k *Seeker) reached(s *Scanner, slot int) bool {
	to := k.Offsets.At(slot).Position
	for run := 0; run < lookahead && to > 0; slot-- {
		var before index.Entry
		if slot > 0 {
			before = k.Offsets.At(slot - 1)
		}
		batches := s.walk(before.Position, to)
		if _, known := k.checked[before]; batches == 0 || known {
			return batches > 0
		}
		run, to = run+batches, before.Position
	}
	return true
}

// walk counts the batches from one position up to another. It returns 0 unless
// their headers lead exactly there, in order.
func (s *source) walk(from, to int64) (batches int) {
	p, ok := s.pieceAt(from)
	for ; ok && p.pos < to; batches++ {
		last := p.last
		p, ok = s.pieceAt(p.end())
		ok = ok && p.first > last
	}
	if !ok || p.pos != to {
		return 0
	}
	return batches
}

// epochBefore is the epoch with which a scan takes p for a continuation, and so
// does not look far ahead. It is -1 if the next batch puts p's in doubt.
func (s *source) epochBefore(p piece) int32 {
	next, ok := s.pieceAt(p.end())
	if ok && next.epoch < p.epoch || s.segment.Evidence != nil && (!ok || next.epoch != p.epoch) {
		return -1
	}
	return max(p.epoch, -1)
}
