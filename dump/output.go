package dump

import (
	"kafsck/dump/internal/match"
	"kafsck/dump/internal/render"
	"kafsck/format/batch"
)

const (
	// A chunk takes as many batches as should print to about chunkOutput bytes.
	chunkOutput = 512 << 10
	minChunk    = 4 << 10
	maxChunk    = 256 << 10
	// largestQueued is the largest batch that is copied to a chunk. The scan waits for a larger one.
	largestQueued = 1<<20 + 64<<10
	// largestUnpackedAhead is as much as a batch.Decoder unpacks without the buffer that all of them share.
	largestUnpackedAhead = 4 << 20
)

// output prints batches on several cores, and keeps their order.
//
// The scan fills chunks. A goroutine prints each into memory, and hands it to the sink after the one
// before. The scan itself gets the sink from settled. conc's stream, which writes on
// a goroutine of its own, took about 8% longer with --print-data-log.
type output struct {
	sink    *sink
	workers int
	written chan struct{} // closed once the latest chunk is; nil while settled
	filling *chunk        // nil with one worker
	spare   chan *chunk
}

func newOutput(s *sink, workers int, query *match.Query, limit int64) *output {
	s.batchPrinter = newBatchPrinter(query, limit)
	s.Spill = s.flush
	o := &output{sink: s, workers: workers}
	if workers > 1 {
		// There is a chunk for each core, one being written, and one being filled.
		o.filling, o.spare = newChunk(query, limit), make(chan *chunk, workers+1)
		for range cap(o.spare) {
			o.spare <- newChunk(query, limit)
		}
	}
	return o
}

func (o *output) stopped() bool { return o.sink.stopped() }

// idle reports that there is another core, with nothing to print.
func (o *output) idle() bool { return o.workers > 1 && len(o.spare) == cap(o.spare) }

// add takes a good batch: the whole of it where records are printed, and else its header.
func (o *output) add(position int64, b batch.Batch) {
	c := o.filling
	if c == nil || len(b) > largestQueued {
		o.settled().printBatch(render.Batch{Batch: b, Position: position, Intact: true}, true)
		return
	}
	c.data, c.positions = append(c.data, b...), append(c.positions, position)
	if c.ends = append(c.ends, len(c.data)); len(c.data) >= c.budget {
		o.submit(c)
		o.filling = <-o.spare
	}
}

func (o *output) submit(c *chunk) {
	previous, written := o.written, make(chan struct{})
	if o.written = written; previous == nil {
		o.sink.flush()
	}
	c.Style, c.filter = o.sink.Style, o.sink.filter
	go func() {
		if c.printAhead(); previous != nil {
			<-previous
		}
		size, before := int64(len(c.data)), o.sink.written
		c.drainInto(o.sink)
		o.sink.flush()
		c.budget = int(min(max(size*chunkOutput/max(o.sink.written-before, 1), minChunk), maxChunk))
		o.spare <- c
		close(written)
	}()
}

// settled prints all that has been added, and then hands out the sink.
func (o *output) settled() *sink {
	if o.written != nil {
		<-o.written
		o.written = nil
	}
	if o.filling != nil {
		o.filling.drainInto(o.sink)
	}
	return o.sink
}

// chunk is a run of batches that one task prints.
type chunk struct {
	*batchPrinter
	data      []byte
	positions []int64 // of each batch in its file
	ends      []int   // of each batch in data, after a leading 0
	budget    int     // for data

	printed     int // how many batches Out holds
	printedSize int

	_ [128]byte // keeps the chunks of different cores off one cache line
}

func newChunk(query *match.Query, limit int64) *chunk {
	c := &chunk{batchPrinter: newBatchPrinter(query, min(limit, largestUnpackedAhead)), ends: []int{0}, budget: 8 * minChunk}
	c.Spill = func() { c.Out, c.abandoned = c.Out[:c.printedSize], true }
	return c
}

func (c *chunk) batchAt(i int) render.Batch {
	return render.Batch{Batch: c.data[c.ends[i]:c.ends[i+1]], Position: c.positions[i], Intact: true}
}

// printAhead stops before a batch that has an error, or too much output to hold. The sink prints that one.
func (c *chunk) printAhead() {
	if !c.Records && c.filter == nil {
		c.printHeaders()
		return
	}
	for c.printed < len(c.positions) {
		before := c.tally
		if err := c.print(c.batchAt(c.printed), true); err != nil || c.abandoned {
			c.Out, c.tally = c.Out[:c.printedSize], before
			return
		}
		c.printed, c.printedSize = c.printed+1, len(c.Out)
	}
}

// printHeaders is printAhead where nothing can fail, which spares copying a tally and a render.Batch for each.
func (c *chunk) printHeaders() {
	c.batch = render.Batch{Intact: true}
	for i, position := range c.positions {
		c.batch.Batch, c.batch.Position = c.data[c.ends[i]:c.ends[i+1]], position
		if c.Batch(&c.batch); c.abandoned {
			c.Out = c.Out[:c.printedSize]
			break
		}
		c.printed, c.printedSize = i+1, len(c.Out)
	}
	c.tally.batches = int64(c.printed)
}

// drainInto passes on what was printed ahead and then the other batches, and leaves the chunk empty.
func (c *chunk) drainInto(s *sink) {
	s.write(c.Out)
	s.tally.add(c.tally)
	for i := c.printed; i < len(c.positions); i++ {
		s.printBatch(c.batchAt(i), true)
	}
	c.data, c.positions, c.ends = c.data[:0], c.positions[:0], c.ends[:1]
	c.Out, c.tally, c.printed, c.printedSize, c.abandoned = c.Out[:0], tally{}, 0, 0, false
}
