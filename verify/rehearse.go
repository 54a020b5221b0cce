package verify

import (
	"errors"
	"io"
	"math"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// startup is what the broker's own code makes of a damaged segment. It is found
// by doing as the broker does, since the outcome turns on where the bytes lie.
type startup struct {
	// Recovery stops at this position, or at -1, in one of three ways.
	stopsAt      int64
	dies, resets bool // otherwise it truncates there

	// A clean start finds the active segment's end from the last index entry on.
	walkedFrom int64
	end        int64 // -1 if it was not rehearsed
	endDies    bool
	belowEnd   tally // the good batches that it keeps
}

func (p *partition) rehearseStart(s *scanned, open *logdir.OpenSegment) error {
	s.start = startup{stopsAt: -1, end: -1}
	walker := &walker{log: open.Log, size: open.Size}
	for _, bad := range s.stretches {
		var err error
		if bad.cause, err = bad.all.Cause(open.Segment); err != nil {
			return err
		}
		bad.overruns = walker.read(bad.Position).Size() > open.Size-bad.Position
		bad.trips = walker.walk(bad.Position, bad.end(), func(batch.Batch) {})
	}
	if s.isActive() && p.clean && open.Offsets != nil && (s.offsets.fault != nil || len(s.stretches) > 0) {
		if s.start.findEnd(walker, s.Base, open.Offsets); s.start.end <= s.lastOffset {
			walker.err = errors.Join(walker.err, s.start.countBelowEnd(open.Segment))
		}
	}
	if len(s.stretches) == 0 {
		return walker.err
	}
	if first := s.stretches[0]; first.only(segment.BadCRC, segment.BadLength, segment.Torn, segment.Zeros, segment.Garbage) {
		s.start.stopsAt = first.Position // all before it is in order, so there is nothing to retrace
		return walker.err
	}
	interval, _ := p.indexInterval()
	return errors.Join(walker.err, s.start.recover(open.Segment, interval))
}

// recover checks CRCs but not offsets, which only the indexes that it builds can object to.
func (s *startup) recover(log segment.Segment, interval int64) error {
	scanner := log.Scan()
	defer scanner.Close()
	indexedAt, indexed, timed := int64(0), log.Base-1, log.Base
	maxTime, maxTimeOffset, timeIndexed := int64(-1), log.Base, int64(-1)
	culprit := int64(-1)
	for scanner.Next() {
		b, cause := scanner.Batch, scanner.Cause
		passes := scanner.Readable() || b != nil && b.Size() == scanner.Length &&
			(cause == segment.BadOffset || cause == segment.Duplicate || cause == segment.BadMagic && b.Magic() > 2 && scanner.Mended.Magic() == 2)
		if !passes {
			s.stopsAt = scanner.Position
			break
		}
		last := b.LastOffset()
		if cause == segment.BadOffset || cause == segment.Duplicate {
			culprit = scanner.Position
			// It splits a segment whose last batch overflows, and dies of any other.
			if last < log.Base || last-log.Base > math.MaxInt32 && scanner.End() < log.Size {
				s.stopsAt, s.dies = culprit, true
				break
			}
		}
		if b.MaxTimestamp() > maxTime {
			maxTime, maxTimeOffset = b.MaxTimestamp(), last
		}
		due := scanner.Position-indexedAt > interval
		if due && last <= indexed || (due || scanner.End() == log.Size) && timeIndexed >= 0 && maxTimeOffset < timed {
			s.stopsAt, s.resets = culprit, true
			break
		}
		if due {
			indexedAt, indexed = scanner.Position, last
			if maxTime > timeIndexed {
				timeIndexed, timed = maxTime, maxTimeOffset
			}
		}
	}
	return scanner.Err()
}

// findEnd looks for the last entry's offset from that entry's position, and takes
// the last batch after it. If it finds none, the log ends at the segment's base.
func (s *startup) findEnd(w *walker, base int64, offsets *index.File) {
	target := base
	if offsets != nil && offsets.Slots() > 0 && !offsets.Padded() {
		target = offsets.At(offsets.Slots() - 1).Offset
		if slot := offsets.Floor(target); slot >= 0 {
			s.walkedFrom = offsets.At(slot).Position
		}
	}
	s.end = base
	found := false
	s.endDies = s.walkedFrom < 0 || w.walk(s.walkedFrom, math.MaxInt64, func(b batch.Batch) {
		if found = found || b.LastOffset() >= target; found {
			s.end = b.LastOffset() + 1
		}
	})
}

func (s *startup) countBelowEnd(log segment.Segment) error {
	scanner := log.Scan()
	defer scanner.Close()
	for previous := log.Base - 1; scanner.Next(); {
		if b := scanner.Batch; scanner.Readable() && b.BaseOffset() < s.end {
			s.belowEnd, previous = s.belowEnd.plus(tally{1, recordsIn(b, previous), scanner.Length}), b.LastOffset()
		}
	}
	return scanner.Err()
}

// walker follows lengths as Kafka's readers do, checking nothing else.
type walker struct {
	log    io.ReaderAt
	size   int64
	buffer [batch.HeaderSize]byte
	err    error
}

// read pads with zeros past the file's end.
func (w *walker) read(position int64) batch.Batch {
	clear(w.buffer[:])
	if _, err := w.log.ReadAt(w.buffer[:min(batch.HeaderSize, w.size-position)], position); err != nil && w.err == nil {
		w.err = err
	}
	return w.buffer[:]
}

// walk stops quietly at a batch that runs past the file's end, and reports
// whether it met a length too small for any batch, on which Kafka throws.
func (w *walker) walk(position, until int64, visit func(batch.Batch)) (throws bool) {
	const upToMagic = 17
	for position < w.size-upToMagic && position != until && w.err == nil {
		b := w.read(position)
		if b.Size() < batch.MinSize {
			return true
		}
		if b.Size() > w.size-position {
			break
		}
		visit(b)
		position += b.Size()
	}
	return false
}
