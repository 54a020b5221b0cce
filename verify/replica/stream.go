package replica

import (
	"context"
	"sync"

	"kafsck/format/segment"
)

// entry is all that a comparison needs of a good batch, and all that a listing has.
type entry struct {
	first, last       int64 // a wrapper's first is unknown, and set to its last
	maxTime, producer int64
	position          int64
	crc               uint32
	size, count       int32
	epoch, sequence   int32
	producerEpoch     int16
	control, wrapper  bool
	deleteHorizon     bool
	badEpoch          bool // its epoch is damaged, and set to -1
}

// chunk is a run of entries, and then at most one other event.
type chunk struct {
	entries []entry

	facts  *Replica
	path   string // of a segment that begins
	base   int64
	damage *Damage
}

const chunkEntries = 1024

var entryBuffers = sync.Pool{New: func() any { return new([chunkEntries]entry) }}

// sender gathers entries into chunks. Once the comparison has ended it drops them.
type sender struct {
	ctx     context.Context
	chunks  chan chunk
	entries []entry
}

func newSender(ctx context.Context, chunksAhead int) *sender {
	return &sender{ctx: ctx, chunks: make(chan chunk, chunksAhead)}
}

// add returns the next entry, for the caller to set whole. Copying one in
// shows in the time for small batches.
func (s *sender) add() *entry {
	if len(s.entries) == chunkEntries {
		s.send(chunk{})
	}
	if s.entries == nil {
		s.entries = entryBuffers.Get().(*[chunkEntries]entry)[:0]
	}
	s.entries = s.entries[:len(s.entries)+1]
	return &s.entries[len(s.entries)-1]
}

// send sends the gathered entries, followed by c's event.
func (s *sender) send(c chunk) {
	c.entries, s.entries = s.entries, nil
	s.forward(c)
}

func (s *sender) forward(c chunk) {
	select {
	case s.chunks <- c:
	case <-s.ctx.Done():
	}
}

// side steps through one replica's batches that hold records, and keeps its account.
type side struct {
	Replica
	ctx    context.Context
	chunks <-chan chunk
	chunk  chunk
	next   int

	// head is the current batch, or nil at the end. previous is the offset that
	// it follows, and previousEpoch the epoch of the batch with records before it.
	head          *entry
	previous      int64
	previousEpoch int32
	// afterDamage is set where bad bytes lie between those two batches.
	afterDamage bool

	segmentPath string
	segmentBase int64
	lastGood    int64
	stretch     *Damage // bad bytes that no good batch has followed yet
}

func startSide(ctx context.Context, fail context.CancelCauseFunc, source Source) *side {
	out := newSender(ctx, 16)
	go func() {
		defer close(out.chunks)
		if err := source.read(ctx, out); err != nil {
			fail(err)
		}
		out.send(chunk{})
	}()
	return &side{ctx: ctx, chunks: out.chunks, lastGood: -1, previousEpoch: -1}
}

// advance passes over empty batches: whether the cleaner or a repair left them,
// they are holes, but for the offsets that they keep from reuse.
func (s *side) advance() {
	if s.head != nil {
		s.previousEpoch = max(s.previousEpoch, s.head.epoch)
	}
	s.head, s.afterDamage = nil, false
	for s.head == nil {
		if s.next == len(s.chunk.entries) {
			if !s.receive() {
				return
			}
			continue
		}
		e := &s.chunk.entries[s.next]
		if s.next++; e.first <= s.lastGood {
			s.overlap()
			continue
		}
		if s.stretch != nil || e.badEpoch {
			s.noteDamageAt(e)
		}
		s.previous, s.lastGood = max(s.lastGood, s.segmentBase-1), e.last
		s.EndOffset, s.LastEpoch = max(s.EndOffset, e.last+1), max(s.LastEpoch, e.epoch)
		if s.Batches++; e.count > 0 {
			s.head = e
		}
	}
}

// receive acts on the event that ends the current chunk, and waits for the next.
func (s *side) receive() (ok bool) {
	switch c := s.chunk; {
	case c.facts != nil:
		s.Replica = *c.facts
	case c.damage != nil:
		s.addDamage(*c.damage)
	case c.path != "":
		s.segmentPath, s.segmentBase, s.EndOffset = c.path, c.base, max(s.EndOffset, c.base)
	}
	if s.chunk.entries != nil {
		entryBuffers.Put((*[chunkEntries]entry)(s.chunk.entries[:chunkEntries]))
	}
	s.chunk, s.next = chunk{}, 0
	select {
	case s.chunk, ok = <-s.chunks:
	case <-s.ctx.Done():
	}
	return ok
}

const overlapCode = "segment-overlap"

// overlap notes a batch whose offsets an earlier segment has had.
func (s *side) overlap() {
	s.addDamage(Damage{Code: overlapCode, Path: s.segmentPath, NextGoodOffset: -1})
}

// noteDamageAt ends the stretch before a readable batch, unless both have a bad epoch.
func (s *side) noteDamageAt(e *entry) {
	if s.stretch != nil && (!e.badEpoch || s.stretch.Code != segment.BadEpoch.Code()) {
		s.endStretch(e.first)
	}
	if e.badEpoch {
		s.addDamage(Damage{Code: segment.BadEpoch.Code(), Path: s.segmentPath, Position: e.position, Length: int64(e.size)})
		s.stretch.NextGoodOffset = e.last + 1
	}
}

// markBadOffset takes the current batch for damage to its offset, and steps past it.
func (s *side) markBadOffset() {
	e := s.head
	s.lastGood, s.EndOffset, s.Batches = s.previous, s.previous+1, s.Batches-1
	s.addDamage(Damage{Code: segment.BadOffset.Code(), Path: s.segmentPath, Position: e.position, Length: int64(e.size), NextGoodOffset: -1})
	s.advance()
	s.afterDamage = true
}

func (s *side) addDamage(d Damage) {
	s.afterDamage = s.afterDamage || d.Code != segment.Duplicate.Code() && d.Code != segment.BadEpoch.Code() && d.Code != overlapCode
	if open := s.stretch; open != nil && open.Path == d.Path && (open.Code == segment.BadEpoch.Code()) == (d.Code == segment.BadEpoch.Code()) {
		open.Length = max(open.Length, d.Position+d.Length-open.Position)
		return
	}
	d.LastGoodOffset = s.lastGood
	if s.stretch = &d; s.Damaged < maxDamage {
		s.Damage = append(s.Damage, d)
		s.stretch = &s.Damage[s.Damaged]
	}
	s.Damaged++
}

// endStretch gives the next good offset to the stretches since the last, which may lie in several segments.
func (s *side) endStretch(nextGood int64) {
	for i := len(s.Damage) - 1; i >= 0 && s.Damage[i].LastGoodOffset == s.lastGood; i-- {
		if d := &s.Damage[i]; d.NextGoodOffset < 0 {
			d.NextGoodOffset = nextGood
		}
	}
	s.stretch = nil
}
