package cmd

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/dump"
	"kafsck/format/logdir"
	"kafsck/rebuild"
)

type trimOptions struct {
	source
	format, moveTo string
	apply          bool
	topics         []string
	free           freeSpace
	accept         []string
}

func newTrimCommand(a *app) *cobra.Command {
	var o trimOptions
	cmd := &cobra.Command{
		Use:   "trim PATH...",
		Short: "Plan how to free space on a full disk, and with --apply do it",
		Long: `Removes what the broker would delete at its start, such as .deleted files and
-delete folders. It works with no byte and no inode free.

For --free it also takes whole oldest segments, no more than needed: first those past
retention or in the remote tier, then those that every known group has read, then
the rest. It never takes records from a compacted or internal topic, an active segment
or an open transaction. Deleting a segment needs --accept data-loss, and has no undo.
--move-to needs no consent, and 'kafsck undo' brings every byte back.

Exit code 1 means that the space which was asked for, or which a start needs, is not free yet.`,
		Example: `  kafsck trim /var/lib/kafka
  kafsck trim --apply --free 5% --move-to /mnt/spare/kafka /var/lib/kafka
  kafsck trim --apply --free 10GB --topic clicks --accept data-loss /var/lib/kafka`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runTrim(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	set := cmd.Flags()
	set.BoolVar(&o.apply, "apply", false, "carry the plan out")
	set.Var(&o.free, "free", "take segments until this much is free, such as 10GB or 5%")
	flags.AddTopics(set, &o.topics, "take segments only from these topics")
	set.Func("accept", "the `RISK` to take: data-loss", func(list string) (err error) {
		o.accept, err = flags.Words(list, []string{string(rebuild.DataLoss)})
		return err
	})
	set.StringVar(&o.moveTo, "move-to", "", "move the files into this `DIR` on another disk, and delete nothing")
	return cmd
}

func runTrim(a *app, cmd *cobra.Command, o *trimOptions, paths []string) error {
	if cmd.Flags().Changed("move-to") && strings.TrimSpace(o.moveTo) == "" {
		return errors.New("--move-to is empty: give it a folder on another disk")
	}
	if len(o.topics) > 0 && o.free.typed == "" {
		a.Warn("warning: without --free no segment goes, so --topic has no effect")
	}
	dirs, err := o.resolve(a, cmd, paths)
	if err != nil {
		return err
	}
	if o.apply {
		a.beginWriting()
	}
	run := report.Trim{MoveTo: o.moveTo, Free: o.free.typed, Topics: o.topics, Invocation: o.invocation(paths), Apply: o.apply}
	run.SomePartitions = slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return !d.Whole })
	options := rebuild.TrimOptions{
		Node: o.nodeOptions(a), Apply: o.apply, MoveTo: o.moveTo,
		Goal: rebuild.TrimGoal{Bytes: o.free.bytes, Percent: o.free.percent, Topics: run.Topics, Commits: func() []rebuild.GroupCommit { return readCommits(a, dirs) }},
		OnPlan: func(plan *rebuild.Trimmed) {
			run.Trimmed = plan
			run.PrintPlan(a.Console, o.format == flags.JSON)
			a.Flush() // so that the plan is on record before the first change
		},
	}
	if len(o.accept) > 0 {
		options.Accept = []rebuild.Risk{rebuild.DataLoss}
	}
	if _, err := rebuild.Trim(a.ctx, dirs, options); err != nil {
		return a.writeFailed(err)
	}
	a.Fail(errors.Join(run.Failures...))
	if !run.PrintOutcome(a.Console, o.format == flags.JSON) {
		a.damaged()
	}
	return nil
}

// readCommits reads the groups of whole directories, also where only a partition is trimmed.
// They only order the segments, so what cannot be read is a warning.
func readCommits(a *app, dirs []*logdir.Dir) (commits []rebuild.GroupCommit) {
	var paths []string
	for _, d := range dirs {
		if !d.Bare {
			paths = append(paths, d.Path)
		}
	}
	whole, _ := logdir.Resolve(a.files, paths...)
	groups, err := dump.ReadGroups(offsetsPartitionsOf(whole), dump.GroupsOptions{Workers: flags.Workers(0)})
	if err != nil || len(groups.Damage) > 0 {
		a.Warn("warning: not all of %s could be read, so a group may be missing from the plan; 'kafsck groups' says more", dump.OffsetsTopic)
	}
	for _, o := range groups.Offsets {
		commits = append(commits, rebuild.GroupCommit{Group: o.Group, Topic: o.Topic, Partition: o.Partition, Offset: o.Offset})
	}
	return commits
}

// freeSpace is --free: a size, or a share of the file system.
type freeSpace struct {
	typed   string
	bytes   int64
	percent float64
}

func (f *freeSpace) String() string { return f.typed }
func (f *freeSpace) Type() string   { return "SIZE" }

func (f *freeSpace) Set(s string) (err error) {
	*f = freeSpace{typed: strings.ReplaceAll(strings.TrimSpace(s), " %", "%")}
	number, isPercent := strings.CutSuffix(f.typed, "%")
	if !isPercent {
		return flags.Size(&f.bytes).Positive().Set(s)
	}
	if f.percent, err = strconv.ParseFloat(strings.TrimSpace(number), 64); err != nil || !(f.percent > 0 && f.percent <= 100) {
		return errors.New("write a percentage above 0 and up to 100, with a point for decimals, such as 2.5%")
	}
	return nil
}
