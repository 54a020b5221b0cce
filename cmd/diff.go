package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/logdir"
	"kafsck/verify/replica"
)

type diffOptions struct {
	format        string
	jobs, maxRate int64
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two replicas of a partition",
		Long: `Compare two replicas batch by batch, whatever their segments, and say which is
the better leader.

Each side is a partition's folder, or the output of 'dump-log --format json' on
one, as a file or as - for stdin. That output holds no keys or values.

A replica that lags, has lost older segments, or is compacted to another point
does not diverge. Exit code 1 means that they diverge, or that one is damaged.`,
		Example: `  kafsck diff /mnt/broker1/orders-0 /mnt/broker2/orders-0
  ssh broker2 kafsck dump-log --format json /data/orders-0 | kafsck diff /data/orders-0 -
  kafsck diff broker1.jsonl broker2.jsonl --format json`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runDiff(a, cmd, &o, paths) },
	}
	flags.AddFormat(cmd, &o.format)
	flags.AddJobs(cmd, &o.jobs)
	flags.AddMaxRate(cmd, &o.maxRate)
	return cmd
}

func runDiff(a *app, cmd *cobra.Command, o *diffOptions, paths []string) error {
	if len(paths) != 2 {
		return fmt.Errorf("give two replicas, A and B (see '%s --help')", cmd.CommandPath())
	}
	if paths[0] == "-" && paths[1] == "-" {
		return errors.New("only one side can be read from stdin")
	}
	if info, err := os.Stat(paths[0]); err == nil && info.IsDir() {
		if other, err := os.Stat(paths[1]); err == nil && os.SameFile(info, other) {
			a.Warn("warning: A and B are the same folder")
		}
	}
	a.files.limitRate(o.maxRate)
	var sources []replica.Source
	var dirs []*logdir.Dir
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case path == "-":
			sources = append(sources, replica.Listing("stdin", a.stdin))
		case err != nil:
			return err
		case info.IsDir():
			p, err := onePartition(a, cmd, path)
			if err != nil {
				return err
			}
			sources, dirs = append(sources, replica.Folder(p, newFinder(a.Console, 0), flags.Workers(o.jobs)/2)), append(dirs, p.Dir)
		default:
			file, err := openListing(path)
			if err != nil {
				return err
			}
			defer file.Close()
			sources = append(sources, replica.Listing(path, file))
		}
	}
	if len(dirs) > 0 {
		a.Progress.Start("Comparing", dirs)
	}
	compared, err := replica.Compare(a.ctx, sources[0], sources[1])
	if a.Progress.Stop(); err != nil {
		return err
	}
	if report.DiffErrors(compared) > 0 {
		a.damaged()
	}
	if o.format == flags.JSON {
		report.DiffJSON(a.Console, compared)
	} else {
		report.Diff(a.Console, compared)
	}
	return nil
}

// openListing also takes a pipe, such as a shell's <(...) gives.
func openListing(path string) (*os.File, error) {
	if _, numbered := logdir.ParseName(filepath.Base(path)); numbered {
		return nil, fmt.Errorf("%s: is one file of a partition, and diff compares whole ones: give its folder", path)
	}
	info, err := os.Stat(path)
	if _, noMeta := os.Stat(filepath.Join(filepath.Dir(path), logdir.MetaFile)); err == nil && noMeta == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: is a FIFO or a device in a log directory, not a partition's folder", path)
	}
	return os.Open(path)
}
