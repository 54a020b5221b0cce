package cmd

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/dump"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

const formatCSV = "csv"

type groupsOptions struct {
	source
	groups            []string
	offsetsPartitions int64
	format            string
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
topic,partition,offset with one --group, and otherwise group,topic,partition,offset.`,
		Example: `  kafsck groups /mnt/broker1/kafka /mnt/broker2/kafka
  kafsck groups /var/lib/kafka --group billing --format csv > billing.csv`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runGroups(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	cmd.Flags().StringArrayVar(&o.groups, "group", nil, "show only the group with this `NAME`; repeats")
	cmd.Flags().Var(decimalFlag(&o.offsetsPartitions).positive(), "offsets-partitions",
		"the cluster's offsets.topic.num.partitions (default: worked out from the files)")
	addFormatFlag(cmd, &o.format, formatCSV)
	addMaxBatchFlag(cmd, &o.maxBatch)
	return cmd
}

func runGroups(a *app, cmd *cobra.Command, o *groupsOptions, paths []string) error {
	if o.offsetsPartitions > math.MaxInt32 {
		return errors.New("--offsets-partitions is more than a topic can have")
	}
	dirs, err := a.resolve(cmd, &o.source, paths)
	if len(dirs) == 0 {
		return err
	}
	a.warnOfSeveralClusters(dirs)
	spellings := slices.Clone(o.groups)
	for _, group := range o.groups {
		spellings = append(spellings, strings.TrimSpace(group))
	}
	a.progress.start("reading commits", offsetsPartitionsOf(dirs))
	found, err := dump.ReadGroups(dirs, dump.GroupsOptions{
		Groups: spellings, OffsetsPartitions: int32(o.offsetsPartitions), Workers: workers(o.jobs), MaxBatchBytes: o.maxBatch,
	})
	a.progress.stop()
	a.fail(err)
	o.settleSpellings(a, found)
	switch o.format {
	case formatJSON:
		printGroupsJSON(a, found.Offsets)
	case formatCSV:
		printGroupsCSV(a, found.Offsets, len(o.groups) == 1)
	default:
		printGroupsTable(a, found.Offsets)
	}
	a.fail(a.stdout.Flush()) // so that the remarks come below
	remarkOnGroups(a, o, found)
	return nil
}

func (a *app) warnOfSeveralClusters(dirs []*logdir.Dir) {
	var first *logdir.Dir
	var cluster string
	for _, d := range dirs {
		switch meta, _ := d.Meta(); { // whether it is sound is for verify to say
		case cluster == "":
			first, cluster = d, meta.ClusterID
		case meta.ClusterID != "" && meta.ClusterID != cluster:
			a.warn("warning: %s and %s belong to different clusters, so these offsets and lags mix the two", first.Path, d.Path)
		}
	}
}

// settleSpellings drops the spaces around a name where only that finds a group.
func (o *groupsOptions) settleSpellings(a *app, found *dump.Groups) {
	for i, group := range o.groups {
		if trimmed := strings.TrimSpace(group); !hasOffsets(found, group) && hasOffsets(found, trimmed) {
			a.warn("there is no group %s, so this is %s, without the spaces", text.Quote(group), text.Quote(trimmed))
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

func groupLag(o dump.GroupOffset) (lag int64, known bool) {
	return o.LogEndOffset - o.Offset, o.LogEndOffset >= 0 && o.Offset >= 0
}

func printGroupsTable(a *app, offsets []dump.GroupOffset) {
	if len(offsets) == 0 {
		return
	}
	rows := make([][]string, len(offsets))
	for i, o := range offsets {
		end, behind := "-", "-"
		if lag, known := groupLag(o); known {
			end, behind = strconv.FormatInt(o.LogEndOffset, 10), text.Number(lag)
		}
		rows[i] = []string{o.Group, o.Topic, strconv.Itoa(int(o.Partition)), strconv.FormatInt(o.Offset, 10), end, behind, text.Time(o.CommitTimestamp)}
	}
	a.printTable([]string{"Group", "Topic", "Partition", "Offset", "Log end", "Lag", "Committed"}, "llrrrrl", rows)
}

type groupOffsetJSON struct {
	Type            string `json:"type"`
	Group           string `json:"group"`
	Topic           string `json:"topic"`
	Partition       int32  `json:"partition"`
	Offset          int64  `json:"offset"`
	LeaderEpoch     int32  `json:"leaderEpoch"`
	CommitTimestamp int64  `json:"commitTimestamp"`
	LogEndOffset    *int64 `json:"logEndOffset,omitempty"`
	Lag             *int64 `json:"lag,omitempty"`
	Path            string `json:"path"`
}

func printGroupsJSON(a *app, offsets []dump.GroupOffset) {
	for _, o := range offsets {
		object := groupOffsetJSON{
			Type: "groupOffset", Group: o.Group, Topic: o.Topic, Partition: o.Partition, Offset: o.Offset,
			LeaderEpoch: o.LeaderEpoch, CommitTimestamp: o.CommitTimestamp, Path: o.Path,
		}
		if lag, known := groupLag(o); known {
			object.LogEndOffset, object.Lag = &o.LogEndOffset, &lag
		}
		a.printJSON(object)
	}
}

// printGroupsCSV leaves out the rows for which Kafka's tool would reject the whole file.
func printGroupsCSV(a *app, offsets []dump.GroupOffset, oneGroup bool) {
	out := csv.NewWriter(a.stdout)
	for _, o := range offsets {
		row := []string{o.Group, o.Topic, strconv.Itoa(int(o.Partition)), strconv.FormatInt(o.Offset, 10)}
		if a.terminal {
			row[0], row[1] = text.Escape(o.Group), text.Escape(o.Topic)
		}
		switch {
		case o.Offset < 0:
			a.warn("left out group %s for %s-%d: its offset is %d, which means none", text.Quote(o.Group), o.Topic, o.Partition, o.Offset)
		case oneGroup:
			a.fail(out.Write(row[1:]))
		case strings.Contains(o.Group, "\n"):
			a.fail(fmt.Errorf("left out %s-%d of a group with a line break in its name, which Kafka's tool cannot read; export it alone with --group %s",
				o.Topic, o.Partition, text.Quote(o.Group)))
		default:
			a.fail(out.Write(row))
		}
	}
	out.Flush()
	a.fail(out.Error())
}

// remarkOnGroups says on stderr what the result lacks.
func remarkOnGroups(a *app, o *groupsOptions, found *dump.Groups) {
	for _, line := range found.Damage {
		a.warn("%s", line)
	}
	if len(found.Damage) > 0 {
		a.warn("commits in damaged bytes are missing, so an offset may be absent or an older one")
		a.damaged()
	}
	if found.Pending > 0 {
		a.warn("left out %s in transactions that never ended", text.Count(found.Pending, "commit"))
	}
	if found.Unknown > 0 {
		a.warn("left out %s of a version that this kafsck does not know, so an offset may be an older one", text.Count(found.Unknown, "commit"))
	}
	for _, group := range o.groups {
		if !hasOffsets(found, group) {
			explainAbsentGroup(a, o.format, found, group)
		}
	}
	switch {
	case len(o.groups) > 0:
	case len(found.Read) == 0 && !o.allowEmpty:
		a.fail(fmt.Errorf("no partition of %s is there; --group NAME says which one holds a group", dump.OffsetsTopic))
	case len(found.Read) < int(found.Placement.Partitions):
		a.warn("other groups may be elsewhere: found %s of %s, which has %s",
			text.Count(len(found.Read), "partition"), dump.OffsetsTopic, describePlacement(found.Placement))
	case len(found.Offsets) == 0:
		a.warn("no group has committed offsets")
	}
}

type absentGroupJSON struct {
	Type  string `json:"type"`
	Group string `json:"group"`
	partitionJSON
	PartitionFound    bool   `json:"partitionFound"`
	OffsetsPartitions int32  `json:"offsetsPartitions"`
	Basis             string `json:"basis"`
}

func explainAbsentGroup(a *app, format string, found *dump.Groups, group string) {
	placement := found.Placement
	home := placement.PartitionOf(group)
	present := slices.Contains(found.Read, home)
	if format == formatJSON {
		a.printJSON(absentGroupJSON{"absentGroup", group, partitionJSON{dump.OffsetsTopic, &home}, present, placement.Partitions, placement.Basis})
	}
	if present {
		a.warn("group %s has no committed offsets in %s-%d, where it belongs among %s", text.Quote(group), dump.OffsetsTopic, home, describePlacement(placement))
		return
	}
	a.fail(fmt.Errorf("group %s belongs in %s-%d among %s, and that partition is not there: add a log directory that holds it",
		text.Quote(group), dump.OffsetsTopic, home, describePlacement(placement)))
}

func describePlacement(p dump.GroupPlacement) string {
	return text.Count(p.Partitions, "partition") + map[string]string{
		"metadata": " (from the metadata log)",
		"inferred": " (inferred from the groups found; see --offsets-partitions)",
		"default":  " (assuming Kafka's default; see --offsets-partitions)",
	}[p.Basis]
}
