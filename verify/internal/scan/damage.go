package scan

import (
	"bytes"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/verify/internal/txn"
)

// maxDamage bounds the findings of one segment. The last one takes in the rest.
const maxDamage = 1000

// Damage is all the bad spans between two good batches.
type Damage struct {
	segment.Stretch
	Cause segment.Cause
	Tail  segment.Tail
	// Last and Next are the good batches beside it.
	Last, Next Neighbour
	// Before counts the segment's good batches before it.
	Before Tally
	// Header is that of the first span as it is stored, and Mended as it was written. Either may be nil.
	Header, Mended batch.Batch

	merged bool // good batches lie inside it
}

// Neighbour is the nearest offset and the time of a good batch. Both are -1 where there is none.
type Neighbour struct{ Offset, Timestamp int64 }

var nobody = Neighbour{-1, -1}

// LosesBatches is false for damage that leaves every batch readable.
func (d *Damage) LosesBatches() bool { return !d.Only(segment.BadEpoch, segment.Duplicate) }

func (d *Damage) mayHideMarker() bool {
	return d.Spans > 1 || !d.Only(segment.BadCRC) || d.Header.MayBeMarker()
}

func (p *pass) badSpan(span *segment.Span) {
	d := p.damageFor(span)
	d.Add(span)
	if d.Next = nobody; span.Readable() {
		d.Next.Offset = span.Batch.LastOffset() + 1
		return
	}
	p.checker.Damage(span.Position, span.Length)
	p.EndsDamaged = true
}

// damageFor returns the Damage that a bad span continues, or begins.
func (p *pass) damageFor(span *segment.Span) *Damage {
	if n := len(p.Damage); n > 0 {
		last := p.Damage[n-1]
		if adjoins := last.Adjoins(span); adjoins || n >= maxDamage {
			last.merged = last.merged || !adjoins
			return last
		}
	}
	d := &Damage{Last: nobody, Before: p.Good, Header: bytes.Clone(span.Batch[:min(len(span.Batch), batch.HeaderSize)]), Mended: bytes.Clone(span.Mended)}
	if p.FirstOffset >= 0 {
		d.Last = Neighbour{p.LastOffset, p.LastTime}
	}
	p.Damage = append(p.Damage, d)
	return d
}

func (s *Summary) nameDamage(in segment.Segment) (err error) {
	for _, d := range s.Damage {
		if d.Cause, err = d.Stretch.Cause(in); err != nil {
			return err
		}
		after := max(d.Last.Offset, s.Base-1)
		d.Tail = d.Stretch.Tail(in, d.Cause, after)
		if d.LosesBatches() {
			s.Transactions.AddDamage(txn.Damage{After: after, Before: d.Next.Offset, MayHideMarker: d.mayHideMarker()})
		}
	}
	return nil
}

// Describe words the damage, in a file of that size.
func (d *Damage) Describe(fileSize int64) string {
	message := fmt.Sprintf("%s at byte %d: %s", text.Count(d.Length, "byte"), d.Position, d.what(fileSize))
	if d.merged {
		message += fmt.Sprintf(", which is all the damage after the first %s stretches, with good batches among it", text.Number(maxDamage-1))
	}
	return message + d.Last.describe("last") + d.Next.describe("next")
}

func (n Neighbour) describe(side string) string {
	switch {
	case n.Offset < 0:
		return ""
	case n.Timestamp < 0:
		return fmt.Sprintf("; %s good offset %d", side, n.Offset)
	}
	return fmt.Sprintf("; %s good offset %d (%s)", side, n.Offset, text.Time(n.Timestamp))
}

func (d *Damage) what(fileSize int64) string {
	if field := d.wrongField(); field != "" {
		return field
	}
	batches := text.Count(d.Spans, "batch")
	switch cause := d.Cause; {
	case cause == segment.Unreadable:
		return "the disk cannot read " + text.Number(d.UnreadableBytes) + " of them" + d.lostOffsets()
	case cause == segment.BadCRC:
		return "the CRC fails in " + batches
	case cause == segment.BadOffset && d.Header != nil:
		return fmt.Sprintf("%s out of order, from offset %d", batches, d.Header.BaseOffset())
	case cause == segment.BadEpoch && d.Header != nil:
		return fmt.Sprintf("leader epoch %d is out of order in %s", d.Header.LeaderEpoch(), batches)
	case cause == segment.Duplicate:
		return "a second copy of " + batches
	case cause == segment.Torn:
		return "a batch is cut short"
	case cause == segment.Zeros && d.Tail == segment.HarmlessTail:
		return "zeros end the log, as they do while it is preallocated"
	case cause == segment.Zeros && d.Only(segment.Zeros) && d.End() == fileSize:
		return "zeros follow the last batch"
	case cause == segment.Zeros:
		return "zeros have overwritten batches"
	}
	return "no good batch"
}

func (d *Damage) lostOffsets() string {
	if d.Last.Offset < 0 || d.Next.Offset <= d.Last.Offset+1 {
		return ""
	}
	return ", which costs " + text.Offsets(d.Last.Offset+1, d.Next.Offset-1)
}

// wrongField words a single batch with one wrong field whose right value is known, and is otherwise "".
func (d *Damage) wrongField() string {
	switch stored := d.Header; {
	case d.Spans != 1 || stored == nil:
	case d.Cause == segment.BadLength:
		return fmt.Sprintf("a batch claims %s, but its CRC holds for %s", text.Count(stored.Size(), "byte"), text.Number(d.Length))
	case d.Mended == nil:
	case d.Cause == segment.BadMagic:
		return fmt.Sprintf("a batch has magic %d, but its CRC holds for magic %d", stored.Magic(), d.Mended.Magic())
	case d.Cause == segment.BadOffset:
		return fmt.Sprintf("a batch has offset %d where only %d fits", stored.BaseOffset(), d.Mended.BaseOffset())
	case d.Cause == segment.BadEpoch:
		return fmt.Sprintf("a batch has leader epoch %d where %d belongs", stored.LeaderEpoch(), d.Mended.LeaderEpoch())
	}
	return ""
}
