package segment

import (
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/index"
)

// Hint tells how an index served a seek. An entry is only ever a hint: the
// batch that it names is checked, and the scan starts at position 0 if it is wrong.
type Hint struct {
	// Slot is the entry's number from 0, or -1 if the index has none low enough.
	Slot  int
	Entry index.Entry
	// Wrong says why the index could not be trusted, if it could not.
	Wrong error
}

// ScanFrom starts at or before the batch that holds an offset, as close as the
// .index allows. The index may be nil. Its read errors are left in its Err.
func (s Segment) ScanFrom(offset int64, offsets *index.File) (*Scanner, Hint) {
	scanner := s.Scan()
	if offsets == nil || offsets.Len() == 0 {
		return scanner, Hint{Slot: -1}
	}
	floor := offsets.Floor(offset)
	if floor < 0 {
		_, wrong := scanner.checkEntry(0, offsets.At(0))
		return scanner, Hint{Slot: -1, Wrong: wrong}
	}
	for slot := floor; slot >= max(floor-1, 0); slot-- {
		hint := Hint{Slot: slot, Entry: offsets.At(slot)}
		p, wrong := scanner.checkEntry(slot, hint.Entry)
		if hint.Wrong = wrong; wrong != nil {
			return scanner, hint
		}
		// Followers name a later batch's offset, but so it looks when this
		// batch's offset is damaged. Only the batches before it can tell.
		if p.first <= offset && (hint.Entry.Offset <= p.last || slot < floor) {
			scanner.Position, scanner.lastOffset, scanner.lastEpoch = p.pos, p.first-1, -1
			return scanner, hint
		}
	}
	return scanner, Hint{Slot: -1}
}

// ScanFromTime starts at or before the first batch whose largest timestamp
// reaches a time. Either index may be nil.
func (s Segment) ScanFromTime(timestamp int64, offsets, times *index.File) (scanner *Scanner, byTime, byOffset Hint) {
	byTime, byOffset = Hint{Slot: -1}, Hint{Slot: -1}
	if times != nil {
		byTime.Slot = times.Floor(timestamp)
	}
	if byTime.Slot < 0 {
		return s.Scan(), byTime, byOffset
	}
	byTime.Entry = times.At(byTime.Slot)
	if !s.bearsOut(byTime.Entry, offsets) {
		byTime.Wrong = fmt.Errorf("entry %d: no good batch at offset %d has timestamp %d", byTime.Slot+1, byTime.Entry.Offset, byTime.Entry.Timestamp)
		return s.Scan(), byTime, byOffset
	}
	scanner, byOffset = s.ScanFrom(byTime.Entry.Offset, offsets)
	return scanner, byTime, byOffset
}

// bearsOut reports whether the batch that a time entry names is the first, in
// its stretch of the index, to reach the entry's timestamp.
func (s Segment) bearsOut(entry index.Entry, offsets *index.File) bool {
	scanner, _ := s.ScanFrom(entry.Offset, offsets)
	defer scanner.Close()
	for scanner.Next() {
		if b := scanner.Batch; scanner.Readable() && (b.LastOffset() >= entry.Offset || b.MaxTimestamp() >= entry.Timestamp) {
			return b.LastOffset() >= entry.Offset && b.MaxTimestamp() == entry.Timestamp
		}
	}
	return false
}

// checkEntry returns the batch that an .index entry points at, if it is intact,
// agrees with the entry, and leads on as a batch inside a record's value would not.
func (s *Scanner) checkEntry(slot int, entry index.Entry) (piece, error) {
	if entry.Position >= 0 && entry.Position < s.size {
		h := append(batch.Batch(nil), s.view(entry.Position, batch.HeaderSize)[:min(batch.HeaderSize, s.size-entry.Position)]...)
		if h.Plausible() && s.intact(entry.Position, h) {
			p := newPiece(entry.Position, h)
			if p.first >= s.segment.Base && (p.first <= entry.Offset || p.wrapper) && s.leadsOn(p) {
				return p, nil
			}
		}
	}
	return piece{}, fmt.Errorf("entry %d: position %d does not start a good run of batches at or below offset %d", slot+1, entry.Position, entry.Offset)
}

func (s *Scanner) leadsOn(p piece) bool {
	start := p.pos
	for range lookahead {
		h := s.header(p.end())
		if len(h) == 0 {
			return true
		}
		if !h.Plausible() || h.Size() > s.size-p.end() {
			// Only a tail that is unwritten or half written may end the run.
			tail := len(h) < batch.HeaderSize || h.Plausible() || len(trimZeros(h)) == 0
			return tail && !s.followsLength(start, p.end()-start)
		}
		next := newPiece(p.end(), h)
		if next.first <= p.last {
			return false
		}
		p = next
	}
	return true
}
