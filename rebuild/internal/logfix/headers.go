package logfix

import (
	"fmt"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// mendHeaders puts back the header fields that the scanner has proved, and drops second copies.
func mendHeaders(l *draftLog, scans []*segmentScan, ranges []*damagedRange) error {
	for _, s := range scans {
		for _, span := range s.wrongEpochs {
			mendHeader(l, s, span)
		}
	}
	for _, r := range ranges {
		for _, span := range r.spans {
			switch {
			case span.Mended != nil:
				mendHeader(l, r.in, span)
			case span.Cause == segment.Duplicate:
				l.Add(plan.DropDuplicate, r.in.path, "drop the second copy of %s, at byte %d", text.Offsets(span.Batch.BaseOffset(), span.Batch.LastOffset()), span.Position)
				l.replace(r.in, span.Position, span.Length, nil)
			}
		}
	}
	return nil
}

// LeaveBadEpochs explains the wrong leader epochs that are left.
func LeaveBadEpochs(p *plan.Partition) {
	for _, f := range p.Found(verify.BadEpoch) {
		p.Add(plan.Leave, f.Path, "nothing proves the leader epoch of the batch at byte %d; its records are intact", f.Bytes.Position).
			Note("Consumers are not affected, but a new follower may not join the ISR until retention has deleted the segment. Another replica's copy of the partition cures it.")
	}
}

func mendHeader(l *draftLog, s *segmentScan, span segment.Span) {
	l.Add(plan.MendHeader, s.path, "in the batch at byte %d, set %s", span.Position, corrections(span.Batch, span.Mended))
	l.replace(s, span.Position, int64(len(span.Mended)), overlay.Literal(span.Mended))
}

// corrections words what differs. The stored header is nil where its length makes it unusable.
func corrections(stored, mended batch.Batch) string {
	var fields []string
	add := func(differs bool, format string, value any) {
		if differs {
			fields = append(fields, fmt.Sprintf(format, value))
		}
	}
	add(stored == nil || stored.Size() != mended.Size(), "the length to what its CRC proves, for %d bytes in all", mended.Size())
	if stored != nil {
		add(stored.Magic() != mended.Magic(), "the magic to %d, which its CRC proves", mended.Magic())
		add(stored.BaseOffset() != mended.BaseOffset(), "the offset to %d, the only one that fits", mended.BaseOffset())
		add(stored.Magic() == mended.Magic() && stored.LeaderEpoch() != mended.LeaderEpoch(), "the leader epoch to %d, which its neighbours or the checkpoint give", mended.LeaderEpoch())
	}
	return strings.Join(fields, ", and ")
}
