package cmd

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/rebuild"
)

type listOptions struct {
	source
	format, sort string
	maxBatch     int64
}

func newListCommand(a *app) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:   "list PATH...",
		Short: "List partitions, or one partition's segments",
		Long: `List the partitions of log directories, or the segments of one partition, with
their offsets, times, leader epochs and sizes. Totals by topic follow, with what
'kafsck trim' could free without consent. Space on disk is counted as du counts it.

It reads only the ends of segments, so it is quick and it is no check: use verify
for that. Times and epochs are those of the first and the last batch.`,
		Example: `  kafsck list /var/lib/kafka
  kafsck list --sort size /var/lib/kafka
  kafsck list /var/lib/kafka/orders-0
  kafsck list /var/lib/kafka --format json | jq 'select(.size > 1e9) | .path'`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runList(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	flags.AddChoice(cmd, &o.sort, "sort", "the order of the partitions; by size the largest come first", "name", "size")
	flags.AddMaxBatch(cmd, &o.maxBatch)
	return cmd
}

// listed is one partition while it is being read.
type listed struct {
	report.Listed
	dir    *broker.Dir
	opened bool
	errs   []error
}

func runList(a *app, cmd *cobra.Command, o *listOptions, paths []string) error {
	dirs, err := o.resolve(a, cmd, paths)
	if err != nil {
		return err
	}
	var all []listed
	for _, d := range o.view(a, dirs) {
		for _, p := range d.Partitions {
			all = append(all, listed{Listed: report.Listed{Partition: p}, dir: d})
		}
	}
	finder := newFinder(a.Console, o.maxBatch)
	var group errgroup.Group
	group.SetLimit(flags.Workers(o.jobs))
	for i := range all {
		group.Go(func() error {
			all[i].read(finder, all[i].Only != nil || len(all) == 1 && !all[i].Dir.Whole)
			return nil
		})
	}
	a.Fail(group.Wait())
	var read []*report.Listed
	for i := range all {
		if a.Fail(errors.Join(all[i].errs...)); all[i].opened {
			read = append(read, &all[i].Listed)
		}
		if all[i].opened && all[i].Damaged {
			a.damaged()
		}
	}
	if o.sort == "size" {
		slices.SortStableFunc(read, func(a, b *report.Listed) int { return cmp.Compare(b.DiskBytes, a.DiskBytes) })
	}
	others, err := otherBytes(dirs)
	a.Fail(err)
	if o.format == flags.JSON {
		report.ListJSON(a.Console, read, others)
	} else {
		report.List(a.Console, read, others, len(dirs) > 1)
	}
	return nil
}

// otherBytes is the space that whole directories take outside their partitions.
func otherBytes(dirs []*logdir.Dir) (total int64, failed error) {
	for _, d := range dirs {
		if d.Whole {
			bytes, err := d.OtherBytes()
			total, failed = total+bytes, errors.Join(failed, err)
		}
	}
	return total, failed
}

// read goes on past a file that cannot be read, and leaves out only what that would have told.
func (l *listed) read(finder *logdir.Finder, withSegments bool) {
	log, err := l.dir.Partition(l.Partition).Load()
	if l.note(err); err != nil {
		return
	}
	l.DiskBytes, err = logdir.DiskBytes(log.Dir.FS, l.Path)
	l.note(err)
	l.Reclaimable, err = rebuild.Reclaimable(log)
	l.note(err)
	search, err := log.Search(finder)
	if l.note(err); err != nil {
		return
	}
	defer search.Close()
	l.Ends, err = search.Ends()
	l.note(err)
	if l.Start, l.End, err = search.Range(); err != nil {
		l.note(err)
		l.End = -1
	}
	l.HighWatermark = log.Checkpointed(logdir.HighWatermarkFile)
	l.note(l.dir.Offsets(logdir.HighWatermarkFile).Failure())
	l.SegmentCount = len(search.Segments())
	for i, s := range search.Segments() {
		if withSegments && l.Selects(s.Base) {
			ends, err := search.SegmentEnds(i)
			l.note(err)
			l.Segments, l.Damaged = append(l.Segments, report.ListedSegment{Segment: s, Ends: ends}), l.Damaged || ends.Damaged
		}
	}
	l.Damage, err = search.DamageAtEnds()
	l.note(err)
	if l.opened = l.Only == nil || len(l.Segments) > 0; !l.opened {
		l.note(errors.New(l.File(logdir.Name{Offset: l.Only[0], Kind: logdir.Log}) + ": the log has no such segment"))
	}
}

func (l *listed) note(err error) {
	if err != nil && !slices.ContainsFunc(l.errs, func(known error) bool { return known.Error() == err.Error() }) {
		l.errs = append(l.errs, err)
	}
}
