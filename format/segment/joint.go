package segment

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"kafsck/format/batch"
)

// joint is what lies between two islands: bad bytes, or only a jump in offset or
// epoch. It is a seam if a block from elsewhere begins or ends in it.
type joint struct {
	length   int64
	endsFile bool
	// atSector is set where it may be a seam, atPage where that may be a page's, and
	// likelySeam where nothing else explains it better.
	atSector, atPage, likelySeam bool

	// The header of the first broken batch says where the next batch lies, and with
	// which offset. The next island continues it, contradicts it, or lies further on.
	continues, contradicts bool
	// resumes is set where the next island at least has the offset of that batch, or
	// of the one after. So it is when a broker has written behind a torn batch.
	resumes bool
	// rewrites is set where it has that batch's own offset, and begins where a tear would be.
	rewrites bool
	// skips is set where offsets are missing between that batch and the next island.
	skips bool
	// endsRecord is set where the bytes are the rest of a record, whose value the island before was.
	endsRecord bool
	// wiped is set where zeros or a bad sector lie in it, and may have taken a header.
	wiped bool
	// lacksHeader is set where it begins with no header, and with nothing that could have taken one.
	lacksHeader bool
}

// uncovered is the start of a header, which no CRC protects.
const uncovered = 17

// sectorEnd is the first position from pos on at which a unit ends.
func sectorEnd(pos, unit int64) int64 { return (pos + unit - 1) / unit * unit }

// splitsHeader reports a page's end in the part of a header that no CRC covers.
// Such a batch can have one log's offset and another's records, and be intact.
func splitsHeader(pos int64) bool { return pos%pageSize > pageSize-uncovered-1 }

// splitsAtSector reports a jump between intact batches that may be a seam. Only
// batches of one size keep their bounds across one, but for chance. It may lie in the batch
// before, as the ends of two logs' batches are often alike.
func splitsAtSector(a, b piece) bool {
	crosses := sectorEnd(a.pos+1, pageSize) < b.pos+uncovered || b.pos%SectorSize == 0
	return splitsHeader(a.pos) && b.first <= a.last || crosses && (a.size == b.size && (b.first != a.last+1 || b.epoch != a.epoch) || b.epoch < a.epoch && b.epoch >= 0)
}

// jointReader describes joints from the bytes in them.
type jointReader struct{ *source }

func (r jointReader) between(left, right []piece) joint {
	last, next := left[len(left)-1], right[0]
	if next.pos == last.end() {
		return r.unbroken(left, right)
	}
	j := joint{length: next.pos - last.end(), endsRecord: r.endsRecord(last.end(), next.pos), lacksHeader: r.lacksHeader(last, next.pos)}
	broken := r.claimAfter(last)
	if len(right) == 1 || right[1].first == next.last+1 || !isDense(right[1:]) { // or else its offset is damaged too
		j.compare(broken, next, next.size == j.length && isDense(left) && isDense(right))
	}
	reach := last.end() + batch.HeaderSize // a seam further on would have left the header whole
	if broken.believed {
		reach = broken.end
	}
	holdsEnd := func(unit int64) bool { return sectorEnd(last.end(), unit) < min(reach, next.pos+uncovered) }
	j.wiped = r.isWiped(last.end(), next.pos, reach)
	j.atSector = holdsEnd(SectorSize) && !j.wiped
	switch j.atPage = j.atSector && holdsEnd(pageSize); {
	case !j.atSector:
		j.contradicts = false
	case j.continues:
		j.likelySeam = j.atPage && r.isSpliced(last.end(), next.pos)
	case broken.confirmed && broken.end < next.pos && r.continuesAt(broken.end, piece{last: broken.last}):
		j.atPage = false // the header leads over the page's end to the next one, whose batch is broken too
	default: // after a seam comes the rest of one batch, and no more
		j.likelySeam = j.atPage && next.pos-reach < min(pageSize, 2*max(largest(left), largest(right), reach-last.end()))
	}
	return j
}

// unbroken takes a step back for a contradiction only if two batches on each side bear it out.
func (r jointReader) unbroken(left, right []piece) joint {
	last, next := left[len(left)-1], right[0]
	j := joint{atSector: next.pos == 0 || splitsAtSector(last, next), continues: next.first == last.last+1}
	inStep := func(a, b piece) bool { return b.first == a.last+1 && b.epoch == a.epoch }
	borneOut := len(right) > 1 && inStep(next, right[1]) && (len(left) == 1 || inStep(left[len(left)-2], last))
	overlap := last.last + 1 - next.first
	doubled := next.width() > 0 && overlap >= next.width() && r.repeatsAt(next, next.pos-overlap/next.width()*next.size)
	// Where only the epoch steps back, the checkpoint says which side is stale.
	stepsBack := !j.continues && !next.follows(last.last, last.epoch)
	j.likelySeam, j.contradicts = j.atSector, j.atSector && next.pos > 0 && borneOut && stepsBack && !doubled
	return j
}

func (r jointReader) atEnd(left []piece) joint {
	last := left[len(left)-1]
	end := last.end()
	j := joint{length: r.size - end, endsFile: true, endsRecord: end < r.size && r.endsRecord(end, r.size), lacksHeader: r.lacksHeader(last, r.size)}
	// In a log that was left open, a tear explains this better than a seam does.
	if e, page := r.segment.Evidence, sectorEnd(end, pageSize); page < r.size && e != nil && (!e.LeftOpen || r.segment.NextBase > 0) {
		broken := r.claimAfter(last)
		// Every log has a segment 0, but another log's first page would hardly bear out a later name.
		torn := broken.end > r.size && left[0].pos == 0 && left[0].first == r.segment.Base && r.segment.Base > 0
		j.atPage = broken.believed && broken.end > page && broken.end != r.size && !torn && !r.isWiped(end, r.size, broken.end)
	}
	return j
}

// claimAfter reads the header that follows an intact batch, as far as it can be believed.
func (r jointReader) claimAfter(last piece) claim {
	pos := last.end()
	h := r.header(pos)
	if !h.Framed() {
		return claim{}
	}
	c := claim{end: pos + h.Size(), first: h.BaseOffset(), last: h.BaseOffset()}
	const afterLength = 12
	seam := sectorEnd(pos+afterLength, SectorSize) - pos
	switch follows := c.first == last.last+1; {
	case h.Plausible() && h.Wrapper(): // nothing confirms its one offset
		c.believed, c.first, c.last = true, last.last+1, last.last+1
	case h.Plausible() && follows:
		c.believed, c.confirmed = true, int64(h.Count()) == h.LastOffset()-c.first+1
	case h.Plausible() && c.first > last.last: // compaction leaves gaps
		c.believed = true
	case follows && seam < batch.HeaderSize: // its length lies before the seam
		c.believed = h.Size() <= maxHeld
	}
	if c.confirmed {
		c.last = h.LastOffset()
	}
	return c
}

// compare holds the next intact batch against a broken one's claim. Dense says that
// the batches here have one size and no gaps, so that a gap is no trace of compaction.
func (j *joint) compare(broken claim, next piece, dense bool) {
	if !broken.believed {
		return
	}
	follows := next.wrapper || next.first == broken.last+1 || next.first > broken.last && (!broken.confirmed || !dense)
	j.resumes, j.rewrites = follows || next.first == broken.first, next.first == broken.first && next.pos%SectorSize == 0
	j.skips = broken.confirmed && next.first > broken.last+1 && !next.wrapper
	switch room := next.pos - broken.end; {
	case room == 0:
		j.continues, j.contradicts = follows, !follows
	case room < batch.MinSize:
		j.contradicts = true
	default: // another batch lay between, and had an offset
		j.contradicts = next.first <= broken.last+1 && !next.wrapper
	}
}

// nearby is how many batches at each end of an island stand for it.
const nearby = 16

func ends(pieces []piece) [2][]piece {
	return [2][]piece{pieces[:min(nearby, len(pieces))], pieces[max(len(pieces)-nearby, 0):]}
}

func isDense(pieces []piece) bool {
	for _, end := range ends(pieces) {
		for i := 1; i < len(end); i++ {
			if end[i].first != end[i-1].last+1 {
				return false
			}
		}
	}
	return true
}

func largest(pieces []piece) (size int64) {
	for _, end := range ends(pieces) {
		for _, p := range end {
			size = max(size, p.size)
		}
	}
	return size
}

// isWiped reports bad bytes that are explained by a bad sector, or by zeros. Values
// hold zeros too, so they count only at a sector's end or where a header should be.
func (r jointReader) isWiped(from, to, secondHeader int64) bool {
	const zeros = 64
	zerosNear := func(pos int64) bool {
		start, end := max(pos-zeros, from), min(pos+zeros+uncovered, to)
		return start < end && bytes.Contains(r.peek(start, end-start), zeroBlock[:zeros])
	}
	if r.sectors.touches(from, to) || zerosNear(from) || zerosNear(secondHeader) {
		return true
	}
	for pos := sectorEnd(from, SectorSize); pos <= to; pos += SectorSize {
		if zerosNear(pos) {
			return true
		}
	}
	return false
}

// lacksHeader reports bytes after a batch that do not even begin with a later offset,
// though no sector ends there. Damage would hardly start at that very byte.
func (r jointReader) lacksHeader(last piece, to int64) bool {
	const offsetSize = 8
	from := last.end()
	if to-from < offsetSize || sectorEnd(from, SectorSize) < from+offsetSize || r.sectors.touches(from, from+offsetSize) {
		return false
	}
	offset := int64(binary.BigEndian.Uint64(r.peek(from, offsetSize)))
	return offset != 0 && (offset <= last.last || offset-last.last > math.MaxInt32) && !r.header(from).Plausible()
}

// isSpliced reports a batch that fails its CRC as one would whose second half is
// a sibling's: no flipped bit explains it, and its records are still well formed.
// Compressed batches of two logs would not have the same size.
func (r jointReader) isSpliced(from, to int64) bool {
	if to-from >= pageSize {
		return false
	}
	b := batch.Batch(r.peek(from, to-from))
	if _, _, flipped := b.FlippedBit(); flipped || b.Codec() != batch.None {
		return false
	}
	return new(batch.Decoder).Each(b, func(*batch.Record) bool { return true }) == nil
}

// endsRecord reports bytes that are a record's headers, and then whole records.
// No batch begins so: after the zero of its offset's first byte comes another.
func (r jointReader) endsRecord(from, to int64) bool {
	if to-from > maxHeld {
		return false
	}
	data := r.peek(from, to-from)
	next := func(skip bool) int64 {
		value, n := binary.Varint(data)
		if n <= 0 || value < -1 || skip && value > int64(len(data)-n) {
			data = nil
			return -2
		}
		if data = data[n:]; skip && value > 0 {
			data = data[value:]
		}
		return value
	}
	for headers := next(false); headers != 0; headers-- {
		if headers < 0 || next(true) < 0 || next(true) < -1 {
			return false
		}
	}
	for len(data) > 0 {
		const shortest = 6
		if record := data; next(true) < shortest || !slices.Contains(record[1:min(len(record), 6)], 0) { // its attributes are 0
			return false
		}
	}
	return true
}
