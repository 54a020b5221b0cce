// Package txn works out what became of the transactions that were open where a
// log has lost offsets. Without its marker, a transaction would take the outcome
// of its producer's next one, or hold read_committed consumers up for good.
package txn

import (
	"slices"

	"kafsck/format/batch"
	"kafsck/format/state"
)

// Log is what is left of a partition.
type Log struct {
	// FirstBase is the base of its first segment.
	FirstBase int64
	// Snapshots are the producer snapshots that still read, in order.
	Snapshots []Snapshot
	Aborts    *Aborts
	// EachBatch visits the good batches in order.
	EachBatch func(visit func(batch.Batch)) error
}

// Snapshot is the producers' state below an offset.
type Snapshot struct {
	Offset    int64
	Producers []state.Producer
}

// Range is lost offsets.
type Range struct {
	First, Last int64
	// SegmentBase names the segment that they were lost from, or after.
	SegmentBase int64
	// Flushed is set where no crash can have taken the last entries of that segment's .txnindex.
	Flushed bool
	// InSegment is set where the offsets were that segment's for certain, and its .txnindex was not built anew without them.
	InSegment bool
	// HeadersKnown is set where each lost batch still has its header. Producers are those whose data the headers show.
	HeadersKnown  bool
	Producers     []int64
	MayHoldMarker bool
	// TakesMarkers is false where no marker may be written.
	TakesMarkers bool

	// Partial is set by Decide.
	Partial []Partial

	markers []int64 // the offsets that Decide has given out
}

func (r *Range) covers(offset int64) bool { return offset >= r.First && offset <= r.Last }

func (r *Range) size() int64 { return r.Last - r.First + 1 }

func (r *Range) isFree(offset int64) bool {
	return r.covers(offset) && !slices.Contains(r.markers, offset)
}

func (r *Range) names(producer int64) bool { return slices.Contains(r.Producers, producer) }

// Partial is a committed transaction that consumers will get, or may get, only a part of.
type Partial struct {
	ProducerID, CommittedAt int64
	Certain                 bool
}

// Name names a transaction by its producer and the offset of its last batch before the damage.
type Name struct{ ProducerID, Offset int64 }

// AnyOffset stands for a Name's offset where its producer is enough.
const AnyOffset = -1

// Outcome is what became of a transaction.
type Outcome string

// The outcomes.
const (
	Commit Outcome = "commit"
	Abort  Outcome = "abort"
	Open   Outcome = "open"
)

// Answers are the outcomes that the operator gives.
type Answers struct {
	given map[Name]Outcome
	used  map[Name]bool
}

// NewAnswers keeps the map.
func NewAnswers(given map[Name]Outcome) *Answers { return &Answers{given, map[Name]bool{}} }

// Used reports whether an answer was about a transaction that Decide has met.
func (a *Answers) Used(name Name) bool { return a.used[name] }

// Decide gives a decision for each transaction that was open at a range which may have held its marker.
func Decide(log Log, ranges []*Range, answers *Answers) ([]*Decision, error) {
	unresolved, err := findUnresolved(log, ranges)
	if err != nil {
		return nil, err
	}
	decisions := make([]*Decision, len(unresolved))
	for i, u := range unresolved {
		decisions[i] = u.judge(log)
	}
	ruleOutByRoom(decisions)
	answers.apply(decisions)
	placeMarkers(decisions)
	for _, r := range ranges {
		if int64(len(r.markers)) == r.size() {
			r.Partial = nil // it held no records
		}
	}
	return decisions, nil
}
