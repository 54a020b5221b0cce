package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/time/rate"

	"kafsck/format/batch"
	"kafsck/format/text"
)

const (
	exitOK          = 0
	exitDamage      = 1
	exitFailed      = 2
	exitLocked      = 3
	exitInterrupted = 130
)

// app is what all commands share: the streams, and the worst outcome so far.
// A command reports trouble through fail and damaged, and goes on with its
// work. It returns an error only where it cannot go on.
type app struct {
	ctx    context.Context
	stdin  io.Reader
	stdout *bufio.Writer
	stderr io.Writer
	// terminal is set where people read stdout, so that it must be escaped.
	terminal bool
	progress *progress
	limiter  *rate.Limiter // nil without --max-rate

	// writing is set while an interrupt must wait for files to be put in order.
	writing atomic.Bool

	mu       sync.Mutex
	exit     int
	reported error
}

func newApp(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{ctx: ctx, stdin: stdin, terminal: isTerminal(stdout), progress: newProgress(stderr)}
	if a.terminal {
		stdout = a.progress.clearing(stdout)
	}
	a.stdout, a.stderr = bufio.NewWriterSize(stdout, 64<<10), a.progress.clearing(stderr)
	return a
}

// stopOnSignal ends a reading command at once. One that writes is cancelled
// instead, and ends when it has reached a safe point.
func (a *app) stopOnSignal(cancel func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		if cancel(); !a.writing.Load() {
			a.progress.stop()
			os.Exit(exitInterrupted)
		}
	}()
}

// damaged makes the exit code at least 1.
func (a *app) damaged() { a.raise(exitDamage) }

// warn prints a line on stderr.
func (a *app) warn(format string, args ...any) {
	fmt.Fprintf(a.stderr, "kafsck: %s\n", text.Escape(fmt.Sprintf(format, args...)))
}

// fail reports what could not be done. It takes nil, and joined errors.
func (a *app) fail(err error) {
	var joined interface{ Unwrap() []error }
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, syscall.EPIPE):
	case errors.As(err, &joined) && any(joined) == any(err):
		for _, each := range joined.Unwrap() {
			a.fail(each)
		}
	case a.repeats(err):
	case errors.Is(err, batch.ErrTooLarge):
		a.warn("%v; --max-batch-bytes raises the limit", err)
		a.raise(exitFailed)
	default:
		a.warn("%v", err)
		a.raise(exitFailed)
	}
}

// repeats reports an error that was printed already: a failed stdout returns its
// own again, and two checks can meet one unreadable file.
func (a *app) repeats(err error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.reported
	a.reported = err
	return errors.Is(before, err) || before != nil && before.Error() == err.Error()
}

func (a *app) raise(code int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.exit = max(a.exit, code)
}

func (a *app) exitCode() int {
	if a.ctx.Err() != nil {
		return exitInterrupted
	}
	return a.exit
}
