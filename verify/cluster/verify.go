package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kafsck/format/kraft"
	"kafsck/verify"
)

// Report is the result of Verify.
type Report struct {
	Nodes []*Node
	// Unseen are the voters and the holders of replicas that were not given, or not with all their disks.
	Unseen []int32
	// Voters is nil where they are not known.
	Voters []int32
	// Metadata is the node whose copy of the metadata the verdict goes by, or nil.
	Metadata *Node
	// Partitions are in order of topic and number.
	Partitions []*Partition
	Findings   []*Finding
}

// Finding is one of verify's form, about the cluster.
type Finding struct {
	*verify.Finding
	// About is the partition, or nil.
	About *Partition
	// Nodes are those at fault.
	Nodes []int32
	// Offsets are those at stake, in order.
	Offsets []Range
}

// Count is the number of findings of a severity.
func (r *Report) Count(severity verify.Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// KRaft is false for a cluster under ZooKeeper.
func (r *Report) KRaft() bool {
	return slices.ContainsFunc(r.Nodes, func(n *Node) bool { return n.KRaft })
}

// Verify judges what a start of the nodes that [Gather] returned will bring, in any order.
// It replays only the copies of the metadata that could prevail.
func Verify(ctx context.Context, nodes []*Node) (*Report, error) {
	if len(nodes) == 0 {
		return nil, errors.New("no node is given")
	}
	report := &Report{Nodes: nodes, Metadata: BestMetadata(nodes)}
	image, err := imageOf(report.Metadata)
	if err != nil {
		return nil, err
	}
	members := newMembers(nodes, image)
	quorum := newQuorum(members, report.Metadata, image)
	table := newPartitionTable(members, image)
	found := &findings{}
	table.placeFolders(found, report.Metadata)
	if err := table.addRivalElections(found, quorum.rivals()); err != nil {
		return nil, err
	}
	report.Partitions, report.Voters = table.partitions, quorum.ids()
	report.Unseen = members.check(found, report.Voters, report.Partitions)
	if report.KRaft() {
		quorum.check(found)
	}
	for _, p := range report.Partitions {
		p.check(found, members)
	}
	report.Findings = found.all
	return report, ctx.Err()
}

func imageOf(n *Node) (*kraft.Image, error) {
	if n == nil {
		return nil, nil
	}
	image, err := n.Image()
	if image == nil && err == nil {
		err = fmt.Errorf("%s: the inventory lacks the metadata that it describes", n.source())
	}
	return image, err
}

type findings struct{ all []*Finding }

// add makes a finding with the severity, the outcome and the advice of its code's row.
func (f *findings) add(code verify.Code, path, format string, args ...any) *Finding {
	found := &Finding{Finding: verify.NewFinding(code, path, fmt.Sprintf(format, args...))}
	f.all = append(f.all, found)
	return found
}

// carryOver reports an error that verify found on a node.
func (f *findings) carryOver(fault Fault, node int32, about *Partition) {
	found := &Finding{About: about, Nodes: []int32{node}, Finding: &verify.Finding{
		Code: fault.Code, Severity: verify.Error, Path: fault.Path, Message: fmt.Sprintf("on node %d: %s", node, fault.Message), Fix: fault.Fix,
	}}
	found.Broker.Outcome, found.BrokerAfterCrash.Outcome = outcomeNamed(fault.Broker), outcomeNamed(fault.BrokerAfterCrash)
	f.all = append(f.all, found)
}

func (f *Finding) about(p *Partition, nodes ...int32) *Finding {
	f.About, f.Nodes = p, nodes
	return f
}

// costs names the offsets at stake. An inventory does not tell records from other offsets.
func (f *Finding) costs(lost offsets) *Finding {
	if f.Offsets = lost; len(lost) > 0 && f.Broker.Outcome == verify.LosesData {
		f.Broker.Loss = &verify.Loss{FromOffset: lost[0].From, Records: lost.count()}
		f.BrokerAfterCrash = f.Broker
	}
	return f
}

func (f *Finding) rate(severity verify.Severity, outcome verify.Outcome) *Finding {
	f.Severity, f.Broker, f.BrokerAfterCrash = severity, verify.Forecast{Outcome: outcome}, verify.Forecast{Outcome: outcome}
	return f
}

// harmless makes the finding a note.
func (f *Finding) harmless(outcome verify.Outcome) *Finding {
	f.Fix, f.Remedy = "Nothing is needed.", verify.RemedyNone
	return f.rate(verify.Note, outcome)
}
