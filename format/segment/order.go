package segment

import (
	"slices"

	"kafsck/format/batch"
)

// judge blames the fewest batches that restore the order of offsets, and then
// of epochs. Neither is under the CRC.
func (s *Scanner) judge(pieces []piece) {
	keptOffsets := heaviestChain(s.offsetLinks(pieces), len(pieces))
	for i := range pieces {
		if p := &pieces[i]; p.proven && !keptOffsets[i] {
			p.cause, p.mendable = BadOffset, false
		}
	}
	keptEpochs := heaviestChain(s.epochLinks(pieces), len(pieces))
	for i := range pieces {
		if p := &pieces[i]; p.cause == Good && p.epoch != -1 && !keptEpochs[i] {
			p.cause = BadEpoch
		}
	}
	s.dropStaleIslands(pieces)
	for from, to := range runs(pieces, func(p piece) bool { return p.cause == BadOffset }) {
		if !s.markDuplicates(pieces[from:to]) {
			s.mendOffsets(pieces, from, to)
		}
		// Straight after a break, a misfit is more likely a part of what was broken.
		if from > 0 && !pieces[from-1].framed() && pieces[from].cause == BadOffset {
			discard(pieces[from:to])
		}
	}
	for from, to := range runs(pieces, func(p piece) bool { return p.cause == BadEpoch }) {
		s.mendEpochs(pieces, from, to)
	}
}

// Weights: a batch outweighs any number of tie-breaks, and one that chains to
// an end of what is examined outweighs the batches that a damaged value can hold.
const (
	batchWeight    = 1 << 24
	anchoredWeight = batchWeight << 16
)

func (s *Scanner) offsetLinks(pieces []piece) []link {
	// Batches with no gap between them have equal drift, even across one with a wrong offset.
	drift := make([]int64, len(pieces)+1)
	expected := s.lastOffset + 1
	for i, p := range pieces {
		drift[i+1] = p.first - expected
		expected += p.width()
	}
	// The batch next to a break is anchored only if it continues its other neighbour.
	head, tail := 0, len(pieces)
	for head < len(pieces) && pieces[head].framed() {
		head++
	}
	for tail > 0 && (pieces[tail-1].framed() || tail == len(pieces) && pieces[tail-1].cause < Garbage) {
		tail--
	}

	var links []link
	grounded := s.adjacent
	for i, p := range pieces {
		if grounded = p.proven && s.mayHold(pieces, i, grounded); !grounded {
			continue
		}
		weight := int64(batchWeight)
		inHead := i < head-1 || i == head-1 && (drift[i+1] == drift[i] || tail == 0)
		inTail := i > tail || i == tail && i+1 < len(pieces) && drift[i+1] == drift[i+2]
		if inHead || inTail {
			weight = anchoredWeight
		}
		links = append(links, link{index: i, low: p.first, high: p.last, weight: weight + agreement(drift, i+1)})
	}
	return links
}

// mayHold applies the segment's bounds. Segments can overlap, and old cleaners
// overflowed them, so a batch may lie past the ceiling. But it must be joined to
// one that the segment may hold, and have a neighbour to vouch for its offset.
func (s *Scanner) mayHold(pieces []piece, i int, joined bool) bool {
	p, ceiling := pieces[i], s.segment.ceiling()
	previous := s.lastOffset
	if i > 0 {
		previous = pieces[i-1].last
	}
	if !p.follows(s.lastOffset, -1<<31) || joined && s.overshootsEnd(p, previous) {
		return false
	}
	if p.last < ceiling || s.lastOffset >= ceiling {
		return true
	}
	vouchedBefore := joined && (p.first == previous+1 || p.first > previous && previous >= ceiling)
	vouchedAfter := joined && i+1 < len(pieces) && pieces[i+1].proven && pieces[i+1].first > p.last
	return vouchedBefore || vouchedAfter
}

func (s *Scanner) epochLinks(pieces []piece) []link {
	epochs := []int64{int64(s.lastEpoch)}
	var links []link
	for i, p := range pieces {
		if p.proven && p.cause != BadOffset && p.epoch >= max(s.lastEpoch, 0) {
			// Doubled, so that equal epochs chain.
			links = append(links, link{index: i, low: 2*int64(p.epoch) + 1, high: 2 * int64(p.epoch)})
			epochs = append(epochs, int64(p.epoch))
		}
	}
	for i := range links {
		links[i].weight = batchWeight + agreement(epochs, i+1)
	}
	return links
}

// agreement counts the equal values within two places of i.
func agreement(values []int64, i int) (equal int64) {
	for _, v := range values[max(i-2, 0):min(i+3, len(values))] {
		if v == values[i] {
			equal++
		}
	}
	return equal
}

// dropStaleIslands turns into garbage the batches that lie within damage and of
// which none fits: a disk can expose old blocks of any file.
func (s *Scanner) dropStaleIslands(pieces []piece) {
	for from, to := range runs(pieces, piece.framed) {
		island := pieces[from:to]
		fits := slices.ContainsFunc(island, func(p piece) bool { return p.proven && p.cause != BadOffset && p.cause != BadEpoch })
		last := to == len(pieces) && slices.ContainsFunc(island, func(p piece) bool { return p.cause == BadEpoch })
		if from > 0 && !fits && !last {
			discard(island)
		}
	}
}

func discard(pieces []piece) {
	for i, p := range pieces {
		pieces[i] = piece{pos: p.pos, size: p.size, cause: Garbage}
	}
}

// markDuplicates recognises a write that was made twice: the same run of
// batches stands directly before or after this one.
func (s *Scanner) markDuplicates(run []piece) bool {
	length := run[len(run)-1].end() - run[0].pos
	if slices.ContainsFunc(run, func(p piece) bool { return !s.repeatsAt(p, p.pos-length) && !s.repeatsAt(p, p.pos+length) }) {
		return false
	}
	for i := range run {
		run[i].cause = Duplicate
	}
	return true
}

func (s *Scanner) repeatsAt(p piece, pos int64) bool {
	if pos < 0 || pos >= s.size {
		return false
	}
	n := min(p.size, batch.HeaderSize)
	h := slices.Clone(s.peek(pos, n))
	return slices.Equal(h, s.peek(p.pos, n)) && s.intact(pos, h)
}

// mendOffsets renumbers a run that exactly fills the room between its neighbours.
func (s *Scanner) mendOffsets(pieces []piece, from, to int) {
	next, known := s.lastOffset+1, s.adjacent
	if from > 0 {
		next, known = pieces[from-1].last+1, pieces[from-1].proven
	}
	var end int64
	switch {
	case to < len(pieces) && pieces[to].proven && !pieces[to].wrapper:
		end = pieces[to].first
	case pieces[to-1].end() >= s.zerosFrom():
		end = max(s.segment.NextBase, s.segment.End)
	}
	run, room := pieces[from:to], end-next
	for _, p := range run {
		room, known = room-p.width(), known && !p.wrapper && p.width() > 0
	}
	if !known || room != 0 {
		return
	}
	for i := range run {
		p := &run[i]
		p.first, p.last, p.mendable = next, next+p.width()-1, true
		next = p.last + 1
	}
}

// mendEpochs gives a run the epoch that stands on both sides of it.
func (s *Scanner) mendEpochs(pieces []piece, from, to int) {
	before := s.lastEpoch
	if i := lastIndexFunc(pieces[max(from-lookahead, 0):from], isGood); i >= 0 {
		before = pieces[max(from-lookahead, 0)+i].epoch
	}
	after := pieces[to:min(to+lookahead, len(pieces))]
	if i := slices.IndexFunc(after, isGood); i >= 0 && after[i].epoch == before {
		for i := from; i < to; i++ {
			pieces[i].epoch, pieces[i].mendable = before, true
		}
	}
}

func isGood(p piece) bool { return p.cause == Good }

func lastIndexFunc(pieces []piece, match func(piece) bool) int {
	for i, p := range slices.Backward(pieces) {
		if match(p) {
			return i
		}
	}
	return -1
}
