package scan

import (
	"fmt"
	"math"

	"kafsck/format/broker"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// Options says what else to do in the same pass. Each may be nil.
type Options struct {
	// Decoders decode every record.
	Decoders *Decoders
	// Builder builds both indexes anew.
	Builder *index.Builder
	// MayReadAhead reports whether a second core is free.
	MayReadAhead func() bool
	// Each is given every readable span.
	Each func(*segment.Span)
}

// pass is the state of one read.
type pass struct {
	*Summary
	Options
	scanner *segment.Scanner
	checker *index.Checker
	deep    *deepCheck
	epoch   int32
}

// ReadInFull checks every batch, and the indexes against them. After an error
// the segment counts as unread.
func (s *Summary) ReadInFull(log *broker.Log, open *logdir.OpenSegment, options Options) {
	p := pass{Summary: s, Options: options, scanner: open.Scan(), epoch: math.MinInt32}
	defer p.scanner.Close()
	p.checker = index.NewChecker(s.Base, s.worthJudging(log, open.Offsets), s.worthJudging(log, open.Times))
	if p.Decoders != nil {
		p.deep = p.Decoders.check()
	} else if p.MayReadAhead != nil {
		p.scanner.ReadAhead(p.MayReadAhead)
	}
	s.Newest.Timestamp = -1
	s.readTxnIndex(log)
	err := p.run()
	if err == nil {
		err = s.nameDamage(open.Segment)
	}
	if err != nil {
		s.Fail(err)
		return
	}
	p.judgeIndexes(log, open)
	s.Extent = InFull
}

// Fail records an error in reading the .log, and forgets what was seen of it.
func (s *Summary) Fail(err error) {
	s.Errs = append(s.Errs, fmt.Errorf("%s: %w", s.Path, err))
	s.Extent, s.Damage, s.Epochs, s.Undecodable = Unread, nil, nil, nil
}

func (p *pass) run() error {
	for p.scanner.Next() {
		if span := &p.scanner.Span; span.Cause == segment.Good {
			p.batch(span)
		} else if p.badSpan(span); span.Readable() {
			p.batch(span)
		}
	}
	if p.deep != nil {
		p.deep.finish(p.Summary)
	}
	p.endEpoch()
	if !p.Active() && !p.EndsDamaged {
		p.Gaps.add(p.LastOffset+1, p.NextBase)
	}
	return p.scanner.Err()
}

// batch is the hot path: it runs for every good batch.
func (p *pass) batch(span *segment.Span) {
	b := span.Batch
	last, time := b.LastOffset(), b.MaxTimestamp()
	if b.BaseOffset() != p.LastOffset+1 || p.EndsDamaged || p.FirstOffset < 0 {
		p.afterBreak(span)
	}
	if b.LeaderEpoch() != p.epoch && span.Cause == segment.Good {
		p.beginEpoch(span)
	}
	p.checker.Batch(span.Position, last, time)
	if p.Builder != nil {
		p.Builder.Add(span.Position, last, time)
	}
	if time > p.Newest.Timestamp {
		p.Newest.set(span)
	}
	if b.Transactional() {
		p.Transactions.Add(b)
	}
	if p.Each != nil {
		p.Each(span)
	}
	if p.deep != nil {
		p.deep.add(p.scanner, p.LastOffset, p.LastTime)
	}
	p.Good.Add(b, span.Length, p.LastOffset)
	p.LastOffset, p.LastTime = last, time
}

// afterBreak handles the first batch, and one that follows damage or a gap.
func (p *pass) afterBreak(span *segment.Span) {
	first := span.Batch.BaseOffset()
	if span.Batch.Wrapper() {
		// A compressed message must be decoded to learn its first offset, which is worth it only beside damage.
		if first = p.LastOffset + 1; p.EndsDamaged || p.FirstOffset < 0 {
			first = p.scanner.FirstOffset(0)
		}
	}
	if p.FirstOffset < 0 {
		p.FirstOffset, p.FirstTime = first, span.Batch.MaxTimestamp()
	}
	if p.EndsDamaged {
		p.Damage[len(p.Damage)-1].Next, p.EndsDamaged = Neighbour{first, span.Batch.MaxTimestamp()}, false
		return
	}
	p.Gaps.add(p.LastOffset+1, first)
}

func (p *pass) beginEpoch(span *segment.Span) {
	p.endEpoch()
	if p.epoch = span.Batch.LeaderEpoch(); p.epoch >= 0 {
		p.Epochs = append(p.Epochs, EpochRun{Epoch: p.epoch, First: placeOf(span)})
	}
}

func (p *pass) endEpoch() {
	if p.epoch >= 0 {
		p.Epochs[len(p.Epochs)-1].LastOffset = p.LastOffset
	}
}
