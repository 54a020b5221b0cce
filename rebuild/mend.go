package rebuild

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// mend puts back the header fields that the scanner has proved, and drops second copies.
func (l *logRepair) mend(holes []*hole) error {
	for _, segment := range l.segments {
		if s := l.surveys[segment.Base]; s != nil && l.damaged[s.Base] {
			for _, span := range s.wrongEpochs {
				l.mendHeader(s, span)
			}
		}
	}
	for _, h := range holes {
		for _, span := range h.spans {
			switch {
			case span.Mended != nil:
				l.mendHeader(h.in, span)
			case span.Cause == segment.Duplicate:
				l.step(dropDuplicate, h.in.path, "drop the second copy of %s, at byte %d", text.Offsets(span.Batch.BaseOffset(), span.Batch.LastOffset()), span.Position)
				l.replace(h.in, span.Position, span.Length, nil)
			}
		}
	}
	return nil
}

func (l *logRepair) mendHeader(s *survey, span segment.Span) {
	l.step(mendHeader, s.path, "in the batch at byte %d, set %s", span.Position, corrections(span.Batch, span.Mended))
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
		add(stored.Magic() == mended.Magic() && stored.LeaderEpoch() != mended.LeaderEpoch(), "the leader epoch to %d, that of its neighbours", mended.LeaderEpoch())
	}
	return strings.Join(fields, ", and ")
}

// mendLoneEpochs takes the epochs that only the checkpoint or another segment
// proves. It needs findings whose positions still hold.
func (p *partitionPlan) mendLoneEpochs() error {
	for _, f := range p.found(verify.BadEpoch) {
		if f.Bytes.RightEpoch < 0 || !p.partition.Selects(offsetInName(f.Path)) {
			continue
		}
		header := make(batch.Batch, batch.HeaderSize)
		if _, err := io.ReadFull(io.NewSectionReader(overlay.FileAt{FS: p.changes, Path: f.Path}, f.Bytes.Position, batch.HeaderSize), header); err != nil {
			return err
		}
		header.SetLeaderEpoch(f.Bytes.RightEpoch)
		p.step(mendHeader, f.Path, "in the batch at byte %d, set the leader epoch to %d, which its neighbours and %s give", f.Bytes.Position, f.Bytes.RightEpoch, logdir.EpochsFile)
		if err := p.changes.Edit(f.Path, []overlay.Edit{{At: f.Bytes.Position, Length: batch.HeaderSize, With: overlay.Literal(header)}}); err != nil {
			return err
		}
	}
	return nil
}

// planLastEpochs takes the wrong epochs that other damage to the same batch had hidden.
func (p *partitionPlan) planLastEpochs() error {
	steps := len(p.steps)
	err := p.mendLoneEpochs()
	if err == nil && len(p.steps) > steps {
		err = p.reread(p.Read)
	}
	for _, f := range p.found(verify.BadEpoch) {
		p.step(leave, f.Path, "nothing proves the leader epoch of the batch at byte %d; its records are intact", f.Bytes.Position).
			note("Consumers are not affected, but a new follower may not join the ISR until retention has deleted the segment. Another replica's copy of the partition cures it.")
	}
	return err
}

// dropOverlaps cuts off the end of a segment if the later ones hold the same batches.
func (l *logRepair) dropOverlaps() error {
	for _, f := range l.found(verify.SegmentOverlap) {
		s := l.segmentAt(offsetInName(f.Path))
		if !l.partition.Selects(s.Base) {
			continue
		}
		from, size, extra, err := l.overlapOf(s)
		if err != nil {
			return err
		}
		if len(extra) > 0 {
			l.step(leave, f.Path, "the later segments lack %s of those that overlap them, or hold other records at those offsets", text.Count(len(extra), "batch")).
				note("Look at both with 'kafsck dump-log', and move the wrong segment's files out of the folder.")
			continue
		}
		l.step(dropDuplicate, f.Path, "drop its batches from offset %d on, which the later segments hold too", s.NextBase).DiskBytes += size - from
		l.resized[s.Base] = true
		if err := l.changes.Edit(f.Path, []overlay.Edit{{At: from, Length: size - from, With: nil}}); err != nil {
			return err
		}
	}
	return nil
}

// overlapOf returns where a segment's overlap begins and ends, and those of its
// spans that no later segment repeats.
func (l *logRepair) overlapOf(s logdir.Segment) (from, size int64, extra map[fingerprint]bool, err error) {
	from, extra = -1, map[fingerprint]bool{}
	var last int64
	err = scan(l.drafted(), s, 0, func(span *scanner) error {
		if size = span.End(); span.Readable() && span.Batch.LastOffset() >= s.NextBase {
			extra[fingerprintOf(span.Batch)], last = true, span.Batch.LastOffset()
			if from < 0 {
				from = span.Position
			}
		} else if from >= 0 {
			extra[fingerprint{base: -span.Position}] = true
		}
		return nil
	})
	for _, later := range l.segments[slices.Index(l.segments, s)+1:] {
		if err == nil && later.Base <= last {
			err = scan(l.drafted(), later, 0, func(span *scanner) error {
				if span.Readable() {
					delete(extra, fingerprintOf(span.Batch))
				}
				return nil
			})
		}
	}
	return from, size, extra, err
}

// fingerprint is equal for two copies of a batch.
type fingerprint struct {
	base, size int64
	crc        uint32
	epoch      int32
}

func fingerprintOf(b batch.Batch) fingerprint {
	return fingerprint{b.BaseOffset(), b.Size(), b.CRC(), b.LeaderEpoch()}
}
