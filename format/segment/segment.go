// Package segment scans one .log file, past any damage, and seeks in it
// through its indexes.
package segment

import (
	"errors"
	"io"
	"math"

	"kafsck/format/batch"
)

// ErrChanged reports a file that was cut or rewritten while it was being read.
var ErrChanged = errors.New("the file changed while it was being read")

// Segment is a .log file and what is known of its offsets from outside it.
type Segment struct {
	Log  io.ReaderAt
	Size int64
	// Base is the lowest offset that the file may hold.
	Base int64
	// NextBase is the next segment's Base, or 0 where there is none.
	NextBase int64
	// End is where a checkpoint says that the log ends, or 0. It is the only
	// thing that can expose a raised offset in the log's last batch.
	End int64
	// Evidence may be nil. The file is then judged by itself.
	Evidence *Evidence
	// Salvage makes a scan read on after bad sectors, and yield the batches that
	// touch them as Unreadable. Without it, every read error ends the scan.
	Salvage bool
}

// ceiling is the first offset that the segment should not hold.
func (s Segment) ceiling() int64 {
	if s.NextBase > s.Base {
		return s.NextBase
	}
	return s.Base + min(math.MaxInt32+1, math.MaxInt64-s.Base)
}

// Cause says what is wrong with a span.
type Cause uint8

// The causes. Up to Duplicate, the span is exactly one batch.
const (
	Good       Cause = iota
	BadEpoch         // its leader epoch is out of order; its records are fine
	BadCRC           // its checksum fails
	BadLength        // its checksum holds for the span's length, not for the stored one
	BadMagic         // its checksum holds under another magic
	BadOffset        // its checksum holds, but its offsets are out of order
	Duplicate        // it is a second copy of a batch next to it
	Torn             // the start of a batch whose rest is missing
	Zeros            // nothing but zero bytes
	Garbage          // anything else
	Unreadable       // the disk cannot read some of it
)

// String describes the cause in a few words.
func (c Cause) String() string {
	return [...]string{
		"a good batch", "a leader epoch out of order", "a failed CRC", "a wrong length", "a wrong magic byte",
		"offsets out of order", "a doubled batch", "a torn batch", "zeros", "bytes that are no batch", "sectors that the disk cannot read",
	}[c]
}

// Code is the cause's finding code, or "" for Good.
func (c Cause) Code() string {
	return [...]string{"", "bad-epoch", "bad-crc", "bad-length", "bad-magic", "bad-offset", "duplicate-batch", "torn-batch", "zeros", "garbage", "unreadable"}[c]
}

// Span is a stretch of a file: one good batch, or bad bytes. Its slices last
// until the scanner's next step.
type Span struct {
	Position, Length int64
	Cause            Cause
	// Batch holds at least the header, as it is stored; Scanner.Whole gives the
	// rest. It is nil where the span does not begin with a usable header.
	Batch batch.Batch
	// Mended is the header as it was written, where the CRC or the neighbours
	// leave only one possible value for the field that is wrong.
	Mended batch.Batch
	Remains
}

// Remains is what is known of the inside of bad bytes.
type Remains struct {
	// UnreadableBytes is how many of them lie in bad sectors.
	UnreadableBytes int64
	// Foreign counts the intact batches among them that belong elsewhere.
	Foreign int32
	// Doubtful counts the intact batches that are in order, but of which nothing
	// shows that they are this log's. Each is a span of its own, with the cause BadOffset.
	Doubtful int32
}

// Add counts other bad bytes in.
func (r *Remains) Add(other Remains) {
	r.UnreadableBytes, r.Foreign, r.Doubtful = r.UnreadableBytes+other.UnreadableBytes, r.Foreign+other.Foreign, r.Doubtful+other.Doubtful
}

// End is the position after the span.
func (s *Span) End() int64 { return s.Position + s.Length }

// Readable reports a batch whose records and offsets can be trusted.
func (s *Span) Readable() bool { return s.Cause <= BadEpoch }
