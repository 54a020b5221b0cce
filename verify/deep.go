package verify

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

// decoders are the workers of a deep check. They serve all segments, so that
// one large segment keeps every core busy.
type decoders struct {
	limit  int64
	chunks chan *chunk
	spare  sync.Pool
	done   sync.WaitGroup
}

// chunk is a copy of consecutive batches.
type chunk struct {
	check   *deepCheck
	data    []byte
	batches []undecodable
}

// undecodable is a batch, and why its records cannot be read.
type undecodable struct {
	place
	previous, previousTime int64 // the offset and the time before it
	err                    error
}

// deepCheck is the decoding of one segment.
type deepCheck struct {
	*decoders
	filling *chunk
	pending sync.WaitGroup

	mu     sync.Mutex
	failed []undecodable
}

func startDecoders(jobs int, limit int64) *decoders {
	d := &decoders{limit: limit, chunks: make(chan *chunk, jobs)}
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

func (d *decoders) stop() {
	close(d.chunks)
	d.done.Wait()
}

func (d *decoders) check() *deepCheck { return &deepCheck{decoders: d} }

// add takes the scanner's current batch.
func (c *deepCheck) add(scanner *segment.Scanner, previous, previousTime int64) {
	b := undecodable{place: placeOf(&scanner.Span), previous: previous, previousTime: previousTime}
	whole, err := scanner.Whole(c.limit)
	if err != nil {
		c.record(b, err)
		return
	}
	if len(whole) > chunkSize*16 {
		// Too large to copy: lend the scanner's own bytes, and wait for them.
		c.send(&chunk{data: whole, batches: []undecodable{b}})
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

func (c *deepCheck) record(b undecodable, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.err = err; len(c.failed) < maxStretches {
		c.failed = append(c.failed, b)
	}
}

func (c *deepCheck) finish(s *scanned) {
	if c.filling != nil {
		c.send(c.filling)
	}
	c.pending.Wait()
	slices.SortFunc(c.failed, func(a, b undecodable) int { return cmp.Compare(a.position, b.position) })
	for _, b := range c.failed {
		if errors.Is(b.err, batch.ErrTooLarge) {
			s.errs = append(s.errs, fmt.Errorf("%s: at byte %d: %w", s.path, b.position, b.err))
		} else {
			s.undecodable = append(s.undecodable, b)
		}
	}
}

func (c *chunk) decode(decoder *batch.Decoder) {
	check, rest := c.check, c.data
	defer check.pending.Done()
	for _, b := range c.batches {
		if err := checkRecords(decoder, rest[:b.size], b.previous); err != nil {
			check.record(b, err)
		}
		rest = rest[b.size:]
	}
	if len(c.data) <= chunkSize*16 {
		c.data, c.batches = c.data[:0], c.batches[:0]
		check.spare.Put(c)
	}
}

// misnumbered is a compressed message whose records are fine, but whose own
// offset, which no CRC covers, is not.
type misnumbered string

func (m misnumbered) Error() string { return string(m) }

// checkRecords applies what a consumer demands of the records in a valid batch.
func checkRecords(decoder *batch.Decoder, b batch.Batch, previous int64) error {
	last, wrapper, control := b.LastOffset(), b.Wrapper(), b.Control()
	if !control && decoder.Sound(b) {
		return nil
	}
	var fault error
	before := previous
	if previous = b.BaseOffset() - 1; wrapper {
		previous = -1
	}
	first := int64(-1)
	err := decoder.Each(b, func(r *batch.Record) bool {
		switch {
		case r.Offset <= previous || r.Offset > last && !wrapper:
			fault = fmt.Errorf("a record's offset, %d, is out of order", r.Offset)
		case wrapper && !r.Message.Valid():
			fault = fmt.Errorf("the inner message at offset %d fails its own CRC", r.Offset)
		case control && len(r.Key) < 4:
			fault = fmt.Errorf("the control record at offset %d has no type", r.Offset)
		}
		if previous = r.Offset; first < 0 {
			first = r.Offset
		}
		return fault == nil
	})
	switch {
	case err != nil || fault != nil || !wrapper:
		return cmp.Or(err, fault)
	case previous != last:
		return misnumbered(fmt.Sprintf("has offset %d, but the last message inside it has %d", last, previous))
	case first <= before && b.Magic() == 1: // in magic 0 the check above finds which one it is
		return misnumbered(fmt.Sprintf("begins at offset %d, but the one before it ends at %d, so one of the two has a wrong offset", first, before))
	}
	return nil
}
