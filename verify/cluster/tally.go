package cluster

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// maxRanges bounds each list of ranges in a replica that has holes throughout.
const maxRanges = 64

// marksPerRoundness is enough for any choice that thin makes in a log of some length.
const marksPerRoundness = 64

// latestMarks has a ring of marks for each number of trailing zero bits.
type latestMarks struct {
	rings  [64][marksPerRoundness]mark
	counts [64]uint
}

// offer marks the roundest offset that a batch reaches.
func (l *latestMarks) offer(first, end int64, sum, breaks uint32) {
	zeros := uint(bits.Len64(uint64(first^end)>>1)) & 63
	l.rings[zeros][l.counts[zeros]%marksPerRoundness] = mark{end >> zeros << zeros, sum, breaks}
	l.counts[zeros]++
}

var latestMarksPool = sync.Pool{New: func() any { return new(latestMarks) }}

// tally is what an inventory needs of the batches of a segment, or of several in a row.
type tally struct {
	base, end    int64 // end follows the last batch
	cleanedBelow int64
	sum, breaks  uint32
	marks        []mark
	gaps         []Range
	producerID   int64
	epochs       []EpochRun
	highestEpoch int32

	latest *latestMarks // while batches are being added
}

func newTally(base, cleanedBelow int64) *tally {
	return &tally{base: base, end: base, cleanedBelow: cleanedBelow, producerID: -1, highestEpoch: -1}
}

// add is the hot path. Nearly every batch simply continues the one before it, and takes no call.
func (t *tally) add(span *segment.Span) {
	b := span.Batch
	if b.Magic() < 2 || t.latest == nil {
		t.addUnusual(span)
		return
	}
	b = b[:batch.HeaderSize] // one check of bounds for all fields
	first, last, crc, producerID := b.BaseOffset(), b.LastOffset(), b.CRC(), b.ProducerID()
	_, stamped := b.DeleteHorizon()
	if n := len(t.epochs); first != t.end || int64(b.Count()) != last+1-first || stamped || b.Control() || n == 0 || t.epochs[n-1].Epoch != b.LeaderEpoch() {
		t.addUnusual(span)
		return
	}
	t.epochs[len(t.epochs)-1].LastOffset = last
	t.sum, t.end, t.producerID = t.sum+batchHash(crc, last), last+1, max(t.producerID, producerID)
	t.latest.offer(first, t.end, t.sum, t.breaks)
}

func (t *tally) addUnusual(span *segment.Span) {
	b := span.Batch
	first, last, count, epoch := b.BaseOffset(), b.LastOffset(), int64(b.Count()), b.LeaderEpoch()
	if b.Wrapper() {
		first, count = t.end, last+1-t.end
	}
	if t.latest == nil {
		t.latest, t.marks = latestMarksPool.Get().(*latestMarks), []mark{{offset: t.base}}
	}
	if _, stamped := b.DeleteHorizon(); stamped || first != t.end || count != last+1-first {
		t.addBreak(first, last, count)
	}
	if t.highestEpoch = max(t.highestEpoch, epoch); epoch >= 0 && span.Cause == segment.Good {
		t.addRun(EpochRun{epoch, first, last})
	}
	t.sum, t.end, t.producerID = t.sum+batchHash(checksumOf(b), last), last+1, max(t.producerID, b.ProducerID())
	t.latest.offer(first, t.end, t.sum, t.breaks)
}

// addRun drops the runs of higher epochs before it, as the broker's own list does.
func (t *tally) addRun(run EpochRun) {
	for n := len(t.epochs); n > 0 && t.epochs[n-1].Epoch >= run.Epoch; n-- {
		if t.epochs[n-1].Epoch == run.Epoch {
			run.FirstOffset = t.epochs[n-1].FirstOffset
		}
		t.epochs = t.epochs[:n-1]
	}
	t.epochs = append(t.epochs, run)
}

// addBreak takes an empty batch, from the cleaner or from a repair, for a gap.
func (t *tally) addBreak(first, last, count int64) {
	t.breaks++
	if count == 0 {
		first = last + 1
	}
	t.addGap(Range{t.end, first})
}

func (t *tally) addGap(gap Range) {
	if gap.From = max(gap.From, t.cleanedBelow); !gap.isEmpty() {
		t.gaps = appendBounded(t.gaps, gap)
	}
}

// appendBounded widens the last range of a full list, so that it never claims offsets that are missing.
func appendBounded(ranges []Range, next Range) []Range {
	if last := len(ranges) - 1; len(ranges) == maxRanges || last >= 0 && ranges[last].To == next.From {
		ranges[last] = Range{min(ranges[last].From, next.From), max(ranges[last].To, next.To)}
		return ranges
	}
	return append(ranges, next)
}

// checksumOf leaves out of a transaction marker what a repair cannot write again as it was.
func checksumOf(b batch.Batch) uint32 {
	marker, isMarker := b.Marker()
	switch {
	case !isMarker:
		return b.CRC()
	case marker.Commit:
		return uint32(b.ProducerID())
	}
	return ^uint32(b.ProducerID())
}

// addTransactionLog also takes the producer id of each record of
// __transaction_state, which may not have written to any partition yet.
func (t *tally) addTransactionLog(span *segment.Span) {
	const idPosition = 2 // after the version, in every version
	t.add(span)
	_ = new(batch.Decoder).Each(span.Batch, func(r *batch.Record) bool { // verify --deep reports records that do not decode
		if len(r.Value) >= idPosition+8 {
			t.producerID = max(t.producerID, int64(binary.BigEndian.Uint64(r.Value[idPosition:])))
		}
		return true
	})
}

// finish chooses the segment's marks, once it has had all its batches.
func (t *tally) finish() {
	if t.latest == nil {
		return
	}
	for zeros, count := range t.latest.counts {
		t.marks = append(t.marks, t.latest.rings[zeros][:min(count, marksPerRoundness)]...)
	}
	clear(t.latest.counts[:])
	latestMarksPool.Put(t.latest)
	t.latest, t.marks = nil, append(t.marks, mark{t.end, t.sum, t.breaks})
	slices.SortFunc(t.marks, func(a, b mark) int { return cmp.Compare(a.offset, b.offset) })
	t.marks = thin(slices.Compact(t.marks))
}

// extend adds the finished tally of the next segment.
func (t *tally) extend(next *tally) {
	if next.base != t.end {
		t.breaks++
		t.addGap(Range{t.end, next.base})
	}
	for _, gap := range next.gaps {
		t.addGap(gap)
	}
	for _, run := range next.epochs {
		t.addRun(run)
	}
	for _, m := range next.marks {
		if len(t.marks) == 0 || m.offset > t.marks[len(t.marks)-1].offset {
			t.marks = append(t.marks, mark{m.offset, t.sum + m.sum, t.breaks + m.breaks})
		}
	}
	t.sum, t.breaks, t.end = t.sum+next.sum, t.breaks+next.breaks, max(t.end, next.end)
	t.producerID, t.highestEpoch = max(t.producerID, next.producerID), max(t.highestEpoch, next.highestEpoch)
}
