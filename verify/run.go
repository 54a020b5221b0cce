package verify

import (
	"context"
	"io"
	"time"

	"github.com/sourcegraph/conc/stream"

	"kafsck/format/broker"
	"kafsck/verify/internal/scan"
)

// run is one call of Run.
type run struct {
	Options
	ctx context.Context
	now time.Time
	// asked is the directories as they were first asked for, of which a recheck reads a part.
	asked    []*broker.Dir
	decoders *scan.Decoders // nil unless Deep
	workers  *workers
}

func newRun(ctx context.Context, options Options, asked []*broker.Dir) *run {
	options.Jobs = max(options.Jobs, 1)
	return &run{Options: options, ctx: ctx, now: time.Now(), asked: asked}
}

func (r *run) report(dirs []*broker.Dir) *Report {
	if r.Deep {
		r.decoders = scan.StartDecoders(r.Jobs, r.MaxBatchBytes)
		defer r.decoders.Stop()
	}
	checked := r.check(dirs)
	r.recheckRunning(checked)
	report := &Report{}
	for _, d := range checked {
		report.add(d)
	}
	return report
}

// check reads segments in parallel, and then judges each partition, directory and node.
func (r *run) check(dirs []*broker.Dir) []*directory {
	checked := make([]*directory, len(dirs))
	r.workers = newWorkers(r.Jobs)
	for i, dir := range dirs {
		checked[i] = newDirectory(r, dir)
		for _, selected := range dir.Partitions {
			if r.ctx.Err() == nil {
				checked[i].partitions = append(checked[i].partitions, schedule(r, checked[i], dir.Partition(selected)))
			}
		}
	}
	r.workers.wait()
	for _, n := range nodesOf(checked) {
		n.check(r)
	}
	return checked
}

// cancellable is a file whose reads fail once a context has ended.
type cancellable struct {
	ctx  context.Context
	file io.ReaderAt
}

func (c cancellable) ReadAt(into []byte, at int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.file.ReadAt(into, at)
}

// tasksPerJob is how far work may run ahead of the oldest unfinished task. A
// partition of one segment is three tasks, and only one of them keeps a core busy.
const tasksPerJob = 4

// workers run tasks in parallel, and what follows each in order.
type workers struct {
	tasks *stream.Stream
	busy  chan struct{} // holds a token for each task that is running
}

func newWorkers(jobs int) *workers {
	return &workers{stream.New().WithMaxGoroutines(tasksPerJob * jobs), make(chan struct{}, jobs)}
}

func (w *workers) start(task, inOrder func()) {
	w.busy <- struct{}{}
	w.tasks.Go(func() stream.Callback {
		defer func() { <-w.busy }()
		task()
		return inOrder
	})
}

func (w *workers) then(inOrder func()) { w.tasks.Go(func() stream.Callback { return inOrder }) }

func (w *workers) wait() { w.tasks.Wait() }

// halfIdle reports whether each running task could have a second core.
func (w *workers) halfIdle() bool { return 2*len(w.busy) <= cap(w.busy) }
