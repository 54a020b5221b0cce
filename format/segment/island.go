package segment

import "slices"

// A good CRC shows that bytes are a batch, not that they belong here: a disk can
// write a block to the wrong place or expose an old one, and a value can hold
// batches. Either way they lie between two joints, so the intact batches from
// one joint to the next are judged together, as an island.

// maxDoubted is the largest island that is judged by its joints alone. A larger
// one is taken for the log's own unless the indexes or the checkpoints contradict it.
const maxDoubted = 16 * pageSize

type island struct {
	pieces        []piece
	before, after joint
	indexes       testimony
	origin        origin
	// mayLieInValue is set where it follows a lost header, and no header follows it.
	// So lie batches that a value holds among other bytes.
	mayLieInValue bool
}

// origin says whose batches an island holds.
type origin uint8

const (
	undecided origin = iota
	own
	foreign
	doubtful
)

func (i *island) first() piece { return i.pieces[0] }
func (i *island) last() piece  { return i.pieces[len(i.pieces)-1] }
func (i *island) size() int64  { return i.last().end() - i.first().pos }

// broken reports bad bytes on either side.
func (i *island) broken() bool { return i.before.length > 0 || i.after.length > 0 }

// inStep reports an island that lies just where the log's own batches would. Those
// of a sibling with batches of the same sizes do too, and then so does its .index.
func (i *island) inStep() bool { return i.before.continues && (i.after.continues || i.after.endsFile) }

// findIslands splits pieces at their joints. The first island is the batch before them.
func findIslands(joints jointReader, before piece, pieces []piece) []*island {
	islands := []*island{{pieces: []piece{before}, origin: own}}
	for from, to := range runs(pieces, func(p piece) bool { return p.proven }) {
		for start, end := from, from+1; end <= to; end++ {
			// After a break, a seam in the first batch's header is the same seam.
			sameSeam := from > 0 && end == from+1 && splitsHeader(pieces[from].pos)
			if end == to || splitsAtSector(pieces[end-1], pieces[end]) && !sameSeam {
				islands, start = append(islands, &island{pieces: pieces[start:end]}), end
			}
		}
	}
	for i, left := range islands {
		if i+1 < len(islands) {
			left.after = joints.between(left.pieces, islands[i+1].pieces)
			islands[i+1].before = left.after
		} else if pieces[len(pieces)-1].end() == joints.size {
			left.after = joints.atEnd(left.pieces)
		}
		left.mayLieInValue = i > 0 && left.after.lacksHeader && (left.before.wiped && !left.before.continues || islands[i-1].mayLieInValue)
	}
	return islands
}

// islandJudge decides whose batches an island holds.
type islandJudge struct{ *source }

// judge takes out the foreign ones before the order is weighed, so that they displace no batch of the log.
func (j islandJudge) judge(islands []*island) {
	if !slices.ContainsFunc(islands[1:], func(i *island) bool { return i.before.length > 0 || i.before.atSector }) {
		return
	}
	j.askIndexes(islands[1:])
	for at, i := range islands[1:] {
		if j.vouchedFor(i, islands[at], islandAt(islands, at+2)) {
			i.origin = own
		}
	}
	for at, i := range islands {
		if i.origin == undecided && j.contradicted(i, islands[at-1], islandAt(islands, at+1)) {
			i.condemn(islands[at-1])
		}
	}
	for at, i := range islands {
		if i.origin == undecided && j.segment.Evidence != nil && !j.segment.Evidence.KeepDoubtful {
			j.weighDoubt(i, islands[at-1], islandAt(islands, at+1))
		}
	}
}

func islandAt(islands []*island, at int) *island {
	if at < len(islands) {
		return islands[at]
	}
	return nil
}

// vouchedFor reports an island that is the log's own, whatever lies beside it.
func (j islandJudge) vouchedFor(i, previous, next *island) bool {
	switch {
	case i.before.length == 0 && !i.before.atSector, i.after == joint{}: // it joins what was read before, or goes on for long
		return true
	case i.isSiblingsTwin(), j.passesCleanEnd(i), j.displacesAcknowledged(i, previous), i.size() <= maxDoubted && j.hasStaleEpoch(i, previous, next):
		return false
	case i.indexes.positionsFor > 0 && !i.inStep():
		return true
	case i.liesInValue():
		return false
	case i.first().pos == 0:
		return i.size() > pageSize && !i.indexes.against() && !i.stepsBackAfterFirstPage()
	case !i.after.endsFile:
		return false
	}
	// A block from elsewhere would hardly end with the file, or at the right offset, unless it is the last page.
	suspect := i.before.contradicts && !i.before.resumes && previous.origin == own || i.before.length > 0 && i.before.likelySeam && i.before.continues
	endsRight := i.last().end() == j.size || i.last().last+1 == max(j.segment.NextBase, j.segment.End) && i.indexes.timesAgainst == 0
	return endsRight && (!suspect || i.size() > pageSize)
}

// liesInValue reports batches that a record holds, whose own header is lost. One
// zero at the file's end may also be a header's first byte.
func (i *island) liesInValue() bool {
	ambiguous := i.after.endsFile && i.after.length == 1 && i.size() > maxDoubted
	return i.before.length > 0 && !i.before.continues && i.after.endsRecord && !ambiguous
}

// isSiblingsTwin reports an island that differs from the log's own batches only in its timestamps.
func (i *island) isSiblingsTwin() bool {
	return i.inStep() && i.before.likelySeam && i.broken() && i.indexes.timesAgainst > 0 && i.size() <= maxDoubted
}

// passesCleanEnd reports offsets above those that a clean stop recorded, where the log jumps at a seam.
func (j islandJudge) passesCleanEnd(i *island) bool {
	e, end := j.segment.Evidence, j.segment.End
	jumps := i.before.length > 0 && !i.before.continues || i.before.length == 0 && i.first().pos > 0 && len(i.pieces) > 1
	if first := i.first(); first.pos == 0 { // the batches below that end are missing
		jumps = !first.wrapper && first.first >= end && end > j.segment.Base && i.size() <= pageSize
	}
	return e != nil && !e.LeftOpen && end > 0 && i.last().last >= end && i.after.endsFile && jumps && i.before.atSector
}

// displacesAcknowledged reports a last page, among batches of one size, that lies where the last
// acknowledged batch would, and has later offsets than a page's loss could explain.
func (j islandJudge) displacesAcknowledged(i, previous *island) bool {
	last, first, end := previous.last(), i.first(), j.segment.End
	if i.before.length > 0 || !i.after.endsFile || first.pos%pageSize != 0 || i.size() > pageSize || last.size != first.size || first.wrapper {
		return false
	}
	pageEnd := last.last + 1 + pageSize/last.size*last.width()
	return last.last+1 < end && end <= pageEnd && first.first > pageEnd && i.indexes.positionsFor == 0
}

// contradicted reports evidence that an island is not the log's own. Next may be nil.
func (j islandJudge) contradicted(i, previous, next *island) bool {
	switch {
	case i.liesInValue():
		return true
	case !i.before.atSector && !i.after.atSector:
		return false
	case j.passesCleanEnd(i), j.displacesAcknowledged(i, previous), j.hasStaleEpoch(i, previous, next):
		return true
	case i.first().pos == 0:
		return i.after.contradicts && next.indexes.positionsFor > 0 || i.stepsBackAfterFirstPage() && next.origin == own ||
			i.after.length > 0 && i.after.likelySeam && i.indexes.against()
	case i.broken() && (i.indexes.against() || i.isSiblingsTwin()): // without a break, the indexes may be from before a cut
		return true
	}
	trusted := previous.origin == own || previous.first().pos == 0 && previous.before.continues && next != nil
	return i.size() <= maxDoubted && (i.before.contradicts && trusted || i.after.contradicts && next.origin == own)
}

// weighDoubt is for an island that nothing has proved or disproved. It is the
// log's own unless both its sides are just what a foreign page, or a value, would leave.
func (j islandJudge) weighDoubt(i, previous, next *island) {
	left := i.before.likelySeam && (i.first().pos > 0 || i.after.contradicts && !i.after.resumes && next.origin == own)
	right := i.after.likelySeam || i.after.endsFile && i.size() <= pageSize
	suspect := left && right || i.mayBeForeignFirstPage(next)
	switch {
	case i.mayLieInValue && i.size() <= maxDoubted:
		i.doubt()
	case isBesideForeign(previous, next) || !i.broken() || !suspect || i.size() > maxDoubted:
	case next != nil && (j.breaksSequence(previous, i, next) || j.breaksTime(previous, i, next)):
		i.condemn(previous)
	default:
		i.doubt()
	}
}

func (i *island) doubt() {
	i.origin = doubtful
	for at := range i.pieces {
		i.pieces[at].doubtful = true
	}
}

// mayBeForeignFirstPage asks for less, since a segment's first page has only one joint to show that it is foreign.
func (i *island) mayBeForeignFirstPage(next *island) bool {
	j := i.after
	if i.first().pos > 0 || i.size() > pageSize || !j.atPage || j.rewrites || j.length > maxHeld {
		return false
	}
	// Only a sibling whose batches have the same size would lead exactly to the next one, and its offset.
	return !j.continues || j.likelySeam && (j.skips || i.last().size == j.length && next.first().size == j.length)
}

// stepsBackAfterFirstPage is how a foreign first page shows among batches of one size.
func (i *island) stepsBackAfterFirstPage() bool {
	return i.first().pos == 0 && i.last().pos < pageSize && i.after.length == 0 && i.after.contradicts
}

// condemn leaves batches between intact neighbours as they are framed, since a broker reads through them.
func (i *island) condemn(previous *island) {
	if last := &previous.pieces[len(previous.pieces)-1]; i.before.length == 0 && splitsHeader(last.pos) {
		last.markForeign()
	}
	for at := range i.pieces {
		i.pieces[at].markForeign()
	}
	if i.origin = foreign; i.before.length > 0 {
		discard(i.pieces)
	}
}

// settleIslands comes once the order has been weighed. An island that is mostly
// out of order is foreign as a whole: a run of wrong headers is no flipped field.
func settleIslands(islands []*island) {
	for at, i := range islands {
		if (i.origin == undecided || i.origin == doubtful) && i.isOutOfOrder() {
			i.condemn(islands[at-1])
		}
	}
	for at, i := range islands {
		if i.origin != doubtful {
			continue
		}
		stays := i.mayLieInValue || !isBesideForeign(islands[at-1], islandAt(islands, at+1))
		for n := range i.pieces {
			if p := &i.pieces[n]; stays {
				p.cause, p.mendable = BadOffset, false
			} else {
				p.doubtful = false
			}
		}
	}
}

func (i *island) isOutOfOrder() bool {
	blamed := 0
	for _, p := range i.pieces {
		if p.cause == BadOffset || p.cause == BadEpoch {
			blamed++
		}
	}
	seams := i.before.atSector && (i.after.atSector || i.after.endsFile)
	return seams && blamed > 1 && 2*blamed >= len(i.pieces) || i.origin == doubtful && blamed > 0
}

// isBesideForeign reports a neighbour that explains the seam between them.
func isBesideForeign(previous, next *island) bool {
	return previous.origin == foreign || next != nil && next.origin == foreign
}

// discard turns batches into garbage, which remembers how many were intact.
func discard(pieces []piece) {
	for i, p := range pieces {
		if pieces[i] = (piece{pos: p.pos, size: p.size, cause: Garbage, foreign: p.foreign}); p.proven {
			pieces[i].foreign = 1
		}
	}
}
