// Package scan reads a segment once, and sums up its batches, its damage and its indexes.
package scan

import (
	"io/fs"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/verify/internal/txn"
)

// Extent is how much of a segment was read.
type Extent uint8

// The extents.
const (
	Unread Extent = iota
	EndsOnly
	InFull
)

// Summary is what is known of one segment.
type Summary struct {
	logdir.Segment
	Path   string // of the .log
	Info   fs.FileInfo
	Size   int64
	Extent Extent
	Errs   []error

	Good                    Tally
	FirstOffset, LastOffset int64 // -1 and Base-1 where it has no good batch
	FirstTime, LastTime     int64
	Newest                  Place // the batch with the largest timestamp
	Gaps                    Gaps
	Epochs                  []EpochRun
	Damage                  []*Damage
	EndsDamaged             bool
	Undecodable             []Undecodable

	Offsets, Times IndexFile
	Transactions   txn.Segment
}

// New returns the summary of a segment that is still unread.
func New(p *logdir.Partition, s logdir.Segment) Summary {
	return Summary{Segment: s, Path: p.File(s.Name(logdir.Log)), FirstOffset: -1, LastOffset: s.Base - 1}
}

// Active reports the partition's last segment.
func (s *Summary) Active() bool { return s.NextBase == 0 }

// WasWritten is false for a segment that is empty, or active and nothing but preallocated zeros.
func (s *Summary) WasWritten() bool {
	blank := s.Active() && s.Good.Batches == 0 && len(s.Damage) == 1 && s.Damage[0].Only(segment.Zeros)
	return s.Size > 0 && !blank
}

// Tally counts good batches. Control records are not among its records.
type Tally struct{ Batches, Records, Bytes int64 }

// Plus is the sum.
func (t Tally) Plus(u Tally) Tally {
	return Tally{t.Batches + u.Batches, t.Records + u.Records, t.Bytes + u.Bytes}
}

// Minus is the difference.
func (t Tally) Minus(u Tally) Tally { return t.Plus(Tally{-u.Batches, -u.Records, -u.Bytes}) }

// Add counts a batch that follows the offset previous.
func (t *Tally) Add(b batch.Batch, size, previous int64) {
	t.Batches++
	t.Bytes += size
	t.Records += b.DataRecords(previous)
}

// Place is one batch.
type Place struct{ Position, Size, FirstOffset, LastOffset, Timestamp int64 }

func placeOf(span *segment.Span) (p Place) {
	p.set(span)
	return p
}

// set writes in place: copying a whole Place measurably slows the scan of small batches.
func (p *Place) set(span *segment.Span) {
	b := span.Batch
	p.Position, p.Size, p.FirstOffset, p.LastOffset, p.Timestamp = span.Position, span.Length, b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()
}

// EpochRun is consecutive batches of one leader epoch.
type EpochRun struct {
	Epoch      int32
	First      Place
	LastOffset int64
}

// Gaps sums up the offsets that a segment lacks, apart from those lost to bad bytes.
type Gaps struct {
	Count, Offsets int64
	First, Last    Gap
}

// Gap is the offsets from From up to, but not including, To.
type Gap struct{ From, To int64 }

func (g *Gaps) add(from, to int64) {
	if to <= from {
		return
	}
	if g.Last = (Gap{from, to}); g.Count == 0 {
		g.First = g.Last
	}
	g.Count, g.Offsets = g.Count+1, g.Offsets+to-from
}
