package replica

import (
	"cmp"
	"fmt"

	"kafsck/format/text"
)

// chooseLeader goes by the last epoch and then the log end, as Kafka does among
// voters, and then by what is intact.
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
	lacks := func(holder *Replica) int64 { return holder.Only[Loss].Batches + holder.Only[Conflict].Batches }
	// No CRC covers an epoch, so one that stands only in a last batch that both hold proves nothing.
	byEpoch, higher := cmp.Compare(r.LastEpoch, other.LastEpoch), r
	if byEpoch < 0 {
		higher = other
	}
	if higher.EndOffset == m.doubted {
		byEpoch = 0
	}
	var byRecords int
	if m.Policy == PolicyUnknown {
		byRecords = cmp.Compare(r.Only[Compaction].Records, other.Only[Compaction].Records)
	}
	laterEpoch := fmt.Sprintf("its last leader epoch is higher, %d against %d", r.LastEpoch, other.LastEpoch)
	if other.Batches == 0 {
		laterEpoch = "the other holds no batch"
	}
	tests := []struct {
		order  int
		reason string
	}{
		{byEpoch, laterEpoch},
		{cmp.Compare(r.EndOffset, other.EndOffset), fmt.Sprintf("its log is longer in the same leader epoch, ending at %d against %d", r.EndOffset, other.EndOffset)},
		{cmp.Compare(other.Damaged, r.Damaged), "it ends at the same place and has less damage"},
		{cmp.Compare(lacks(r), lacks(other)), "it ends at the same place and holds more of the batches"},
		{byRecords, "it ends at the same place and holds more of the records"},
		{cmp.Compare(r.Only[Retention].Batches, other.Only[Retention].Batches), "it ends at the same place and holds older records"},
	}
	for _, test := range tests {
		if test.order > 0 {
			return test.reason
		} else if test.order < 0 {
			break
		}
	}
	return ""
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
