// Package plan holds a repair while it is planned: its steps, the consent that
// they have, and each partition as the steps so far will leave it.
package plan

import (
	"fmt"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/txn"
)

// Risk is something that a step needs consent for. Package rebuild explains each.
type Risk string

// The risks.
const (
	DataLoss     Risk = "data-loss"
	BitFlip      Risk = "bit-flip"
	Divergence   Risk = "divergence"
	Undelete     Risk = "undelete"
	TopicID      Risk = "topic-id"
	KeepDoubtful Risk = "keep-doubtful"
	DropDoubtful Risk = "drop-doubtful"
)

// Action says what kind of change a step is. Package rebuild explains each.
type Action string

// The actions.
const (
	SettleLeftover Action = "settle-leftover"
	MendHeader     Action = "mend-header"
	DropDuplicate  Action = "drop-duplicate"
	ExchangeBlocks Action = "exchange-blocks"
	Refill         Action = "refill"
	AppendTail     Action = "append-tail"
	FlipBit        Action = "flip-bit"
	Trim           Action = "trim"
	Cut            Action = "cut"
	WriteMarker    Action = "write-marker"
	KeepOffsets    Action = "keep-offsets"
	RebuildIndex   Action = "rebuild-index"
	RewriteFile    Action = "rewrite-file"
	RemoveFile     Action = "remove-file"
	Leave          Action = "leave"
)

// Step is rebuild.Step, which explains its fields.
type Step struct {
	Action     Action
	Path       string
	Partition  *logdir.Partition
	Message    string
	Notes      []string
	Taken      bool
	Needs      []Risk
	Unresolved []txn.Name
	Loss       *Loss
}

// Note adds something that the operator should know before consenting.
func (s *Step) Note(format string, args ...any) *Step {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
	return s
}

// Loss is rebuild.Loss, which explains its fields.
type Loss struct {
	FirstOffset, LastOffset         int64
	AfterTimestamp, BeforeTimestamp int64
	ResumeOffset                    int64
	Producers                       []int64
}

// AddProducer names a producer that loses records.
func (l *Loss) AddProducer(id int64) {
	if l != nil && !slices.Contains(l.Producers, id) {
		l.Producers = append(l.Producers, id)
	}
}

// Steps collects the steps for one partition, or for a directory's own files.
type Steps struct {
	All []*Step

	accepted  []Risk
	partition *logdir.Partition
}

// Accepts reports whether the operator has consented to all the risks.
func (s *Steps) Accepts(risks ...Risk) bool {
	return !slices.ContainsFunc(risks, func(risk Risk) bool { return !slices.Contains(s.accepted, risk) })
}

// Add adds a step that needs no consent. docs/repair.md must give the reason why
// it is right whatever other nodes hold.
func (s *Steps) Add(action Action, path, format string, args ...any) *Step {
	return s.AddRisky(action, path, nil, format, args...)
}

// AddRisky adds a step that is taken only if its risks are accepted.
func (s *Steps) AddRisky(action Action, path string, needs []Risk, format string, args ...any) *Step {
	step := &Step{Action: action, Path: path, Partition: s.partition, Message: fmt.Sprintf(format, args...), Needs: needs}
	step.Taken = action != Leave && s.Accepts(needs...)
	s.All = append(s.All, step)
	return step
}

// AnyTaken reports whether some step changes a file.
func (s *Steps) AnyTaken() bool {
	return slices.ContainsFunc(s.All, func(step *Step) bool { return step.Taken })
}
