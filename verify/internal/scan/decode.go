package scan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// chunkSize is how many bytes of batches go to a decoding worker at a time.
const chunkSize = 256 << 10

// Decoders are the workers of a deep check. They serve all segments, so that
// one large segment keeps every core busy.
type Decoders struct {
	limit  int64
	chunks chan *chunk
	spare  sync.Pool
	done   sync.WaitGroup
}

// chunk is a copy of consecutive batches.
type chunk struct {
	check   *deepCheck
	data    []byte
	batches []Undecodable
}

// Undecodable is a batch, and why its records cannot be read.
type Undecodable struct {
	Place
	Previous, PreviousTime int64 // the offset and the time before it
	Err                    error
}

// deepCheck is the decoding of one segment.
type deepCheck struct {
	*Decoders
	filling *chunk
	pending sync.WaitGroup

	mu     sync.Mutex
	failed []Undecodable
}

// StartDecoders starts workers that decode batches of up to limit bytes.
func StartDecoders(jobs int, limit int64) *Decoders {
	d := &Decoders{limit: limit, chunks: make(chan *chunk, jobs)}
	d.spare.New = func() any { return &chunk{data: make([]byte, 0, 2*chunkSize)} }
	for range jobs {
		d.done.Go(func() {
			decoder := batch.Decoder{Limit: limit}
			for c := range d.chunks {
				c.decode(&decoder)
			}
		})
	}
	return d
}

// Stop ends the workers.
func (d *Decoders) Stop() {
	close(d.chunks)
	d.done.Wait()
}

func (d *Decoders) check() *deepCheck { return &deepCheck{Decoders: d} }

// add takes the scanner's current batch.
func (c *deepCheck) add(scanner *segment.Scanner, previous, previousTime int64) {
	b := Undecodable{Place: placeOf(&scanner.Span), Previous: previous, PreviousTime: previousTime}
	whole, err := scanner.Whole(c.limit)
	if err != nil {
		c.record(b, err)
		return
	}
	if len(whole) > chunkSize*16 {
		// Too large to copy: lend the scanner's own bytes, and wait for them.
		c.send(&chunk{data: whole, batches: []Undecodable{b}})
		c.pending.Wait()
		return
	}
	if c.filling == nil {
		c.filling = c.spare.Get().(*chunk)
	}
	c.filling.data, c.filling.batches = append(c.filling.data, whole...), append(c.filling.batches, b)
	if len(c.filling.data) >= chunkSize {
		c.send(c.filling)
		c.filling = nil
	}
}

func (c *deepCheck) send(full *chunk) {
	full.check = c
	c.pending.Add(1)
	c.chunks <- full
}

func (c *deepCheck) record(b Undecodable, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.Err = err; len(c.failed) < maxDamage {
		c.failed = append(c.failed, b)
	}
}

func (c *deepCheck) finish(s *Summary) {
	if c.filling != nil {
		c.send(c.filling)
	}
	c.pending.Wait()
	slices.SortFunc(c.failed, func(a, b Undecodable) int { return cmp.Compare(a.Position, b.Position) })
	for i, b := range c.failed {
		switch {
		case errors.Is(b.Err, batch.ErrTooLarge):
			s.Errs = append(s.Errs, fmt.Errorf("%s: at byte %d: %w", s.Path, b.Position, b.Err))
		case i == 0 || !c.failed[i-1].explains(b):
			s.Undecodable = append(s.Undecodable, b)
		}
	}
}

// explains reports a raised offset, which makes the next message seem to repeat offsets.
func (u Undecodable) explains(next Undecodable) bool {
	first, _ := errors.AsType[*Misnumbered](u.Err)
	second, _ := errors.AsType[*Misnumbered](next.Err)
	return first != nil && second != nil && !first.repeats && second.repeats && u.Position+u.Size == next.Position
}

func (c *chunk) decode(decoder *batch.Decoder) {
	check, rest := c.check, c.data
	defer check.pending.Done()
	for _, b := range c.batches {
		if err := checkRecords(decoder, rest[:b.Size], b.Previous); err != nil {
			check.record(b, err)
		}
		rest = rest[b.Size:]
	}
	if len(c.data) <= chunkSize*16 {
		c.data, c.batches = c.data[:0], c.batches[:0]
		check.spare.Put(c)
	}
}

// Misnumbered is a compressed message whose records are fine, but whose own
// offset, which no CRC covers, is not.
type Misnumbered struct {
	clause  string
	repeats bool // it begins at or below the last offset before it
}

func (m *Misnumbered) Error() string { return m.clause }

// checkRecords applies what a consumer demands of the records in a valid batch.
func checkRecords(decoder *batch.Decoder, b batch.Batch, before int64) error {
	if !b.Control() && decoder.Sound(b) {
		return nil
	}
	var fault error
	first, last := int64(-1), b.BaseOffset()-1
	if b.Wrapper() {
		last = -1
	}
	err := decoder.Each(b, func(r *batch.Record) bool {
		fault = checkRecord(b, r, last)
		if last = r.Offset; first < 0 {
			first = r.Offset
		}
		return fault == nil
	})
	switch {
	case err != nil || fault != nil || !b.Wrapper():
		return cmp.Or(err, fault)
	case last != b.LastOffset():
		return &Misnumbered{clause: fmt.Sprintf("has offset %d, but the last message inside it has %d", b.LastOffset(), last)}
	case first <= before:
		return &Misnumbered{fmt.Sprintf("begins at offset %d, but the one before it ends at %d, so one of the two has a wrong offset", first, before), true}
	}
	return nil
}

func checkRecord(b batch.Batch, r *batch.Record, previous int64) error {
	switch {
	case r.Offset <= previous || r.Offset > b.LastOffset() && !b.Wrapper():
		return fmt.Errorf("a record's offset, %d, is out of order", r.Offset)
	case b.Wrapper() && !r.Message.Valid():
		return fmt.Errorf("the inner message at offset %d fails its own CRC", r.Offset)
	case b.Control() && len(r.Key) < 4:
		return fmt.Errorf("the control record at offset %d has no type", r.Offset)
	}
	return nil
}
