package dump

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/stream"

	"kafsck/dump/internal/groups"
	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/schema"
)

// OffsetsTopic is the topic that holds committed offsets.
const OffsetsTopic = "__consumer_offsets"

// GroupsOptions says what [ReadGroups] looks for.
type GroupsOptions struct {
	Groups            []string // none means all
	OffsetsPartitions int32    // the partition count of OffsetsTopic; 0 has it worked out
	Workers           int
	MaxBatchBytes     int64 // 0 means batch.DefaultLimit
}

// GroupOffset is a group's last committed offset for one partition.
type GroupOffset struct {
	Group, Topic    string
	Partition       int32
	Offset          int64
	LeaderEpoch     int32 // -1 if none
	CommitTimestamp int64
	// LogStartOffset and LogEndOffset are those of the partition's best replica, or -1 if none is there.
	LogStartOffset, LogEndOffset int64
	Path                         string // the folder that the commit was read from

	topicID string // empty if the commit names none
}

// Groups is what the partitions of OffsetsTopic say.
type Groups struct {
	// Offsets are in order of group, topic and partition.
	Offsets []GroupOffset
	// Read lists the partitions of OffsetsTopic that were found, in order, with
	// -1 for each that lies in a folder of another name.
	Read []int32
	// Pending counts commits that are left out because their transaction is open.
	Pending int
	// Unknown counts commits that are left out because their version is too new.
	Unknown int
	// Damage has a line for each place where records were lost.
	Damage    []string
	Placement GroupPlacement
}

// GroupPlacement is how groups are spread over the partitions of OffsetsTopic.
type GroupPlacement struct {
	Partitions int32
	// Basis says where the count comes from: "given"; "metadata" for the KRaft log;
	// "inferred" for a count that puts each group where it was found;
	// or "default" for Kafka's 50, where the groups found say no better.
	Basis string
}

// PartitionOf returns the partition that holds a group: Java's hash of its name, modulo the count.
func (p GroupPlacement) PartitionOf(group string) int32 {
	return groups.PartitionOf(group, p.Partitions)
}

// ReadGroups is [ReadGroupsContext] without a way to cancel it.
func ReadGroups(dirs []*logdir.Dir, options GroupsOptions) (*Groups, error) {
	return ReadGroupsContext(context.Background(), dirs, options)
}

// ReadGroupsContext replays the best replica of each partition of OffsetsTopic. The error
// is for files that could not be read, or the context's end. The result holds the rest.
func ReadGroupsContext(ctx context.Context, dirs []*logdir.Dir, options GroupsOptions) (*Groups, error) {
	views := openViews(ctx, dirs)
	g, foundIn := &Groups{}, map[string]int32{}
	var offsets [][]GroupOffset
	var failed error
	replays := stream.New().WithMaxGoroutines(max(options.Workers, 1))
	for _, replicas := range offsetsReplicaSets(views) {
		replays.Go(func() stream.Callback {
			best, replay, err := replayBest(replicas, options.MaxBatchBytes)
			return func() {
				failed = errors.Join(failed, err)
				offsets = append(offsets, g.add(best, replay, options.Groups, foundIn))
			}
		})
	}
	replays.Wait()
	slices.Sort(g.Read)
	g.Offsets = mergeOffsets(offsets)
	g.Placement = placeGroups(views, options.OffsetsPartitions, g.Read, foundIn)
	failed = errors.Join(failed, g.addLogRanges(views))
	return g, cmp.Or(ctx.Err(), failed)
}

func openViews(ctx context.Context, dirs []*logdir.Dir) []*broker.Dir {
	cancellable := make([]*logdir.Dir, len(dirs))
	for i, d := range dirs {
		cancellable[i] = d.Through(logdir.WithContext(ctx, d.FS))
	}
	return broker.Open(cancellable, broker.Options{})
}

// offsetsReplicaSets returns the replicas of each partition of OffsetsTopic. A
// folder of another name counts if it was asked for by itself and holds such records.
func offsetsReplicaSets(dirs []*broker.Dir) (sets [][]*broker.Partition) {
	var renamed [][]*broker.Partition
	byNumber := map[int32][]*broker.Partition{}
	for _, d := range dirs {
		for _, p := range d.Partitions {
			if p.Topic == OffsetsTopic {
				byNumber[p.Number] = append(byNumber[p.Number], d.Partition(p))
			} else if !d.Whole && holdsGroups(d.Partition(p)) {
				renamed = append(renamed, []*broker.Partition{d.Partition(p)})
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		sets = append(sets, byNumber[number])
	}
	return append(sets, renamed...)
}

func holdsGroups(p *broker.Partition) bool {
	if _, internal := schema.ForTopic(p.Topic); internal {
		return false
	}
	log, _ := p.Load() // what cannot be read is not recognized
	return log != nil && groups.Recognize(log)
}

func replayBest(replicas []*broker.Partition, limit int64) (*broker.Partition, *groups.Replay, error) {
	logs, loadErr := loadCandidates(replicas)
	if len(logs) == 0 {
		return replicas[0], new(groups.Replay), loadErr
	}
	best, rankErr := bestOf(logs)
	replay, err := groups.Load(best, limit)
	return best.Partition, replay, errors.Join(loadErr, rankErr, err)
}

// add counts in one partition, and returns the offsets of the wanted groups. It notes where each group was found.
func (g *Groups) add(p *broker.Partition, replay *groups.Replay, wanted []string, foundIn map[string]int32) (offsets []GroupOffset) {
	number := int32(-1)
	if p.Topic == OffsetsTopic {
		number = p.Number
	}
	g.Read, g.Damage = append(g.Read, number), append(g.Damage, replay.Damage...)
	if len(wanted) == 0 {
		offsets = make([]GroupOffset, 0, replay.Len())
	}
	for e := range replay.Entries() {
		if number >= 0 {
			foundIn[e.Group] = number
		}
		if len(wanted) > 0 && !slices.Contains(wanted, e.Group) {
			continue
		}
		if g.Pending += e.Pending; e.Unknown {
			g.Unknown++
		}
		if e.Committed {
			offsets = append(offsets, GroupOffset{
				Group: e.Group, Topic: e.Topic, Partition: e.Partition, Offset: e.Offset, LeaderEpoch: e.LeaderEpoch,
				CommitTimestamp: e.Timestamp, LogStartOffset: -1, LogEndOffset: -1, Path: p.Path, topicID: e.TopicID,
			})
		}
	}
	return offsets
}

// mergeOffsets sorts them, and keeps only the later of two commits that different folders hold for the same thing.
func mergeOffsets(parts [][]GroupOffset) []GroupOffset {
	subject := func(a, b GroupOffset) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}
	offsets := slices.Concat(parts...)
	slices.SortFunc(offsets, func(a, b GroupOffset) int {
		return cmp.Or(subject(a, b), cmp.Compare(b.CommitTimestamp, a.CommitTimestamp), strings.Compare(a.Path, b.Path))
	})
	return slices.CompactFunc(offsets, func(a, b GroupOffset) bool { return subject(a, b) == 0 })
}

// placeGroups works out the partition count. The partitions that were read are in order.
func placeGroups(dirs []*broker.Dir, given int32, read []int32, foundIn map[string]int32) GroupPlacement {
	if given > 0 {
		return GroupPlacement{given, "given"}
	}
	for _, node := range broker.Nodes(dirs) {
		view, _ := node.Metadata() // an unreadable log only leaves the count to be inferred
		if topic, _ := view.Topic(OffsetsTopic); topic.Partitions > 0 {
			return GroupPlacement{int32(topic.Partitions), "metadata"}
		}
	}
	highest := int32(-1)
	if len(read) > 0 {
		highest = read[len(read)-1]
	}
	count, inferred := groups.InferPartitions(highest, foundIn)
	if inferred {
		return GroupPlacement{count, "inferred"}
	}
	return GroupPlacement{count, "default"}
}
