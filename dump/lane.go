package dump

import (
	"errors"
	"fmt"
	"sync"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
)

// privateLimit is as much as a batch.Decoder unpacks without its shared buffer.
// A lane that held that buffer and waited for its turn could block the lane before it.
const privateLimit = 4 << 20

// lane prints one chunk of batches at a time.
type lane struct {
	render.Printer
	out     *output
	next    *lane
	turn    chan struct{}
	hasTurn bool
	busy    sync.WaitGroup

	path   string
	filter *filter // nil for none
	limit  int64

	data   []byte
	queue  []queued
	budget int

	decoder batch.Decoder
	visit   func(*batch.Record) bool
	batch   render.Batch
	shown   bool // the batch's header has been printed
	badCRC  bool // of one of its inner messages

	// Counts since the last flush.
	batches, records int64
	written          int
}

type queued struct {
	position int64
	end      int // in the lane's data
}

func newLane(out *output, limit int64) *lane {
	l := &lane{out: out, turn: make(chan struct{}, 1), limit: limit, budget: 8 * minChunk}
	l.Spill, l.visit = l.flush, l.printRecord
	return l
}

func (l *lane) work() {
	size := len(l.data)
	l.written = -len(l.Out)
	l.printQueue()
	l.flush()
	l.budget = int(min(max(int64(size)*chunkOutput/int64(max(l.written, 1)), minChunk), maxChunk))
	l.hasTurn = false
	l.next.turn <- struct{}{}
}

func (l *lane) takeTurn() {
	if !l.hasTurn {
		<-l.turn
		l.hasTurn = true
	}
}

func (l *lane) flush() {
	l.takeTurn()
	o := l.out
	if o.err == nil && len(l.Out) > 0 {
		_, o.err = o.w.Write(l.Out)
		o.failed.Store(o.err != nil)
	}
	o.totals.Batches += l.batches
	o.totals.Records += l.records
	l.written += len(l.Out)
	l.Out, l.batches, l.records = l.Out[:0], 0, 0
}

func (l *lane) printQueue() {
	start := 0
	for _, q := range l.queue {
		l.printBatch(render.Batch{Batch: l.data[start:q.end], Position: q.position, Intact: true}, true)
		start = q.end
	}
	l.data, l.queue = l.data[:0], l.queue[:0]
}

// printBatch prints a batch, and with whole set, any records that are asked
// for. Under a filter the header comes only with a record that matches.
func (l *lane) printBatch(b render.Batch, whole bool) {
	l.batch, l.shown, l.badCRC = b, false, false
	if l.filter == nil {
		l.printHeader()
	}
	if !whole || !l.Records || l.out.broken() {
		return
	}
	switch err := l.printRecords(); {
	case err == nil:
	case !b.Intact: // which has been reported, and explains it
	case errors.Is(err, batch.ErrTooLarge):
		l.fail(atByte(l.path, b.Position, err))
	default:
		l.report(finding{
			Code: codeBadRecords, Severity: severityError, Position: new(b.Position), Length: b.Size(),
			Message: fmt.Sprintf("invalid bytes in the batch at position %d, though its CRC holds: %v", b.Position, err),
		})
	}
}

func (l *lane) printRecords() error {
	l.decoder.Limit = min(l.limit, privateLimit)
	err := l.decoder.Each(l.batch.Batch, l.visit)
	if err != nil && l.limit > privateLimit && errors.Is(err, batch.ErrTooLarge) {
		l.takeTurn()
		l.decoder.Limit = l.limit
		err = l.decoder.Each(l.batch.Batch, l.visit)
	}
	if err == nil && l.badCRC {
		return errors.New("a message inside it fails its own CRC")
	}
	return err
}

func (l *lane) printHeader() {
	l.shown = true
	l.batches++
	l.Batch(&l.batch)
}

func (l *lane) printRecord(r *batch.Record) bool {
	if r.Message != nil && l.batch.Wrapper() && !r.Message.Valid() {
		if l.badCRC = true; l.Format != render.Text || l.filter != nil {
			return true
		}
	}
	if l.filter != nil && !l.filter.matches(r) {
		return true
	}
	if !l.shown {
		l.printHeader()
	}
	l.records++
	l.Record(l.batch.Batch, r)
	return true
}

func (l *lane) fail(err error) {
	l.flush()
	l.out.totals.Complete = false
	l.out.reporter.Fail(err)
}

func (l *lane) report(f finding) {
	l.Object("finding", f)
	l.flush()
	if f.Severity == severityError {
		l.out.totals.Errors++
	} else {
		l.out.totals.Warnings++
	}
	l.out.reporter.Damage(l.path + ": " + f.Message)
}

func atByte(path string, position int64, err error) error {
	return fmt.Errorf("%s: at byte %d: %w", path, position, err)
}
