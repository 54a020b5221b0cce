package startup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/verify/internal/forecast"
)

const (
	badQuorumState Code = "bad-quorum-state"
	notAVoter      Code = "not-a-voter"
)

func dynamicVoters(n *broker.Node) []kraft.Voter {
	view, _ := n.Metadata() // the log's own check reports what it lacks
	if view.Image() == nil {
		return nil
	}
	return view.Image().Voters
}

// voters lists the quorum's node ids, or nil where nothing that was read names them.
func voters(n *broker.Node) (ids []int32) {
	for _, voter := range dynamicVoters(n) {
		ids = append(ids, voter.ID)
	}
	if ids != nil {
		return ids
	}
	for _, voter := range settingList(n, "controller.quorum.voters") {
		before, _, _ := strings.Cut(voter, "@")
		if id, err := strconv.ParseInt(before, 10, 32); err == nil {
			ids = append(ids, int32(id))
		}
	}
	if log := n.MetadataLog(); ids == nil && log != nil {
		stored, _ := readQuorumState(log) // CheckMetadataLog reports why
		return stored.Voters
	}
	return ids
}

// SoleVoter reports a node whose metadata log is known to be the cluster's only true one.
func SoleVoter(n *broker.Node) bool { return slices.Equal(voters(n), []int32{NodeID(n)}) }

func readQuorumState(log *logdir.Partition) (state.QuorumState, error) {
	data, err := logdir.ReadHead(log.Dir.FS, filepath.Join(log.Path, logdir.QuorumStateFile))
	if err != nil {
		return state.QuorumState{}, err
	}
	return state.ParseQuorumState(data)
}

func (f *Faults) checkQuorumState(log *logdir.Partition) {
	if _, err := readQuorumState(log); !errors.Is(err, fs.ErrNotExist) {
		f.rejected(badQuorumState, log.Dir, filepath.Join(log.Path, logdir.QuorumStateFile), err)
	}
}

// checkVoter finds a voter that was formatted again. A dynamic quorum knows each by its directory id.
func (f *Faults) checkVoter(d *broker.Dir) {
	if d.Identity == nil || d.Metadata() == nil {
		return
	}
	all := dynamicVoters(d.Node)
	at := slices.IndexFunc(all, func(v kraft.Voter) bool { return v.ID == d.Identity.NodeID })
	if at < 0 || all[at].DirectoryID.String() == d.Identity.DirectoryID || all[at].DirectoryID == (kraft.UUID{}) {
		return
	}
	fault := f.add(notAVoter, d.Dir, d.File(logdir.MetaFile), "the quorum knows node %d by directory.id %s, which this file does not have, so the node cannot vote",
		d.Identity.NodeID, all[at].DirectoryID)
	fault.Traits = forecast.NoQuorum.If(len(all)-1 <= len(all)/2)
	fault.Advice = fmt.Sprintf("If the metadata log here is the one that the node had, write directory.id=%s into the file. "+
		"After a lost disk, remove the controller and add it again with kafka-metadata-quorum.sh.", all[at].DirectoryID)
}
