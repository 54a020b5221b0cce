package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/text"
	"kafsck/verify"
)

// members is the nodes that were given, beside what the metadata says of them.
type members struct {
	nodes   []*Node
	byID    map[int32]*Node
	brokers map[int32]kraft.Broker
	// lackingDisks has the given nodes whose registration names other disks too.
	lackingDisks map[int32][]string
}

func newMembers(nodes []*Node, image *kraft.Image) *members {
	m := &members{nodes: nodes, byID: map[int32]*Node{}, lackingDisks: map[int32][]string{}}
	if image != nil {
		m.brokers = image.Brokers
	}
	for _, n := range nodes {
		m.byID[n.ID] = n
		if lacking := disksNotGiven(n, m.brokers[n.ID].LogDirs); len(lacking) > 0 {
			m.lackingDisks[n.ID] = lacking
		}
	}
	return m
}

// disksNotGiven is empty for a node that has a newly formatted disk, which has taken the place of a lost one.
func disksNotGiven(n *Node, registered []kraft.UUID) (ids []string) {
	for _, id := range registered {
		ids = append(ids, id.String())
	}
	for _, disk := range n.Disks {
		if at := slices.Index(ids, disk.DirectoryID); at >= 0 {
			ids = slices.Delete(ids, at, at+1)
		} else if !slices.ContainsFunc(disk.Replicas, func(r *Replica) bool { return r.EndOffset > 0 }) {
			return nil
		}
	}
	return ids
}

// seen reports that a folder which the node's inventory lacks is really not there.
func (m *members) seen(id int32) bool { return m.byID[id] != nil && m.lackingDisks[id] == nil }

// check reports what is wrong with whole nodes, and returns those that were not seen.
func (m *members) check(found *findings, voters []int32, partitions []*Partition) (unseen []int32) {
	for _, n := range m.nodes {
		if n.Running {
			found.add(verify.NodeRunning, n.source(), "node %d was running when it was read, so its logs have moved on", n.ID).about(nil, n.ID)
		}
		for _, disk := range n.Disks {
			for _, fault := range disk.Errors {
				found.carryOver(fault, n.ID, nil)
			}
		}
	}
	replicas := map[int32]int{}
	for _, id := range voters {
		replicas[id] = 0
	}
	for _, p := range partitions {
		for _, id := range p.Assigned {
			replicas[id]++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(replicas)) {
		if !m.seen(id) {
			unseen = append(unseen, id)
			found.add(verify.NodeUnseen, m.nodes[0].source(), "%s", m.describeUnseen(id, slices.Contains(voters, id), replicas[id])).about(nil, id)
		}
	}
	return unseen
}

func (m *members) describeUnseen(id int32, voter bool, replicas int) string {
	if lacking := m.lackingDisks[id]; lacking != nil {
		return fmt.Sprintf("node %d is partly unseen: its disk with directory id %s was not given", id, strings.Join(lacking, " and "))
	}
	if replicas == 0 {
		return fmt.Sprintf("node %d is unseen: it was not given, and it is a voter", id)
	}
	role := "it has"
	if voter {
		role = "it is a voter, and has"
	}
	return fmt.Sprintf("node %d is unseen: it was not given, and %s %s", id, role, text.Count(replicas, "replica"))
}

// nodesNamed is such as "node 1" or "nodes 1, 2 and 3".
func nodesNamed(ids []int32) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.Itoa(int(id))
	}
	switch last := len(words) - 1; {
	case last < 0:
		return "no node"
	case last == 0:
		return "node " + words[0]
	default:
		return "nodes " + strings.Join(words[:last], ", ") + " and " + words[last]
	}
}
