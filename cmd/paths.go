package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kafsck/format/logdir"
)

// source is the flags that say what a command reads.
type source struct {
	allowEmpty bool
}

// addFlags adds the flags of every command that takes PATH...
func (s *source) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.allowEmpty, "allow-empty", false, "accept a folder with nothing of Kafka's in it, such as a new volume")
}

// resolve reports the paths that cannot be used and returns the rest, read
// through the progress bar. Its error means that there is nothing to go on with.
func (a *app) resolve(cmd *cobra.Command, s *source, paths []string) ([]*logdir.Dir, error) {
	if len(paths) == 0 {
		return nil, fmt.Errorf("no PATH given (see '%s --help')", cmd.CommandPath())
	}
	dirs, errs := logdir.Resolve(a.files(), paths...)
	var failed error
	for _, err := range errs {
		if !s.allowEmpty || !errors.Is(err, logdir.ErrEmpty) {
			failed = errors.Join(failed, err)
		}
	}
	if len(dirs) == 0 {
		return nil, failed
	}
	a.fail(failed)
	return dirs, nil
}
