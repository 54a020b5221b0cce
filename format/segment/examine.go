package segment

// An examination ends once the file has been in order for this long. Both are more
// than a record's value, or a run of stale disk blocks, is likely to hold.
const (
	calmBatches = 32 << 10
	calmBytes   = 16 << 20
	maxPieces   = 4 * calmBatches
)

// examine frames the file from pos on until it is calm again, and then decides
// which of the batches belong there.
func (s *Scanner) examine(pos int64) {
	var pieces []piece
	calmFrom := 0
	for pos < s.size && s.err == nil && len(pieces) < maxPieces {
		p := s.framer.frame(pos)
		if s.sectors.touches(pos, p.end()) {
			p = piece{pos: pos, size: p.size, cause: Unreadable}
		}
		pos, pieces = p.end(), append(pieces, p)
		n := len(pieces)
		if p.cause != Good || p.first <= s.lastOffset || n > 1 && !p.follows(pieces[n-2].last, pieces[n-2].epoch) {
			calmFrom = n
		} else if calm := n - calmFrom; calm >= calmBatches || calm > 2*lookahead && pos-pieces[calmFrom].pos >= calmBytes {
			break
		}
	}
	if s.err != nil {
		return
	}
	islands := findIslands(jointReader{&s.source}, s.pieceBefore(pieces[0].pos), pieces)
	islandJudge{&s.source}.judge(islands)
	orderJudge{&s.source, s.predecessor}.judge(pieces, islands)
	if pos < s.size {
		// The last few have not had their lookahead.
		pieces = pieces[:len(pieces)-lookahead]
	}
	s.settled, s.orderedUntil = mergeGarbage(pieces), 0
}

// pieceBefore is the batch that ends at pos, or an empty stand-in where none does.
func (s *Scanner) pieceBefore(pos int64) piece {
	p := piece{pos: pos, first: s.lastOffset, last: s.lastOffset, epoch: s.lastEpoch}
	if s.Length > 0 && s.Readable() {
		p.pos, p.size = s.Position, s.Length
	}
	return p
}

func mergeGarbage(pieces []piece) []piece {
	merged := pieces[:1]
	for _, p := range pieces[1:] {
		if last := &merged[len(merged)-1]; p.cause >= Zeros && last.cause >= Zeros {
			last.size, last.cause, last.foreign = last.size+p.size, max(last.cause, p.cause), last.foreign+p.foreign
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}
