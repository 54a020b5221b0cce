package plan

import (
	"slices"

	"kafsck/format/logdir"
)

// Unsettled is damage to the log that stays. A later repair needs what the other files say of it.
type Unsettled struct {
	// FromBase is the base of the segment that it lies in, and LastOffset the last offset that it has lost.
	FromBase, LastOffset int64
	// KeepsIndexes is set where the old indexes are what shows the loss.
	KeepsIndexes bool
	AtLogEnd     bool
}

// LeaveUnsettled records damage that stays.
func (p *Partition) LeaveUnsettled(damage Unsettled) { p.unsettled = append(p.unsettled, damage) }

// AnyUnsettled reports whether some damage to the log stays.
func (p *Partition) AnyUnsettled() bool { return len(p.unsettled) > 0 }

// AwaitsLostEnd reports that the state files must go on naming the offsets that the log's end has lost.
func (p *Partition) AwaitsLostEnd() bool {
	return slices.ContainsFunc(p.unsettled, func(u Unsettled) bool { return u.AtLogEnd })
}

// IsEvidence reports an index that must stay as it is: the only sign of a loss,
// or a .txnindex that would be built without a lost marker. One that is unsound
// beside bad bytes is built all the same, and marked as a guess.
func (p *Partition) IsEvidence(index logdir.Name, unsound bool) bool {
	return slices.ContainsFunc(p.unsettled, func(u Unsettled) bool {
		switch {
		case index.Offset < u.FromBase:
			return false
		case index.Kind == logdir.TxnIndex:
			return u.KeepsIndexes || !unsound
		}
		return u.KeepsIndexes && (index.Offset <= u.LastOffset || u.AtLogEnd)
	})
}
