package cmd

import (
	"errors"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"kafsck/format/text"
	"kafsck/rebuild"
)

// beginWriting keeps an interrupt or a closed pipe from ending the process in
// the middle of a change.
func (a *app) beginWriting() {
	a.writing.Store(true)
	signal.Ignore(syscall.SIGPIPE)
}

// writeFailed turns a broker's lock into its own exit code.
func (a *app) writeFailed(err error) error {
	if errors.Is(err, rebuild.ErrLocked) {
		a.warn("%v", err)
		a.raise(exitLocked)
		return nil
	}
	return err
}

// takeResult reports what failed, and sets the exit code from what is left.
func (a *app) takeResult(result *rebuild.Result) {
	a.progress.stop()
	for _, err := range result.Left.Failures {
		a.fail(err)
	}
	if result.OwnersLost > 0 {
		a.warn("%s kept only group and mode, since this user may not give files away; the broker's user must be able to write them",
			text.Count(result.OwnersLost, "file"))
	}
	if slices.ContainsFunc(result.Left.Findings, isAlarm) {
		a.damaged()
	}
}

// intervalFlag is --index-interval-bytes.
type intervalFlag struct{ bytes int64 }

func (f *intervalFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(sizeFlag(&f.bytes), "index-interval-bytes", "bytes of log between index entries (default: the topic's own setting, else 4096)")
}

func (f *intervalFlag) value(cmd *cobra.Command) *int64 {
	if !cmd.Flags().Changed("index-interval-bytes") {
		return nil
	}
	return &f.bytes
}
