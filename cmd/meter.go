package cmd

import (
	"context"

	"golang.org/x/time/rate"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// meteredFS moves the progress bar with every read, keeps to --max-rate, and
// fails reads once the command has been interrupted.
type meteredFS struct {
	logdir.FS
	ctx     context.Context
	out     *term.Console
	limiter *rate.Limiter // nil without --max-rate
}

type meteredFile struct {
	logdir.File
	meter *meteredFS
}

func (m *meteredFS) Open(path string) (logdir.File, error) {
	file, err := m.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return meteredFile{file, m}, nil
}

func (f meteredFile) ReadAt(p []byte, at int64) (int, error) {
	m := f.meter
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.File.ReadAt(p, at)
	if m.limiter != nil {
		for owed := n; owed > 0; owed -= m.limiter.Burst() {
			if err := m.limiter.WaitN(m.ctx, min(owed, m.limiter.Burst())); err != nil {
				return 0, err
			}
		}
	}
	m.out.Progress.BytesRead.Add(int64(n))
	return n, err
}

// limitRate holds all workers together to a rate, unless that is 0. A tenth of
// a second can be saved up, which makes good the sleeps that last too long.
func (m *meteredFS) limitRate(perSecond int64) {
	if perSecond > 0 && perSecond < 10_000 {
		m.out.Warn("warning: --max-rate is only %s a second; write a unit, as in 50MiB", text.Count(perSecond, "byte"))
	}
	if perSecond > 0 {
		m.limiter = rate.NewLimiter(rate.Limit(perSecond), int(min(max(perSecond/10, 64<<10), 1<<30)))
	}
}
