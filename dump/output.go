package dump

import (
	"io"
	"sync/atomic"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
)

const (
	// A lane takes as many batches as should print to about chunkOutput bytes.
	chunkOutput = 512 << 10
	minChunk    = 4 << 10
	maxChunk    = 256 << 10
	// maxCopied is the largest batch that is copied to a lane. The scan waits for a larger one.
	maxCopied = 1<<20 + 64<<10
)

// output decodes and prints batches on several cores, and keeps their order.
//
// Its lanes form a ring. The scan fills the current one, starts it, and moves
// to the next. One turn goes round the same ring, and only the lane that holds
// it may write, report, or change the totals.
type output struct {
	w        io.Writer
	reporter Reporter
	current  *lane

	err    error // of the first failed write
	failed atomic.Bool
	totals summary
}

type summary struct {
	Errors   int64 `json:"errors"`
	Warnings int64 `json:"warnings"`
	Complete bool  `json:"complete"`
	Batches  int64 `json:"batches"`
	Records  int64 `json:"records,omitempty"`
	Filtered bool  `json:"filtered,omitempty"`
}

func newOutput(w io.Writer, reporter Reporter, workers int, limit int64) *output {
	o := &output{w: w, reporter: reporter, totals: summary{Complete: true}}
	o.current = newLane(o, limit)
	last := o.current
	// One for each core, one that is being filled, and one that waits for its turn.
	for i := 1; workers > 1 && i < workers+2; i++ {
		last.next = newLane(o, limit)
		last = last.next
	}
	last.next, o.current.hasTurn = o.current, true
	o.current.Style = new(render.Style)
	return o
}

func (o *output) broken() bool { return o.failed.Load() }

// settled prints all that has been added, and returns a lane that has the turn.
func (o *output) settled() *lane {
	o.current.printQueue()
	o.current.takeTurn()
	return o.current
}

// printer is for anything but a batch.
func (o *output) printer() *render.Printer { return &o.settled().Printer }

// begin starts a file.
func (o *output) begin(path string, style *render.Style) {
	l := o.settled()
	l.path, l.Style, l.filter = path, style, nil
}

// narrow applies a filter to the rest of the file's records.
func (o *output) narrow(f *filter) { o.settled().filter = f }

// add queues a good batch: the whole of it where records are printed, and else its header.
func (o *output) add(position int64, b batch.Batch) {
	if len(b) > maxCopied {
		o.settled().printBatch(render.Batch{Batch: b, Position: position, Intact: true}, true)
		return
	}
	l := o.current
	l.data = append(l.data, b...)
	l.queue = append(l.queue, queued{position, len(l.data)})
	if len(l.data) < l.budget {
		return
	}
	path, style, filter := l.path, l.Style, l.filter
	l.busy.Go(l.work)
	l = l.next
	l.busy.Wait()
	o.current, l.path, l.Style, l.filter = l, path, style, filter
}

func (o *output) note(message string) {
	o.settled().flush()
	o.reporter.Note(message)
}

// incomplete tells why something is missing through nobody's fault.
func (o *output) incomplete(message string) {
	o.note(message)
	o.totals.Complete = false
}

func (o *output) fail(err error) { o.settled().fail(err) }

func (o *output) report(f finding) { o.settled().report(f) }

func (o *output) finish(format Format, filtered bool) error {
	l := o.settled()
	l.flush()
	o.totals.Filtered = filtered
	l.Style = &render.Style{Format: render.Format(format)}
	l.Object("summary", o.totals)
	l.flush()
	return o.err
}
