// Package remote reads __remote_log_metadata, to learn which segments of a
// tiered partition are in remote storage.
package remote

import (
	"cmp"
	"slices"

	"kafsck/format/state"
)

// MetadataTopic is where brokers record the remote segments, unless a plugin keeps them elsewhere.
const MetadataTopic = "__remote_log_metadata"

// Catalog is what some replicas of MetadataTopic hold. A broker need not have the
// replica that describes its own partitions, and a follower's may be behind, so a
// segment that is not listed may still be remote. A nil Catalog is empty.
type Catalog struct {
	partitions map[partitionID]*partition
}

type partitionID struct {
	topicID string
	number  int32
}

type partition struct {
	segments map[string]*Segment // by id
	deleted  bool
	// damaged is set where the log that describes it has lost records.
	damaged bool
}

// Segment is a segment in remote storage.
type Segment struct {
	// StartOffset and LastOffset are both in it.
	StartOffset, LastOffset int64
	// Epochs are its leader epochs, in order. The first starts at StartOffset.
	Epochs []state.EpochStart

	state segmentState
}

// segmentState has Kafka's numbers. A segment only ever moves to a higher one.
type segmentState int64

const copyFinished segmentState = 1

// Segments lists, in order of offset, the segments of a partition that were
// copied in full and that no deletion has begun on. Those of different leaders may overlap.
func (c *Catalog) Segments(topicID string, number int32) (segments []Segment) {
	p := c.find(topicID, number)
	if p == nil || p.deleted {
		return nil
	}
	for _, s := range p.segments {
		if s.state == copyFinished && s.Epochs != nil {
			segments = append(segments, *s)
		}
	}
	slices.SortFunc(segments, func(a, b Segment) int {
		return cmp.Or(cmp.Compare(a.StartOffset, b.StartOffset), cmp.Compare(a.LastOffset, b.LastOffset))
	})
	return segments
}

// Intact reports that the partition is described here, by a log without damage.
// Otherwise Segments may lack some, or list some that were deleted.
func (c *Catalog) Intact(topicID string, number int32) bool {
	p := c.find(topicID, number)
	return p != nil && !p.damaged
}

func (c *Catalog) find(topicID string, number int32) *partition {
	if c == nil {
		return nil
	}
	return c.partitions[partitionID{topicID, number}]
}

// Epochs is the leader-epoch-checkpoint for the offsets below localStart, which is
// the base of the first local segment. It is proved only where the remote segments
// reach that offset without a gap, and agree wherever they overlap.
func (c *Catalog) Epochs(topicID string, number int32, localStart int64) (epochs []state.EpochStart, proved bool) {
	segments := c.Segments(topicID, number)
	if len(segments) == 0 || !c.Intact(topicID, number) {
		return nil, false
	}
	next := segments[0].StartOffset
	for _, s := range segments {
		if s.StartOffset >= localStart {
			break
		}
		if s.StartOffset > next {
			return nil, false
		}
		if epochs, proved = extend(epochs, next, s); !proved {
			return nil, false
		}
		next = max(next, s.LastOffset+1)
	}
	return slices.DeleteFunc(epochs, func(e state.EpochStart) bool { return e.StartOffset >= localStart }), next >= localStart
}

// extend adds a segment's epochs to those of the offsets below next.
func extend(epochs []state.EpochStart, next int64, s Segment) (extended []state.EpochStart, agrees bool) {
	for i, e := range s.Epochs {
		end := s.LastOffset + 1
		if i+1 < len(s.Epochs) {
			end = s.Epochs[i+1].StartOffset
		}
		if end <= e.StartOffset {
			continue // an epoch without records
		}
		if e.StartOffset < next && (epochAt(epochs, e.StartOffset) != e.Epoch || epochAt(epochs, min(end, next)-1) != e.Epoch) {
			return nil, false
		}
		switch latest := epochAt(epochs, next); {
		case end <= next, e.Epoch == latest:
		case e.Epoch < latest:
			return nil, false
		default:
			epochs = append(epochs, e)
		}
		next = max(next, end)
	}
	return epochs, true
}

func epochAt(epochs []state.EpochStart, offset int64) int32 {
	for _, e := range slices.Backward(epochs) {
		if e.StartOffset <= offset {
			return e.Epoch
		}
	}
	return -1
}
