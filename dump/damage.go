package dump

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"path/filepath"
	"slices"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
)

const (
	severityError   = "error"
	severityWarning = "warning"

	codeBadRecords  = "bad-records"
	codeUnsound     = "index-unsound"
	codeUntrimmed   = "index-untrimmed"
	codeBadSnapshot = "bad-producer-snapshot"

	codeOrphanIndex = "orphan-index"
	codePastEnd     = "checkpoint-past-end"

	codeBadCheckpoint      = "bad-checkpoint"
	codeBadEpochCheckpoint = "bad-epoch-checkpoint"
	codeBadQuorumState     = "bad-quorum-state"
)

// finding is damage in the file that is being dumped.
type finding struct {
	Code            string `json:"code"`
	Severity        string `json:"severity"`
	Message         string `json:"message"`
	Position        *int64 `json:"position,omitempty"`
	Length          int64  `json:"length,omitempty"`
	UnreadableBytes int64  `json:"unreadableBytes,omitempty"`
	LastGoodOffset  *int64 `json:"lastGoodOffset,omitempty"`
	NextGoodOffset  *int64 `json:"nextGoodOffset,omitempty"`
}

// badSpan waits to be printed until the next good offset is known.
type badSpan struct {
	position, length int64
	cause            segment.Cause
}

// maxBadSpans bounds the memory for a file that is damaged throughout.
const maxBadSpans = 1 << 16

func (s badSpan) end() int64 { return s.position + s.length }

// isBatch reports a span whose stored length leads to its end.
func (s badSpan) isBatch() bool { return s.cause <= segment.Duplicate && s.cause != segment.BadLength }

func (l *logDump) extendStretch(span *segment.Span) {
	if l.stretch.Spans == 0 {
		l.before = l.lastGood
	}
	l.stretch.Add(span)
}

func (l *logDump) findingFor(s segment.Stretch, cause segment.Cause, nextGood int64) finding {
	f := finding{Code: cause.Code(), Severity: severityError, Position: &s.Position, Length: s.Length}
	f.Message = fmt.Sprintf("%d invalid bytes at position %d: %s", s.Length, s.Position, cause)
	if l.before != noOffset {
		f.LastGoodOffset = new(l.before)
		f.Message += fmt.Sprintf(", after offset %d", l.before)
	}
	if nextGood != noOffset {
		f.NextGoodOffset = &nextGood
		f.Message += fmt.Sprintf(", before offset %d", nextGood)
	}
	if f.UnreadableBytes = s.UnreadableBytes; cause == segment.Unreadable {
		f.Message += l.lostOffsets(nextGood)
	}
	return f
}

// lostOffsets names those between the last good batch and the next, or the acknowledged end.
func (l *logDump) lostOffsets(nextGood int64) string {
	first := max(l.before+1, l.log.base)
	switch {
	case nextGood > first:
		return "; lost: " + text.Offsets(first, nextGood-1)
	case nextGood != noOffset:
		return ""
	case l.log.End > first && l.log.stoppedCleanly():
		return "; lost: " + text.Offsets(first, l.log.End-1)
	}
	return fmt.Sprintf("; lost: the offsets from %d on", first)
}

// printDamage reports the stretch that has ended, and prints the unreadable batches in it.
func (l *logDump) printDamage(nextGood int64) error {
	stretch, spans := l.stretch, l.bad
	l.stretch, l.bad = segment.Stretch{}, l.bad[:0]
	if stretch.Spans == 0 || l.filter != nil && nextGood != noOffset && nextGood <= l.filter.fromOffset {
		return nil
	}
	cause, err := stretch.Cause(l.log.Segment)
	if err != nil {
		return atByte(l.log.path, stretch.Position, err)
	}
	if cause == segment.BadEpoch {
		l.out.settled().report(l.findingFor(stretch, cause, l.lastGood+1))
		return nil
	}
	f := l.findingFor(stretch, cause, nextGood)
	switch stretch.Tail(l.log.Segment, cause, max(l.before, l.log.base-1)) {
	case segment.HarmlessTail:
		return l.printUnwritten(spans)
	case segment.CrashTail:
		f.Severity = severityWarning
	}
	if l.out.settled().report(f); cause == segment.Unreadable { // reading it again would only wear the disk
		if l.Format == Text && l.filter == nil {
			l.printInvalidBytes(stretch.Position, stretch.Length)
		}
		return nil
	}
	for _, s := range spans {
		if l.Format != Text && l.filter == nil && s.isBatch() {
			if _, err := l.printSuspect(s.position, s.end(), s.cause); err != nil {
				return err
			}
		}
	}
	return l.walk(spans)
}

func (l *logDump) printUnwritten(tail []badSpan) error {
	const tooShortToThrow = 17 // Kafka's tool calls so few zeros invalid bytes
	if last := tail[len(tail)-1]; last.cause == segment.Zeros && last.length > tooShortToThrow {
		return nil
	}
	return l.walk(tail)
}

// walk prints as text what Kafka's tool makes of bad spans. It follows the
// length fields, and where they lead nowhere it goes on at the next batch.
func (l *logDump) walk(spans []badSpan) error {
	if l.Format != Text || l.filter != nil {
		return nil
	}
	at, end := spans[0].position, min(spans[len(spans)-1].end(), l.end)
	for at < end {
		size, err := l.printSuspect(at, end, segment.Garbage)
		if err != nil {
			return err
		}
		if size == 0 {
			for len(spans) > 0 && (spans[0].position <= at || !spans[0].isBatch()) {
				spans = spans[1:]
			}
			if size = end - at; len(spans) > 0 {
				size = min(size, spans[0].position-at)
			}
			l.printInvalidBytes(at, size)
		}
		at += size
	}
	return nil
}

func (l *logDump) printInvalidBytes(at, size int64) {
	name := filepath.Base(l.log.path)
	switch {
	case at+size < l.end:
		l.out.settled().Line(fmt.Sprintf("Found %d invalid bytes at position %d of %s", size, at, name))
	case l.MaxBytes == nil || *l.MaxBytes == math.MaxInt32: // Kafka's default
		l.out.settled().Line(fmt.Sprintf("Found %d invalid bytes at the end of %s", size, name))
	}
}

// printSuspect prints what passes for a batch at a position. It returns its
// size, or 0 if there is none that ends by end.
func (l *logDump) printSuspect(at, end int64, cause segment.Cause) (int64, error) {
	header, err := l.read(at, min(batch.HeaderSize, l.log.Size-at))
	// Kafka reads a whole header even where the length leaves no room for one.
	printable := header.Framed() || len(header) == batch.HeaderSize && header.Size() >= batch.MinSize
	if !printable || header.Size() > l.end-at {
		return 0, err
	}
	b := render.Batch{Batch: slices.Clone(header), Position: at, Damage: cause.Code()}
	size := b.Size()
	if size > end-at {
		l.out.settled().printBatch(b, false)
		return 0, nil
	}
	if !b.Framed() {
		l.out.settled().printBatch(b, false)
		return size, nil
	}
	if b.Intact, err = l.crcHolds(b); err != nil {
		return 0, err
	}
	// Kafka's text shows whatever decodes. The other formats show sound records, once.
	whole := l.Records && (l.Format == Text || b.Intact && cause != segment.Duplicate)
	if whole {
		b.Batch, err = l.readWhole(b.Batch, at)
	}
	l.out.settled().printBatch(b, whole && err == nil)
	if errors.Is(err, batch.ErrTooLarge) {
		if b.Intact {
			l.out.settled().fail(err)
		}
		return size, nil
	}
	return size, err
}

func (l *logDump) crcHolds(b render.Batch) (bool, error) {
	table, from := b.Checksum()
	var sum uint32
	for at, end := b.Position+int64(from), b.Position+b.Size(); at < end; at += maxChunk {
		piece, err := l.read(at, min(maxChunk, end-at))
		if err != nil {
			return false, err
		}
		sum = crc32.Update(sum, table, piece)
	}
	return sum == b.CRC(), nil
}
