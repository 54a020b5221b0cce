package verify

import (
	"math"
	"time"

	"kafsck/format/text"
)

// gaps sums up the offsets that a segment lacks, apart from those lost to bad bytes.
type gaps struct {
	count, offsets int64
	from, to       int64 // the first gap, exclusive of to
}

func (g *gaps) add(from, to int64) {
	if to <= from {
		return
	}
	if g.count == 0 {
		g.from, g.to = from, to
	}
	g.count, g.offsets = g.count+1, g.offsets+to-from
}

// checkOrder checks each segment's offsets and times against its bounds.
func (p *partition) checkOrder() {
	for _, s := range p.segments {
		if s.extent == unread || !p.partition.Selects(s.Base) {
			continue
		}
		switch {
		case !s.isActive() && s.lastOffset >= s.NextBase:
			p.add(SegmentOverlap, s.path, "it reaches offset %d, but the next segment begins at %d", s.lastOffset, s.NextBase).in(s)
		case s.lastOffset-s.Base > math.MaxInt32:
			p.add(OffsetOverflow, s.path, "offset %d is more than 2^31 above the segment's base, too far for its indexes", s.lastOffset).in(s)
		}
		p.checkGaps(s)
		if s.newest.timestamp > p.now.Add(24*time.Hour).UnixMilli() && p.expires() && !p.retired() {
			f := p.note(FutureTimestamp, s.path, "the batch at byte %d, with %s, is dated %s; until then retention by time deletes neither this segment nor a later one",
				s.newest.position, text.Offsets(s.newest.firstOffset, s.newest.lastOffset), text.Time(s.newest.timestamp)).in(s)
			f.advise("If the disk fills, set retention.bytes, or delete the records below offset %d with kafka-delete-records.sh.", max(s.NextBase, s.lastOffset+1))
		}
	}
}

func (p *partition) checkGaps(s *scanned) {
	if !s.isActive() && !s.endsDamaged {
		s.gaps.add(s.lastOffset+1, s.NextBase)
	}
	if s.gaps.count == 0 || !p.neverCompacted() {
		return
	}
	f := p.note(OffsetGap, s.path, "the log lacks %s, though the topic is not compacted", text.Offsets(s.gaps.from, s.gaps.to-1)).in(s)
	if s.gaps.count > 1 {
		f.Message += "; in all, " + text.Count(s.gaps.offsets, "offset") + " in " + text.Count(s.gaps.count, "gap")
	}
}
