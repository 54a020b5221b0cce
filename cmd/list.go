package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"kafsck/format/logdir"
	"kafsck/format/text"
)

type listOptions struct {
	source
	format   string
	maxBatch int64
}

func newListCommand(a *app) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:   "list PATH...",
		Short: "List partitions, or one partition's segments",
		Long: `List the partitions of log directories, or the segments of one partition, with
their offsets, times, leader epochs and sizes.

It reads only the ends of segments, so it is quick and it is no check: use verify
for that. Times and epochs are those of the first and the last batch.`,
		Example: `  kafsck list /var/lib/kafka
  kafsck list /var/lib/kafka/orders-0
  kafsck list /var/lib/kafka --format json | jq 'select(.size > 1e9) | .path'`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.list(cmd, &o, paths) },
	}
	o.addFlags(cmd)
	addFormatFlag(cmd, &o.format)
	addMaxBatchFlag(cmd, &o.maxBatch)
	return cmd
}

// listed is one partition as list shows it.
type listed struct {
	*logdir.Partition
	logdir.Ends
	start, end, highWatermark int64
	segmentCount              int
	segments                  []listedSegment
	opened                    bool
	errs                      []error
}

type listedSegment struct {
	logdir.Segment
	logdir.Ends
}

func (a *app) list(cmd *cobra.Command, o *listOptions, paths []string) error {
	dirs, err := a.resolve(cmd, &o.source, paths)
	if err != nil {
		return err
	}
	var all []listed
	for _, d := range dirs {
		for _, p := range d.Partitions {
			all = append(all, listed{Partition: p})
		}
	}
	finder := a.newFinder(o.maxBatch)
	var group errgroup.Group
	group.SetLimit(workers(o.jobs))
	for i := range all {
		group.Go(func() error {
			all[i].read(finder, all[i].Only != nil || len(all) == 1 && !all[i].Dir.Whole)
			return nil
		})
	}
	a.fail(group.Wait())
	var read []*listed
	for i := range all {
		if a.fail(errors.Join(all[i].errs...)); all[i].opened {
			read = append(read, &all[i])
		}
	}
	if o.format == formatJSON {
		a.printListJSON(read)
	} else {
		a.printList(read, len(dirs) > 1)
	}
	return nil
}

// read goes on past a file that cannot be read, and leaves out only what that would have told.
func (l *listed) read(finder *logdir.Finder, withSegments bool) {
	search, err := finder.Open(l.Partition)
	if l.note(err); err != nil {
		return
	}
	defer search.Close()
	l.Ends, err = search.Ends()
	l.note(err)
	if l.start, l.end, err = search.Range(); err != nil {
		l.note(err)
		l.end = -1
	}
	l.highWatermark, err = finder.Checkpointed(l.Partition, logdir.HighWatermarkFile)
	l.note(err)
	l.segmentCount = len(search.Segments())
	for i, s := range search.Segments() {
		if withSegments && l.Selects(s.Base) {
			ends, err := search.SegmentEnds(i)
			l.note(err)
			l.segments, l.Damaged = append(l.segments, listedSegment{s, ends}), l.Damaged || ends.Damaged
		}
	}
	if l.opened = l.Only == nil || len(l.segments) > 0; !l.opened {
		l.note(errors.New(l.File(logdir.Name{Offset: l.Only[0], Kind: logdir.Log}) + ": the log has no such segment"))
	}
}

func (l *listed) note(err error) {
	if err != nil && !slices.ContainsFunc(l.errs, func(known error) bool { return known.Error() == err.Error() }) {
		l.errs = append(l.errs, err)
	}
}

type endsJSON struct {
	Path           string `json:"path"`
	Size           int64  `json:"size"`
	FirstOffset    *int64 `json:"firstOffset,omitempty"`
	LastOffset     *int64 `json:"lastOffset,omitempty"`
	FirstTimestamp *int64 `json:"firstTimestamp,omitempty"`
	LastTimestamp  *int64 `json:"lastTimestamp,omitempty"`
	FirstEpoch     *int32 `json:"firstLeaderEpoch,omitempty"`
	LastEpoch      *int32 `json:"lastLeaderEpoch,omitempty"`
	Damaged        bool   `json:"damaged,omitempty"`
}

func newEndsJSON(path string, e logdir.Ends) endsJSON {
	return endsJSON{
		path, e.Size, unlessNone(e.FirstOffset), unlessNone(e.LastOffset), unlessNone(e.FirstTimestamp), unlessNone(e.LastTimestamp),
		unlessNone(e.FirstEpoch), unlessNone(e.LastEpoch), e.Damaged,
	}
}

func (a *app) printListJSON(all []*listed) {
	for _, l := range all {
		if l.Damaged {
			a.damaged()
		}
		a.printJSON(struct {
			Type string `json:"type"`
			partitionJSON
			endsJSON
			LogStartOffset int64  `json:"logStartOffset"`
			LogEndOffset   *int64 `json:"logEndOffset,omitempty"`
			HighWatermark  *int64 `json:"highWatermark,omitempty"`
			Segments       int    `json:"segments"`
		}{"partition", partitionOf(l.Partition), newEndsJSON(l.Path, l.Ends), l.start, unlessNone(l.end), unlessNone(l.highWatermark), l.segmentCount})
		for _, s := range l.segments {
			a.printJSON(struct {
				Type string `json:"type"`
				partitionJSON
				endsJSON
				BaseOffset int64 `json:"baseOffset"`
			}{"segment", partitionOf(l.Partition), newEndsJSON(l.File(s.Name(logdir.Log)), s.Ends), s.Base})
		}
	}
}

func (a *app) printList(all []*listed, severalDirs bool) {
	var rows [][]string
	var size int64
	for _, l := range all {
		if l.segments != nil {
			a.printSegments(l)
			continue
		}
		name := l.Name
		if size += l.Size; severalDirs {
			name = l.Path
		}
		rows = append(rows, append([]string{name, orDash(l.start), orDash(l.end), orDash(l.highWatermark), text.Number(l.segmentCount)}, endsCells(l.Ends)...))
	}
	if len(rows) > 0 {
		a.printTable([]string{"Partition", "Log start", "Log end", "High watermark", "Segments", "Size", "Epochs", "First time", "Last time"}, "lrrrrrlll", rows)
	}
	if len(rows) > 0 || len(all) == 0 && a.exitCode() < exitFailed {
		a.printIn(bold, "%s, %s", text.Count(len(rows), "partition"), text.Size(size))
	}
	for _, l := range all {
		if l.Damaged {
			a.damaged()
			a.printIn(red, "%s is damaged. Next: kafsck verify %s", l.Name, text.QuotePath(l.Path))
		}
	}
}

func (a *app) printSegments(l *listed) {
	rows := make([][]string, len(l.segments))
	for i, s := range l.segments {
		rows[i] = append([]string{s.Name(logdir.Log).String(), orDash(s.FirstOffset), orDash(s.LastOffset)}, endsCells(s.Ends)...)
	}
	a.printTable([]string{"Segment", "First offset", "Last offset", "Size", "Epochs", "First time", "Last time"}, "lrrrlll", rows)
	a.printIn(bold, "%s: %s, %s, log start %d, log end %s, high watermark %s",
		l.Name, text.Count(l.segmentCount, "segment"), text.Size(l.Size), l.start, orDash(l.end), orDash(l.highWatermark))
}

func endsCells(e logdir.Ends) []string {
	epochs := orDash(e.LastEpoch)
	if e.FirstEpoch != e.LastEpoch {
		epochs = fmt.Sprintf("%s to %s", orDash(e.FirstEpoch), epochs)
	}
	return []string{text.Size(e.Size), epochs, text.Time(e.FirstTimestamp), text.Time(e.LastTimestamp)}
}

// orDash writes an offset or an epoch, or a dash for Kafka's -1.
func orDash[N int32 | int64](n N) string {
	if n < 0 {
		return "-"
	}
	return strconv.FormatInt(int64(n), 10)
}
