package segment

import (
	"math/bits"

	"kafsck/format/batch"
)

// Stretch is the bad spans between two readable batches, or a run of batches
// with a bad epoch. Damage is named and measured by it. The zero value is empty.
type Stretch struct {
	Position, Length int64
	Spans            int
	Remains

	causes  uint16 // a bit for each Cause
	claimed int64  // the size in the first span's header, or 0
}

// End is the position after the stretch.
func (s *Stretch) End() int64 { return s.Position + s.Length }

// Adjoins reports whether a span continues a stretch that has begun.
func (s *Stretch) Adjoins(span *Span) bool {
	return s.Spans > 0 && span.Cause != Good && s.End() == span.Position && s.Only(BadEpoch) == span.Readable()
}

// Add extends the stretch to a bad span's end.
func (s *Stretch) Add(span *Span) {
	if s.Spans == 0 {
		if s.Position = span.Position; span.Batch != nil {
			s.claimed = span.Batch.Size()
		}
	}
	s.Length, s.Spans, s.causes = span.End()-s.Position, s.Spans+1, s.causes|1<<span.Cause
	s.Remains.Add(span.Remains)
}

// Only reports whether each of its spans has one of the causes.
func (s *Stretch) Only(causes ...Cause) bool {
	rest := s.causes
	for _, cause := range causes {
		rest &^= 1 << cause
	}
	return rest == 0
}

// Cause names the whole stretch. It reads the segment for the marks of blocks
// that were zeroed or never written, as these cut through batches.
func (s *Stretch) Cause(in Segment) (Cause, error) {
	if s.causes&(1<<Unreadable) != 0 {
		return Unreadable, nil
	}
	file := in.Scan()
	defer file.Close()
	cause, single := Garbage, bits.OnesCount16(s.causes) == 1
	if single {
		cause = Cause(bits.TrailingZeros16(s.causes))
	}
	switch {
	case cause != Garbage && cause != BadCRC, s.Doubtful > 0:
	case s.unwritten(file):
		cause = Torn
	case cause == Garbage && s.zeroed(file):
		cause = Zeros
	}
	return cause, file.err
}

// zeroRun is more zeros than a batch begins with.
const zeroRun = 16

// unwritten reports one batch that turns to zeros before its end, with only zeros after it.
func (s *Stretch) unwritten(file *Scanner) bool {
	end := s.Position + s.claimed
	if s.End() != file.size || s.claimed == 0 || end > file.size || !s.Only(BadCRC, Torn, Zeros) {
		return false
	}
	return (s.Spans == 1 || s.Spans == 2 && file.zerosAt(end, zeroRun)) && file.zerosAt(end-zeroRun/2, zeroRun/2)
}

// zeroed reports zeros where the stored lengths put a batch.
func (s *Stretch) zeroed(file *Scanner) bool {
	at := s.Position
	for at < s.End() && file.size-at >= batch.MinSize && file.err == nil {
		size := file.header(at).Size()
		if size < batch.MinSize || size > file.size-at {
			break
		}
		at += size
	}
	return s.causes&(1<<Zeros) != 0 || at < s.End() && file.zerosAt(at, zeroRun)
}

// StretchAt returns the stretch that holds a byte. It is empty where a good batch does.
func (k *Seeker) StretchAt(position int64) (stretch Stretch, err error) {
	c := k.FromPosition(position)
	defer c.Close()
	for c.Next() {
		if !stretch.Adjoins(&c.Span) {
			if c.Position > position {
				break
			}
			stretch = Stretch{}
		}
		if c.Cause != Good {
			stretch.Add(&c.Span)
		}
	}
	return stretch, c.err
}
