package reclaim

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

// OldestSegments is the segments that go from the front of one partition.
type OldestSegments struct {
	Partition *logdir.Partition
	Count     int
	// FirstOffset is above LastOffset where all their records were deleted already.
	FirstOffset, LastOffset int64
	// The timestamps are those of the first batch and of the newest, or -1.
	FirstTimestamp, LastTimestamp int64
	// LogStartOffset is the one that the broker will then have.
	LogStartOffset int64
	// Need is that of the segment which was least dispensable.
	Need Need
	// Groups counts those known to read the partition, and UnreadBy names those that lose records.
	Groups   int
	UnreadBy []string
	// MaySpread is set where the log start rises, and other replicas may follow it.
	MaySpread bool
	space

	segments []segmentFiles
}

// segmentFiles is a .log and what goes with it.
type segmentFiles struct {
	log        string
	companions []string
}

// planSegments takes the most dispensable of all partitions' oldest segments, again and again.
func (d *Disk) planSegments(ctx context.Context, logs []*broker.Log, topics []string, rules *ranking) (failed error) {
	var fronts frontHeap
	var oldest []*front
	rank := func(f *front) {
		keptBecause, err := f.rank(rules)
		switch failed = errors.Join(failed, err); {
		case keptBecause != "":
			d.keep(f.log.Partition, keptBecause)
		case err == nil && f.next != nil:
			heap.Push(&fronts, f)
		}
	}
	for _, log := range logs {
		if len(log.Segments) < 2 || len(topics) > 0 && !slices.Contains(topics, log.Topic) {
			continue
		}
		if reason := protection(log, len(topics) > 0); reason != "" {
			d.keep(log.Partition, reason)
		} else {
			oldest = append(oldest, &front{log: log})
		}
	}
	iter.ForEach(oldest, func(f **front) { (*f).advance() })
	for _, f := range oldest {
		rank(f)
	}
	bytes, inodes := d.Freed()
	for len(fronts) > 0 && !d.Suffices(bytes, inodes) && ctx.Err() == nil {
		f := heap.Pop(&fronts).(*front)
		keptBecause, err := f.blocked()
		if failed = errors.Join(failed, err); keptBecause != "" {
			d.keep(f.log.Partition, keptBecause)
		}
		if keptBecause != "" || err != nil {
			continue
		}
		if f.take(rules); f.taken.Count == 1 {
			d.Segments = append(d.Segments, &f.taken)
		}
		bytes, inodes = bytes+f.next.Bytes, inodes+f.next.inodes
		f.advance()
		rank(f)
	}
	slices.SortFunc(d.Segments, func(a, b *OldestSegments) int {
		return cmp.Or(cmp.Compare(a.Partition.Topic, b.Partition.Topic), cmp.Compare(a.Partition.Number, b.Partition.Number))
	})
	return failed
}

// protection says why no segment of a log may go, or is "".
func protection(log *broker.Log, named bool) string {
	compacted, known := log.Settings().Compacted()
	switch {
	case strings.HasPrefix(log.Topic, "__"):
		return "it is an internal topic"
	case compacted:
		return "it is compacted, so an old segment may hold a key's only value"
	case !known && !named:
		return "no metadata log here gives its cleanup policy, and a compacted topic would lose keys: name it with --topic if it is not compacted"
	case slices.ContainsFunc(log.Leftovers, func(f broker.Leftover) bool { return f.Fate != broker.Dropped }):
		return "a compaction or a repair of it is half done: run 'kafsck repair'"
	case durable.Device(log.Dir.FS, log.Path) != durable.Device(log.Dir.FS, log.Dir.Path):
		return "it is a link to another disk"
	}
	return ""
}

// front is a partition's oldest segment that has not been taken.
type front struct {
	log   *broker.Log
	taken OldestSegments
	// next is nil once only the active segment is left.
	next *candidate
	err  error // in reading it
	// stable is where the oldest open transaction begins. It is read when it is first needed.
	stable *int64
}

// advance looks at the segment after those that were taken.
func (f *front) advance() {
	s := f.log.Segments[f.taken.Count]
	if f.next = nil; s.NextBase != 0 {
		f.next, f.err = readCandidate(f.log, s)
	}
}

// rank weighs how much the next segment is needed.
func (f *front) rank(rules *ranking) (keptBecause string, err error) {
	if f.err != nil || f.next == nil {
		return "", f.err
	}
	f.next.need, keptBecause, err = rules.needOf(f.log, f.next)
	return keptBecause, err
}

// blocked says why the next segment may not go after all, or is "".
func (f *front) blocked() (string, error) {
	if f.stable == nil {
		stable, err := lastStableOffset(f.log)
		if err != nil {
			return "", err
		}
		f.stable = &stable
	}
	switch {
	case f.next.NextBase > *f.stable:
		return "a transaction is open from " + text.Offsets(*f.stable, *f.stable), nil
	case f.next.Bytes == 0 && f.next.size > 0:
		return "its oldest segment has another link, as in a backup, so removing it frees nothing", nil
	}
	return "", nil
}

func (f *front) take(rules *ranking) {
	t, next := &f.taken, f.next
	if t.Count++; t.Count == 1 {
		t.Partition, t.FirstOffset, t.FirstTimestamp, t.LastTimestamp = f.log.Partition.Partition, max(next.Base, f.log.Start), -1, -1
	}
	if t.FirstTimestamp < 0 {
		t.FirstTimestamp = next.firstTime
	}
	t.LastOffset, t.LastTimestamp, t.Need = next.NextBase-1, max(t.LastTimestamp, next.largestTime), max(t.Need, next.need)
	t.Bytes, t.inodes, t.segments = t.Bytes+next.Bytes, t.inodes+next.inodes, append(t.segments, next.files)
	if next.need == Remote {
		t.LogStartOffset = max(f.log.Checkpointed(logdir.LogStartFile), 0)
		return
	}
	t.LogStartOffset = max(f.log.Start, next.NextBase)
	metadata, _ := f.log.Dir.Node.Metadata() // without it there may be any number of replicas
	t.MaySpread = t.LogStartOffset > f.log.Start && len(metadata.Replicas(f.log.Topic, f.log.Number)) != 1
	t.Groups, t.UnreadBy = rules.commits().behind(f.log, next.NextBase)
}

// frontHeap puts the most dispensable segment first, and of equals the oldest.
type frontHeap []*front

func (h frontHeap) Len() int      { return len(h) }
func (h frontHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *frontHeap) Push(f any)   { *h = append(*h, f.(*front)) }

func (h frontHeap) Less(i, j int) bool {
	a, b := h[i].next, h[j].next
	return cmp.Or(cmp.Compare(a.need, b.need), cmp.Compare(a.age, b.age), cmp.Compare(a.files.log, b.files.log)) < 0
}

func (h *frontHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
