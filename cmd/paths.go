package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/cmd/internal/term"
	"kafsck/format/broker"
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
	oneBroker  bool
	properties *state.ServerProperties
	// emptyDirs are the paths that hold nothing of Kafka's yet.
	emptyDirs []string
}

// addFlags adds the flags of every command that takes PATH...
func (s *source) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.config, "config", "", "the broker's server.properties `FILE`, for its settings and, unless a PATH is given, its directories")
	s.addReadFlags(cmd)
}

// addReadFlags is addFlags without --config.
func (s *source) addReadFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.allowEmpty, "allow-empty", false, "accept a folder with nothing of Kafka's in it, such as a new volume")
	flags.AddJobs(cmd, &s.jobs)
	flags.AddMaxRate(cmd, &s.maxRate)
}

// fill adds what the flags and the broker's file say. It comes after resolve.
func (s *source) fill(options verify.Options) verify.Options {
	options.OneBroker, options.Config, options.EmptyDirs, options.Jobs = s.oneBroker, s.properties, s.emptyDirs, flags.Workers(s.jobs)
	if s.properties != nil {
		options.BrokerIndexInterval = s.properties.IndexInterval
	}
	if info, err := os.Stat(s.config); err == nil && info.Mode().IsRegular() { // a pipe cannot be read again
		options.ConfigPath = s.config
	}
	return options
}

// view groups what resolve has returned into nodes.
func (s *source) view(a *app, dirs []*logdir.Dir) []*broker.Dir {
	return broker.Open(dirs, s.nodeOptions(a))
}

func (s *source) nodeOptions(a *app) broker.Options {
	return broker.Options{Config: s.properties, OneNode: s.oneBroker, Warn: func(err error) { a.Warn("warning: %v", err) }}
}

// invocation is for suggesting another command on the same files.
func (s *source) invocation(paths []string) report.Invocation {
	return report.Invocation{Config: s.config, AllowEmpty: s.allowEmpty, Paths: paths}
}

// resolve reports the paths that cannot be used and returns the rest, read
// through the progress bar. Its error means that there is nothing to go on with.
func (s *source) resolve(a *app, cmd *cobra.Command, paths []string) ([]*logdir.Dir, error) {
	if s.config != "" {
		config, err := readConfig(s.config)
		if err != nil {
			return nil, err
		}
		if s.properties, s.oneBroker = &config, len(paths) == 0; s.oneBroker {
			warnOfGuesses(a, s.config, config)
			paths = config.Dirs
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no PATH given (see '%s --help')", cmd.CommandPath())
	}
	if s.allowEmpty || s.oneBroker {
		s.emptyDirs = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isEmpty(a.files, path) })
	}
	if s.allowEmpty {
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return awaitsFirstBoot(a.files, path) })
	}
	a.files.limitRate(s.maxRate)
	dirs, errs := logdir.Resolve(a.files, paths...)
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
	a.Fail(failed)
	return dirs, nil
}

func isEmpty(fsys logdir.FS, path string) bool {
	if _, err := fsys.Stat(filepath.Join(path, logdir.MetaFile)); err == nil {
		return false
	}
	_, errs := logdir.Resolve(fsys, path)
	return errors.Is(errors.Join(errs...), logdir.ErrEmpty) || awaitsFirstBoot(fsys, path)
}

// openInput also takes a pipe, such as a shell's <(...) gives. Opening a FIFO
// waits for a writer, which may never come.
func openInput(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return os.Open(path)
	}
	var file *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = os.Open(path)
		opened <- err
	}()
	select {
	case err := <-opened:
		return file, err
	case <-time.After(2 * time.Second):
		return nil, fmt.Errorf("%s: is a FIFO that nothing writes to; give the file itself", path)
	}
}

func readConfig(path string) (config state.ServerProperties, err error) {
	const limit = 4 << 20
	file, err := openInput(path)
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
func warnOfGuesses(a *app, path string, config state.ServerProperties) {
	if config.DefaultDir {
		a.Warn("warning: %s sets neither log.dirs nor log.dir, so Kafka's default applies: %s", path, config.Dirs[0])
	}
	for _, dir := range config.Dirs {
		if !filepath.IsAbs(dir) {
			a.Warn("warning: %s: the broker finds %s from its own working directory; taking it for %s", path, text.Quote(dir), report.Absolute(dir))
		}
	}
}

// awaitsFirstBoot reports a log directory that the broker has yet to create: its
// parent is there, or it lies deeper in an empty volume. A dangling link is a
// lost disk instead, and a name inside a log directory is a missing partition.
func awaitsFirstBoot(fsys logdir.FS, path string) bool {
	missing := func(path string) bool {
		_, err := logdir.Lstat(fsys, path)
		return errors.Is(err, fs.ErrNotExist)
	}
	volume, depth := filepath.Clean(path), 0
	for ; missing(volume) && volume != filepath.Dir(volume); depth++ {
		volume = filepath.Dir(volume)
	}
	if depth == 0 || !missing(filepath.Join(volume, logdir.MetaFile)) {
		return false
	}
	entries, err := fsys.ReadDir(volume)
	used := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" })
	return err == nil && (depth == 1 || !used)
}

func newFinder(out *term.Console, maxBatch int64) *logdir.Finder {
	return &logdir.Finder{MaxBatchBytes: maxBatch, Warn: func(err error) { out.Warn("warning: %v", err) }}
}

// onePartition resolves a path that must not stand for several partitions.
func onePartition(a *app, cmd *cobra.Command, path string) (*logdir.Partition, error) {
	dirs, err := new(source).resolve(a, cmd, []string{path})
	if err != nil {
		return nil, err
	}
	switch partitions := dirs[0].Partitions; len(partitions) {
	case 0:
		return nil, fmt.Errorf("%s: is a log directory without partitions", path)
	case 1:
		return partitions[0], nil
	default:
		example := partitions[max(slices.IndexFunc(partitions, func(p *logdir.Partition) bool { return !strings.HasPrefix(p.Name, "__") }), 0)]
		return nil, fmt.Errorf("%s: is a log directory with %s, each with offsets of its own: give one partition's folder, such as %s ('kafsck list %s' shows them)",
			path, text.Count(len(partitions), "partition"), text.QuotePath(example.Path), text.QuotePath(path))
	}
}
