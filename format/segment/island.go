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
	verdict       verdict
}

type verdict uint8

const (
	undecided verdict = iota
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

// findIslands splits what is being examined at its joints. The first island
// begins with the batch before, or is a stand-in for the segment's start.
func (s *Scanner) findIslands(pieces []piece) []*island {
	last := piece{pos: pieces[0].pos, first: s.lastOffset, last: s.lastOffset, epoch: s.lastEpoch}
	if s.Length > 0 && s.Readable() {
		last.pos, last.size = s.Position, s.Length
	}
	islands := []*island{{pieces: []piece{last}, verdict: own}}
	for from, to := range runs(pieces, func(p piece) bool { return p.proven }) {
		for start, end := from, from+1; end <= to; end++ {
			if end == to || splitsAtSector(pieces[end-1], pieces[end]) {
				islands, start = append(islands, &island{pieces: pieces[start:end]}), end
			}
		}
	}
	for i, left := range islands {
		if i+1 < len(islands) {
			left.after = s.jointBetween(left.pieces, islands[i+1].pieces)
			islands[i+1].before = left.after
		} else if pieces[len(pieces)-1].end() == s.size {
			left.after = s.jointAtEnd(left.pieces)
		}
	}
	return islands
}

// judgeIslands takes out the foreign ones before the order is weighed, so that they displace no batch of the log.
func (s *Scanner) judgeIslands(islands []*island) {
	if !slices.ContainsFunc(islands[1:], func(i *island) bool { return i.before.length > 0 || i.before.atSector }) {
		return
	}
	s.askIndexes(islands[1:])
	for at, i := range islands[1:] {
		if s.vouchedFor(i, islands[at], islandAt(islands, at+2)) {
			i.verdict = own
		}
	}
	for at, i := range islands {
		if i.verdict == undecided && s.contradicted(i, islands[at-1], islandAt(islands, at+1)) {
			i.condemn(islands[at-1])
		}
	}
	for at, i := range islands {
		if i.verdict == undecided && s.segment.Evidence != nil && !s.segment.Evidence.KeepDoubtful {
			s.weighDoubt(i, islands[at-1], islandAt(islands, at+1))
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
func (s *Scanner) vouchedFor(i, previous, next *island) bool {
	switch {
	case i.before.length == 0 && !i.before.atSector, i.after == joint{}: // it joins what was read before, or goes on for long
		return true
	case i.isSiblingsTwin(), s.passesCleanEnd(i), i.size() <= maxDoubted && s.hasStaleEpoch(i, previous, next):
		return false
	case i.indexes.positionsFor > 0 && !i.inStep():
		return true
	case i.liesInValue():
		return false
	case i.first().pos == 0:
		return i.size() > pageSize && !i.indexes.against()
	case !i.after.endsFile:
		return false
	}
	// A block from elsewhere would hardly end with the file, or at the right offset, unless it is the last page.
	suspect := i.before.contradicts && !i.before.resumes && previous.verdict == own || i.before.length > 0 && i.before.likelySeam && i.before.continues
	endsRight := i.last().end() == s.size || i.last().last+1 == max(s.segment.NextBase, s.segment.End) && i.indexes.timesAgainst == 0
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
func (s *Scanner) passesCleanEnd(i *island) bool {
	e, end := s.segment.Evidence, s.segment.End
	jumps := i.before.length > 0 && !i.before.continues || i.before.length == 0 && i.first().pos > 0 && len(i.pieces) > 1
	return e != nil && !e.LeftOpen && end > 0 && i.last().last >= end && i.after.endsFile && jumps && i.before.atSector
}

// contradicted reports evidence that an island is not the log's own. Next may be nil.
func (s *Scanner) contradicted(i, previous, next *island) bool {
	switch {
	case i.liesInValue():
		return true
	case !i.before.atSector && !i.after.atSector:
		return false
	case s.passesCleanEnd(i), s.hasStaleEpoch(i, previous, next):
		return true
	case i.first().pos == 0:
		return i.after.contradicts && next.indexes.positionsFor > 0 || i.after.length > 0 && i.after.likelySeam && i.indexes.against()
	case i.broken() && (i.indexes.against() || i.isSiblingsTwin()): // without a break, the indexes may be from before a cut
		return true
	}
	trusted := previous.verdict == own || previous.first().pos == 0 && previous.before.continues && next != nil
	return i.size() <= maxDoubted && (i.before.contradicts && trusted || i.after.contradicts && next.verdict == own)
}

// weighDoubt is for an island that nothing has proved or disproved. It is the
// log's own unless the damage on both sides is just what a foreign page would leave.
func (s *Scanner) weighDoubt(i, previous, next *island) {
	left := i.before.likelySeam && (i.first().pos > 0 || i.after.contradicts && !i.after.resumes && next.verdict == own)
	right := i.after.likelySeam || i.after.endsFile && i.size() <= pageSize
	switch {
	case isBesideForeign(previous, next) || !i.broken() || !left || !right || i.size() > maxDoubted:
	case next != nil && (s.breaksSequence(previous, i, next) || s.breaksTime(previous, i, next)):
		i.condemn(previous)
	default:
		i.verdict = doubtful
		for at := range i.pieces {
			i.pieces[at].doubtful = true
		}
	}
}

// condemn leaves batches between intact neighbours as they are framed, since a broker reads through them.
func (i *island) condemn(previous *island) {
	if last := &previous.pieces[len(previous.pieces)-1]; i.before.length == 0 && splitsHeader(last.pos) {
		last.markForeign()
	}
	for at := range i.pieces {
		i.pieces[at].markForeign()
	}
	if i.verdict = foreign; i.before.length > 0 {
		discard(i.pieces)
	}
}

// settleIslands comes once the order has been weighed. An island that is mostly
// out of order is foreign as a whole: a run of wrong headers is no flipped field.
func settleIslands(islands []*island) {
	for at, i := range islands {
		if (i.verdict == undecided || i.verdict == doubtful) && i.isOutOfOrder() {
			i.condemn(islands[at-1])
		}
	}
	for at, i := range islands {
		if i.verdict != doubtful {
			continue
		}
		stays := !isBesideForeign(islands[at-1], islandAt(islands, at+1))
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
	return seams && blamed > 1 && 2*blamed >= len(i.pieces) || i.verdict == doubtful && blamed > 0
}

// isBesideForeign reports a neighbour that explains the seam between them.
func isBesideForeign(previous, next *island) bool {
	return previous.verdict == foreign || next != nil && next.verdict == foreign
}

// discard turns batches into garbage, which remembers how many were intact.
func discard(pieces []piece) {
	for i, p := range pieces {
		if pieces[i] = (piece{pos: p.pos, size: p.size, cause: Garbage, foreign: p.foreign}); p.proven {
			pieces[i].foreign = 1
		}
	}
}
