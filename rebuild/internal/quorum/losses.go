package quorum

import (
	"cmp"
	"slices"

	"kafsck/format/kraft"
	"kafsck/format/text"
	"kafsck/verify/cluster"
)

// noteLosses says what a partition loses under its best replica.
func noteLosses(key partitionKey, best *cluster.Replica, replicas []*cluster.Replica, old kraft.Partition, m *members, said *remarks) {
	acknowledged := int64(0)
	for _, r := range replicas {
		acknowledged = max(acknowledged, r.HighWatermark)
		noteSurplus(key, r, best, said)
	}
	if acknowledged > best.EndOffset {
		said.noteOn(key, Lost, "no disk that is left holds %s, although a checkpoint shows them as acknowledged", text.Offsets(best.EndOffset, acknowledged-1))
	}
	if lost := slices.DeleteFunc(slices.Clone(old.Replicas), func(id int32) bool { return !m.isLost(id) }); len(lost) > 0 {
		standing := "was in sync"
		if !slices.Contains(old.ISR, nodeOf(best)) {
			standing = "was out of sync"
		}
		said.noteOn(key, MaybeLost, "lost %s may have held offsets from %d on; node %d %s", nodesNamed(sortedSet(lost)), best.EndOffset, nodeOf(best), standing)
	}
}

// noteSurplus needs consent only for offsets that the replica's own checkpoint shows as acknowledged.
func noteSurplus(key partitionKey, r, best *cluster.Replica, said *remarks) {
	surplus := cluster.Surplus(r, best)
	if surplus.To <= surplus.From {
		return
	}
	kind, standing := MaybeLost, "no checkpoint shows as acknowledged"
	if surplus.From < r.HighWatermark {
		kind, standing = Lost, "were acknowledged"
		said.need(DataLoss)
	}
	if forksWithinAnEpoch(r, best) {
		said.noteOn(key, kind, "node %d holds other records than node %d from offset %d on, under the same leader epoch. Kafka never notices: "+
			"save them with 'kafsck dump-log', and move that folder away after the plan is applied, so that it is copied anew", nodeOf(r), nodeOf(best), surplus.From)
		return
	}
	said.noteOn(key, kind, "node %d gives up %s, which %s: node %d has gone on without them", nodeOf(r), text.Offsets(surplus.From, surplus.To-1), standing, nodeOf(best))
}

// forksWithinAnEpoch reports a difference that a follower will not truncate.
func forksWithinAnEpoch(r, best *cluster.Replica) bool {
	surplus := cluster.Surplus(r, best)
	epochThere := func(r *cluster.Replica) (epoch int32) {
		for _, run := range r.Epochs {
			if run.FirstOffset <= surplus.From {
				epoch = run.Epoch
			}
		}
		return epoch
	}
	return surplus.From < min(surplus.To, best.EndOffset) && epochThere(r) == epochThere(best)
}

// noteOlderRecords speaks only where retention cannot explain a later start. Followers delete what lies below their leader's.
func (e *election) noteOlderRecords(key partitionKey, best *cluster.Replica, replicas []*cluster.Replica, listed bool) {
	oldest := slices.MinFunc(replicas, func(a, b *cluster.Replica) int { return cmp.Compare(a.StartOffset, b.StartOffset) })
	end := min(best.StartOffset, oldest.EndOffset)
	if !listed || end <= oldest.StartOffset {
		return
	}
	settings := e.image.Configs[kraft.Resource{Type: kraft.TopicResource, Name: key.topic}]
	if settings["retention.ms"] == "-1" && cmp.Or(settings["retention.bytes"], "-1") == "-1" {
		e.said.noteOn(key, MaybeLost, "node %d will delete %s, which its leader, node %d, lacks. Unless they were deleted on purpose, save them first with 'kafsck dump-log'",
			nodeOf(oldest), text.Offsets(oldest.StartOffset, end-1), nodeOf(best))
	}
}

// noteDamage holds the plan back where the followers would copy damage that they could mend, or a cut that a repair would spare.
func (e *election) noteDamage(key partitionKey, best *cluster.Replica, replicas []*cluster.Replica, listed bool) {
	switch said, mend := e.said, cluster.MendCommand(best, replicas, e.image); {
	case mend != "" && !listed && cluster.MendCommand(best, replicas, nil) == "" && best.KeptOffset == best.EndOffset: // its cleanup.policy is the plan's guess
		said.noteOn(key, MaybeLost, "its best replica, on node %d, has gaps where another has records. Unless the topic was compacted, run this once the plan is applied: %s", nodeOf(best), mend)
	case mend != "":
		said.need(Damage)
		said.noteOn(key, RepairFirst, "its best replica, on node %d, is damaged, and another can mend it: %s", nodeOf(best), mend)
	case best.KeptOffset < best.EndOffset:
		said.need(Damage)
		said.noteOn(key, RepairFirst, "its best replica, on node %d, would lose %s when it starts: kafsck repair %s",
			nodeOf(best), text.Offsets(best.KeptOffset, best.EndOffset-1), text.QuotePath(best.Path()))
	case len(best.Damage) > 0 && best.Damage[0].From < best.EndOffset:
		said.noteOn(key, RepairFirst, "its best replica, on node %d, is damaged at %s, and followers cannot copy past that: kafsck repair %s",
			nodeOf(best), text.Offsets(best.Damage[0].From, best.Damage[0].To-1), text.QuotePath(best.Path()))
	}
}
