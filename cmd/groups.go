package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/dump"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

const formatCSV = "csv"

var legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

type groupsOptions struct {
	source
	groups            []string
	offsetsPartitions int64
	format            string
	saved, newTopic   string
	maxBatch          int64
}

func newGroupsCommand(a *app) *cobra.Command {
	var o groupsOptions
	cmd := &cobra.Command{
		Use:   "groups PATH...",
		Short: "Show consumer groups' committed offsets",
		Long: `Show each group's last committed offset for each partition, from __consumer_offsets
in one or several log directories, and its lag where the partition is there too.

--format csv prints what kafka-consumer-groups.sh --reset-offsets --from-file reads:
topic,partition,offset with one --group, and otherwise group,topic,partition,offset.

--translate gives the offsets that the groups need in a new topic that was filled,
from empty, with the records that dump-log --format json saved.`,
		Example: `  kafsck groups /mnt/broker1/kafka /mnt/broker2/kafka
  kafsck groups /var/lib/kafka --group billing --format csv > billing.csv
  kafsck groups /mnt/broker* --translate saved.jsonl --format csv > offsets.csv`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runGroups(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	cmd.Flags().StringArrayVar(&o.groups, "group", nil, "show only the group with this `NAME`; repeats")
	cmd.Flags().Var(flags.Decimal(&o.offsetsPartitions).Positive(), "offsets-partitions",
		"the cluster's offsets.topic.num.partitions (default: worked out from the files)")
	cmd.Flags().StringVar(&o.saved, "translate", "", "give the offsets for a topic that is filled from this `FILE` of dump-log's; - for stdin")
	cmd.Flags().StringVar(&o.newTopic, "new-topic", "", "with --translate, that topic's `NAME` (default: the old one's)")
	flags.AddFormat(cmd, &o.format, formatCSV)
	flags.AddMaxBatch(cmd, &o.maxBatch)
	return cmd
}

func runGroups(a *app, cmd *cobra.Command, o *groupsOptions, paths []string) error {
	if o.offsetsPartitions > math.MaxInt32 {
		return errors.New("--offsets-partitions is more than a topic can have")
	}
	if o.saved == "" && (o.newTopic != "" || cmd.Flags().Changed("translate")) {
		return errors.New("--translate needs the FILE that dump-log saved, and --new-topic needs --translate")
	}
	if o.newTopic = strings.TrimSpace(o.newTopic); cmd.Flags().Changed("new-topic") && !legalTopic.MatchString(o.newTopic) {
		return fmt.Errorf("--new-topic %s is no topic's name, which has only letters, digits, '.', '_' and '-'", text.Quote(o.newTopic))
	}
	dirs, err := o.resolve(a, cmd, paths)
	if len(dirs) == 0 {
		return err
	}
	warnOfSeveralClusters(a, dirs)
	spellings := slices.Clone(o.groups)
	for _, group := range o.groups {
		spellings = append(spellings, strings.TrimSpace(group))
	}
	a.Progress.Start("reading commits", offsetsPartitionsOf(dirs))
	found, err := dump.ReadGroupsContext(a.ctx, dirs, dump.GroupsOptions{
		Groups: spellings, OffsetsPartitions: int32(o.offsetsPartitions), Workers: flags.Workers(o.jobs), MaxBatchBytes: o.maxBatch,
	})
	a.Progress.Stop()
	a.Fail(err)
	runtime.GC() // or the replay's memory would set how much garbage printing may pile up
	o.settleSpellings(a, found)
	offsets := found.Offsets
	if o.saved != "" {
		if offsets, err = o.translate(a, offsets); err != nil {
			return err
		}
	}
	switch o.format {
	case flags.JSON:
		report.GroupsJSON(a.Console, offsets)
	case formatCSV:
		report.GroupsCSV(a.Console, offsets, len(o.groups) == 1)
	default:
		report.GroupsTable(a.Console, offsets)
	}
	a.Flush() // so that the remarks come below
	remarkOnGroups(a, o, found)
	return nil
}

func (o *groupsOptions) translate(a *app, offsets []dump.GroupOffset) ([]dump.GroupOffset, error) {
	saved := a.stdin
	if o.saved != "-" {
		file, err := openInput(o.saved)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		saved = file
	}
	t, err := dump.TranslateOffsets(offsets, saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.saved, err)
	}
	if t.Topic == "" {
		return nil, fmt.Errorf("%s: holds no partition; was the topic's name right when it was saved?", o.saved)
	}
	for i := range t.Offsets {
		t.Offsets[i].Topic = cmp.Or(o.newTopic, t.Topic)
	}
	report.Untranslated(a.Console, t, o.saved)
	return t.Offsets, nil
}

func warnOfSeveralClusters(a *app, dirs []*logdir.Dir) {
	var first *logdir.Dir
	var cluster string
	for _, d := range dirs {
		switch meta, _ := d.Meta(); { // whether it is sound is for verify to say
		case cluster == "":
			first, cluster = d, meta.ClusterID
		case meta.ClusterID != "" && meta.ClusterID != cluster:
			a.Warn("warning: %s and %s belong to different clusters, so these offsets and lags mix the two", first.Path, d.Path)
		}
	}
}

// settleSpellings drops the spaces around a name where only that finds a group.
func (o *groupsOptions) settleSpellings(a *app, found *dump.Groups) {
	for i, group := range o.groups {
		if trimmed := strings.TrimSpace(group); !hasOffsets(found, group) && hasOffsets(found, trimmed) {
			a.Warn("there is no group %s, so this is %s, without the spaces", text.Quote(group), text.Quote(trimmed))
			o.groups[i] = trimmed
		}
	}
	slices.Sort(o.groups)
	if o.groups = slices.Compact(o.groups); len(o.groups) > 0 {
		found.Offsets = slices.DeleteFunc(found.Offsets, func(offset dump.GroupOffset) bool { return !slices.Contains(o.groups, offset.Group) })
	}
}

func hasOffsets(found *dump.Groups, group string) bool {
	return slices.ContainsFunc(found.Offsets, func(offset dump.GroupOffset) bool { return offset.Group == group })
}

// offsetsPartitionsOf narrows directories to what is read in full, to size the progress bar.
func offsetsPartitionsOf(dirs []*logdir.Dir) (narrowed []*logdir.Dir) {
	for _, d := range dirs {
		d = d.Through(d.FS)
		d.Partitions = slices.DeleteFunc(d.Partitions, func(p *logdir.Partition) bool { return p.Topic != dump.OffsetsTopic })
		narrowed = append(narrowed, d)
	}
	return narrowed
}

// remarkOnGroups says on stderr what the result lacks.
func remarkOnGroups(a *app, o *groupsOptions, found *dump.Groups) {
	for _, line := range found.Damage {
		a.Warn("%s", line)
	}
	if len(found.Damage) > 0 {
		a.Warn("commits in damaged bytes are missing, so an offset may be absent or an older one")
		a.damaged()
	}
	if found.Pending > 0 {
		a.Warn("left out %s in transactions that never ended", text.Count(found.Pending, "commit"))
	}
	if found.Unknown > 0 {
		a.Warn("left out %s of a version that this kafsck does not know, so an offset may be an older one", text.Count(found.Unknown, "commit"))
	}
	for _, group := range o.groups {
		if !hasOffsets(found, group) {
			report.AbsentGroup(a.Console, o.format == flags.JSON, found, group)
		}
	}
	switch {
	case len(o.groups) > 0:
	case len(found.Read) == 0 && !o.allowEmpty:
		a.Fail(fmt.Errorf("no partition of %s is there; --group NAME says which one holds a group", dump.OffsetsTopic))
	case len(found.Read) < int(found.Placement.Partitions):
		a.Warn("other groups may be elsewhere: found %s of %s, which has %s",
			text.Count(len(found.Read), "partition"), dump.OffsetsTopic, report.Placement(found.Placement))
	case len(found.Offsets) == 0:
		a.Warn("no group has committed offsets")
	}
}
