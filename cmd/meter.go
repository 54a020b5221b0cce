package cmd

import (
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"kafsck/format/logdir"
	"kafsck/format/text"
)

// meteredFS moves the progress bar with every read, keeps to --max-rate, and
// fails reads once the command has been interrupted.
type meteredFS struct {
	logdir.Disk
	app *app
}

type meteredFile struct {
	logdir.File
	app *app
}

// files is the file system that commands read through.
func (a *app) files() logdir.FS { return meteredFS{app: a} }

func (m meteredFS) Open(path string) (logdir.File, error) {
	file, err := m.Disk.Open(path)
	if err != nil {
		return nil, err
	}
	return meteredFile{file, m.app}, nil
}

func (f meteredFile) ReadAt(p []byte, at int64) (int, error) {
	if err := f.app.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.File.ReadAt(p, at)
	if limiter := f.app.limiter; limiter != nil {
		for owed := n; owed > 0; owed -= limiter.Burst() {
			if err := limiter.WaitN(f.app.ctx, min(owed, limiter.Burst())); err != nil {
				return 0, err
			}
		}
	}
	f.app.progress.read.Add(int64(n))
	return n, err
}

func addMaxRateFlag(cmd *cobra.Command, perSecond *int64) {
	flag := number{perSecond, "SIZE", func(s string) (int64, error) {
		return text.ParseSize(strings.TrimSuffix(strings.TrimSpace(s), "/s"))
	}}
	cmd.Flags().Var(flag.positive(), "max-rate", "read at most this much a second, such as 50MiB (default: no limit)")
}

// limitReads holds all workers together to a rate, unless that is 0. A tenth of
// a second can be saved up, which makes good the sleeps that last too long.
func (a *app) limitReads(perSecond int64) {
	if perSecond > 0 && perSecond < 10_000 {
		a.warn("warning: --max-rate is only %s a second; write a unit, as in 50MiB", text.Count(perSecond, "byte"))
	}
	if perSecond > 0 {
		a.limiter = rate.NewLimiter(rate.Limit(perSecond), int(min(max(perSecond/10, 64<<10), 1<<30)))
	}
}
