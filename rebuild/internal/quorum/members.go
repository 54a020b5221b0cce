package quorum

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/verify/cluster"
)

// members is the nodes of a cluster: those given, those lost, and the old quorum.
type members struct {
	nodes     []*cluster.Node
	given     map[int32]*cluster.Node
	lost      []int32
	lostDisks []kraft.UUID
	// oldVoters is empty where nothing that is left names them.
	oldVoters []int32
	// brokers are the given nodes that can hold a partition.
	brokers []int32
}

func checkNodes(nodes []*cluster.Node, options *Options) (refusal error) {
	if len(nodes) == 0 {
		return errors.New("no node is given")
	}
	for _, n := range nodes {
		switch {
		case !n.KRaft:
			return fmt.Errorf("node %d is from a ZooKeeper cluster, which has no metadata log to replace: "+
				"find the best replicas with 'kafsck cluster verify', and copy them with 'kafsck repair --from'", n.ID)
		case n.Running:
			refusal = errors.Join(refusal, fmt.Errorf("node %d was running when it was read: stop every node, and collect again", n.ID))
		case slices.Contains(options.LostNodes, n.ID):
			refusal = errors.Join(refusal, fmt.Errorf("node %d is named by --lost-node, and is also given", n.ID))
		}
	}
	return refusal
}

func newMembers(nodes []*cluster.Node, from *source, options *Options) *members {
	m := &members{nodes: nodes, given: map[int32]*cluster.Node{}, lost: sortedSet(options.LostNodes), lostDisks: options.LostDisks}
	for _, n := range nodes {
		m.given[n.ID] = n
		if _, registered := from.image.Brokers[n.ID]; registered || holdsPartitions(n) || hasRole(n, "broker") {
			m.brokers = append(m.brokers, n.ID)
		}
	}
	m.oldVoters = sortedSet(oldVoters(nodes, from))
	return m
}

func sortedSet(ids []int32) []int32 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

func holdsPartitions(n *cluster.Node) bool {
	for range foldersOf(n) {
		return true
	}
	return false
}

// foldersOf yields the folders of topics, whatever their suffix, and not the metadata log's.
func foldersOf(nodes ...*cluster.Node) iter.Seq[*cluster.Replica] {
	return func(yield func(*cluster.Replica) bool) {
		for _, n := range nodes {
			for _, disk := range n.Disks {
				for _, r := range disk.Replicas {
					if r.Topic != "" && r.Topic != logdir.MetadataTopic && !yield(r) {
						return
					}
				}
			}
		}
	}
}

// oldVoters asks the witnesses in order of trust. A static quorum has no record of its own.
func oldVoters(nodes []*cluster.Node, from *source) (ids []int32) {
	switch {
	case len(from.image.Voters) > 0:
		for _, v := range from.image.Voters {
			ids = append(ids, v.ID)
		}
		return ids
	case from.node != nil && len(from.node.Metadata.Voters) > 0:
		return from.node.Metadata.Voters
	case len(from.LastVoters) > 0:
		return from.LastVoters
	case from.Plan != nil && len(from.Plan.Voters) > 0:
		return from.Plan.Voters
	}
	for _, n := range nodes {
		if ids = slices.AppendSeq(ids, maps.Keys(staticVoters(n))); n.Metadata != nil {
			ids = append(ids, n.Metadata.Voters...)
		}
	}
	if len(ids) > 0 {
		return ids
	}
	return slices.Collect(maps.Keys(from.image.Controllers))
}

func (m *members) isLost(id int32) bool { return slices.Contains(m.lost, id) }

// known returns every node that the metadata or the quorum names.
func (m *members) known(from *source) map[int32]bool {
	known := map[int32]bool{}
	for _, id := range slices.AppendSeq(slices.Clone(m.oldVoters), maps.Keys(from.image.Brokers)) {
		known[id] = true
	}
	for topic := range from.image.Topics.All() {
		for p := range topic.Partitions() {
			for _, id := range p.Replicas {
				known[id] = true
			}
		}
	}
	if from.Plan != nil && from.Plan.Offset == from.EndOffset { // no node has registered since that plan
		for _, id := range from.Plan.Nodes {
			known[id] = true
		}
	}
	return known
}

// checkAllSeen refuses to take a node or a disk for lost unless the operator says so.
func (m *members) checkAllSeen(from *source, said *remarks) (refusal error) {
	known := m.known(from)
	unseen := slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(id int32) bool { return m.given[id] != nil || m.isLost(id) })
	if len(unseen) > 0 {
		refusal = fmt.Errorf("not given: %s of this cluster. Give every node's directories or inventory, or, only for nodes that are gone for good, add --lost-node %s --accept %s",
			nodesNamed(unseen), idList(sortedSet(append(unseen, m.lost...))), DataLoss)
	}
	for _, id := range m.lost {
		if said.need(DataLoss); !known[id] && from.node != nil {
			refusal = errors.Join(refusal, fmt.Errorf("--lost-node: the cluster has no node %d; it has %s", id, idList(slices.Sorted(maps.Keys(known)))))
		}
	}
	for _, n := range m.nodes {
		refusal = errors.Join(refusal, m.checkDisksSeen(n, from.image.Brokers[n.ID].LogDirs, said))
	}
	m.noteWhatMayBeMissing(from, said)
	return refusal
}

// checkDisksSeen takes a disk with a new id for the replacement of one that is missing.
func (m *members) checkDisksSeen(n *cluster.Node, registered []kraft.UUID, said *remarks) error {
	missing, replacements := slices.Clone(registered), 0
	for _, disk := range n.Disks {
		onlyMetadata := disk == n.MetadataDisk() && len(disk.Replicas) == 1 && n.Metadata.Replayed.EndOffset > 0
		if at := slices.Index(missing, directoryIDOf(disk)); at >= 0 {
			missing = slices.Delete(missing, at, at+1)
		} else if !onlyMetadata {
			replacements++
		}
	}
	unnamed := slices.DeleteFunc(slices.Clone(missing), func(id kraft.UUID) bool { return slices.Contains(m.lostDisks, id) })
	if len(unnamed) > replacements {
		return fmt.Errorf("node %d has a log directory with directory.id %s that was not given. Give it, or, only if it is gone for good, add --lost-disk %s --accept %s",
			n.ID, unnamed[0], unnamed[0], DataLoss)
	}
	if len(unnamed) < len(missing) {
		said.need(DataLoss)
		said.note(MaybeLost, "a lost disk of node %d may have held records that no other replica has", n.ID)
	}
	return nil
}

func (m *members) noteWhatMayBeMissing(from *source, said *remarks) {
	if from.node == nil {
		said.note(Assumed, "the cluster has only %s: without metadata, nothing shows a node or a disk that was not given", nodesNamed(slices.Sorted(maps.Keys(m.given))))
		return
	}
	// A change is committed once a majority has it, so any half of the voters includes a witness.
	witnesses := 0
	for _, id := range m.oldVoters {
		if n := m.given[id]; n != nil && n.Metadata != nil && n.Metadata.Replayed.Complete && !n.Metadata.LogLost && !from.restarted[id] {
			witnesses++
		}
	}
	if 2*witnesses < len(m.oldVoters) || witnesses == 0 {
		said.note(MaybeLost, "too few voters have their metadata left to prove it current: changes to topics, settings, ACLs and users after offset %d are lost, if there were any",
			from.EndOffset-1)
	}
}

// directoryIDOf and topicIDOf are zero where the file has no id.
func directoryIDOf(disk *cluster.Disk) kraft.UUID {
	id, _ := kraft.ParseUUID(disk.DirectoryID)
	return id
}

func topicIDOf(r *cluster.Replica) kraft.UUID {
	id, _ := kraft.ParseUUID(r.TopicID)
	return id
}

func idList(ids []int32) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.Itoa(int(id))
	}
	return strings.Join(words, ",")
}

func nodesNamed(ids []int32) string {
	if len(ids) == 1 {
		return "node " + idList(ids)
	}
	return "nodes " + idList(ids)
}
