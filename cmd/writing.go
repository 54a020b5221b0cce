package cmd

import (
	"errors"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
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
		a.Warn("%v", err)
		a.locked.Store(true)
		return nil
	}
	return err
}

// takeResult reports what failed, and sets the exit code from what is left.
func (a *app) takeResult(result *rebuild.Result) {
	a.Progress.Stop()
	for _, err := range result.Left.Failures {
		a.Fail(err)
	}
	if result.OwnersLost > 0 {
		a.Warn("%s kept only group and mode, since this user may not give files away",
			text.Count(result.OwnersLost, "file"))
	}
	if result.Left.Count(verify.Error)+result.Left.Count(verify.Warning) > 0 {
		a.damaged()
	}
}

// intervalFlag is --index-interval-bytes. Its bytes are nil until it is given.
type intervalFlag struct{ bytes *int64 }

func (f *intervalFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(f, "index-interval-bytes", "bytes of log between index entries (default: the topic's own setting, else 4096)")
}

func (f *intervalFlag) Type() string { return "SIZE" }

func (f *intervalFlag) String() string {
	if f.bytes == nil {
		return ""
	}
	return strconv.FormatInt(*f.bytes, 10)
}

func (f *intervalFlag) Set(s string) error {
	bytes, err := text.ParseSize(s)
	f.bytes = &bytes
	return err
}
