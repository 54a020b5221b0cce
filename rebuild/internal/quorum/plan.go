// Package quorum brings a stopped KRaft cluster back. A plan is one new metadata
// snapshot, in which each partition is led by its best replica, and the few
// changes that each node needs to start from it.
package quorum

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"kafsck/format/kraft"
	"kafsck/verify/cluster"
)

// Consent is a word of --accept.
type Consent string

// The consents.
const (
	DataLoss     Consent = "data-loss"     // records of lost nodes, disks or forks are given up
	MetadataLoss Consent = "metadata-loss" // topics are rebuilt from their folders
	Damage       Consent = "damage"        // a replica leads although a repair would save records
)

// Options is what only the operator knows.
type Options struct {
	LostNodes []int32
	// LostDisks and KeepTopics hold directory ids and topic ids.
	LostDisks, KeepTopics []kraft.UUID
	Accept                []Consent
	// Release is Kafka's, as one of [Releases]. It is needed only where no metadata is left.
	Release string
	// Voters replaces the old quorum's survivors. A voter without endpoints keeps its own.
	Voters []kraft.Voter
}

func (o *Options) accepts(c Consent) bool { return slices.Contains(o.Accept, c) }

// Plan is a recovery: the file that carries it out, and what it means.
type Plan struct {
	*File
	// Source says where the metadata comes from.
	Source  string
	Leaders []Leader
	Notes   []Note
	// Settings must be made before the start, and Steps taken after it.
	Settings []Setting
	Steps    []string
	// Needs are the consents that were not given. The plan must not be stored unless it is empty.
	Needs []Consent
}

// Leader is the one replica that a partition will wait for.
type Leader struct {
	Topic     string
	Partition int32
	Node      int32
	Replicas  []int32
	EndOffset int64
}

// Setting is a line for the server.properties of some nodes.
type Setting struct {
	Nodes []int32
	Line  string
}

// Note is something that the plan loses, changes or assumes. Partition is -1 unless it is about one.
type Note struct {
	Kind      NoteKind
	Topic     string
	Partition int32
	Message   string
}

// NoteKind groups notes.
type NoteKind string

// The kinds of note.
const (
	RepairFirst NoteKind = "repair-first"
	Lost        NoteKind = "lost"
	MaybeLost   NoteKind = "maybe-lost"
	Changed     NoteKind = "changed"
	Assumed     NoteKind = "assumed"
)

// The new numbers stand this far above all that were seen, since lost nodes,
// lost tails and clients may hold higher ones.
const (
	offsetMargin     = 1_000_000
	epochMargin      = 1000
	producerIDMargin = 1_000_000
)

// remarks gathers what the parts of a plan have to say.
type remarks struct {
	notes []Note
	needs []Consent
	// These call for a step after the start.
	addedTopics, forbadeUnclean, endedReassignment bool
	assumedRelease                                 string
}

func (r *remarks) note(kind NoteKind, format string, args ...any) {
	r.noteOn(partitionKey{number: -1}, kind, format, args...)
}

func (r *remarks) noteOn(p partitionKey, kind NoteKind, format string, args ...any) {
	r.notes = append(r.notes, Note{kind, p.topic, p.number, fmt.Sprintf(format, args...)})
}

func (r *remarks) need(c Consent) {
	if !slices.Contains(r.needs, c) {
		r.needs = append(r.needs, c)
	}
}

// Make plans the recovery of a cluster from all of its nodes that are left. Its error is a refusal.
func Make(nodes []*cluster.Node, options Options) (*Plan, error) {
	if err := checkNodes(nodes, &options); err != nil {
		return nil, err
	}
	said := &remarks{}
	from, err := chooseSource(nodes, &options, said)
	if err != nil {
		return nil, err
	}
	m := newMembers(nodes, from, &options)
	if err := m.checkAllSeen(from, said); err != nil {
		return nil, err
	}
	plan := &Plan{Source: from.description}
	voters, err := seatVoters(m, from.image, &options, said)
	if err != nil {
		return nil, err
	}
	disks := newDiskSteps(nodes, said)
	topics, err := settleTopics(nodes, from, &options, said)
	if err != nil {
		return nil, err
	}
	if plan.Leaders, err = electLeaders(topics, from.image, m, disks, said); err != nil {
		return nil, err
	}
	forbidUncleanElections(from.image, nodes, said)
	if plan.File, err = newFile(nodes, from, voters.ids, disks.finish()); err != nil {
		return nil, err
	}
	plan.Settings, plan.Steps, plan.Notes = voters.settings, stepsAfterStart(m, voters, said), said.notes
	plan.Needs = slices.DeleteFunc(said.needs, options.accepts)
	return plan, nil
}

// newFile leaves out the registrations, since every node registers again when it starts.
func newFile(nodes []*cluster.Node, from *source, voters []int32, steps []NodeSteps) (*File, error) {
	offset, epoch, producerID := highestNumbers(nodes)
	if offset > math.MaxInt64/2 || epoch > math.MaxInt32/2 {
		return nil, errors.New("a metadata log holds an offset or an epoch that no cluster reaches, so it is damaged: run 'kafsck verify' on each node")
	}
	clear(from.image.Brokers)
	clear(from.image.Controllers)
	from.image.NextProducerID = max(from.image.NextProducerID, producerID+1) + producerIDMargin

	f := &File{ClusterID: nodes[0].ClusterID, Offset: offset + offsetMargin, Epoch: epoch + epochMargin, Voters: voters, Nodes: steps}
	var snapshot bytes.Buffer
	if err := from.image.WriteSnapshot(&snapshot, f.Epoch, from.Timestamp); err != nil {
		return nil, err
	}
	f.snapshot = snapshot.Bytes()
	return f, f.seal()
}

func highestNumbers(nodes []*cluster.Node) (offset int64, epoch int32, producerID int64) {
	for _, n := range nodes {
		if n.Metadata != nil {
			offset, epoch = max(offset, n.Metadata.HighestOffset), max(epoch, n.Metadata.HighestEpoch)
		}
		for r := range foldersOf(n) {
			if r.HighestProducerID < math.MaxInt64/2 { // a client may make up any id, and no broker will reach that one
				producerID = max(producerID, r.HighestProducerID)
			}
		}
	}
	return offset, epoch, producerID
}
