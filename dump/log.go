package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

const noOffset = -1

// openLog is a log or a KRaft snapshot, ready to scan.
type openLog struct {
	segment.Segment
	*file
	fsys   logdir.FS
	opened []logdir.File
}

// openLogOf opens a log, or the log that an index belongs to.
func openLogOf(fsys logdir.FS, f *file) (*openLog, error) {
	path := f.path
	if f.kind != logdir.Log && f.kind != logdir.KRaftSnapshot {
		path = f.sibling(logdir.Log)
	}
	content, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	s := segment.Segment{Log: content, Size: content.Info().Size(), Base: f.base, Salvage: true}
	switch {
	case f.segment:
		s = f.folder.Segment(logdir.Segment{Base: f.base, NextBase: f.next, Leftover: f.leftover}, content, s.Size)
	case !f.closed(): // nothing is known of it, so it may be a copy of an active segment
		s.Evidence = &segment.Evidence{LeftOpen: true, Preallocated: func() bool { return true }}
	}
	return &openLog{Segment: s, file: f, fsys: fsys, opened: []logdir.File{content}}, nil
}

func (l *openLog) close() {
	for _, content := range l.opened {
		_ = content.Close() // it was only read
	}
}

// index returns nil for one that cannot be opened, which only makes a seek slower.
func (l *openLog) index(kind logdir.Kind) *index.File {
	content, err := l.fsys.Open(l.sibling(kind))
	if err != nil {
		return nil
	}
	l.opened = append(l.opened, content)
	return newIndex(content, kind, l.base)
}

// seek starts a scan as late as the indexes allow. The error is that of a wrong index, which was not followed.
func (l *openLog) seek(offset, timestamp int64) (*segment.Scanner, error) {
	if l.kind != logdir.Log || offset <= l.base && timestamp <= 0 {
		return l.Scan(), nil
	}
	seeker := segment.Seeker{Segment: l.Segment, Offsets: l.index(logdir.OffsetIndex)}
	cursor := seeker.FromOffset(offset)
	if timestamp > 0 {
		seeker.Times = l.index(logdir.TimeIndex)
		byTime := seeker.FromTime(timestamp)
		if byTime.End() >= cursor.End() {
			cursor, byTime = byTime, cursor
		}
		byTime.Close()
	}
	return cursor.Scanner, cmp.Or(cursor.ByTime.Wrong, cursor.ByOffset.Wrong)
}

// logDump is the dump of one log.
type logDump struct {
	*dumper
	log    *openLog
	filter *filter // nil without a search
	end    int64   // of what may be printed
	// The damage that has not been reported yet, whole and span by span, and the offset before it.
	stretch segment.Stretch
	bad     []badSpan
	before  int64
}

func (d *dumper) dumpLog(f *file) error {
	log, err := openLogOf(d.fsys, f)
	if err != nil {
		return err
	}
	defer log.close()
	out := d.out.settled()
	out.Object("segment", struct {
		BaseOffset int64 `json:"baseOffset"`
		Size       int64 `json:"size"`
	}{f.base, log.Size})

	l := &logDump{dumper: d, log: log, filter: out.filter, end: log.Size}
	if d.MaxBytes != nil && *d.MaxBytes < log.Size {
		l.end, d.cut = *d.MaxBytes, true
	}
	if !f.listed || l.filter != nil || d.cut {
		d.lastGood = noOffset
	}
	return l.scan()
}

func (l *logDump) scan() error {
	from, since, to := int64(0), int64(0), int64(math.MaxInt64)
	if l.filter != nil {
		from, since, to = l.filter.fromOffset, l.filter.fromTime, l.filter.toOffset
	}
	scanner, wrong := l.log.seek(from, since)
	if wrong != nil && l.log.closed() {
		l.out.settled().note("%s: an index is of no use here, which only makes the search slower: %v", l.log.path, wrong)
	}
	defer scanner.Close()
	scanner.ReadAhead(l.out.idle)
	for scanner.End() < l.end && l.lastGood < to && !l.out.stopped() && scanner.Next() {
		if err := l.take(scanner); err != nil {
			return err
		}
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("%s: %w", l.log.path, err)
	}
	nextGood := int64(noOffset)
	if l.stretch.Spans > 0 && l.stretch.End() == l.log.Size && l.log.next != 0 && !l.stretch.Only(segment.BadEpoch) {
		nextGood = l.log.folder.firstGoodFrom(l.log.next)
	}
	return l.printDamage(nextGood)
}

func (l *logDump) take(s *segment.Scanner) error {
	if l.stretch.Spans > 0 && (!l.stretch.Adjoins(&s.Span) || len(l.bad) == maxBadSpans) {
		nextGood := int64(noOffset)
		if s.Readable() {
			nextGood = s.FirstOffset(l.MaxBatchBytes)
		}
		if err := l.printDamage(nextGood); err != nil {
			return err
		}
	}
	if !s.Readable() {
		if span := (badSpan{s.Position, s.Length, s.Cause}); !span.isBatch() || span.end() <= l.end {
			l.bad = append(l.bad, span)
			l.extendStretch(&s.Span)
		}
		return nil
	}
	if l.filter != nil {
		timed := s.Batch.MaxTimestamp() >= 0
		l.met.timed, l.met.untimed = l.met.timed || timed, l.met.untimed || !timed
	}
	switch {
	case s.End() > l.end:
	case l.filter == nil && !l.Records && s.Cause == segment.Good: // the hot path, on small batches
		l.out.add(s.Position, s.Batch[:min(len(s.Batch), batch.HeaderSize)])
	case l.filter == nil || l.filter.mayMatch(s.Batch):
		l.print(&s.Span)
	}
	l.lastGood = s.Batch.LastOffset()
	return nil
}

func (l *logDump) print(s *segment.Span) {
	b, err := s.Batch[:min(len(s.Batch), batch.HeaderSize)], error(nil)
	switch {
	case !l.Records:
	case int64(len(s.Batch)) == s.Length && s.Length <= l.MaxBatchBytes:
		b = s.Batch
	default:
		b, err = l.readWhole(b, s.Position)
	}
	if s.Cause == segment.Good && err == nil {
		// An uncompressed batch is searched where it lies, which saves copying it to another core.
		if l.filter == nil || b.Codec() != batch.None || l.content.MayHold(b) {
			l.out.add(s.Position, b)
		}
		return
	}
	if s.Cause != segment.Good {
		l.extendStretch(s)
	}
	l.out.settled().printBatch(render.Batch{Batch: b, Position: s.Position, Intact: true, Damage: s.Cause.Code()}, err == nil)
	if err != nil {
		l.out.settled().fail(err)
	}
}

// readWhole returns the header that it was given beside an error.
func (l *logDump) readWhole(header batch.Batch, at int64) (batch.Batch, error) {
	if header.Size() > l.MaxBatchBytes {
		return header, atByte(l.log.path, at, fmt.Errorf("%w: it is %d bytes long, more than %d", batch.ErrTooLarge, header.Size(), l.MaxBatchBytes))
	}
	whole, err := l.read(at, header.Size())
	if err != nil {
		return header, err
	}
	return whole, nil
}

// read returns bytes that last until the next read.
func (l *logDump) read(at, size int64) (batch.Batch, error) {
	if size > int64(len(l.buffer)) {
		// Pages cost memory only once they are used, and growing by steps would leave garbage.
		room := int64(maxChunk)
		if size > room {
			room = l.MaxBatchBytes
		}
		l.buffer = make([]byte, room)
	}
	n, err := l.log.Log.ReadAt(l.buffer[:size], at)
	if int64(n) == size {
		return l.buffer[:size], nil
	}
	if errors.Is(err, io.EOF) {
		err = segment.ErrChanged
	}
	return nil, atByte(l.log.path, at, err)
}
