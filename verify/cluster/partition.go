package cluster

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/verify"
)

// Partition is one partition across all nodes.
type Partition struct {
	Topic   string
	Number  int32
	TopicID string
	// Assigned has the nodes that should hold a replica, and Electable those that Kafka could make the leader.
	// Both are nil without metadata.
	Assigned, Electable []int32
	// Replicas are the folders that the nodes will serve, in order of node. Best is nil where there is none.
	Replicas []*Replica
	Best     *Replica

	neverCompacted, uncleanElection bool
}

func (p *Partition) addElectable(nodes []int32) {
	p.Electable = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Electable, nodes))))
}

func (p *Partition) replicaOn(node int32) *Replica {
	if at := slices.IndexFunc(p.Replicas, func(r *Replica) bool { return r.node() == node }); at >= 0 {
		return p.Replicas[at]
	}
	return nil
}

// comparison is what a partition's replicas hold between them.
type comparison struct {
	*Partition
	found *findings
	// forks has, for each replica, where it parts from the best one.
	forks map[*Replica]fork
	// held is the offsets of the best replica's history that any replica has.
	held offsets
	// committed is the highest checkpointed high watermark, and start the highest log start.
	committed, start int64
	gapsFrom         int64
	// unseen are the holders of replicas that were not looked at.
	unseen []int32
}

func (p *Partition) check(found *findings, m *members) {
	c := p.compare(found)
	for _, id := range p.Assigned {
		if p.replicaOn(id) == nil && !m.seen(id) {
			c.unseen = append(c.unseen, id)
		} else if p.replicaOn(id) == nil && !m.byID[id].Running {
			c.reportMissing(m.byID[id])
		}
	}
	for _, r := range p.Replicas {
		c.checkFork(r)
		c.checkDamage(r)
	}
	if p.Best != nil {
		c.checkLostOffsets()
		c.checkElection(m)
	}
}

func (p *Partition) compare(found *findings) *comparison {
	c := &comparison{Partition: p, found: found, forks: make(map[*Replica]fork, len(p.Replicas)), gapsFrom: gapsFrom(p.Replicas, p.neverCompacted)}
	for _, r := range p.Replicas {
		c.committed, c.start = max(c.committed, r.HighWatermark), max(c.start, r.StartOffset)
	}
	for _, r := range p.Replicas {
		c.forks[r] = forkOf(r, p.Best)
		c.held = c.held.plus(r.holds(c.gapsFrom).within(between(0, c.forks[r].offset)))
	}
	return c
}

// reportMissing is a note where the node will simply copy the partition.
func (c *comparison) reportMissing(n *Node) {
	f := c.found.add(verify.ReplicaMissing, n.Disks[0].Path, "the metadata gives node %d a replica of %s-%d, but it has no such folder", n.ID, c.Topic, c.Number).about(c.Partition, n.ID)
	switch {
	case c.Best == nil && len(c.unseen) == 0 && slices.Contains(c.Electable, n.ID):
		f.Message += "; no node has one, so the partition will start empty"
	case slices.Contains(c.Electable, n.ID) && len(c.held) > 0:
		f.rate(verify.Warning, verify.Heals) // the finding on the election has the loss
	default:
		f.harmless(verify.Heals).Message += "; it will copy the leader's"
	}
}

func (c *comparison) checkFork(r *Replica) {
	parted, best := c.forks[r], c.Best.node()
	switch lost := between(max(parted.offset, r.StartOffset), r.EndOffset); {
	case !parted.content.isEmpty():
		c.found.add(verify.ReplicasDiverge, r.Path(), "nodes %d and %d hold different records within %s under the same leader epoch, which Kafka never notices",
			r.node(), best, offsets{parted.content}).about(c.Partition, r.node()).costs(offsets{parted.content})
	case len(lost) > 0:
		f := c.found.add(verify.ReplicasDiverge, r.Path(), "node %d forked from node %d at offset %d, under another leader; following that node costs its %s",
			r.node(), best, parted.offset, lost).about(c.Partition, r.node()).costs(lost)
		// Only its own high watermark speaks for records that no other replica has.
		f.weigh(r.HighWatermark)
	}
}

// weigh makes the finding an error where committed offsets are at stake, and else a warning.
func (f *Finding) weigh(committed int64) {
	if f.Offsets[0].From < committed {
		f.Severity, f.Message = verify.Error, f.Message+fmt.Sprintf("; those below %d were committed", min(committed, f.Offsets[len(f.Offsets)-1].To))
		return
	}
	f.Severity, f.Message = verify.Warning, f.Message+"; they may have been acknowledged"
}

// checkDamage names the replicas that mend a hole. The errors that this leaves open are reported as verify found them.
func (c *comparison) checkDamage(r *Replica) {
	holes := r.holes(c.gapsFrom)
	from, mended := donors(r, holes, c.Replicas)
	for _, fault := range r.Errors {
		if !fault.BadBytes || len(from) == 0 || len(holes.minus(mended)) > 0 {
			c.found.carryOver(fault, r.node(), c.Partition)
		}
	}
	if len(from) == 0 {
		return
	}
	var holders []int32
	for _, donor := range from {
		holders = append(holders, donor.node())
	}
	f := c.found.add(verify.ReplicaDamaged, r.Path(), "node %d has lost %s, which can be copied from %s", r.node(), mended, nodesNamed(holders)).about(c.Partition, r.node())
	f.Fix = mendCommand(r, from)
	refuses := slices.ContainsFunc(r.Errors, func(fault Fault) bool { return fault.BadBytes && outcomeNamed(fault.Broker) == verify.RefusesStart })
	switch {
	case refuses:
		f.rate(verify.Error, verify.RefusesStart)
	case r.KeptOffset <= holes[0].From && c.Electable != nil && !slices.Contains(c.Electable, r.node()):
		f.rate(verify.Warning, verify.Heals).Message += "; it cannot lead, so it will cut its log there and fetch the rest"
	}
	f.costs(mended)
}

// checkLostOffsets finds the holes that all replicas share, and committed offsets past every log's end.
func (c *comparison) checkLostOffsets() {
	var lost offsets
	end := c.start
	for _, r := range c.Replicas {
		lost, end = lost.plus(r.holes(c.gapsFrom)), max(end, r.EndOffset)
	}
	lost = lost.within(between(c.start, c.Best.EndOffset)).minus(c.held).plus(between(end, c.committed))
	if len(lost) == 0 || slices.ContainsFunc(c.Replicas, func(r *Replica) bool { return r.Disk.Node.Running }) {
		return
	}
	f := c.found.add(verify.OffsetsLost, c.Best.Path(), "no replica holds %s", lost).about(c.Partition).costs(lost)
	if len(c.unseen) > 0 {
		f.Severity, f.Message = verify.Warning, fmt.Sprintf("no replica that was given holds %s; unseen %s may", lost, nodesNamed(c.unseen))
		f.Fix = "Give the unseen nodes too."
		return
	}
	f.weigh(c.committed)
}

// lacks is what the other replicas would give up to follow a node. Holes that its start leaves alone are checkDamage's.
func (c *comparison) lacks(node int32) offsets {
	r := c.replicaOn(node)
	switch {
	case r == nil:
		return c.held
	case !c.forks[r].content.isEmpty():
		return c.held.within(between(r.KeptOffset, noFork))
	}
	return c.held.within(between(min(r.KeptOffset, c.forks[r].offset), noFork))
}

func (c *comparison) checkElection(m *members) {
	var short []int32
	var lost offsets
	var costs []string
	for _, node := range c.candidates() {
		if lacks := c.lacks(node); len(lacks) > 0 && !slices.Contains(c.unseen, node) && !m.byID[node].Running {
			short, lost, costs = append(short, node), lost.plus(lacks), append(costs, fmt.Sprintf("node %d, which would cost %s", node, lacks))
		}
	}
	if len(short) == 0 {
		return
	}
	f := c.found.add(verify.ElectionLosesRecords, c.Best.Path(), "node %d has the best replica, but Kafka could elect %s", c.Best.node(), strings.Join(costs, ", or ")).
		about(c.Partition, short...).costs(lost)
	if slices.Equal(short, []int32{c.Best.node()}) {
		f.Message = "Kafka could elect " + costs[0] + ", as its start cuts its log"
	}
	if !c.Best.Disk.Node.KRaft {
		f.Fix = "Start the broker with the best replica first, or copy its tail to the others with 'kafsck repair --from DIR --append-tail'."
	}
	if lost[0].From >= c.committed && !c.uncleanElection && !slices.ContainsFunc(short, c.mayHaveLostTail) {
		f.harmless(verify.Ignores).Message += "; it stopped cleanly and in sync, so no producer with acks=all was told that they were written"
		return
	}
	f.weigh(c.committed)
}

func (c *comparison) mayHaveLostTail(node int32) bool {
	r := c.replicaOn(node)
	return r == nil || !r.Flushed || c.forks[r].offset != noFork
}

// candidates are those of the metadata. Without it, a replica that merely lags
// has most likely left the ISR, but one that has lost committed records has not.
func (c *comparison) candidates() (nodes []int32) {
	if c.Assigned != nil {
		return c.Electable
	}
	for _, r := range c.Replicas {
		if r.KeptOffset < max(r.HighWatermark, r.EndOffset) {
			nodes = append(nodes, r.node())
		}
	}
	return nodes
}
