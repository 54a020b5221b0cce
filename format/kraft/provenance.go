package kraft

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
)

// Provenance says how far a node's copy of the metadata reaches, and what its [Image] lacks.
type Provenance struct {
	// EndOffset follows the last record replayed. Epoch and Timestamp are those of its batch.
	EndOffset int64 `json:"endOffset"`
	Epoch     int32 `json:"epoch"`
	Timestamp int64 `json:"timestamp"`
	// Snapshot names the file that the replay began with, if any.
	Snapshot string `json:"snapshot,omitempty"`
	// Complete is as for [View.Complete].
	Complete bool `json:"complete"`
	// OpenTransaction is set where the records of an unfinished metadata transaction were left out.
	OpenTransaction bool `json:"openTransaction,omitempty"`
	// LastVoters are those that the last leader in the log announced. Nothing else in it names a static quorum's.
	LastVoters []int32 `json:"lastVoters,omitempty"`
	// Faults are records that contradict earlier ones, so that Kafka's own replay throws.
	Faults []Problem `json:"faults,omitempty"`
	// Skipped are records that the image lacks, wholly or in part: malformed ones, or those of a later release.
	Skipped []Problem `json:"skipped,omitempty"`
	// Plan is the last recovery plan that the node received, if any.
	Plan *PlanMark `json:"plan,omitempty"`
}

// Problem describes the first record of a type that had a problem, and counts them all.
type Problem struct {
	// Offset is in the snapshot where InSnapshot is set, and else in the log.
	Offset     int64 `json:"offset"`
	InSnapshot bool  `json:"inSnapshot,omitempty"`
	// Type is as in "TopicRecord", or empty for a type that is not known.
	Type  string `json:"recordType"`
	Cause string `json:"cause"`
	Count int    `json:"count"`
}

// String names the record, its place and the cause.
func (p Problem) String() string {
	place := fmt.Sprintf("at offset %d", p.Offset)
	if p.InSnapshot {
		place += " of the snapshot"
	}
	if p.Count > 1 {
		place += fmt.Sprintf(" (and %d more)", p.Count-1)
	}
	return fmt.Sprintf("the %s %s: %s", cmp.Or(p.Type, "record"), place, p.Cause)
}

func addProblem(problems []Problem, p Problem) []Problem {
	i := slices.IndexFunc(problems, func(earlier Problem) bool { return earlier.Type == p.Type })
	if i < 0 {
		i, problems = len(problems), append(problems, p)
	}
	problems[i].Count++
	return problems
}

// PlanMarkFile is where a recovery plan leaves its [PlanMark], in the metadata log's folder. Kafka ignores it.
const PlanMarkFile = ".kafsck-plan"

// PlanMark tells which recovery plan a node received. Its file is one JSON object.
type PlanMark struct {
	ID string `json:"id"`
	// Offset and Epoch are those of the plan's snapshot.
	Offset int64 `json:"offset"`
	Epoch  int32 `json:"epoch"`
	// Nodes must all receive the plan before any starts. Voters are those that form the quorum then.
	Nodes  []int32 `json:"nodes"`
	Voters []int32 `json:"voters"`
}

// ReadPlanMark reads the mark in a metadata log's folder. It takes a malformed
// one for none, so that the node counts as one that still needs the plan.
func ReadPlanMark(fsys logdir.FS, folder string) (*PlanMark, error) {
	data, err := logdir.ReadFile(fsys, filepath.Join(folder, PlanMarkFile))
	var mark PlanMark
	if json.Unmarshal(data, &mark) != nil || mark.ID == "" {
		return nil, err
	}
	return &mark, err
}
