package rebuild

import (
	"bytes"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// maxSpans bounds the memory for one hole. The rest of it counts as garbage.
const maxSpans = 64 << 10

// hole is the bad bytes between two good batches or, with no length, offsets that are missing there.
type hole struct {
	in               *survey
	position, length int64
	spans            []segment.Span
	undecodable      bool
	// fresh is set for missing offsets that the other files still name. Those of
	// compaction, or of an earlier repair, are not.
	fresh bool
	// before and after are the nearest good batches in the partition, or nil.
	before, after batch.Batch
	// first to last are the offsets that were there, as far as is known. Next is after's first.
	first, last, next int64
	// refusals say why a donor that was given could not be used.
	refusals []string
	flips    []flip

	// What a cut puts in its place.
	step    *Step
	filling []batch.Batch
	// held is set where a transaction keeps the hole as it is.
	held bool

	// decidesTransaction is set at the log's end, where it may have held an acknowledged marker.
	decidesTransaction bool
	// partial lists the committed transactions of which it may have held records.
	partial []partialTxn
}

func (h *hole) end() int64 { return h.position + h.length }

func (h *hole) losesOffsets() bool { return h.last >= h.first }

func (h *hole) covers(offset int64) bool { return offset >= h.first && offset <= h.last }

func (h *hole) atLogEnd() bool { return h.in.NextBase == 0 && h.end() == h.in.size }

func (h *hole) only(causes ...segment.Cause) bool {
	return len(h.spans) < maxSpans && !slices.ContainsFunc(h.spans, func(s segment.Span) bool { return !slices.Contains(causes, s.Cause) })
}

func (h *hole) add(span segment.Span, undecodable bool) {
	h.length, h.undecodable = span.End()-h.position, h.undecodable || undecodable
	if len(h.spans) < maxSpans {
		span.Batch, span.Mended = headerOf(span.Batch), bytes.Clone(span.Mended)
		h.spans = append(h.spans, span)
	}
}

func (h *hole) isFree(first, last int64) bool {
	return first >= h.first && first <= last && last <= h.last &&
		!slices.ContainsFunc(h.filling, func(b batch.Batch) bool { return b.BaseOffset() <= last && b.LastOffset() >= first })
}

func (h *hole) isCut() bool { return h.step != nil && h.step.Action == cut }

// waits reports a hole that stays for want of consent, or of an outcome.
func (h *hole) waits() bool { return h.held || h.isCut() && !h.step.Taken }

func (h *hole) hold() { h.held, h.step.Taken = true, false }

// known reports a hole whose batches all still have their headers. At the end of a file, more may have been cut off.
func (h *hole) known() bool {
	headless := func(s segment.Span) bool {
		return !s.Batch.Plausible() || !h.covers(s.Batch.BaseOffset()) || !h.covers(s.Batch.LastOffset())
	}
	if h.length == 0 || !h.only(segment.Good, segment.BadCRC) || slices.ContainsFunc(h.spans, headless) {
		return false
	}
	return h.end() < h.in.size || h.spans[len(h.spans)-1].Batch.LastOffset() == h.last
}

func (h *hole) mayHoldMarker() bool {
	return !h.known() || slices.ContainsFunc(h.spans, func(s segment.Span) bool { return s.Batch.MayBeMarker() })
}

func (h *hole) names(producer int64) bool {
	return slices.ContainsFunc(h.spans, func(s segment.Span) bool {
		return s.Batch.Plausible() && s.Batch.ProducerID() == producer && !s.Batch.Control()
	})
}

// indexed reports that its segment's old indexes end among its offsets.
func (h *hole) indexed() bool { return h.covers(h.in.offsetsReach) || h.covers(h.in.timesReach) }
