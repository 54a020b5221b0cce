package verify

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
)

// maxStretches bounds the findings of one segment. The last one takes in the rest.
const maxStretches = 1000

// stretch is all the bad spans between two good batches.
type stretch struct {
	BadBytes
	all     segment.Stretch
	header  batch.Batch // of the first span, as stored, if it has one
	mended  batch.Batch
	merged  bool // good batches lie inside it
	finding *Finding

	// Set by rehearseStart.
	cause           segment.Cause
	trips, overruns bool
}

func (s *stretch) end() int64 { return s.Position + s.Length }

func (s *stretch) only(causes ...segment.Cause) bool { return s.all.Only(causes...) }

func (r *reader) badSpan(span *segment.Span) {
	readable := span.Readable()
	if !readable {
		r.checker.Damage(span.Position, span.Length)
	}
	var last *stretch
	if n := len(r.stretches); n > 0 {
		last = r.stretches[n-1]
	}
	adjoins := last != nil && last.all.Adjoins(span)
	if adjoins || len(r.stretches) >= maxStretches {
		last.merged = last.merged || !adjoins
	} else {
		last = r.newStretch(span)
		r.stretches = append(r.stretches, last)
	}
	last.Length, last.NextGoodOffset, last.NextGoodTimestamp = span.End()-last.Position, -1, -1
	last.all.Add(span)
	if readable {
		last.NextGoodOffset = span.Batch.LastOffset() + 1
	}
	r.endsDamaged = r.endsDamaged || !readable
}

func (r *reader) newStretch(span *segment.Span) *stretch {
	s := &stretch{header: bytes.Clone(span.Batch[:min(len(span.Batch), batch.HeaderSize)]), mended: bytes.Clone(span.Mended)}
	s.BadBytes = BadBytes{Position: span.Position, FileSize: r.size, LastGoodOffset: -1, LastGoodTimestamp: -1, RightEpoch: -1, before: r.good}
	if r.firstOffset >= 0 {
		s.LastGoodOffset, s.LastGoodTimestamp = r.lastOffset, r.lastTime
	}
	if span.Cause == segment.BadEpoch && s.mended != nil {
		s.RightEpoch = s.mended.LeaderEpoch()
	}
	return s
}

func (s *stretch) code() Code { return Code(s.cause.Code()) }

func (p *partition) reportStretches(s *scanned) {
	for _, bad := range s.stretches {
		code, tail := bad.code(), bad.end() == s.size
		f := p.add(code, s.path, "").in(s)
		f.Bytes, bad.finding = &bad.BadBytes, f
		f.mark(forecast.AtTail, tail).mark(forecast.TripsReaders, bad.trips).mark(forecast.PastFileEnd, bad.overruns)
		if bad.header != nil {
			f.mark(forecast.ReadAsMagic2, bad.header.Magic() > 2 && bad.mended != nil && bad.mended.Magic() == 2)
		}
		if tail && s.isActive() {
			f.mark(forecast.NeverABatch, !p.clean && bad.only(segment.Garbage, segment.Zeros) && s.lastOffset+1 >= p.log.Acknowledged)
			f.noteIf(p.running && (code == Zeros || code == TornBatch) || code == Zeros && !p.clean && p.mayBePreallocated(s))
		}
	}
	for _, u := range s.undecodable {
		f := p.add(BadRecords, s.path, "the batch at byte %d, with %s, passes its CRC but %v", u.position, text.Offsets(u.firstOffset, u.lastOffset), u.err).in(s)
		if _, ok := errors.AsType[misnumbered](u.err); ok {
			f.Code, f.Message = BadOffset, fmt.Sprintf("the compressed message at byte %d %v", u.position, u.err)
			f.Remedy = RemedyByHand
			f.advise("Its records are whole. Restore the segment from another replica or a backup.")
		}
		f.Bytes = &BadBytes{
			Position: u.position, Length: u.size, FileSize: s.size, RightEpoch: -1,
			LastGoodOffset: u.previous, LastGoodTimestamp: u.previousTime, NextGoodOffset: u.lastOffset + 1, NextGoodTimestamp: -1,
		}
	}
}

// mayBePreallocated is false only where the zeros that end a killed broker's
// log are known not to be those of log.preallocate. That may be set in
// server.properties, which leaves a file of the segment size.
func (p *partition) mayBePreallocated(s *scanned) bool {
	if p.isMetadata() || s.lastOffset+1 < p.log.Acknowledged {
		return false
	}
	size := fmt.Sprint(s.size)
	round := s.size >= 1<<20 && (s.size%1024 == 0 || s.size%1000 == 0)
	return !p.known() || strings.EqualFold(p.setting("preallocate"), "true") || round ||
		size == p.setting("segment.bytes") || size == p.setting("internal.segment.bytes")
}

// describeStretches words the findings, once the neighbouring segments are known.
func (p *partition) describeStretches() {
	for i, s := range p.segments {
		for _, bad := range s.stretches {
			if bad.finding != nil {
				p.lookBeyondSegment(i, &bad.BadBytes)
				bad.finding.Message = bad.describe(s)
			}
		}
	}
}

func (p *partition) lookBeyondSegment(at int, b *BadBytes) {
	for i := at - 1; i >= 0 && b.LastGoodOffset < 0 && p.segments[i].extent != unread; i-- {
		if s := p.segments[i]; s.firstOffset >= 0 {
			b.LastGoodOffset, b.LastGoodTimestamp = s.lastOffset, s.lastTime
		}
	}
	for i := at + 1; i < len(p.segments) && b.NextGoodOffset < 0 && p.segments[i].extent != unread; i++ {
		if s := p.segments[i]; s.firstOffset >= 0 {
			b.NextGoodOffset, b.NextGoodTimestamp = s.firstOffset, s.firstTime
		}
	}
}

func (s *stretch) describe(in *scanned) string {
	message := fmt.Sprintf("%s at byte %d: %s", text.Count(s.Length, "byte"), s.Position, s.what(in))
	if s.merged {
		message += fmt.Sprintf(", which is all the damage after the first %s stretches, with good batches among it", text.Number(maxStretches-1))
	}
	side := func(offset, time int64) string {
		if time < 0 {
			return fmt.Sprint(offset)
		}
		return fmt.Sprintf("%d (%s)", offset, text.Time(time))
	}
	if s.LastGoodOffset >= 0 {
		message += "; last good offset " + side(s.LastGoodOffset, s.LastGoodTimestamp)
	}
	if s.NextGoodOffset >= 0 {
		message += "; next good offset " + side(s.NextGoodOffset, s.NextGoodTimestamp)
	}
	return message
}

func (s *stretch) what(in *scanned) string {
	batches := text.Count(s.all.Spans, "batch")
	single := s.all.Spans == 1 && s.header != nil
	switch code := s.code(); {
	case code == BadCRC:
		return "the CRC fails in " + batches
	case code == BadLength && single:
		return fmt.Sprintf("a batch claims %s, but its CRC holds for %s", text.Count(s.header.Size(), "byte"), text.Number(s.Length))
	case code == BadMagic && single:
		return fmt.Sprintf("a batch has magic %d, but its CRC holds for magic %d", s.header.Magic(), s.mended.Magic())
	case code == BadOffset && single && s.mended != nil:
		return fmt.Sprintf("a batch has offset %d where only %d fits", s.header.BaseOffset(), s.mended.BaseOffset())
	case code == BadOffset && s.header != nil:
		return fmt.Sprintf("%s out of order, from offset %d", batches, s.header.BaseOffset())
	case code == BadEpoch && s.header != nil:
		return fmt.Sprintf("leader epoch %d is out of order in %s", s.header.LeaderEpoch(), batches)
	case code == DuplicateBatch:
		return "a second copy of " + batches
	case code == TornBatch:
		return "a batch is cut short"
	case code == Zeros && s.finding.Severity == Note:
		return "zeros end the log, as they do while it is preallocated"
	case code == Zeros && s.only(segment.Zeros) && s.end() == in.size:
		return "zeros follow the last batch"
	case code == Zeros:
		return "zeros have overwritten batches"
	}
	return "no good batch"
}

// losesBatches is false for damage that leaves every batch readable.
func (s *stretch) losesBatches() bool { return !s.only(segment.BadEpoch, segment.Duplicate) }
