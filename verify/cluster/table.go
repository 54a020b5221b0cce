package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/verify"
)

// partitionTable joins the metadata's partitions with the folders on the disks.
type partitionTable struct {
	*members
	partitions []*Partition
	byName     map[partitionName]*Partition
	// fromMetadata is false where the folders are all there is to go by.
	fromMetadata bool
}

type partitionName struct {
	topic  string
	number int32
}

// newPartitionTable takes a nil image where there is no metadata.
func newPartitionTable(m *members, image *kraft.Image) *partitionTable {
	t := &partitionTable{members: m, byName: map[partitionName]*Partition{}, fromMetadata: image != nil}
	if image == nil {
		return t
	}
	for topic := range image.Topics.All() {
		id, unclean, whole := topic.ID.String(), m.electsUncleanly(image, topic.Name), neverCompacted(image, topic.Name)
		for state := range topic.Partitions() {
			p := &Partition{
				Topic: topic.Name, Number: state.Number, TopicID: id, Assigned: state.Replicas,
				neverCompacted: whole, uncleanElection: unclean,
			}
			p.addElectable(m.electable(state, image.Brokers, unclean))
			t.add(p)
		}
	}
	return t
}

func (t *partitionTable) add(p *Partition) {
	t.partitions, t.byName[partitionName{p.Topic, p.Number}] = append(t.partitions, p), p
}

// placeFolders gives each partition its replicas, and reports the folders that belong to none.
func (t *partitionTable) placeFolders(found *findings, metadata *Node) {
	var unplaced []*Replica
	for _, n := range t.nodes {
		for _, disk := range n.Disks {
			for _, r := range disk.Replicas {
				if !r.isMetadata() && r.Topic != "" && !t.place(r) {
					unplaced = append(unplaced, r)
				}
			}
		}
	}
	slices.SortFunc(t.partitions, func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	for _, p := range t.partitions {
		p.Best = Best(p.Replicas)
	}
	for _, r := range unplaced {
		t.reportUnplaced(found, r, metadata)
	}
}

func (t *partitionTable) place(r *Replica) bool {
	p := t.byName[partitionName{r.Topic, r.Partition}]
	if r.Suffix != "" || p == nil && t.fromMetadata {
		return false
	}
	if p == nil {
		p = &Partition{Topic: r.Topic, Number: r.Partition, TopicID: r.TopicID}
		t.add(p)
	}
	if t.fromMetadata && (!slices.Contains(p.Assigned, r.node()) || r.TopicID != "" && r.TopicID != p.TopicID) {
		return false
	}
	p.Replicas = append(p.Replicas, r)
	return true
}

// reportUnplaced raises an alarm only for records that no replica has, and whose topic is not known to be deleted.
func (t *partitionTable) reportUnplaced(found *findings, r *Replica, metadata *Node) {
	for _, fault := range r.Errors {
		if outcomeNamed(fault.Broker) == verify.RefusesStart {
			found.carryOver(fault, r.node(), nil)
		}
	}
	if r.Suffix == logdir.DeleteFolder || r.Suffix == logdir.FutureFolder || metadata == nil {
		return
	}
	p, only := t.byName[partitionName{r.Topic, r.Partition}], r.holds(r.CleanedOffset)
	why := "the metadata does not have this partition"
	switch {
	case p == nil:
		p = &Partition{Topic: r.Topic, Number: r.Partition, TopicID: r.TopicID}
	case r.TopicID != p.TopicID:
		why = fmt.Sprintf("its topic id is %s, but the metadata has %s", cmp.Or(r.TopicID, "missing"), p.TopicID)
	default:
		why = "the metadata does not give the node this replica"
		if p.Best != nil {
			only = only.within(between(p.Best.EndOffset, noFork))
		}
	}
	f := found.add(verify.FolderUnassigned, r.Path(), "node %d will set the folder aside as a stray: %s", r.node(), why).about(p, r.node())
	if r.Suffix == logdir.StrayFolder {
		f.Message = fmt.Sprintf("node %d has set the folder aside as a stray", r.node())
	}
	deleted := r.Assigned || slices.ContainsFunc(metadata.Metadata.DeletedTopics, func(id kraft.UUID) bool { return id.String() == r.TopicID })
	switch {
	case len(only) == 0 || r.Disk.Node.Running:
		f.harmless(verify.Heals)
	case r.Suffix == logdir.StrayFolder && (r.TopicID != p.TopicID || p.Assigned == nil):
		f.harmless(verify.Ignores)
	case deleted && r.Suffix == "":
		f.harmless(verify.Heals).Message += ", since a deletion or a reassignment that the node has yet to act on"
	default:
		f.costs(only).Message += fmt.Sprintf("; no replica has its %s", only)
	}
}

// addRivalElections widens who could be elected by what the other voters that could win have in their metadata.
func (t *partitionTable) addRivalElections(found *findings, rivals []*Node) error {
	for _, rival := range rivals {
		image, err := imageOf(rival)
		if err != nil {
			return err
		}
		for _, p := range t.partitions {
			topic := image.Topics.Named(p.Topic)
			if state, exists := topic.Partition(p.Number); exists && topic.ID.String() == p.TopicID {
				p.addElectable(t.electable(state, image.Brokers, p.uncleanElection))
			} else if p.Best != nil && p.Best.EndOffset > 0 {
				found.add(verify.MetadataDiffers, rival.metadataPath(), "node %d could lead the quorum, and its metadata lacks this partition, whose folders would become strays", rival.ID).
					about(p, rival.ID).costs(between(p.Best.StartOffset, p.Best.EndOffset))
			}
		}
	}
	return nil
}
