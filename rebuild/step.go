package rebuild

import (
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
)

// Risk is something that a step needs consent for.
type Risk string

// The risks.
const (
	DataLoss     = Risk(plan.DataLoss)     // unreadable or missing records are given up
	BitFlip      = Risk(plan.BitFlip)      // one bit is corrected from the CRC, which other damage can pass for
	Divergence   = Risk(plan.Divergence)   // this replica would rejoin the others without the lost records
	Undelete     = Risk(plan.Undelete)     // deleted or compacted records may come back
	TopicID      = Risk(plan.TopicID)      // a folder gets an id that may be another topic's
	KeepDoubtful = Risk(plan.KeepDoubtful) // batches stay that may be another log's
	DropDoubtful = Risk(plan.DropDoubtful) // batches are cut that may be this log's own
)

// Action says what kind of change a step is.
type Action string

// The actions. docs/repair.md explains each.
const (
	ActionSettleLeftover = Action(plan.SettleLeftover)
	ActionMendHeader     = Action(plan.MendHeader)
	ActionDropDuplicate  = Action(plan.DropDuplicate)
	ActionExchangeBlocks = Action(plan.ExchangeBlocks)
	ActionRefill         = Action(plan.Refill)
	ActionAppendTail     = Action(plan.AppendTail)
	ActionFlipBit        = Action(plan.FlipBit)
	ActionTrim           = Action(plan.Trim)
	ActionCut            = Action(plan.Cut)
	ActionWriteMarker    = Action(plan.WriteMarker)
	ActionKeepOffsets    = Action(plan.KeepOffsets)
	ActionRebuildIndex   = Action(plan.RebuildIndex)
	ActionRewriteFile    = Action(plan.RewriteFile)
	ActionRemoveFile     = Action(plan.RemoveFile)
	ActionLeave          = Action(plan.Leave)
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
	// DiskBytes is the step's share of the plan's. For one that is not taken it is the size of the file to write anew.
	DiskBytes int64
}

// Transaction names a transaction by its producer and the offset of its last batch before the damage.
type Transaction struct {
	ProducerID int64 `json:"producerId"`
	// Offset may be AnyOffset where a partition has only one such transaction of the producer.
	Offset int64 `json:"offset"`
}

// AnyOffset stands for a Transaction's offset where its producer is enough to name it.
const AnyOffset = txn.AnyOffset

// Outcome is what became of a transaction.
type Outcome string

// The outcomes.
const (
	Commit = Outcome(txn.Commit)
	Abort  = Outcome(txn.Abort)
	Open   = Outcome(txn.Open) // it had not ended when the broker stopped, so it has lost no marker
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
	// Unused lists the transactions in Resolve that have lost no marker here.
	Unused []Transaction
}

// Changes reports whether any step is taken.
func (p *Plan) Changes() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.Taken })
}
