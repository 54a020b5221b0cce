package verify

import (
	"fmt"
	"io/fs"
	"math"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// extent is how much of a segment was read.
type extent uint8

const (
	unread extent = iota
	endsOnly
	inFull
)

// tally counts good batches. Control records are not among its records.
type tally struct{ batches, records, bytes int64 }

func (t tally) plus(u tally) tally {
	return tally{t.batches + u.batches, t.records + u.records, t.bytes + u.bytes}
}

func (t tally) minus(u tally) tally { return t.plus(tally{-u.batches, -u.records, -u.bytes}) }

// place is one batch.
type place struct{ position, size, firstOffset, lastOffset, timestamp int64 }

func placeOf(span *segment.Span) (p place) {
	p.set(span)
	return p
}

// set works in place, since copying a struct in shows in the time for small batches.
func (p *place) set(span *segment.Span) {
	b := span.Batch
	p.position, p.size, p.firstOffset, p.lastOffset, p.timestamp = span.Position, span.Length, b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()
}

// scanned is the summary of one segment.
type scanned struct {
	logdir.Segment
	path   string
	info   fs.FileInfo
	size   int64
	extent extent
	errs   []error

	good                    tally
	firstOffset, lastOffset int64 // -1 and Base-1 where it has no good batch
	firstTime, lastTime     int64
	newest                  place // the batch with the largest timestamp
	gaps                    gaps
	epochs                  []epochRun
	stretches               []*stretch
	endsDamaged             bool
	undecodable             []undecodable

	offsets, times indexState
	aborts         abortFile
	events         segmentEvents
	start          startup
}

func (s *scanned) isActive() bool { return s.NextBase == 0 }

// scan reads a segment. It runs on a worker, and changes only the summary.
func (p *partition) scan(s *scanned) {
	s.path = p.partition.File(s.Name(logdir.Log))
	if !p.partition.Selects(s.Base) && !p.neededForTransactions(s) {
		return
	}
	open, err := p.partition.Open(s.Segment, logdir.OffsetIndex, logdir.TimeIndex)
	if err != nil {
		s.errs = append(s.errs, err)
		return
	}
	defer open.Close()
	if s.info, s.size = open.Info, open.Size; s.info.ModTime().Before(p.ModifiedSince) {
		return
	}
	if s.isActive() && !p.running {
		open.End = p.log.Acknowledged
	}
	if p.Quick && p.readEnds(s, open) {
		return
	}
	if err := p.readInFull(s, open); err != nil {
		s.errs = append(s.errs, fmt.Errorf("%s: %w", s.path, err))
		s.stretches, s.epochs, s.undecodable = nil, nil, nil
	}
}

// reader is the state of one pass over a segment.
type reader struct {
	*scanned
	scanner *segment.Scanner
	checker *index.Checker
	builder *index.Builder // nil unless indexes are wanted
	deep    *deepCheck     // nil unless records are decoded
	epoch   int32
}

func (p *partition) readInFull(s *scanned, open *logdir.OpenSegment) error {
	r := reader{scanned: s, scanner: open.Scan(), epoch: math.MinInt32}
	defer r.scanner.Close()
	r.checker = index.NewChecker(s.Base, p.judged(s, open.Offsets), p.judged(s, open.Times))
	if p.OnIndex != nil {
		interval, _ := p.indexInterval()
		r.builder = index.NewBuilder(s.Base, interval)
	}
	if p.Deep {
		r.deep = p.decoders.check()
	} else {
		r.scanner.ReadAhead(p.workers.halfIdle)
	}
	s.newest.timestamp = -1
	p.readAborts(s)

	for r.scanner.Next() {
		if span := &r.scanner.Span; span.Cause == segment.Good {
			r.batch(span)
		} else if r.badSpan(span); span.Readable() {
			r.batch(span)
		}
	}
	if r.deep != nil {
		r.deep.finish(s)
	}
	if err := r.scanner.Err(); err != nil {
		return err
	}
	r.endEpoch()
	p.judgeIndexes(s, open, &r)
	if err := p.rehearseStart(s, open); err != nil {
		return err
	}
	s.extent = inFull
	return nil
}

// batch is the hot path: it runs for every good batch.
func (r *reader) batch(span *segment.Span) {
	b := span.Batch
	last, time := b.LastOffset(), b.MaxTimestamp()
	if b.BaseOffset() != r.lastOffset+1 || r.endsDamaged || r.firstOffset < 0 {
		r.afterBreak(span)
	}
	if b.LeaderEpoch() != r.epoch && span.Cause == segment.Good {
		r.beginEpoch(span)
	}
	r.checker.Batch(span.Position, last, time)
	if r.builder != nil {
		r.builder.Add(span.Position, last, time)
	}
	if time > r.newest.timestamp {
		r.newest.set(span)
	}
	if b.Transactional() {
		r.transactional(b)
	}
	if r.deep != nil {
		r.deep.add(r.scanner, r.lastOffset, r.lastTime)
	}
	r.good.batches++
	r.good.bytes += span.Length
	r.good.records += recordsIn(b, r.lastOffset)
	r.lastOffset, r.lastTime = last, time
}

// recordsIn takes a compressed message of magic 0 or 1 to fill the offsets before its own.
func recordsIn(b batch.Batch, previous int64) int64 {
	switch {
	case b.Wrapper():
		return b.LastOffset() - previous
	case b.Control():
		return 0
	}
	return int64(b.Count())
}

// afterBreak handles the first batch, and one that follows damage or a gap.
func (r *reader) afterBreak(span *segment.Span) {
	first := span.Batch.BaseOffset()
	if span.Batch.Wrapper() {
		// Only beside damage is its first offset worth decoding it for.
		if first = r.lastOffset + 1; r.endsDamaged || r.firstOffset < 0 {
			first = r.scanner.FirstOffset(0)
		}
	}
	if r.firstOffset < 0 {
		r.firstOffset, r.firstTime = first, span.Batch.MaxTimestamp()
	}
	if r.endsDamaged {
		last := r.stretches[len(r.stretches)-1]
		last.NextGoodOffset, last.NextGoodTimestamp, r.endsDamaged = first, span.Batch.MaxTimestamp(), false
		return
	}
	r.gaps.add(r.lastOffset+1, first)
}
