package forecast

import (
	"math"

	"kafsck/format/segment"
)

// recovery is how LogSegment.recover ends.
type recovery struct {
	// It stops at this position, or at -1 not at all. It truncates there, unless it dies or resets the segment.
	stopsAt      int64
	dies, resets bool
}

// retraceRecovery checks CRCs but not offsets, which only the indexes that recovery builds can object to.
func retraceRecovery(log segment.Segment, interval int64) (recovery, error) {
	spans := log.Scan()
	defer spans.Close()
	indexes := newIndexes(log.Base, interval)
	culprit := int64(-1)
	for spans.Next() {
		if !passesRecovery(&spans.Span) {
			return recovery{stopsAt: spans.Position}, spans.Err()
		}
		last, endsFile := spans.Batch.LastOffset(), spans.End() == log.Size
		if !spans.Readable() && spans.Cause != segment.BadMagic {
			culprit = spans.Position
			// It splits a segment whose last batch overflows, and dies of any other.
			if last < log.Base || last-log.Base > math.MaxInt32 && !endsFile {
				return recovery{stopsAt: culprit, dies: true}, spans.Err()
			}
		}
		if !indexes.accept(&spans.Span, endsFile) {
			return recovery{stopsAt: culprit, resets: true}, spans.Err()
		}
	}
	return recovery{stopsAt: -1}, spans.Err()
}

func passesRecovery(span *segment.Span) bool {
	if span.Readable() {
		return true
	}
	if span.Batch == nil || span.Batch.Size() != span.Length {
		return false
	}
	return span.Cause == segment.BadOffset || span.Cause == segment.Duplicate || span.Cause == segment.BadMagic && readAsMagic2(span.Batch, span.Mended)
}

// indexes is the last entries of the two indexes that recovery builds.
type indexes struct {
	interval               int64
	position, offset       int64 // of the .index
	time, timeOffset       int64 // of the .timeindex
	maxTime, maxTimeOffset int64
}

func newIndexes(base, interval int64) *indexes {
	return &indexes{interval: interval, offset: base - 1, time: -1, timeOffset: base, maxTime: -1, maxTimeOffset: base}
}

// accept reports false where an index refuses an offset that goes backwards.
func (x *indexes) accept(span *segment.Span, endsFile bool) bool {
	last := span.Batch.LastOffset()
	if time := span.Batch.MaxTimestamp(); time > x.maxTime {
		x.maxTime, x.maxTimeOffset = time, last
	}
	due := span.Position-x.position > x.interval
	if due && last <= x.offset || (due || endsFile) && x.time >= 0 && x.maxTimeOffset < x.timeOffset {
		return false
	}
	if due {
		x.position, x.offset = span.Position, last
		if x.maxTime > x.time {
			x.time, x.timeOffset = x.maxTime, x.maxTimeOffset
		}
	}
	return true
}
