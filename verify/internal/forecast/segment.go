package forecast

import (
	"errors"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/verify/internal/scan"
)

// Segment is a segment's summary, and what the broker's own code makes of its
// damage. That is found by doing as the broker does, since it turns on where the bytes lie.
type Segment struct {
	scan.Summary

	traits   map[*scan.Damage]Trait
	recovery recovery
	// end is nil unless a clean start may find a wrong one. belowEnd is the good batches that it keeps.
	end       *foundEnd
	belowEnd  scan.Tally
	fatalSwap bool
}

// Retrace follows the broker over a segment that was read in full. The interval is the topic's index.interval.bytes.
func (s *Segment) Retrace(open *logdir.OpenSegment, cleanStart bool, interval func() int64) (err error) {
	s.recovery.stopsAt = -1
	r := &reader{log: open.Log, size: open.Size}
	if s.Active() && cleanStart && open.Offsets != nil && (s.Offsets.Fault != nil || len(s.Damage) > 0) {
		if s.end = new(r.findEnd(s.Base, open.Offsets)); s.end.offset <= s.LastOffset {
			s.belowEnd, err = countBelow(open.Segment, s.end.offset)
		}
	}
	if len(s.Damage) == 0 {
		return errors.Join(err, r.err)
	}
	s.fatalSwap = s.Leftover != "" && r.findEnd(s.Base, open.Offsets).dies
	s.traits = map[*scan.Damage]Trait{}
	for _, d := range s.Damage {
		s.traits[d] = s.readOver(r, d)
	}
	return errors.Join(err, r.err, s.retraceRecovery(open, interval))
}

func (s *Segment) readOver(r *reader, d *scan.Damage) Trait {
	if d.Cause == segment.Unreadable {
		return 0
	}
	return AtTail.If(d.End() == s.Size) |
		PastFileEnd.If(r.header(d.Position).Size() > s.Size-d.Position) |
		TripsReaders.If(r.walk(d.Position, d.End(), func(batch.Batch) {})) |
		ReadAsMagic2.If(readAsMagic2(d.Header, d.Mended))
}

func readAsMagic2(stored, mended batch.Batch) bool {
	return stored != nil && stored.Magic() > 2 && mended != nil && mended.Magic() == 2
}

func (s *Segment) retraceRecovery(open *logdir.OpenSegment, interval func() int64) (err error) {
	if first := s.Damage[0]; first.Only(segment.BadCRC, segment.BadLength, segment.Torn, segment.Zeros, segment.Garbage, segment.Unreadable) {
		s.recovery.stopsAt = first.Position // all before it is in order, so there is nothing to retrace
		return nil
	}
	s.recovery, err = retraceRecovery(open.Segment, interval())
	return err
}

func countBelow(log segment.Segment, end int64) (below scan.Tally, err error) {
	spans := log.Scan()
	defer spans.Close()
	for previous := log.Base - 1; spans.Next(); {
		if !spans.Readable() {
			continue
		}
		if spans.Batch.BaseOffset() >= end {
			break
		}
		below.Add(spans.Batch, spans.Length, previous)
		previous = spans.Batch.LastOffset()
	}
	return below, spans.Err()
}

// recoversAlone reports a segment that any start recovers as it loads it.
// A .swap that lacks its .index is given an empty one first.
func (s *Segment) recoversAlone() bool {
	return s.Offsets.Missing && s.Leftover == "" || s.Transactions.Index.Recovers
}

// explainsEnd picks the one fault to blame for the end that a clean start finds.
func (s *Segment) explainsEnd(f *Fault) bool {
	at := slices.IndexFunc(s.Damage, func(d *scan.Damage) bool { return d.LosesBatches() && d.End() > s.end.from })
	if at >= 0 && (s.Offsets.Fault == nil || s.end.from <= s.Damage[at].Position && s.end.offset > s.Base) {
		return f.Damage == s.Damage[at]
	}
	return f.Traits.Has(InOffsetIndex)
}
