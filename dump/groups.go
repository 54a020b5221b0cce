package dump

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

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
	LogEndOffset    int64  // of the partition's longest replica; -1 if none is there
	Path            string // the folder that the commit was read from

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

// ReadGroups replays the longest replica of each partition of OffsetsTopic. The
// error is for files that could not be read; the result holds the rest.
func ReadGroups(dirs []*logdir.Dir, options GroupsOptions) (*Groups, error) {
	sets := offsetsReplicaSets(dirs)
	replays := make([]*offsetsReplay, len(sets))
	var workers errgroup.Group
	workers.SetLimit(max(options.Workers, 1))
	for i, replicas := range sets {
		workers.Go(func() error {
			replays[i] = replayBestReplica(replicas, options.MaxBatchBytes)
			return nil
		})
	}
	err := workers.Wait()

	g := &Groups{}
	homes := map[string]int32{}
	for _, r := range replays {
		g.add(r, options.Groups, homes)
		err = errors.Join(err, r.err)
	}
	slices.Sort(g.Read)
	g.sortOffsets()
	g.Placement = placeGroups(dirs, options.OffsetsPartitions, g.Read, homes)
	return g, errors.Join(err, g.addLogEnds(dirs))
}

// add takes in the wanted groups of one partition, and notes in homes where each group was seen.
func (g *Groups) add(r *offsetsReplay, wanted []string, homes map[string]int32) {
	number := int32(-1)
	if r.partition.Topic == OffsetsTopic {
		number = r.partition.Number
	}
	isWanted := func(group string) bool { return len(wanted) == 0 || slices.Contains(wanted, group) }
	g.Read, g.Damage = append(g.Read, number), append(g.Damage, r.damage...)
	for _, slot := range r.slots {
		if number >= 0 {
			homes[slot.group] = number
		}
		if !isWanted(slot.group) {
			continue
		}
		g.Pending += len(slot.pending)
		if slot.unknown {
			g.Unknown++
		}
		if slot.committed.at >= 0 {
			g.Offsets = append(g.Offsets, slot.groupOffset(&r.record, r.partition.Path))
		}
	}
}

// sortOffsets also keeps only the later of two commits that different folders hold for the same thing.
func (g *Groups) sortOffsets() {
	subject := func(a, b GroupOffset) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}
	slices.SortStableFunc(g.Offsets, func(a, b GroupOffset) int {
		return cmp.Or(subject(a, b), cmp.Compare(b.CommitTimestamp, a.CommitTimestamp))
	})
	g.Offsets = slices.CompactFunc(g.Offsets, func(a, b GroupOffset) bool { return subject(a, b) == 0 })
}

// offsetsReplicaSets returns the replicas of each partition of OffsetsTopic. A
// folder of another name counts if it was asked for by itself and holds such records.
func offsetsReplicaSets(dirs []*logdir.Dir) [][]*logdir.Partition {
	var renamed [][]*logdir.Partition
	byNumber := map[int32][]*logdir.Partition{}
	for _, d := range dirs {
		for _, p := range d.Partitions {
			_, internal := schema.ForTopic(p.Topic)
			switch {
			case p.Topic == OffsetsTopic:
				byNumber[p.Number] = append(byNumber[p.Number], p)
			case !d.Whole && !internal && startsWithGroupRecord(p):
				renamed = append(renamed, []*logdir.Partition{p})
			}
		}
	}
	var sets [][]*logdir.Partition
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		sets = append(sets, byNumber[number])
	}
	return append(sets, renamed...)
}

// replayBestReplica replays the longest replica, or an equally long one if that is damaged.
func replayBestReplica(replicas []*logdir.Partition, limit int64) *offsetsReplay {
	if len(replicas) == 1 {
		return replayOffsets(replicas[0], limit)
	}
	var best *offsetsReplay
	longest, err := longestReplicas(replicas)
	for _, p := range longest {
		r := replayOffsets(p, limit)
		whole := len(r.damage) == 0 && r.err == nil
		if best == nil {
			best = r
		} else if best.damage, best.err = append(best.damage, r.damage...), errors.Join(best.err, r.err); whole {
			best.partition, best.slots = p, r.slots
		}
		if whole {
			break
		}
	}
	if best.err == nil {
		best.err = err
	}
	return best
}

// longestReplicas returns those that end last. A -delete, -stray or -future
// folder may be stale, so it counts only where no other holds anything.
func longestReplicas(replicas []*logdir.Partition) (longest []*logdir.Partition, err error) {
	var best []int64
	for _, p := range replicas {
		end, endErr := logEnd(p)
		err = errors.Join(err, endErr)
		rank := []int64{0, end}
		if p.Suffix == "" && end > 0 {
			rank[0] = 1
		}
		switch slices.Compare(rank, best) {
		case 1:
			best, longest = rank, []*logdir.Partition{p}
		case 0:
			longest = append(longest, p)
		}
	}
	return longest, err
}
