package segment

import (
	"fmt"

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

// check returns the batch that an .index entry points at. A valid CRC is not
// enough, as a record's value can hold batches: the headers must also lead to
// it from the entry before, and on from it.
func (k *Seeker) check(s *Scanner, slot int, entry index.Entry) (start, error) {
	if at, ok := k.checked[entry]; ok {
		return at, nil
	}
	if err := k.misplaced(slot); err != nil {
		return start{}, err
	}
	var from int64
	if slot > 0 {
		from = k.Offsets.At(slot - 1).Position
	}
	var copied [batch.HeaderSize]byte
	p, ok := s.walkTo(from, entry.Position)
	if !ok || p.first < k.Base || p.first > entry.Offset && !p.wrapper || !s.intact(p.pos, append(copied[:0], s.header(p.pos)...)) || !s.leadsOn(p) {
		return start{}, fmt.Errorf("entry %d: position %d is not in a good run of batches at offset %d", slot+1, entry.Position, entry.Offset)
	}
	if k.checked == nil || len(k.checked) >= maxChecked {
		k.checked = map[index.Entry]start{}
	}
	k.checked[entry] = start{p, s.epochBefore(p)}
	return k.checked[entry], nil
}

// misplaced reports an entry that cannot be right, whatever the log holds.
func (k *Seeker) misplaced(slot int) error {
	entry := k.Offsets.At(slot)
	if entry.Position < 0 || entry.Position >= k.Size || entry.Offset < k.Base || entry.Offset >= k.ceiling() {
		return fmt.Errorf("entry %d: offset %d at position %d is outside the segment", slot+1, entry.Offset, entry.Position)
	}
	return nil
}

// pieceAt takes the header at pos at its word.
func (s *Scanner) pieceAt(pos int64) (piece, bool) {
	if pos < 0 || pos >= s.size {
		return piece{}, false
	}
	h := s.header(pos)
	if !h.Plausible() || h.Size() > s.size-pos {
		return piece{}, false
	}
	return newPiece(pos, h), true
}

// walkTo follows headers in order from one position, and returns the batch that starts at another.
func (s *Scanner) walkTo(from, to int64) (piece, bool) {
	p, ok := s.pieceAt(from)
	for ok && p.pos < to {
		before := p
		p, ok = s.pieceAt(p.end())
		ok = ok && p.first > before.last
	}
	return p, ok && p.pos == to
}

func (s *Scanner) leadsOn(p piece) bool {
	first := p.pos
	for range lookahead {
		next, ok := s.pieceAt(p.end())
		if !ok {
			// Only a tail that is unwritten or half written may end the run.
			h := s.header(p.end())
			tail := len(h) < batch.HeaderSize || h.Plausible() || len(trimZeros(h)) == 0
			return len(h) == 0 || tail && !s.mayEndRecord(p.end()) && !s.followsLength(first, p.end()-first)
		}
		if next.first <= p.last {
			return false
		}
		p = next
	}
	return true
}

// mayEndRecord reports what follows a batch's last value if it has no headers:
// a zero, and then the next batch or the end of the file.
func (s *Scanner) mayEndRecord(pos int64) bool {
	return s.peek(pos, 1)[0] == 0 && (pos+1 == s.size || s.header(pos+1).Plausible())
}

// epochBefore is the epoch with which a scan takes p for a continuation, and so
// does not look far ahead. It is -1 if the next batch puts p's in doubt.
func (s *Scanner) epochBefore(p piece) int32 {
	if next, ok := s.pieceAt(p.end()); ok && next.epoch < p.epoch {
		return -1
	}
	return max(p.epoch, -1)
}
