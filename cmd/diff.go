package cmd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/broker"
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
		Use:   "diff A B...",
		Short: "Compare the replicas of a partition, or of whole log directories",
		Long: `Compare replicas batch by batch, whatever their segments, and say which is
the best leader.

Each side is a partition's folder, or the output of 'dump-log --format json' on
one, as a file or as - for stdin. That output holds no keys or values. Given log
directories, it compares every partition that two of them hold.

A replica that lags, has lost older segments, or is compacted to another point
does not diverge. Exit code 1 means that they diverge, or that one is damaged.`,
		Example: `  kafsck diff /mnt/broker1/orders-0 /mnt/broker2/orders-0
  kafsck diff /mnt/broker1 /mnt/broker2 /mnt/broker3
  ssh broker2 kafsck dump-log --format json /data/orders-0 | kafsck diff /data/orders-0 -
  kafsck diff broker1.jsonl broker2.jsonl --format json`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runDiff(a, cmd, &o, paths) },
	}
	flags.AddFormat(cmd, &o.format)
	flags.AddJobs(cmd, &o.jobs)
	flags.AddMaxRate(cmd, &o.maxRate)
	return cmd
}

// diffSide is one argument of diff: a listing, or some partitions of a directory.
type diffSide struct {
	path    string
	listing func() replica.Source
	dir     *broker.Dir
}

func (s diffSide) hasSeveral() bool { return s.dir != nil && len(s.dir.Partitions) > 1 }

// diffMember is a side's replica of one partition. Its folder is nil for a listing.
type diffMember struct {
	side   int
	folder *logdir.Partition
}

func runDiff(a *app, cmd *cobra.Command, o *diffOptions, paths []string) error {
	if err := checkDiffPaths(a, cmd, paths); err != nil {
		return err
	}
	a.files.limitRate(o.maxRate)
	sides := make([]diffSide, len(paths))
	for i, path := range paths {
		release, err := sides[i].open(a, cmd, path, len(paths) > 2)
		if err != nil {
			return err
		}
		defer release()
	}
	groups, unmatched, err := matchReplicas(sides)
	if err != nil {
		return err
	}
	result := report.Diff{Paths: paths, Directories: slices.ContainsFunc(sides, diffSide.hasSeveral), Unmatched: unmatched}
	if dirs := foldersOf(groups); len(dirs) > 0 {
		a.Progress.Start("Comparing", dirs)
	}
	for _, members := range groups {
		compared, err := compareMembers(a, sides, members, flags.Workers(o.jobs)/2)
		if err != nil && (!result.Directories || a.ctx.Err() != nil) {
			return err
		}
		if a.Fail(err); err == nil {
			result.Partitions = append(result.Partitions, compared)
		}
	}
	if a.Progress.Stop(); result.Errors() > 0 {
		a.damaged()
	}
	if o.format == flags.JSON {
		result.PrintJSON(a.Console)
	} else {
		result.Print(a.Console)
	}
	return nil
}

func checkDiffPaths(a *app, cmd *cobra.Command, paths []string) error {
	if len(paths) < 2 || len(paths) > report.MaxDiffSides {
		return fmt.Errorf("give two replicas, A and B, or up to %d (see '%s --help')", report.MaxDiffSides, cmd.CommandPath())
	}
	for i, path := range paths {
		for j, earlier := range paths[:i] {
			if path == "-" && earlier == "-" {
				return errors.New("only one side can be read from stdin")
			}
			info, err := a.files.Stat(path)
			if other, otherErr := a.files.Stat(earlier); err == nil && otherErr == nil && info.IsDir() && os.SameFile(info, other) {
				a.Warn("warning: %s and %s are the same folder", report.SideName(j), report.SideName(i))
			}
		}
	}
	return nil
}

func (s *diffSide) open(a *app, cmd *cobra.Command, path string, readAgain bool) (release func(), err error) {
	s.path, release = path, func() {}
	switch info, err := a.files.Stat(path); {
	case path == "-":
		return release, s.takeStream("stdin", a.stdin, readAgain)
	case err != nil:
		return nil, err
	case info.IsDir():
		return release, s.takeFolder(a, cmd)
	}
	file, err := openListing(a, path)
	if err != nil {
		return nil, err
	}
	release = func() { file.Close() }
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return release, s.takeStream(path, file, readAgain)
	}
	s.listing = func() replica.Source { return replica.Listing(path, io.NewSectionReader(file, 0, math.MaxInt64)) }
	return release, nil
}

// takeStream keeps a listing in memory where several others may be compared with it.
func (s *diffSide) takeStream(name string, stream io.Reader, readAgain bool) error {
	if !readAgain {
		s.listing = func() replica.Source { return replica.Listing(name, stream) }
		return nil
	}
	content, err := io.ReadAll(stream)
	s.listing = func() replica.Source { return replica.Listing(name, bytes.NewReader(content)) }
	return err
}

func (s *diffSide) takeFolder(a *app, cmd *cobra.Command) error {
	dirs, err := new(source).resolve(a, cmd, []string{s.path})
	if err != nil {
		return err
	}
	if len(dirs[0].Partitions) == 0 {
		return fmt.Errorf("%s: is a log directory without partitions", s.path)
	}
	s.dir = broker.Open(dirs, broker.Options{Warn: func(err error) { a.Warn("warning: %v", err) }})[0]
	return nil
}

// openListing also takes a pipe, such as a shell's <(...) gives.
func openListing(a *app, path string) (*os.File, error) {
	if _, numbered := logdir.ParseName(filepath.Base(path)); numbered {
		return nil, fmt.Errorf("%s: is one file of a partition, and diff compares whole ones: give its folder", path)
	}
	info, err := a.files.Stat(path)
	if _, noMeta := a.files.Stat(filepath.Join(filepath.Dir(path), logdir.MetaFile)); err == nil && noMeta == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: is a FIFO or a device in a log directory, not a partition's folder", path)
	}
	return os.Open(path)
}

// matchReplicas groups what is to be compared. Sides of one partition each make one group, whatever their names.
func matchReplicas(sides []diffSide) (groups [][]diffMember, unmatched int, err error) {
	several := slices.IndexFunc(sides, diffSide.hasSeveral)
	if several >= 0 && slices.ContainsFunc(sides, func(s diffSide) bool { return s.dir == nil }) {
		return nil, 0, fmt.Errorf("%s: is a log directory, and a listing is of one partition: give that partition's folder", sides[several].path)
	}
	if several >= 0 {
		return matchByName(sides)
	}
	members := make([]diffMember, len(sides))
	for i, s := range sides {
		if members[i].side = i; s.dir != nil {
			members[i].folder = s.dir.Partitions[0]
		}
	}
	return [][]diffMember{members}, 0, nil
}

// matchByName also counts the partitions that only one side has.
func matchByName(sides []diffSide) (groups [][]diffMember, unmatched int, err error) {
	byName := map[string][]diffMember{}
	for i, s := range sides {
		for _, p := range s.dir.Partitions {
			if p.Suffix == "" {
				byName[p.Name] = append(byName[p.Name], diffMember{i, p})
			}
		}
	}
	groups = slices.DeleteFunc(slices.Collect(maps.Values(byName)), func(members []diffMember) bool { return len(members) < 2 })
	if len(groups) == 0 {
		return nil, 0, errors.New("no partition is in two of the directories, so there is nothing to compare")
	}
	slices.SortFunc(groups, func(a, b []diffMember) int {
		return cmp.Or(cmp.Compare(a[0].folder.Topic, b[0].folder.Topic), cmp.Compare(a[0].folder.Number, b[0].folder.Number))
	})
	return groups, len(byName) - len(groups), nil
}

// foldersOf lists what will be read, for the progress bar.
func foldersOf(groups [][]diffMember) (dirs []*logdir.Dir) {
	for _, m := range slices.Concat(groups...) {
		if m.folder != nil {
			alone := *m.folder.Dir
			alone.Partitions = []*logdir.Partition{m.folder}
			dirs = append(dirs, &alone)
		}
	}
	return dirs
}

func compareMembers(a *app, sides []diffSide, members []diffMember, jobs int) (compared report.Compared, err error) {
	for _, m := range members {
		compared.Names = append(compared.Names, report.SideName(m.side))
	}
	compared.Ranking, err = replica.Rank(a.ctx, len(members), func(i int) replica.Source {
		s := sides[members[i].side]
		if s.dir == nil {
			return s.listing()
		}
		return replica.InNode(s.dir.Partition(members[i].folder), func(err error) { a.Warn("warning: %v", err) }, jobs)
	})
	return compared, err
}
