package segment

import (
	"fmt"
	"math"
	"sort"

	"kafsck/format/index"
)

// markInterval is how far apart a Seeker's marks lie: 1 MiB of them for each GiB.
const markInterval = 32 << 10

// Hint tells how an index served a seek. An entry is only ever a hint: the
// batch that it names is checked, and the scan starts at position 0 if it is wrong.
type Hint struct {
	// Slot is the entry's number from 0, or -1 if the index has none low enough.
	Slot  int
	Entry index.Entry
	// Wrong says why the index could not be trusted, if it could not.
	Wrong error
	// NearDamage is set where the entry may be right, but bad bytes at or before its batch keep it from use.
	NearDamage bool
}

var noHint = Hint{Slot: -1}

// Seeker starts scans in the middle of a segment. It remembers what they have
// passed, so that a segment without a usable index is read once for any number of seeks.
type Seeker struct {
	Segment
	// Offsets and Times may be nil. Their read errors are left in their Err.
	Offsets, Times *index.File

	checked map[index.Entry]start
	marks   []mark
}

// mark is a place that a scan from position 0 has passed.
type mark struct {
	position, lastOffset, maxTime int64
	lastEpoch                     int32
}

// Cursor is a Scanner that a Seeker has placed.
type Cursor struct {
	*Scanner
	ByOffset, ByTime Hint
	// MaxTimestamp is the largest timestamp up to here, for a cursor from
	// FromTime. Once it has passed damage, it is the largest possible.
	MaxTimestamp int64

	lastGood int64
	learner  *Seeker // set where every byte before the cursor has been scanned
}

// Next steps to the next span.
func (c *Cursor) Next() bool {
	if !c.Scanner.Next() {
		return false
	}
	if !c.Readable() {
		c.MaxTimestamp = math.MaxInt64
		return true
	}
	c.lastGood, c.MaxTimestamp = c.lastOffset, max(c.MaxTimestamp, c.Batch.MaxTimestamp())
	if k := c.learner; k != nil && (len(k.marks) == 0 || c.End() >= k.marks[len(k.marks)-1].position+markInterval) {
		k.marks = append(k.marks, mark{c.End(), c.lastOffset, c.MaxTimestamp, c.lastEpoch})
	}
	return true
}

// LastOffset is that of the last good batch, or at first the offset before the cursor.
func (c *Cursor) LastOffset() int64 { return c.lastGood }

// ScanFrom is Seeker.FromOffset for a single seek. The index may be nil.
func (s Segment) ScanFrom(offset int64, offsets *index.File) (*Scanner, Hint) {
	c := (&Seeker{Segment: s, Offsets: offsets}).FromOffset(offset)
	return c.Scanner, c.ByOffset
}

// FromOffset starts at or before the batch that holds an offset.
func (k *Seeker) FromOffset(offset int64) *Cursor {
	floor := -1
	if k.Offsets != nil {
		floor = k.Offsets.Floor(offset)
	}
	return k.fromEntry(floor, func(p piece) bool { return p.first <= offset }, func(m mark) bool { return m.lastOffset >= offset })
}

// FromPosition starts at or before the span that holds a byte.
func (k *Seeker) FromPosition(position int64) *Cursor {
	floor := -1
	if k.Offsets != nil {
		floor = sort.Search(k.Offsets.Len(), func(i int) bool { return k.Offsets.At(i).Position > position }) - 1
	}
	return k.fromEntry(floor, func(p piece) bool { return p.pos <= position }, func(m mark) bool { return m.position > position })
}

// FromTime starts at or before the first batch whose largest timestamp reaches a time.
func (k *Seeker) FromTime(timestamp int64) *Cursor {
	hint := noHint
	if k.Times != nil {
		// An entry below the time holds even if it names the wrong one of equal timestamps.
		hint.Slot = k.Times.Floor(timestamp - 1)
	}
	if hint.Slot >= 0 {
		hint.Entry = k.Times.At(hint.Slot)
		c := k.FromOffset(hint.Entry.Offset)
		borne, lost := c.bearsOut(hint.Entry)
		if borne && hint.Entry.Timestamp < timestamp || c.err != nil {
			c.ByTime, c.MaxTimestamp, c.learner = hint, hint.Entry.Timestamp, nil
			return c
		}
		if c.Close(); !lost {
			hint.Wrong = fmt.Errorf("entry %d: timestamp %d is not first reached at offset %d", hint.Slot+1, hint.Entry.Timestamp, hint.Entry.Offset)
		}
	}
	c := k.fromMark(func(m mark) bool { return m.maxTime >= timestamp })
	c.ByTime = hint
	return c
}

// bearsOut moves to the batch that a time entry names, and reports whether that
// is the first here to reach the entry's timestamp, or else is lost to damage.
func (c *Cursor) bearsOut(entry index.Entry) (borne, lost bool) {
	for c.Next() {
		if !c.Readable() {
			lost = c.lastGood < entry.Offset && entry.Offset < c.segment.ceiling()
			continue
		}
		b := c.Batch
		if b.LastOffset() >= entry.Offset {
			lost = lost && b.BaseOffset() > entry.Offset
			return !lost && b.MaxTimestamp() == entry.Timestamp, lost
		}
		if lost = false; b.MaxTimestamp() >= entry.Timestamp {
			break
		}
	}
	return false, lost
}

// fromEntry starts at the batch of an .index entry, or of the one before it.
func (k *Seeker) fromEntry(floor int, early func(piece) bool, late func(mark) bool) *Cursor {
	c, hint := k.newCursor(), noHint
	if floor < 0 && k.Offsets != nil && k.Offsets.Len() > 0 {
		hint.Wrong = k.misplaced(0)
	}
	for slot := floor; slot >= max(floor-1, 0) && c.err == nil; slot-- {
		entry := k.Offsets.At(slot)
		at, wrong := k.check(c.Scanner, slot, entry)
		if wrong != nil {
			hint = Hint{Slot: slot, Entry: entry, Wrong: wrong}
			break
		}
		// Followers name a later batch's offset, but so it looks when this
		// batch's offset is damaged. Only the batches before it can tell.
		if early(at.piece) && (entry.Offset <= at.last || slot < floor) {
			c.ByOffset = Hint{Slot: slot, Entry: entry}
			c.Position, c.lastOffset, c.lastEpoch = at.pos, at.first-1, at.epochBefore
			c.lastGood = c.lastOffset
			return c
		}
	}
	if c.err == nil {
		c.Close()
		c = k.fromMark(late)
		if hint.Wrong != nil && hint.Slot >= 0 && k.damageExplains(hint.Entry) {
			hint.Wrong, hint.NearDamage = nil, true
		}
	}
	c.ByOffset = hint
	return c
}

// fromMark starts at the last mark that is not late, or at position 0.
func (k *Seeker) fromMark(late func(mark) bool) *Cursor {
	c := k.newCursor()
	c.learner = k
	if i := sort.Search(len(k.marks), func(i int) bool { return late(k.marks[i]) }); i > 0 {
		m := k.marks[i-1]
		c.Position, c.lastOffset, c.lastEpoch, c.MaxTimestamp = m.position, m.lastOffset, m.lastEpoch, m.maxTime
		c.lastGood = c.lastOffset
	} else if p, ok := c.pieceAt(0); ok && p.first == k.Base {
		c.lastEpoch = c.epochBefore(p)
	}
	return c
}

func (k *Seeker) newCursor() *Cursor {
	return &Cursor{Scanner: k.Scan(), ByOffset: noHint, ByTime: noHint, MaxTimestamp: -1, lastGood: k.Base - 1}
}

// Written is the size of the file without the zeros that preallocation leaves
// after its last batch. It reads only a few of those, so it can miss batches that lie
// behind zeroed damage and that the .index does not name.
func (k *Seeker) Written() int64 {
	ends := k.Scan()
	defer ends.Close()
	if k.Size == 0 || len(trimZeros(ends.peek(max(k.Size-minRead, 0), minRead))) > 0 {
		return k.Size
	}
	c := (&Seeker{Segment: k.Segment, Offsets: k.Offsets}).FromOffset(math.MaxInt64) // leaves no marks past the last batch
	defer c.Close()
	_, end := c.chain(c.Position, k.Size)
	if c.ByOffset.Wrong != nil || c.ByOffset.NearDamage || len(trimZeros(c.peek(end, minRead))) > 0 || c.err != nil || ends.err != nil {
		return k.Size // a read error is left for the scan to meet
	}
	return end
}
