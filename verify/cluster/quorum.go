package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
)

// quorum is the controllers that must agree on the metadata.
type quorum struct {
	*members
	// best has the metadata that reaches furthest, or is nil.
	best *Node
	// voters is empty where nothing names them. Those of a static quorum have no directory id.
	voters  []kraft.Voter
	dynamic bool
}

func newQuorum(m *members, best *Node, image *kraft.Image) *quorum {
	q := &quorum{members: m, best: best}
	if image != nil && image.KRaftVersion > 0 {
		q.voters, q.dynamic = image.Voters, true
		return q
	}
	ids := staticVoters(m.nodes, best)
	// Until a plan has started, a server.properties that names other voters is wrong, and the lost ones are not missed.
	if best != nil {
		if plan := best.planMark(); plan != nil && len(plan.Voters) > 0 && plan.Offset == best.metadataStanding().EndOffset {
			ids = plan.Voters
		}
	}
	for _, id := range ids {
		q.voters = append(q.voters, kraft.Voter{ID: id})
	}
	return q
}

// staticVoters prefers what the next start will read to what the last one remembered.
func staticVoters(nodes []*Node, best *Node) (ids []int32) {
	for _, n := range nodes {
		for voter := range strings.SplitSeq(n.Config["controller.quorum.voters"], ",") {
			number, _, _ := strings.Cut(voter, "@")
			if id, err := strconv.ParseInt(strings.TrimSpace(number), 10, 32); err == nil {
				ids = append(ids, int32(id))
			}
		}
		if ids != nil {
			return ids
		}
	}
	if best != nil {
		nodes = append([]*Node{best}, nodes...)
	}
	for _, n := range nodes {
		switch m := n.Metadata; {
		case m != nil && len(m.Voters) > 0:
			return m.Voters
		case m != nil && m.Replayed.Plan != nil:
			return m.Replayed.Plan.Voters
		}
	}
	return nil
}

func (q *quorum) ids() (ids []int32) {
	for _, voter := range q.voters {
		ids = append(ids, voter.ID)
	}
	slices.Sort(ids)
	return ids
}

func (q *quorum) majority() int { return len(q.voters)/2 + 1 }

// able returns the given nodes that can vote, and why each of the other given voters cannot.
func (q *quorum) able() (able []*Node, reasons []string) {
	for _, voter := range q.voters {
		n := q.byID[voter.ID]
		switch {
		case n == nil:
		case voter.DirectoryID != kraft.UUID{} && !slices.ContainsFunc(n.Disks, func(d *Disk) bool { return d.DirectoryID == voter.DirectoryID.String() }):
			reasons = append(reasons, fmt.Sprintf("node %d has no disk with its directory id as a voter, %s", n.ID, voter.DirectoryID))
		case n.refusesToStart():
			reasons = append(reasons, fmt.Sprintf("node %d will not start", n.ID))
		default:
			able = append(able, n)
		}
	}
	return able, reasons
}

func (n *Node) refusesToStart() bool {
	refuses := func(f Fault) bool { return outcomeNamed(f.Broker) == verify.RefusesStart }
	return slices.ContainsFunc(n.Disks, func(d *Disk) bool {
		return slices.ContainsFunc(d.Errors, refuses) || slices.ContainsFunc(d.Replicas, func(r *Replica) bool { return slices.ContainsFunc(r.Errors, refuses) })
	})
}

// winners are the voters whose log is no worse than those of a majority, so that they could be elected.
func (q *quorum) winners() (winners []*Node) {
	able, _ := q.able()
	for _, n := range able {
		supporters := slices.DeleteFunc(slices.Clone(able), func(other *Node) bool { return other.metadataStanding().Compare(n.metadataStanding()) > 0 })
		if len(supporters) >= q.majority() {
			winners = append(winners, n)
		}
	}
	return winners
}

// rivals has one winner for each other state of the metadata than the best.
func (q *quorum) rivals() (rivals []*Node) {
	for _, n := range q.winners() {
		same := func(other *Node) bool { return other.metadataStanding() == n.metadataStanding() }
		if n.metadataStanding().EndOffset > 0 && !same(q.best) && !slices.ContainsFunc(rivals, same) {
			rivals = append(rivals, n)
		}
	}
	return rivals
}

func (q *quorum) check(found *findings) {
	q.checkPlan(found)
	q.checkMajority(found)
	if q.best == nil {
		q.reportNoMetadata(found)
		return
	}
	q.checkLogSurvives(found)
	logs := &Partition{Topic: logdir.MetadataTopic, Best: q.best.metadataReplica()}
	for _, n := range q.nodes {
		if log := n.metadataReplica(); log != nil {
			logs.Replicas = append(logs.Replicas, log)
		}
	}
	for _, n := range q.nodes {
		q.checkCopy(found, n)
	}
	if logs.Best != nil {
		c := logs.compare(found)
		for _, log := range logs.Replicas {
			q.checkHistory(c, log)
			c.checkDamage(log)
		}
	}
}

func (q *quorum) checkMajority(found *findings) {
	able, reasons := q.able()
	if len(q.voters) == 0 || len(able) >= q.majority() {
		return
	}
	unseen := slices.DeleteFunc(q.ids(), func(id int32) bool { return q.byID[id] != nil })
	f := found.add(verify.NoQuorum, q.nodes[0].source(), "the quorum cannot form: it needs %d of %s, and %d can vote", q.majority(), text.Count(len(q.voters), "voter"), len(able))
	if len(able)+len(unseen) >= q.majority() {
		f.Severity, f.Message = verify.Warning, f.Message+" without unseen "+nodesNamed(unseen)
	}
	for _, reason := range reasons {
		f.Message += "; " + reason
	}
	if slices.ContainsFunc(q.ids(), func(id int32) bool { return q.byID[id] != nil && q.byID[id].refusesToStart() }) {
		f.Fix = "First mend the errors that keep those voters from starting, and verify again."
	}
}

// reportNoMetadata leaves a cluster alone that was only formatted.
func (q *quorum) reportNoMetadata(found *findings) {
	used := func(d *Disk) bool {
		return slices.ContainsFunc(d.Replicas, func(r *Replica) bool { return !r.isMetadata() })
	}
	if slices.ContainsFunc(q.nodes, func(n *Node) bool { return slices.ContainsFunc(n.Disks, used) }) {
		found.add(verify.MetadataLost, q.nodes[0].source(), "no node that was given has a metadata log; unless a controller has one, the cluster starts as a new one and every partition becomes a stray").
			rate(verify.Error, verify.LosesData).Fix = "Start no node. Give the controllers too, or if they have none, use 'kafsck cluster plan --accept metadata-loss'."
	}
	for _, n := range q.nodes {
		if log := n.metadataReplica(); log != nil {
			for _, fault := range log.Errors {
				found.carryOver(fault, n.ID, nil)
			}
		}
	}
}

// checkLogSurvives finds a cluster that would go back to a snapshot.
func (q *quorum) checkLogSurvives(found *findings) {
	standing := q.best.metadataStanding()
	if slices.ContainsFunc(q.nodes, func(n *Node) bool { return n.metadataStanding() == standing && !n.Metadata.LogLost }) {
		return
	}
	found.add(verify.MetadataLost, q.best.metadataPath(), "node %d has the furthest metadata of those given, but only a snapshot: the changes to topics, leaders and settings after offset %d are lost",
		q.best.ID, standing.EndOffset-1).about(nil, q.best.ID).rate(verify.Error, verify.LosesData).Fix = "Start no node. 'kafsck cluster plan' brings the snapshot up to date with the folders."
}

// checkCopy reports a node without metadata, and a broker whose copy no voter can match.
func (q *quorum) checkCopy(found *findings, n *Node) {
	voter, empty := slices.Contains(q.ids(), n.ID), n.metadataStanding().EndOffset == 0
	switch {
	case empty && slices.Contains(q.winners(), n):
		found.add(verify.MetadataLost, n.metadataPath(), "voter %d has no metadata log, nor have enough others to outvote it: it could start the cluster as a new one, and every partition would become a stray", n.ID).
			about(nil, n.ID).rate(verify.Error, verify.LosesData).Fix = "Start no node. 'kafsck cluster plan' gives every node the best metadata."
	case empty && n.KRaft:
		f := found.add(verify.MetadataDiffers, n.metadataPath(), "node %d has no metadata log, or its disk was not given; it will copy the quorum's", n.ID).about(nil, n.ID).harmless(verify.Heals)
		if voter {
			f.Severity, f.Fix = verify.Warning, "Start it last, so that its vote cannot elect a voter that is behind."
		}
	case n == q.best && !voter && q.isAheadOfAllVoters(n):
		f := found.add(verify.MetadataDiffers, n.metadataPath(), "the metadata log of node %d reaches offset %d, further than that of any voter", n.ID, n.metadataStanding().EndOffset-1).about(nil, n.ID)
		f.rate(verify.Warning, verify.Heals)
	}
}

func (q *quorum) isAheadOfAllVoters(n *Node) bool {
	return len(q.voters) > 0 && !slices.ContainsFunc(q.ids(), func(id int32) bool {
		return q.byID[id] == nil || q.byID[id].Running || q.byID[id].metadataStanding().Compare(n.metadataStanding()) >= 0
	})
}

// checkHistory accepts a fork that is only the uncommitted tail of an earlier leader.
func (q *quorum) checkHistory(c *comparison, log *Replica) {
	parted, n := c.forks[log], log.Disk.Node
	if parted.offset == noFork {
		return
	}
	f := c.found.add(verify.MetadataDiffers, log.Path(), "the metadata logs of nodes %d and %d differ from offset %d on", n.ID, q.best.ID, parted.offset).about(nil, n.ID)
	sharers := slices.DeleteFunc(slices.Clone(c.Replicas), func(other *Replica) bool {
		return c.forks[other].offset != parted.offset || !slices.Contains(q.ids(), other.node())
	})
	if !parted.content.isEmpty() {
		f.rate(verify.Error, verify.ServesWrong).Message = fmt.Sprintf("the metadata logs of nodes %d and %d differ within %s under the same epoch, which Kafka never notices", n.ID, q.best.ID, offsets{parted.content})
	} else if len(sharers) < q.majority() {
		f.harmless(verify.Heals).Message += fmt.Sprintf("; node %d will give up its tail, which no majority holds", n.ID)
	}
}

// checkPlan finds the nodes that the latest recovery plan has not reached.
func (q *quorum) checkPlan(found *findings) {
	var plan *kraft.PlanMark
	for _, n := range q.nodes {
		if mark := n.planMark(); mark != nil && (plan == nil || mark.Epoch > plan.Epoch) {
			plan = mark
		}
	}
	if plan == nil {
		return
	}
	for _, n := range q.nodes {
		mark, standing := n.planMark(), n.metadataStanding()
		started := standing.LastEpoch >= plan.Epoch && standing.EndOffset > plan.Offset
		switch listed := slices.Contains(plan.Nodes, n.ID); {
		case mark != nil && mark.Epoch == plan.Epoch && mark.ID != plan.ID:
			found.add(verify.PlanIncomplete, n.source(), "node %d has received recovery plan %s, and others %s: do not start the cluster", n.ID, mark.ID, plan.ID).
				about(nil, n.ID).Fix = "Take one plan back with 'kafsck undo', and apply the other."
		case started:
		case mark != nil && mark.ID == plan.ID && standing.EndOffset >= plan.Offset:
			q.checkPlannedVoters(found, n, plan)
		case listed:
			found.add(verify.PlanIncomplete, n.source(), "node %d has not received recovery plan %s, which others have: do not start the cluster", n.ID, plan.ID).about(nil, n.ID)
		case standing.EndOffset > 0:
			found.add(verify.PlanIncomplete, n.source(), "recovery plan %s took node %d for lost, and it has the metadata from before: do not start it", plan.ID, n.ID).
				about(nil, n.ID).Fix = "Keep its disks aside, and format the node anew."
		}
	}
}

// checkPlannedVoters finds a server.properties that does not have the plan's static quorum.
func (q *quorum) checkPlannedVoters(found *findings, n *Node, plan *kraft.PlanMark) {
	switch named := slices.Sorted(slices.Values(staticVoters([]*Node{n}, nil))); {
	case q.dynamic:
	case strings.Contains(n.Config["process.roles"], "controller") && n.Config["controller.quorum.voters"] == "" && n.Config["controller.quorum.bootstrap.servers"] != "":
		found.add(verify.PlanIncomplete, n.source(), "recovery plan %s is for a static quorum, but node %d has no controller.quorum.voters: do not start the cluster", plan.ID, n.ID).
			about(nil, n.ID).Fix = "Take the plan back with 'kafsck undo', collect every node with --config, and plan again."
	case len(plan.Voters) > 0 && !slices.Equal(named, plan.Voters):
		found.add(verify.PlanIncomplete, n.source(), "node %d has recovery plan %s, but its controller.quorum.voters names %s, not %s: do not start the cluster", n.ID, plan.ID, nodesNamed(named), nodesNamed(plan.Voters)).
			about(nil, n.ID).Fix = "Put the lines that the plan printed into server.properties, and collect again."
	}
}

func (n *Node) planMark() *kraft.PlanMark {
	if n.Metadata == nil {
		return nil
	}
	return n.Metadata.Replayed.Plan
}
