package logfix

import (
	"bytes"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/plan"
)

// maxSpans bounds the memory for one range. The rest of it counts as garbage.
const maxSpans = 64 << 10

// damagedRange is the bad bytes between two good batches or, with no length, offsets that are missing there.
type damagedRange struct {
	in               *segmentScan
	position, length int64
	spans            []segment.Span
	stretch          segment.Stretch
	undecodable      bool
	// crashTail is set for a write that a crash cut short, above every acknowledged offset.
	crashTail bool
	// witnessed is set for missing offsets that the other files still name. Those of
	// compaction, or of an earlier repair, are not.
	witnessed bool
	// before and after are the nearest good batches in the partition, or nil.
	before, after batch.Batch
	// first to last are the offsets that were there, as far as is known. Next is after's first.
	first, last, next int64
	// refusals say why a donor that was given could not be used.
	refusals []string
	// lessCompacted names a donor that would refill it with consent, or is "".
	lessCompacted string
	flips         []flip

	// step is its cut, and filling what that puts in its place.
	step    *plan.Step
	filling []batch.Batch
}

func (r *damagedRange) end() int64 { return r.position + r.length }

func (r *damagedRange) losesOffsets() bool { return r.last >= r.first }

func (r *damagedRange) covers(offset int64) bool { return offset >= r.first && offset <= r.last }

func (r *damagedRange) atLogEnd() bool {
	return r.in.NextBase == 0 && r.end() == r.in.size && r.first >= r.in.Base
}

func (r *damagedRange) only(causes ...segment.Cause) bool {
	return len(r.spans) < maxSpans && !slices.ContainsFunc(r.spans, func(s segment.Span) bool { return !slices.Contains(causes, s.Cause) })
}

func (r *damagedRange) add(span segment.Span, undecodable bool) {
	r.length, r.undecodable = span.End()-r.position, r.undecodable || undecodable
	r.stretch.Add(&span)
	if len(r.spans) < maxSpans {
		span.Batch, span.Mended = headerOf(span.Batch), bytes.Clone(span.Mended)
		r.spans = append(r.spans, span)
	}
}

// waits reports a range that stays for want of consent, or of an outcome.
func (r *damagedRange) waits() bool { return r.step != nil && !r.step.Taken }

// headersKnown reports a range whose batches all still have their headers. At the end of a file, more may have been cut off.
func (r *damagedRange) headersKnown() bool {
	headless := func(s segment.Span) bool {
		return !s.Batch.Plausible() || !r.covers(s.Batch.BaseOffset()) || !r.covers(s.Batch.LastOffset())
	}
	if r.length == 0 || !r.only(segment.Good, segment.BadCRC) || slices.ContainsFunc(r.spans, headless) {
		return false
	}
	return r.end() < r.in.size || r.spans[len(r.spans)-1].Batch.LastOffset() == r.last
}

// indexed reports that its segment's old indexes end among its offsets.
func (r *damagedRange) indexed() bool {
	return r.covers(r.in.lastIndexed) || r.covers(r.in.lastTimeIndexed)
}

// onlyPadding reports zeros in place of nothing. In a compacted log, the offsets
// before the next segment may be gone anyway, and the indexes tell if they were.
func (r *damagedRange) onlyPadding(compacted bool) bool {
	if r.length == 0 || !r.only(segment.Zeros) {
		return false
	}
	if !r.losesOffsets() {
		return true
	}
	return compacted && r.end() == r.in.size && !r.atLogEnd() && r.in.lastTimeIndexed == r.first-1 && r.in.lastIndexed < r.first
}

func headerOf(b batch.Batch) batch.Batch { return bytes.Clone(b[:min(len(b), batch.HeaderSize)]) }

// fingerprint is equal for two copies of a batch.
type fingerprint struct {
	base, size int64
	crc        uint32
	epoch      int32
}

func fingerprintOf(b batch.Batch) fingerprint {
	return fingerprint{b.BaseOffset(), b.Size(), b.CRC(), b.LeaderEpoch()}
}
