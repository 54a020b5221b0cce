package dump

import (
	"errors"
	"fmt"
	"slices"

	"kafsck/dump/internal/render"
	"kafsck/format/logdir"
	"kafsck/format/state"
)

// stateFile is the kind of quorum-state and the text checkpoints, which go by their whole name.
const stateFile logdir.Kind = "state"

var (
	offsetCheckpoints = []string{logdir.RecoveryPointFile, logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile}

	epochEntries  = &render.Layout{Type: "epochEntry", Columns: []render.Column{{Name: "epoch"}, {Name: "startOffset"}}}
	offsetsLayout = &render.Layout{Type: "checkpointEntry", Label: "topic", Columns: []render.Column{{Name: "partition"}, {Name: "offset"}}}
)

func isStateFile(name string) bool {
	return name == logdir.EpochsFile || name == logdir.QuorumStateFile || slices.Contains(offsetCheckpoints, name)
}

// stateFile prints what still reads of a file that a broker would reject, and then says why.
func (d entryDump) stateFile() (err error) {
	code := codeBadCheckpoint
	switch d.file.stateName {
	case logdir.QuorumStateFile:
		code, err = codeBadQuorumState, d.quorumState()
	case logdir.EpochsFile:
		code, err = codeBadEpochCheckpoint, d.epochs()
	default:
		err = d.offsets()
	}
	if fault, malformed := errors.AsType[*state.Error](err); malformed {
		d.out.report(finding{Code: code, Severity: severityError, Message: fault.Error()})
		return nil
	}
	return err
}

func (d entryDump) epochs() error {
	checkpoint, err := logdir.ReadState(d.fsys, d.file.path, state.ReadEpochs)
	d.head(epochEntries)
	for _, e := range checkpoint.Entries {
		d.out.Entry(epochEntries, int64(e.Epoch), e.StartOffset)
	}
	return err
}

func (d entryDump) offsets() error {
	checkpoint, err := logdir.ReadState(d.fsys, d.file.path, state.ReadOffsets)
	d.head(offsetsLayout)
	for _, e := range checkpoint.Entries {
		d.out.LabelledEntry(offsetsLayout, e.Topic, int64(e.Partition), e.Offset)
	}
	return err
}

type quorumStateJSON struct {
	LeaderID         int32   `json:"leaderId"`
	LeaderEpoch      int32   `json:"leaderEpoch"`
	VotedID          int32   `json:"votedId"`
	VotedDirectoryID string  `json:"votedDirectoryId,omitempty"`
	Voters           []int32 `json:"voters,omitempty"`
}

func (d entryDump) quorumState() error {
	data, err := logdir.ReadHead(d.fsys, d.file.path)
	if err != nil {
		return err
	}
	q, err := state.ParseQuorumState(data)
	if err != nil {
		return err
	}
	line := fmt.Sprintf("leaderId: %d leaderEpoch: %d votedId: %d", q.LeaderID, q.LeaderEpoch, q.VotedID)
	if q.VotedDirectoryID != "" {
		line += " votedDirectoryId: " + q.VotedDirectoryID
	}
	if len(q.Voters) > 0 {
		line += fmt.Sprint(" voters: ", q.Voters)
	}
	d.out.Line(line)
	d.out.Object("quorumState", quorumStateJSON{q.LeaderID, q.LeaderEpoch, q.VotedID, q.VotedDirectoryID, q.Voters})
	return nil
}
