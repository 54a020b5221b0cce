package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify"
)

// source is the flags that say what a command reads, and how fast.
type source struct {
	config        string
	allowEmpty    bool
	jobs, maxRate int64

	// What resolve has learned from config.
	oneBroker     bool
	indexInterval *int64
}

// addFlags adds the flags of every command that takes PATH...
func (s *source) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.config, "config", "", "the broker's server.properties `FILE`, for its index interval and, unless a PATH is given, its directories")
	s.addReadFlags(cmd)
}

// addReadFlags is addFlags without --config.
func (s *source) addReadFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.allowEmpty, "allow-empty", false, "accept a folder with nothing of Kafka's in it, such as a new volume")
	addJobsFlag(cmd, &s.jobs)
	addMaxRateFlag(cmd, &s.maxRate)
}

// fill adds what the flags and the broker's file say. It comes after resolve.
func (s *source) fill(options verify.Options) verify.Options {
	options.OneBroker, options.BrokerIndexInterval, options.Jobs = s.oneBroker, s.indexInterval, workers(s.jobs)
	return options
}

// resolve reports the paths that cannot be used and returns the rest, read
// through the progress bar. Its error means that there is nothing to go on with.
func (a *app) resolve(cmd *cobra.Command, s *source, paths []string) ([]*logdir.Dir, error) {
	if s.config != "" {
		config, err := readConfig(s.config)
		if err != nil {
			return nil, err
		}
		if s.indexInterval, s.oneBroker = config.IndexInterval, len(paths) == 0; s.oneBroker {
			a.warnOfGuesses(s.config, config)
			paths = config.Dirs
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no PATH given (see '%s --help')", cmd.CommandPath())
	}
	if s.allowEmpty {
		paths = slices.DeleteFunc(slices.Clone(paths), awaitsFirstBoot)
	}
	a.limitReads(s.maxRate)
	dirs, errs := logdir.Resolve(a.files(), paths...)
	var failed error
	for _, err := range errs {
		switch {
		case s.allowEmpty && errors.Is(err, logdir.ErrEmpty):
		case s.oneBroker:
			failed = errors.Join(failed, fmt.Errorf("%w (from %s)", err, s.config))
		default:
			failed = errors.Join(failed, err)
		}
	}
	if len(dirs) == 0 {
		return nil, failed
	}
	a.fail(failed)
	return dirs, nil
}

// readConfig also takes a pipe, such as a shell's <(...) gives.
func readConfig(path string) (config state.ServerProperties, err error) {
	const limit = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return config, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return config, err
	}
	if len(data) > limit {
		return config, fmt.Errorf("%s: is longer than %s, the limit for a server.properties", path, text.Size(limit))
	}
	if config, err = state.ParseServerProperties(data); err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// warnOfGuesses names the directories that depend on how the broker is started.
func (a *app) warnOfGuesses(path string, config state.ServerProperties) {
	if config.DefaultDir {
		a.warn("warning: %s sets neither log.dirs nor log.dir, so Kafka's default applies: %s", path, config.Dirs[0])
	}
	for _, dir := range config.Dirs {
		if !filepath.IsAbs(dir) {
			a.warn("warning: %s: the broker finds %s from its own working directory; taking it for %s", path, text.Quote(dir), absolute(dir))
		}
	}
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// awaitsFirstBoot reports a log directory that the broker has yet to create: its
// parent is there, or it lies deeper in an empty volume. A dangling link is a
// lost disk instead, and a name inside a log directory is a missing partition.
func awaitsFirstBoot(path string) bool {
	missing := func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	volume, depth := filepath.Clean(path), 0
	for ; missing(volume) && volume != filepath.Dir(volume); depth++ {
		volume = filepath.Dir(volume)
	}
	if depth == 0 || !missing(filepath.Join(volume, logdir.MetaFile)) {
		return false
	}
	entries, err := logdir.Disk{}.ReadDir(volume)
	used := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" })
	return err == nil && (depth == 1 || !used)
}
