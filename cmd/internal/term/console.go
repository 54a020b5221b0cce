// Package term is the terminal side of a command: its streams, tables, colour and progress.
package term

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/term"

	"kafsck/format/batch"
	"kafsck/format/text"
)

// Console is a command's output. Results go to Stdout, and trouble to Stderr.
type Console struct {
	Stdout *bufio.Writer
	Stderr io.Writer
	// IsTerminal is set where people read stdout, so that it must be escaped.
	IsTerminal bool
	Progress   *Progress

	mu          sync.Mutex
	lastFailure error
}

// NewConsole wraps the streams, so that the progress bar is erased before they are written to.
func NewConsole(stdout, stderr io.Writer) *Console {
	c := &Console{IsTerminal: isTerminal(stdout), Progress: newProgress(stderr)}
	if c.IsTerminal {
		stdout = c.Progress.clearing(stdout)
	}
	c.Stdout, c.Stderr = bufio.NewWriterSize(stdout, 64<<10), c.Progress.clearing(stderr)
	return c
}

// Flush sends out what is waiting for stdout.
func (c *Console) Flush() { c.Fail(c.Stdout.Flush()) }

// Warn prints a line on stderr.
func (c *Console) Warn(format string, args ...any) {
	fmt.Fprintf(c.Stderr, "kafsck: %s\n", text.Escape(fmt.Sprintf(format, args...)))
}

// Fail reports what could not be done. It takes nil, and joined errors.
func (c *Console) Fail(err error) {
	var joined interface{ Unwrap() []error }
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, syscall.EPIPE):
	case errors.As(err, &joined) && any(joined) == any(err):
		for _, each := range joined.Unwrap() {
			c.Fail(each)
		}
	case !c.recordFailure(err):
	case errors.Is(err, batch.ErrTooLarge):
		c.Warn("%v; --max-batch-bytes raises the limit", err)
	default:
		c.Warn("%v", err)
	}
}

// Failed reports whether Fail has printed anything.
func (c *Console) Failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastFailure != nil
}

// recordFailure returns false for an error that was just printed: a failed stdout
// returns its own again, and two checks can meet one unreadable file.
func (c *Console) recordFailure(err error) (isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.lastFailure
	c.lastFailure = err
	return last == nil || !errors.Is(last, err) && last.Error() != err.Error()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
