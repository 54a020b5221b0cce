package cluster

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/text"
)

// noFork is above every offset.
const noFork = math.MaxInt64

// Best picks among the replicas of one partition: by the last leader epoch, then
// the log end, then soundness. It prefers the earlier of equals, and is nil if there are none.
func Best(replicas []*Replica) (best *Replica) {
	for _, r := range replicas {
		if best == nil || cmp.Or(r.standing().Compare(best.standing()), compareSoundness(r, best)) > 0 {
			best = r
		}
	}
	return best
}

func (r *Replica) standing() broker.Standing {
	return broker.Standing{LastEpoch: r.LastEpoch(), EndOffset: r.EndOffset}
}

// compareSoundness is positive if a keeps more at its start, has lost fewer offsets, has fewer errors or starts earlier.
func compareSoundness(a, b *Replica) int {
	shared := between(max(a.StartOffset, b.StartOffset, a.CleanedOffset, b.CleanedOffset), a.EndOffset)
	return cmp.Or(
		cmp.Compare(a.KeptOffset, b.KeptOffset),
		cmp.Compare(offsetsIn(b.Damage...).count(), offsetsIn(a.Damage...).count()),
		cmp.Compare(offsetsIn(b.Gaps...).within(shared).count(), offsetsIn(a.Gaps...).within(shared).count()),
		cmp.Compare(len(b.Errors), len(a.Errors)),
		cmp.Compare(b.StartOffset, a.StartOffset),
	)
}

// BestMetadata is the node whose metadata replays furthest, by epoch and then by offset, or nil if none has any.
func BestMetadata(nodes []*Node) (best *Node) {
	for _, n := range nodes {
		if n.metadataStanding().EndOffset > 0 && (best == nil || n.metadataStanding().Compare(best.metadataStanding()) > 0) {
			best = n
		}
	}
	return best
}

// metadataStanding is that of the log as the next start will leave it, cut at any damage.
func (n *Node) metadataStanding() broker.Standing {
	if n.Metadata == nil || n.Metadata.Replayed.EndOffset == 0 {
		return broker.Standing{LastEpoch: -1}
	}
	return broker.Standing{LastEpoch: n.Metadata.Replayed.Epoch, EndOffset: n.Metadata.Replayed.EndOffset}
}

// fork is where two replicas provably part.
type fork struct {
	// offset is noFork where they do not.
	offset int64
	// content, unless empty, holds other records under the same leader epochs, which Kafka never notices.
	content Range
}

func forkOf(a, b *Replica) fork {
	if a == b {
		return fork{offset: noFork}
	}
	byEpoch := min(epochsOverlap(a.Epochs, b.Epochs), epochsOverlap(b.Epochs, a.Epochs))
	if differs := firstDifference(a, b); !differs.isEmpty() && differs.To <= byEpoch {
		return fork{differs.From, differs}
	}
	return fork{offset: byEpoch}
}

// epochsOverlap is the first offset that one log holds in an epoch that the
// other had left by then. Epochs never fall along a log, so compaction cannot cause this.
func epochsOverlap(earlier, later []EpochRun) int64 {
	for _, run := range earlier {
		for len(later) > 0 && later[0].Epoch <= run.Epoch {
			later = later[1:]
		}
		if len(later) > 0 && later[0].FirstOffset <= run.LastOffset {
			return max(run.FirstOffset, later[0].FirstOffset)
		}
	}
	return noFork
}

// Surplus is the offsets that a replica gives up when it follows another: those
// after a fork, or past the leader's end. It is empty where there are none.
func Surplus(r, leader *Replica) Range {
	if from := max(min(forkOf(r, leader).offset, leader.EndOffset), r.StartOffset); from < r.EndOffset {
		return Range{from, r.EndOffset}
	}
	return Range{}
}

// holes are the offsets that the replica lacks within its log. Gaps count only above gapsFrom.
func (r *Replica) holes(gapsFrom int64) offsets {
	if len(r.Damage)+len(r.Gaps) == 0 {
		return nil
	}
	return offsetsIn(r.Gaps...).within(between(gapsFrom, noFork)).plus(r.Damage).within(between(r.StartOffset, noFork))
}

func (r *Replica) holds(gapsFrom int64) offsets {
	return between(r.StartOffset, r.EndOffset).minus(r.holes(gapsFrom))
}

// donors picks replicas that between them hold as much of what r lacks as any
// can, and have its history there. It also returns what they hold of it.
func donors(r *Replica, lacks offsets, replicas []*Replica) (chosen []*Replica, mended offsets) {
	if len(lacks) == 0 {
		return nil, nil
	}
	others := slices.DeleteFunc(slices.Clone(replicas), func(other *Replica) bool { return other == r || forkOf(r, other).offset != noFork })
	for {
		var next *Replica
		var gain offsets
		for _, other := range others {
			if offered := lacks.minus(mended).within(other.holds(other.CleanedOffset)); offered.count() > gain.count() {
				next, gain = other, offered
			}
		}
		if next == nil {
			return chosen, mended
		}
		chosen, mended = append(chosen, next), mended.plus(gain)
	}
}

// MendCommand is the 'kafsck repair --from' that fills a replica's holes from the others, or "" where none can.
// A gap, such as a lost segment leaves, is a hole only if image is not nil and shows that the topic is not compacted.
func MendCommand(r *Replica, replicas []*Replica, image *kraft.Image) string {
	chosen, _ := donors(r, r.holes(gapsFrom(replicas, image != nil && neverCompacted(image, r.Topic))), replicas)
	return mendCommand(r, chosen)
}

func neverCompacted(image *kraft.Image, topic string) bool {
	policy, _ := setting(image, topic, "cleanup.policy", "log.cleanup.policy")
	return !strings.Contains(policy, "compact")
}

// gapsFrom is where a gap begins to mean a loss, and not compaction.
func gapsFrom(replicas []*Replica, neverCompacted bool) int64 {
	if neverCompacted && !slices.ContainsFunc(replicas, func(r *Replica) bool { return r.CleanedOffset > 0 }) {
		return 0
	}
	return noFork
}

func mendCommand(r *Replica, from []*Replica) string {
	if len(from) == 0 {
		return ""
	}
	command, copies := "kafsck repair", []string{}
	for _, donor := range from {
		if donor.Disk.Node.Inventory == "" && r.Disk.Node.Inventory == "" {
			command += " --from " + text.QuotePath(donor.Path())
			continue
		}
		// The same path on two machines would name the damaged folder twice.
		copied := fmt.Sprintf("/tmp/node%d/%s", donor.node(), donor.Folder)
		command += " --from " + text.QuotePath(copied)
		copies = append(copies, fmt.Sprintf("%s of node %d", text.QuotePath(donor.Path()), donor.node()))
	}
	if command += " " + text.QuotePath(r.Path()); len(copies) > 0 {
		command += fmt.Sprintf(" # on node %d, with a copy of %s", r.node(), strings.Join(copies, " and "))
	}
	return command
}
