package cmd

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
)

const (
	exitOK          = 0
	exitDamage      = 1
	exitFailed      = 2
	exitLocked      = 3
	exitInterrupted = 130
)

// app is what all commands share: the streams, and the worst outcome so far.
// A command reports trouble through Fail and damaged, and goes on with its
// work. It returns an error only where it cannot go on.
type app struct {
	*term.Console
	ctx   context.Context
	stdin io.Reader
	// files is what every command reads through.
	files *meteredFS

	// writing is set while an interrupt must wait for files to be put in order.
	writing             atomic.Bool
	foundDamage, locked atomic.Bool
}

func newApp(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) *app {
	out := term.NewConsole(stdout, stderr)
	return &app{Console: out, ctx: ctx, stdin: stdin, files: &meteredFS{FS: logdir.Sparing(logdir.Disk{}), ctx: ctx, out: out}}
}

// stopOnSignal ends a reading command at once. One that writes is cancelled
// instead, and ends when it has reached a safe point.
func (a *app) stopOnSignal(cancel func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		if cancel(); !a.writing.Load() {
			a.Progress.Stop()
			os.Exit(exitInterrupted)
		}
	}()
}

// damaged makes the exit code at least 1.
func (a *app) damaged() { a.foundDamage.Store(true) }

func (a *app) exitCode() int {
	switch {
	case a.ctx.Err() != nil:
		return exitInterrupted
	case a.locked.Load():
		return exitLocked
	case a.Failed():
		return exitFailed
	case a.foundDamage.Load():
		return exitDamage
	}
	return exitOK
}
