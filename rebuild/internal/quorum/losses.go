package quorum

import (
	"slices"

	"kafsck/format/kraft"
	"kafsck/format/text"
	"kafsck/verify/cluster"
)

// noteLosses says what a partition loses under its best replica, and what a repair would save first.
func noteLosses(key partitionKey, best *cluster.Replica, replicas []*cluster.Replica, old kraft.Partition, m *members, said *remarks) {
	noteDamage(key, best, replicas, said)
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
	said.noteOn(key, kind, "node %d gives up %s, which %s: node %d has gone on without them", nodeOf(r), text.Offsets(surplus.From, surplus.To-1), standing, nodeOf(best))
}

// noteDamage holds the plan back where the followers would copy damage that they could mend, or a cut that a repair would spare.
func noteDamage(key partitionKey, best *cluster.Replica, replicas []*cluster.Replica, said *remarks) {
	switch mend := cluster.MendCommand(best, replicas); {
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
