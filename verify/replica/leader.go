package replica

import (
	"cmp"
	"fmt"

	"kafsck/format/broker"
	"kafsck/format/text"
)

func (m *merge) chooseLeader() {
	if m.Unrelated != "" {
		m.LeaderReason = "they are not replicas of one partition"
		return
	}
	for _, pair := range [...][2]*Replica{{m.A, m.B}, {m.B, m.A}} {
		if reason := m.advantage(pair[0], pair[1]); reason != "" {
			m.Leader, m.LeaderReason = pair[0], reason+m.caveat(pair[0], pair[1])
			return
		}
	}
	if m.LeaderReason = "both end at the same offset and leader epoch"; m.A.LastEpoch != m.B.LastEpoch {
		m.LeaderReason = "both end with the same batch, and no CRC covers its leader epoch"
	}
}

// advantage says why r is better than the other, or is empty.
func (m *merge) advantage(r, other *Replica) string {
	ours, theirs := r.standing(), other.standing()
	if m.epochDisputed(r, other) || m.epochDisputed(other, r) {
		ours.LastEpoch = theirs.LastEpoch
	}
	switch order := ours.Compare(theirs); {
	case order == 0:
		return m.holdsMore(r, other)
	case order < 0:
		return ""
	case ours.LastEpoch != theirs.LastEpoch && other.Batches == 0:
		return "the other holds no batch"
	case ours.LastEpoch != theirs.LastEpoch:
		return fmt.Sprintf("its last leader epoch is higher, %d against %d", r.LastEpoch, other.LastEpoch)
	case ours.EndOffset != theirs.EndOffset:
		return fmt.Sprintf("its log is longer in the same leader epoch, ending at %d against %d", r.EndOffset, other.EndOffset)
	}
	return "it ends at the same place and has less damage"
}

// epochDisputed reports a higher epoch that stands only in a last batch that
// the other holds too. No CRC covers an epoch, so that proves nothing.
func (m *merge) epochDisputed(r, other *Replica) bool {
	return r.LastEpoch > other.LastEpoch && r.EndOffset == m.disputedEnd
}

// standing counts damage whose length is not known as one byte.
func (r *Replica) standing() broker.Standing {
	standing := broker.Standing{LastEpoch: r.LastEpoch, EndOffset: r.EndOffset, DamagedBytes: int64(r.Damaged - len(r.Damage))}
	for _, d := range r.Damage {
		standing.DamagedBytes += max(d.Length, 1)
	}
	return standing
}

// holdsMore breaks a tie by what only a comparison shows.
func (m *merge) holdsMore(r, other *Replica) string {
	alone := func(holder *Replica) int64 { return holder.Only[Loss].Batches + holder.Only[Conflict].Batches }
	order, what := cmp.Compare(alone(r), alone(other)), "more of the batches"
	if order == 0 && m.Policy == PolicyUnknown {
		order, what = cmp.Compare(r.Only[Compaction].Records, other.Only[Compaction].Records), "more of the records"
	}
	if order == 0 {
		order, what = cmp.Compare(r.Only[Retention].Batches, other.Only[Retention].Batches), "older records"
	}
	if order <= 0 {
		return ""
	}
	return "it ends at the same place and holds " + what
}

// caveat says what choosing the leader would cost.
func (m *merge) caveat(leader, other *Replica) (caveat string) {
	if lost := other.Only[Conflict]; lost.Batches > 0 {
		caveat = "; but it lacks " + text.Count(lost.Records, "record") + " of the other"
		if other.HighWatermark > lost.FirstOffset {
			caveat += fmt.Sprintf(", and those below %d were committed", other.HighWatermark)
		}
	}
	if committed := max(leader.HighWatermark, other.HighWatermark); committed > max(leader.EndOffset, other.EndOffset) {
		caveat += fmt.Sprintf("; but neither reaches offset %d, up to which records were committed", committed)
	}
	if leader.Damaged > 0 {
		caveat += "; mend its damage before it starts"
	}
	return caveat
}
