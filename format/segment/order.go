package segment

import (
	"math/bits"
	"slices"
)

// orderJudge weighs offsets and epochs, neither of which is under the CRC.
type orderJudge struct {
	*source
	predecessor
}

// judge blames the fewest batches that restore the order, and mends those that it can.
func (j orderJudge) judge(pieces []piece, islands []*island) {
	j.blameOrder(pieces)
	for from, to := range runs(pieces, isMisplaced) {
		j.markDuplicates(pieces, from, to)
	}
	settleIslands(islands)
	discardMisfits(pieces)
	for from, to := range runs(pieces, isMisplaced) {
		j.mendOffsets(pieces, from, to)
	}
	for from, to := range runs(pieces, func(p piece) bool { return p.cause == BadEpoch }) {
		j.mendEpochs(pieces, from, to)
	}
}

func isMisplaced(p piece) bool { return p.cause == BadOffset && p.proven && !p.doubtful }

func (j orderJudge) blameOrder(pieces []piece) {
	keptOffsets := heaviestChain(j.offsetLinks(pieces), len(pieces))
	for i := range pieces {
		if p := &pieces[i]; p.proven && !keptOffsets[i] {
			p.cause, p.mendable = BadOffset, false
		}
	}
	keptEpochs := heaviestChain(j.epochLinks(pieces), len(pieces))
	for i := range pieces {
		if p := &pieces[i]; p.cause == Good && p.epoch != -1 && !keptEpochs[i] {
			p.cause = BadEpoch
		}
	}
}

// Weights: a batch outweighs any number of tie-breaks, and one that chains to
// an end of what is examined outweighs the batches that a damaged value can hold.
const (
	batchWeight    = 1 << 24
	anchoredWeight = batchWeight << 16
)

func (j orderJudge) offsetLinks(pieces []piece) []link {
	// Batches with no gap between them have equal drift, even across one with a wrong offset.
	drift := make([]int64, len(pieces)+1)
	expected := j.lastOffset + 1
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
	if tail > 0 && isStrayPage(pieces[tail:]) {
		tail = len(pieces)
	}

	var links []link
	grounded := j.adjacent
	for i, p := range pieces {
		if grounded = p.proven && j.mayHold(pieces, i, grounded); !grounded {
			continue
		}
		weight := int64(batchWeight)
		inHead := i < head-1 || i == head-1 && (drift[i+1] == drift[i] || tail == 0)
		inTail := i > tail || i == tail && i+1 < len(pieces) && drift[i+1] == drift[i+2]
		if (inHead || inTail) && !p.doubtful {
			weight = anchoredWeight
		}
		links = append(links, link{index: i, low: p.first, high: p.last, weight: weight + agreement(drift, i+1)})
	}
	return links
}

// isStrayPage reports a file's last batches that lie in one page and lead to a torn
// one. A page from elsewhere would end just so, and therefore that anchors nothing.
func isStrayPage(tail []piece) bool {
	last := lastIndexFunc(tail, func(p piece) bool { return p.proven })
	return last >= 0 && last < len(tail)-1 && tail[last].end() <= sectorEnd(tail[0].pos+1, pageSize)
}

// mayHold applies the segment's bounds. Segments can overlap, and old cleaners
// overflowed them, so a batch may lie past the ceiling. But it must be joined to
// one that the segment may hold, and have a neighbour to vouch for its offset.
func (j orderJudge) mayHold(pieces []piece, i int, joined bool) bool {
	p, ceiling := pieces[i], j.segment.ceiling()
	previous := j.lastOffset
	if i > 0 {
		previous = pieces[i-1].last
	}
	if !p.follows(j.lastOffset, -1<<31) || joined && j.overshootsEnd(p, previous) || hasWipedOffset(pieces, i) {
		return false
	}
	if p.last < ceiling || j.lastOffset >= ceiling {
		return true
	}
	vouchedBefore := joined && (p.first == previous+1 || p.first > previous && previous >= ceiling)
	vouchedAfter := joined && i+1 < len(pieces) && pieces[i+1].proven && pieces[i+1].first > p.last
	return vouchedBefore || vouchedAfter
}

// hasWipedOffset reports a batch that has offset 0 only because the damage before it reaches into its header.
func hasWipedOffset(pieces []piece, i int) bool {
	if pieces[i].first != 0 || i == 0 || i+1 == len(pieces) || pieces[i-1].framed() {
		return false
	}
	next := pieces[i+1]
	return next.proven && next.first != pieces[i].last+1 && (!next.wrapper || sectorEnd(pieces[i].pos+1, SectorSize) < pieces[i].pos+uncovered)
}

func (j orderJudge) epochLinks(pieces []piece) []link {
	epochs := []int64{int64(j.lastEpoch)}
	var links []link
	for i, p := range pieces {
		if p.proven && p.cause != BadOffset && p.epoch >= max(j.lastEpoch, 0) {
			// Doubled, so that equal epochs chain.
			links = append(links, link{index: i, low: 2*int64(p.epoch) + 1, high: 2 * int64(p.epoch)})
			epochs = append(epochs, int64(p.epoch))
		}
	}
	for i := range links {
		links[i].weight = batchWeight + agreement(epochs, i+1)
		if p := pieces[links[i].index]; p.epoch == j.segment.Evidence.epochAt(p.first) {
			links[i].weight += anchoredWeight
		}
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

// discardMisfits turns into garbage the batches that lie within damage and of
// which none fits, and those out of order straight after a break.
func discardMisfits(pieces []piece) {
	for from, to := range runs(pieces, piece.framed) {
		run := pieces[from:to]
		fits := slices.ContainsFunc(run, func(p piece) bool { return p.doubtful || p.proven && p.cause != BadOffset && p.cause != BadEpoch })
		last := to == len(pieces) && slices.ContainsFunc(run, func(p piece) bool { return p.cause == BadEpoch })
		switch {
		case from == 0:
		case !fits && !last:
			discard(run)
		default:
			discard(run[:max(slices.IndexFunc(run, func(p piece) bool { return !isMisplaced(p) }), 0)])
		}
	}
}

// markDuplicates recognises a write that was made twice: the same run of batches
// stands directly before or after this one, and has not taken the place of others.
func (j orderJudge) markDuplicates(pieces []piece, from, to int) {
	run := pieces[from:to]
	length := run[len(run)-1].end() - run[0].pos
	if slices.ContainsFunc(run, func(p piece) bool { return !j.repeatsAt(p, p.pos-length) && !j.repeatsAt(p, p.pos+length) }) {
		return
	}
	if run[0].pos%SectorSize == 0 && length%SectorSize == 0 && j.lacksOffsets(pieces, max(from-len(run), 0), min(to+len(run)+1, len(pieces))) {
		return
	}
	for i := range run {
		run[i].cause = Duplicate
	}
}

// lacksOffsets reports a gap among the good batches of a range.
func (j orderJudge) lacksOffsets(pieces []piece, from, to int) bool {
	last := j.lastOffset
	if from > 0 {
		last = pieces[from-1].last
	}
	for _, p := range pieces[from:to] {
		if p.cause != Good {
			continue
		}
		if p.first > last+1 {
			return true
		}
		last = p.last
	}
	return false
}

// mendOffsets renumbers batches that exactly fill the room between their
// neighbours, where a flipped field explains each.
func (j orderJudge) mendOffsets(pieces []piece, from, to int) {
	next, known := j.lastOffset+1, j.adjacent
	if from > 0 {
		next, known = pieces[from-1].last+1, pieces[from-1].proven && !pieces[from-1].doubtful
	}
	var end int64
	switch {
	case to < len(pieces) && pieces[to].proven && !pieces[to].wrapper:
		end = pieces[to].first
	case pieces[to-1].end() >= j.zerosFrom():
		end = max(j.segment.NextBase, j.segment.End)
	}
	run, right := pieces[from:to], next
	for i, p := range run {
		alone := len(run) == 1 && !fillsPages(p.pos, p.size)
		flipped := bits.OnesCount64(uint64(p.first^right)) == 1 && (i == 0 || p.first != run[i-1].last+1)
		right, known = right+p.width(), known && !p.wrapper && p.width() > 0 && (alone || flipped)
	}
	if !known || right != end {
		return
	}
	for i := range run {
		p := &run[i]
		p.first, p.last, p.mendable = next, next+p.width()-1, true
		next = p.last + 1
	}
}

// fillsPages reports a batch that a misdirected write could have replaced whole.
func fillsPages(pos, size int64) bool { return pos%pageSize == 0 && size%pageSize == 0 }

// mendEpochs gives batches the epoch that their neighbours or the checkpoint prove. Two in a
// row with the same wrong epoch were written so, and are left as they are.
func (j orderJudge) mendEpochs(pieces []piece, from, to int) {
	for i := from; i < to; i++ {
		if p := pieces[i]; i > from && p.epoch == pieces[i-1].epoch || fillsPages(p.pos, p.size) {
			return
		}
	}
	before := j.lastEpoch
	if i := lastIndexFunc(pieces[max(from-lookahead, 0):from], isGood); i >= 0 {
		before = pieces[max(from-lookahead, 0)+i].epoch
	}
	after, later := int32(-1), pieces[to:min(to+lookahead, len(pieces))]
	if i := slices.IndexFunc(later, isGood); i >= 0 {
		after = later[i].epoch
	}
	before, after = j.segment.epochsAround(pieces[from].pos, pieces[to-1].end(), before, after)
	for i := from; i < to; i++ {
		p := &pieces[i]
		if right := rightEpoch(j.segment.Evidence.epochAt(p.first), before, after); right >= 0 && right != p.epoch {
			p.epoch, p.mendable = right, true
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
