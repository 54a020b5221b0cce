package dump

import (
	"errors"

	"kafsck/format/broker"
	"kafsck/format/logdir"
)

// Lag is how many offsets the group has yet to read, without those below the log start.
// It is negative where the replica was behind, and not known where there is none.
func (o GroupOffset) Lag() (lag int64, known bool) {
	return o.LogEndOffset - max(o.Offset, o.LogStartOffset), o.LogEndOffset >= 0 && o.Offset >= 0
}

// Missed is how many offsets were deleted before the group had read them.
func (o GroupOffset) Missed() int64 {
	if o.Offset < 0 {
		return 0
	}
	return max(o.LogStartOffset-o.Offset, 0)
}

// isFor is false for another topic of the same name, whose offsets say nothing of this one's.
func (o GroupOffset) isFor(topicID string) bool {
	return o.topicID == "" || topicID == "" || o.topicID == topicID
}

// replicaRange is the extent of one replica.
type replicaRange struct {
	broker.Standing
	start   int64
	topicID string // empty if unknown
}

// addLogRanges reads only the ends of the partitions that commits name.
func (g *Groups) addLogRanges(dirs []*broker.Dir) (failed error) {
	unread, ranges := map[partitionID][]*broker.Partition{}, map[partitionID][]replicaRange{}
	for _, d := range dirs {
		for _, p := range d.Partitions {
			if p.Suffix == "" {
				unread[idOf(p)] = append(unread[idOf(p)], d.Partition(p))
			}
		}
	}
	for i := range g.Offsets {
		o := &g.Offsets[i]
		id := partitionID{o.Topic, o.Partition}
		for _, p := range unread[id] {
			r, err := rangeOf(p)
			if failed = errors.Join(failed, err); err == nil {
				ranges[id] = append(ranges[id], r)
			}
		}
		delete(unread, id)
		o.takeBestRange(ranges[id])
	}
	return failed
}

func (o *GroupOffset) takeBestRange(replicas []replicaRange) {
	var best *replicaRange
	for i, r := range replicas {
		if o.isFor(r.topicID) && (best == nil || r.Compare(best.Standing) > 0) {
			best = &replicas[i]
		}
	}
	if best != nil {
		o.LogStartOffset, o.LogEndOffset = best.start, max(best.EndOffset, best.start)
	}
}

func rangeOf(p *broker.Partition) (replicaRange, error) {
	log, err := p.Load()
	if err != nil {
		return replicaRange{}, err
	}
	r := replicaRange{start: log.Start}
	// A tiered partition's older records are not gone, but remote.
	if checkpointed := max(p.Checkpointed(logdir.LogStartFile), 0); checkpointed < r.start {
		if tiered, _ := p.Settings().Tiered(); tiered {
			r.start = checkpointed
		}
	}
	r.topicID, _ = p.StoredTopicID() // unknown, if it cannot be read
	r.Standing, err = log.Standing()
	return r, err
}
