package verify

import "github.com/sourcegraph/conc/stream"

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
