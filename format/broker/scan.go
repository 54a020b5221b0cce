package broker

import (
	"fmt"

	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// Damage is a stretch of bad bytes between two readable batches, or a run of batches with a bad epoch.
type Damage struct {
	Path             string
	Position, Length int64
	Cause            segment.Cause
	segment.Remains
	// Tail is NoTail or CrashTail.
	Tail segment.Tail
	// LastGoodOffset and NextGoodOffset are those beside it in the same segment, or -1.
	LastGoodOffset, NextGoodOffset int64
}

// Visitor is told what a Scan meets, in the file's order. Either function may
// be nil, and an error from one ends the scan.
type Visitor struct {
	// Batch gets the scanner at each readable batch.
	Batch func(*segment.Scanner) error
	// Damage gets each stretch once it has ended. A harmless tail is none.
	Damage func(Damage) error
}

// Scan reads one of the Segments from end to end. Its error names the file.
func (l *Log) Scan(s logdir.Segment, visit Visitor) error {
	open, err := l.OpenSettled(s)
	if err != nil {
		return err
	}
	defer open.Close()
	pass := segmentPass{Visitor: visit, open: open, spans: open.Scan(), lastGood: -1}
	defer pass.spans.Close()
	if err := pass.run(); err != nil {
		return fmt.Errorf("%s: %w", open.Path, err)
	}
	return nil
}

// segmentPass is a Scan under way.
type segmentPass struct {
	Visitor
	open  *logdir.OpenSegment
	spans *segment.Scanner

	bad              segment.Stretch
	lastGood, before int64 // the last good offset so far, and before bad
}

func (p *segmentPass) run() error {
	for s := p.spans; s.Next(); {
		if s.Cause != segment.Good || p.bad.Spans > 0 {
			if err := p.trackDamage(); err != nil {
				return err
			}
		}
		if !s.Readable() {
			continue
		}
		if p.lastGood = s.Batch.LastOffset(); p.Batch != nil {
			if err := p.Batch(s); err != nil {
				return err
			}
		}
	}
	if err := p.spans.Err(); err != nil {
		return err
	}
	return p.endStretch(-1)
}

func (p *segmentPass) trackDamage() error {
	s := p.spans
	if p.bad.Spans > 0 && !p.bad.Adjoins(&s.Span) {
		nextGood := int64(-1)
		if s.Readable() {
			nextGood = s.FirstOffset(0)
		}
		if err := p.endStretch(nextGood); err != nil {
			return err
		}
	}
	if s.Cause != segment.Good {
		if p.bad.Spans == 0 {
			p.before = p.lastGood
		}
		p.bad.Add(&s.Span)
	}
	return nil
}

func (p *segmentPass) endStretch(nextGood int64) error {
	bad := p.bad
	if p.bad = (segment.Stretch{}); bad.Spans == 0 || p.Damage == nil {
		return nil
	}
	cause, err := bad.Cause(p.open.Segment)
	tail := bad.Tail(p.open.Segment, cause, max(p.before, p.open.Base-1))
	if err != nil || tail == segment.HarmlessTail {
		return err
	}
	return p.Damage(Damage{
		Path: p.open.Path, Position: bad.Position, Length: bad.Length, Cause: cause, Tail: tail,
		Remains: bad.Remains, LastGoodOffset: p.before, NextGoodOffset: nextGood,
	})
}
