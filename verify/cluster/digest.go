package cluster

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A digest lets two replicas be compared without their records. It is a few
// marks along the log, each with a running sum of the hashes of all batches
// that begin below its offset. Between two offsets that both replicas have
// marked, the sums must grow alike, wherever each log starts or rolls.
//
// Replicas mark the same offsets without knowing of each other: each batch
// offers the roundest binary number that it reaches, and a log keeps the last
// few of each roundness. So marks lie close together at the end of the log,
// where forks are, and ever further apart before it.
type mark struct {
	offset int64
	sum    uint32
	// breaks counts the gaps, and the batches that the cleaner has changed.
	// Sums are compared only over offsets where it grows in neither replica.
	breaks uint32
}

// maxMarks keeps a digest near 600 bytes.
const maxMarks = 80

// batchHash binds a batch's checksum to its place in the log.
func batchHash(crc uint32, lastOffset int64) uint32 {
	const golden = 0x9e3779b97f4a7c15
	return uint32((uint64(crc) + golden) * (uint64(lastOffset)*golden | 1) >> 32)
}

// thin keeps the first mark, the last, and of each roundness as many of the latest as fit.
func thin(marks []mark) []mark {
	if len(marks) <= maxMarks {
		return marks
	}
	inner := marks[1 : len(marks)-1]
	var later [65]int
	ranks := make([]int, len(inner))
	for i, m := range slices.Backward(inner) {
		zeros := bits.TrailingZeros64(uint64(m.offset))
		ranks[i] = later[zeros]
		later[zeros]++
	}
	firstDropped := slices.Sorted(slices.Values(ranks))[maxMarks-2]
	kept := append(make([]mark, 0, maxMarks), marks[0])
	for i, m := range inner {
		if ranks[i] < firstDropped {
			kept = append(kept, m)
		}
	}
	return append(kept, marks[len(marks)-1])
}

// encodeMarks stores, for each mark, how far its offset and its breaks have grown, and its sum.
func encodeMarks(marks []mark) (digest []byte) {
	var previous mark
	for _, m := range marks {
		digest = binary.AppendUvarint(digest, uint64(m.offset-previous.offset))
		digest = binary.AppendUvarint(digest, uint64(m.breaks-previous.breaks))
		digest = binary.BigEndian.AppendUint32(digest, m.sum)
		previous = m
	}
	return digest
}

// markCursor steps through a digest. Malformed bytes end it.
type markCursor struct {
	mark
	rest []byte
}

func (c *markCursor) next() bool {
	offsets, n := binary.Uvarint(c.rest)
	if n <= 0 {
		return false
	}
	breaks, m := binary.Uvarint(c.rest[n:])
	if m <= 0 || len(c.rest) < n+m+4 {
		return false
	}
	c.mark = mark{offset: c.offset + int64(offsets), breaks: c.breaks + uint32(breaks), sum: binary.BigEndian.Uint32(c.rest[n+m:])}
	c.rest = c.rest[n+m+4:]
	return true
}

// firstDifference returns the first stretch of offsets in which two replicas
// provably hold other records, or an empty one. It passes over what either cleaner has been through.
func firstDifference(a, b *Replica) Range {
	x, y := markCursor{rest: a.Digest}, markCursor{rest: b.Digest}
	cleaned := max(a.CleanedOffset, b.CleanedOffset)
	lastX, lastY := mark{offset: -1}, mark{}
	for more := x.next() && y.next(); more; {
		switch {
		case x.offset < y.offset:
			more = x.next()
		case y.offset < x.offset:
			more = y.next()
		case lastX.offset >= cleaned && x.breaks == lastX.breaks && y.breaks == lastY.breaks && x.sum-lastX.sum != y.sum-lastY.sum:
			return Range{lastX.offset, x.offset}
		default:
			lastX, lastY = x.mark, y.mark
			more = x.next() && y.next()
		}
	}
	return Range{}
}
