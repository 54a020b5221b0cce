package rebuild

import (
	"slices"

	"kafsck/format/logdir"
)

// Risk is something that a step needs consent for.
type Risk string

// The risks.
const (
	DataLoss   Risk = "data-loss"  // unreadable records are cut out
	BitFlip    Risk = "bit-flip"   // one bit is corrected from the CRC, which other damage can pass for
	Divergence Risk = "divergence" // this replica would rejoin the others without the lost records
	Undelete   Risk = "undelete"   // a lost log start is reset, so deleted records may come back
)

// Action says what kind of change a step is.
type Action string

// The actions. docs/repair.md explains each.
const (
	settleLeftover Action = "settle-leftover"
	mendHeader     Action = "mend-header"
	dropDuplicate  Action = "drop-duplicate"
	refill         Action = "refill"
	flipBit        Action = "flip-bit"
	trim           Action = "trim"
	cut            Action = "cut"
	writeMarker    Action = "write-marker"
	keepOffsets    Action = "keep-offsets"
	rebuildIndex   Action = "rebuild-index"
	rewriteFile    Action = "rewrite-file"
	removeFile     Action = "remove-file"
	leave          Action = "leave"
)

// Step is one change of a plan, or one piece of damage that it cannot mend.
type Step struct {
	Action    Action
	Path      string
	Dir       *logdir.Dir
	Partition *logdir.Partition // nil for the directory's own files
	Message   string
	// Notes are what the operator should know before consenting.
	Notes []string
	// Taken is set if the step is carried out: it has the consent that it needs.
	Taken bool
	Needs []Risk
	// Unresolved lists the transactions whose outcome the step must be told.
	Unresolved []Transaction
	Loss       *Loss
	// DiskBytes is the space that the step takes while it runs, its part of the undo file included.
	DiskBytes int64
}

// Transaction names a transaction by its producer and the offset of its last batch before the damage.
type Transaction struct {
	ProducerID int64 `json:"producerId"`
	// Offset may be AnyOffset where a partition has only one such transaction of the producer.
	Offset int64 `json:"offset"`
}

// AnyOffset stands for a Transaction's offset where its producer is enough to name it.
const AnyOffset = -1

// Outcome is what became of a transaction.
type Outcome string

// The outcomes.
const (
	Commit Outcome = "commit"
	Abort  Outcome = "abort"
	Open   Outcome = "open" // it had not ended when the broker stopped, so it has lost no marker
)

// Loss is what a cut gives up. Times are -1 where no good batch is on that side.
type Loss struct {
	FirstOffset int64 `json:"firstOffset"`
	LastOffset  int64 `json:"lastOffset"`
	// The lost records were written between these two good ones.
	AfterTimestamp  int64 `json:"afterTimestamp"`
	BeforeTimestamp int64 `json:"beforeTimestamp"`
	// ResumeOffset is the next that consumers get.
	ResumeOffset int64 `json:"resumeOffset"`
	// Producers are those known to lose records.
	Producers []int64 `json:"producerIds"`
}

// Plan is what a repair would do.
type Plan struct {
	Steps []*Step
	// DiskBytes is the space that the taken steps need, and UndoBytes the undo file's share of it.
	DiskBytes, UndoBytes int64
}

// Changes reports whether any step is taken.
func (p *Plan) Changes() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.Taken })
}
