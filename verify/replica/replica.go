// Package replica compares replicas of a partition, batch by batch. Each
// may be a folder, or the listing that dump-log made of one on another machine.
package replica

import (
	"context"
)

// Source is one side of a comparison. It can be used once.
type Source interface {
	// read sends the replica's facts, and then its log in order.
	read(ctx context.Context, out *sender) error
}

// Policy says whether the cleaner may have removed records.
type Policy uint8

// The policies. Where the two sides disagree, the greater holds.
const (
	PolicyUnknown Policy = iota
	NotCompacted
	Compacted
)

// Replica is what one side holds. Offsets and epochs are -1 where there is none.
type Replica struct {
	Path string
	// Listing names the listing that it was read from, or is "" for a folder.
	Listing   string
	Topic     string // "" where the folder is not named like a partition
	Partition int32
	TopicID   string
	// EndOffset follows the last good batch.
	StartOffset, EndOffset, HighWatermark int64
	LastEpoch                             int32
	Batches                               int64

	// Damage has the first 1,000 stretches of bad bytes, and Damaged counts them all.
	Damage  []Damage
	Damaged int
	// Only is what the other side lacks, by the reason for that.
	Only [reasons]Surplus

	policy Policy
	// believedEpoch, where the node's view has judged it, takes the place of the last batch's epoch.
	believedEpoch *int32
}

// maxDamage bounds the memory for a replica that is damaged throughout.
const maxDamage = 1000

// Damage is a stretch of bad bytes. Its offsets are -1 where no good batch is on that side.
type Damage struct {
	// Code is the finding code of its first fault.
	Code                           string
	Path                           string
	Position, Length               int64
	LastGoodOffset, NextGoodOffset int64
}

// Reason says why a replica lacks what the other holds.
type Reason uint8

// The reasons.
const (
	Lag        Reason = iota // they lie past its end
	Retention                // they lie before its start
	Compaction               // the cleaner removed them, or may have
	Loss                     // its copy is damaged
	Conflict                 // it has other records there, or a hole that nothing explains
	reasons
)

// Surplus is what one side alone holds, for one Reason. Transaction markers
// are not among its records.
type Surplus struct {
	Batches, Records        int64
	FirstOffset, LastOffset int64
}

// OnlyRecords is how many records the other side lacks, for any reason.
func (r *Replica) OnlyRecords() (records int64) {
	for _, s := range r.Only {
		records += s.Records
	}
	return records
}

// Difference is the way in which replicas diverge.
type Difference string

// The differences.
const (
	OtherContent Difference = "content" // other records at the same offset
	OtherEpoch   Difference = "epoch"   // other leaders wrote the offset
	MissingInA   Difference = "missing-in-a"
	MissingInB   Difference = "missing-in-b"
)

// Divergence is the first place where the replicas provably part.
type Divergence struct {
	Offset     int64
	Difference Difference
	// Each epoch is that of the side's batch at the offset, or else of a neighbour.
	EpochA, EpochB int32
}

// Report is the result of Compare.
type Report struct {
	A, B   *Replica
	Policy Policy
	// Unrelated, unless empty, says why the two are not replicas of one partition.
	Unrelated  string
	Divergence *Divergence
	// Common counts the batches that both hold, if only in part.
	Common int64
	// RewrittenMarkers end a transaction alike on both sides, but in other bytes, as after a repair.
	RewrittenMarkers int64
	// Leader is the better one to lead, or nil where neither is. LeaderReason says why.
	Leader       *Replica
	LeaderReason string
}

// Compare reads both sides at once, in constant memory. Damage is part of the
// report. An error means that a side could not be read to its end.
func Compare(ctx context.Context, a, b Source) (*Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m := merge{a: startSide(ctx, cancel, a), b: startSide(ctx, cancel, b)}
	m.a.advance()
	m.b.advance()
	m.Report = &Report{A: &m.a.Replica, B: &m.b.Replica, Policy: max(m.a.policy, m.b.policy)}
	m.run()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	for _, r := range [...]*Replica{m.A, m.B} {
		if r.believedEpoch != nil {
			r.LastEpoch = *r.believedEpoch
		}
	}
	if m.Unrelated = unrelated(m.A, m.B); m.Unrelated != "" {
		m.Divergence, m.A.Only, m.B.Only = nil, [reasons]Surplus{}, [reasons]Surplus{}
	}
	m.chooseLeader()
	return m.Report, nil
}

// unrelated trusts a folder's name only where its directory's checkpoint knows
// it, since a copy can have any name.
func unrelated(a, b *Replica) string {
	named := a.HighWatermark >= 0 && b.HighWatermark >= 0
	switch {
	case a.TopicID != "" && b.TopicID != "" && a.TopicID != b.TopicID:
		return "their topic ids differ, " + a.TopicID + " and " + b.TopicID
	case named && a.Topic != b.Topic:
		return "their topics differ, " + a.Topic + " and " + b.Topic
	case named && a.Partition != b.Partition:
		return "they are different partitions of " + a.Topic
	}
	return ""
}
