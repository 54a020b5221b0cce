package segment

import (
	"slices"
	"sort"

	"kafsck/format/batch"
	"kafsck/format/index"
)

// testimony counts the entries of the old indexes that agree with an island, and that do not.
type testimony struct {
	positionsFor, positionsAgainst int
	timesFor, timesAgainst         int
}

func (t testimony) against() bool {
	return t.positionsAgainst > 0 && t.positionsFor == 0 || t.timesAgainst > 0 && t.timesFor == 0
}

func (j islandJudge) askIndexes(islands []*island) {
	e := j.segment.Evidence
	if e == nil || e.Indexes == nil {
		return
	}
	e.Indexes(func(offsets, times *index.File) {
		for _, i := range islands {
			if offsets != nil {
				j.askPositions(i, offsets)
			}
			if times != nil {
				j.askTimes(i, times)
			}
		}
	})
	// Where bytes were cut out or put in, every later position is wrong.
	shifted := false
	for _, i := range slices.Backward(islands) {
		said := i.indexes
		if shifted {
			i.indexes.positionsAgainst = 0
		}
		if said.positionsFor+said.positionsAgainst > 0 {
			shifted = said.positionsFor == 0
		}
	}
}

func (j islandJudge) askPositions(i *island, offsets *index.File) {
	from := sort.Search(offsets.Len(), func(slot int) bool { return offsets.At(slot).Position >= i.first().pos })
	for slot := from; slot < min(from+nearby, offsets.Len()); slot++ {
		entry := offsets.At(slot)
		at := sort.Search(len(i.pieces), func(n int) bool { return i.pieces[n].end() > entry.Position })
		if at == len(i.pieces) || entry.Position < i.first().pos || entry.Offset < j.segment.Base || offsets.Err() != nil {
			return
		}
		// A follower's entry may name a later batch's offset, and an old one the first. Neither says anything.
		switch p := i.pieces[at]; {
		case p.pos != entry.Position || entry.Offset < p.first && !p.wrapper:
			i.indexes.positionsAgainst++
		case entry.Offset == p.last:
			i.indexes.positionsFor++
		}
	}
}

func (j islandJudge) askTimes(i *island, times *index.File) {
	from := sort.Search(times.Len(), func(slot int) bool { return times.At(slot).Offset >= i.first().first })
	for slot := from; slot < min(from+nearby, times.Len()); slot++ {
		entry := times.At(slot)
		at := sort.Search(len(i.pieces), func(n int) bool { return i.pieces[n].last >= entry.Offset })
		if at == len(i.pieces) || times.Err() != nil {
			return
		}
		switch h := j.headerOf(i.pieces[at]); {
		case h == nil || h.BaseOffset() > entry.Offset || h.MaxTimestamp() < 0:
		case h.MaxTimestamp() == entry.Timestamp:
			i.indexes.timesFor++
		default:
			i.indexes.timesAgainst++
		}
	}
}

// headerOf is nil unless a batch's header is there as it was written. It lasts until the next read.
func (j islandJudge) headerOf(p piece) batch.Batch {
	if h := j.header(p.pos); p.size > 0 && p.cause == Good && h.Framed() {
		return h
	}
	return nil
}

// hasStaleEpoch reports batches from before the epoch that the checkpoint gives
// their offsets, where a neighbour shows that the checkpoint is right.
func (j islandJudge) hasStaleEpoch(i, previous, next *island) bool {
	stored := func(p piece) int32 { return j.segment.Evidence.epochAt(p.first) }
	stale := func(p piece) bool { return p.epoch >= 0 && p.epoch < stored(p) }
	confirms := func(p piece) bool { return p.epoch == stored(i.first()) && p.epoch == stored(p) }
	if len(i.pieces) == 1 && !i.broken() { // one flipped field explains that
		return false
	}
	return stale(i.first()) && stale(i.last()) && (confirms(previous.last()) || next != nil && confirms(next.first()))
}

// breaksSequence reports a batch that has no place in a producer's sequence.
// That is known where one producer wrote every offset from before the island to after it.
func (j islandJudge) breaksSequence(previous, i, next *island) bool {
	type numbering struct {
		producer, lead int64 // lead is how far the offset is ahead of the sequence
		epoch          int16
	}
	numberingOf := func(p piece) numbering {
		if h := j.headerOf(p); h != nil && h.BaseSequence() >= 0 {
			return numbering{h.ProducerID(), h.BaseOffset() - int64(h.BaseSequence()), h.ProducerEpoch()}
		}
		return numbering{producer: -1}
	}
	around := numberingOf(previous.last())
	return around.producer >= 0 && around == numberingOf(next.first()) &&
		slices.ContainsFunc(i.pieces, func(p piece) bool { return numberingOf(p) != around })
}

// breaksTime reports an island that lies wholly outside the time between its
// neighbours, in a log whose timestamps otherwise never go back.
func (j islandJudge) breaksTime(previous, i, next *island) bool {
	timesOf := func(pieces []piece) (times []int64) {
		for _, p := range pieces {
			if h := j.headerOf(p); h != nil {
				times = append(times, h.MaxTimestamp())
			}
		}
		return times
	}
	before, inside, after := timesOf(ends(previous.pieces)[1]), timesOf(i.pieces), timesOf(ends(next.pieces)[0])
	if len(before)*len(inside)*len(after) == 0 || len(before)+len(after) < nearby/2 || !slices.IsSorted(slices.Concat(before, after)) {
		return false
	}
	const skew = 60_000 // between the clocks of producers, in milliseconds
	return slices.Max(inside) < before[len(before)-1]-skew || slices.Min(inside) > after[0]+skew
}
