package index

import (
	"fmt"
	"math"
)

// Checker judges .index and .timeindex against the batches of their log.
//
// An index is sound when every lookup through it gives the right answer. It
// need not equal a rebuild: live brokers, followers and old releases all index
// differently. Padding is left to the caller, who knows whether it is due.
type Checker struct {
	offsets, times walk
	base           int64
	lastOffset     int64
	maxTime        int64
	damaged        bool
	endsDamaged    bool
}

// walk steps through a file's entries and stops at the first fault.
type walk struct {
	file  *File
	slot  int
	entry Entry
	fault error
}

// done is an entry that no batch reaches.
var done = Entry{Offset: math.MaxInt64, Position: math.MaxInt64}

// NewChecker starts on a segment. Either file may be nil.
func NewChecker(base int64, offsets, times *File) *Checker {
	c := &Checker{base: base, lastOffset: base - 1, maxTime: -1}
	c.offsets = walk{file: offsets, slot: -1, entry: Entry{Offset: base - 1, Position: -1}}
	c.times = walk{file: times, slot: -1, entry: Entry{Offset: base, Timestamp: -1}}
	c.nextOffsetEntry()
	c.nextTimeEntry()
	return c
}

// Batch takes the next good batch.
func (c *Checker) Batch(position, lastOffset, maxTimestamp int64) {
	if position >= c.offsets.entry.Position || lastOffset >= c.times.entry.Offset {
		c.passEntries(position, lastOffset)
	}
	c.lastOffset, c.maxTime, c.endsDamaged = lastOffset, max(c.maxTime, maxTimestamp), false
}

// Damage takes bad bytes. Entries that point into them are not blamed, since
// they were most likely right when they were written.
func (c *Checker) Damage(position, length int64) {
	c.damaged, c.endsDamaged = true, true
	for c.offsets.entry.Position < position+length {
		if c.offsets.entry.Position < position {
			c.offsets.fail("no batch starts at position %d", c.offsets.entry.Position)
			return
		}
		c.nextOffsetEntry()
	}
}

// Finish returns each file's first fault. A closed segment's .timeindex must
// end with the segment's largest timestamp, as retention goes by it.
func (c *Checker) Finish(closed bool) (offsets, times error) {
	if w := &c.offsets; w.entry != done {
		w.fail("no batch starts at position %d", w.entry.Position)
	} else if last, ok := w.last(); ok && last.Offset > c.lastOffset && !c.endsDamaged {
		w.fail("offset %d is past the segment's last, %d", last.Offset, c.lastOffset)
	}
	c.finishTimes(closed)
	return c.offsets.fault, c.times.fault
}

func (c *Checker) finishTimes(closed bool) {
	w := &c.times
	for c.endsDamaged && w.entry != done {
		c.nextTimeEntry()
	}
	if w.file == nil || w.fault != nil {
		return
	}
	last, ok := w.last()
	switch {
	case w.entry != done:
		w.fail("offset %d is past the segment's last, %d", w.entry.Offset, c.lastOffset)
	case !ok && closed && c.maxTime >= 0:
		w.fault = fmt.Errorf("it has no entries, but the segment's largest timestamp is %d", c.maxTime)
	case ok && (closed && last.Timestamp < c.maxTime || !c.damaged && last.Timestamp > c.maxTime):
		w.fail("it ends at timestamp %d, but the segment's largest is %d", last.Timestamp, c.maxTime)
	}
}

func (c *Checker) passEntries(position, lastOffset int64) {
	switch w := &c.offsets; {
	case position < w.entry.Position:
	case position > w.entry.Position:
		w.fail("no batch starts at position %d", w.entry.Position)
	case c.lastOffset >= w.entry.Offset:
		w.fail("offset %d lies before position %d, so readers would skip it", w.entry.Offset, position)
	default:
		c.nextOffsetEntry()
	}
	for w := &c.times; lastOffset >= w.entry.Offset && w.entry != done; c.nextTimeEntry() {
		if c.maxTime >= w.entry.Timestamp {
			w.fail("timestamp %d was reached before offset %d", w.entry.Timestamp, w.entry.Offset)
		}
	}
}

func (c *Checker) nextOffsetEntry() {
	w := &c.offsets
	if before := w.entry; w.next() && (w.entry.Offset <= before.Offset || w.entry.Position <= before.Position) {
		w.fail("offset %d at position %d is out of order", w.entry.Offset, w.entry.Position)
	}
}

func (c *Checker) nextTimeEntry() {
	w := &c.times
	if before := w.entry; w.next() && (w.entry.Timestamp <= before.Timestamp || w.entry.Offset < before.Offset) {
		w.fail("timestamp %d at offset %d is out of order", w.entry.Timestamp, w.entry.Offset)
	}
}

func (w *walk) next() bool {
	if w.file == nil || w.fault != nil || w.slot+1 >= w.file.Len() {
		w.entry = done
		return false
	}
	w.slot++
	w.entry = w.file.At(w.slot)
	return true
}

func (w *walk) last() (Entry, bool) {
	if w.file == nil || w.fault != nil || w.file.Len() == 0 {
		return Entry{}, false
	}
	return w.file.At(w.file.Len() - 1), true
}

func (w *walk) fail(format string, args ...any) {
	w.fault = fmt.Errorf("entry %d, at byte %d: %s", w.slot+1, int64(w.slot)*w.file.entrySize, fmt.Sprintf(format, args...))
	w.entry = done
}
