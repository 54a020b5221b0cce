package quorum

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/cluster"
)

// topicFolders is a topic of the new metadata, and the folders that have its id.
type topicFolders struct {
	*kraft.TopicImage
	folders []*cluster.Replica
}

// incarnation is the folders of one name and one id. A topic that is deleted and made again has two.
type incarnation struct {
	id      kraft.UUID
	folders []*cluster.Replica
}

func (i *incarnation) String() string {
	return fmt.Sprintf("%s (as in %s of node %d)", i.id, i.folders[0].Folder, nodeOf(i.folders[0]))
}

func (i *incarnation) isServed() bool {
	return slices.ContainsFunc(i.folders, func(r *cluster.Replica) bool { return r.Suffix == "" })
}

func (i *incarnation) offsets() (count int64) {
	for _, r := range i.folders {
		count += r.EndOffset - r.StartOffset
	}
	return count
}

// topicJudge decides which id each name keeps.
type topicJudge struct {
	*source
	options *Options
	deleted map[kraft.UUID]bool
	said    *remarks
	// strays counts the -stray topics that only MetadataLoss would bring back.
	strays int
}

// settleTopics adds the topics that only folders show to the image, and returns all its topics in order.
func settleTopics(nodes []*cluster.Node, from *source, options *Options, said *remarks) (topics []topicFolders, refusal error) {
	byName, hadTopics := map[string][]*cluster.Replica{}, from.image.Topics.Len() > 0
	for r := range foldersOf(nodes...) {
		if r.Suffix != logdir.DeleteFolder {
			byName[r.Topic] = append(byName[r.Topic], r)
		}
	}
	j := &topicJudge{source: from, options: options, deleted: deletedTopics(nodes, from), said: said}
	tiered := slices.ContainsFunc(byName[remoteLogTopic], func(r *cluster.Replica) bool { return r.EndOffset > 0 })
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		kept, err := j.choose(name, byName[name])
		if listed := from.image.Topics.Named(name); kept != nil && (listed == nil || listed.ID != kept.id) {
			if tiered {
				return nil, fmt.Errorf("the cluster has tiered storage, and no metadata is left for topic %s. If it is tiered, Kafka would delete or hide its remote records: "+
					"find a later copy of %s-0, or move the topic's folders away", name, logdir.MetadataTopic)
			}
			j.add(name, kept.id)
		}
		if byName[name], refusal = nil, errors.Join(refusal, err); kept != nil {
			byName[name] = kept.folders
		}
	}
	for topic := range from.image.Topics.All() {
		topics = append(topics, topicFolders{topic, byName[topic.Name]})
	}
	return topics, errors.Join(refusal, j.judgeStrays(hadTopics))
}

const remoteLogTopic = "__remote_log_metadata"

// deletedTopics also counts a topic that its own node knew and that the source, which reaches further, does not.
func deletedTopics(nodes []*cluster.Node, from *source) map[kraft.UUID]bool {
	deleted := map[kraft.UUID]bool{}
	for _, n := range nodes {
		if n.Metadata == nil {
			continue
		}
		for _, id := range n.Metadata.DeletedTopics {
			deleted[id] = true
		}
		for r := range foldersOf(n) {
			if r.Assigned && !from.restarted[n.ID] && from.image.Topics.WithID(topicIDOf(r)) == nil {
				deleted[topicIDOf(r)] = true
			}
		}
	}
	return deleted
}

// choose returns the incarnation that keeps a name, or nil if none does. Served folders without an id count as its own.
func (j *topicJudge) choose(name string, folders []*cluster.Replica) (*incarnation, error) {
	all, withoutID := incarnationsOf(folders)
	listed := j.image.Topics.Named(name)
	if listed != nil && !slices.ContainsFunc(all, func(i *incarnation) bool { return i.id == listed.ID }) {
		all = append(all, &incarnation{id: listed.ID})
	}
	if len(all) == 0 && withoutID.offsets() > 0 {
		sum := sha256.Sum256([]byte(folders[0].Disk.Node.ClusterID + name)) // so that planning twice gives one plan
		return &incarnation{kraft.UUID(sum[:16]), withoutID.folders}, nil
	}
	kept, err := j.pick(name, slices.DeleteFunc(all, func(i *incarnation) bool { return (listed == nil || i.id != listed.ID) && !j.mayAdd(i) }))
	if kept != nil {
		kept.folders = append(kept.folders, withoutID.folders...)
	}
	return kept, err
}

func incarnationsOf(folders []*cluster.Replica) (all []*incarnation, withoutID incarnation) {
	byID := map[string]*incarnation{"": &withoutID}
	for _, r := range folders {
		if byID[r.TopicID] == nil {
			byID[r.TopicID] = &incarnation{id: topicIDOf(r)}
			all = append(all, byID[r.TopicID])
		}
		if r.TopicID != "" || r.Suffix == "" {
			byID[r.TopicID].folders = append(byID[r.TopicID].folders, r)
		}
	}
	return all, withoutID
}

// mayAdd judges an incarnation that the metadata lacks.
func (j *topicJudge) mayAdd(i *incarnation) bool {
	switch {
	case j.deleted[i.id] || j.image.Topics.WithID(i.id) != nil || i.id == kraft.UUID{}:
		return false
	case i.isServed() || j.node == nil || j.options.accepts(MetadataLoss):
		return true
	case i.offsets() > 0:
		j.strays++
	}
	return false
}

// pick never guesses between two incarnations of a user's topic that both hold records.
func (j *topicJudge) pick(name string, rivals []*incarnation) (*incarnation, error) {
	if len(rivals) == 0 {
		return nil, nil
	}
	if at := slices.IndexFunc(rivals, func(i *incarnation) bool { return slices.Contains(j.options.KeepTopics, i.id) }); at >= 0 {
		return rivals[at], nil
	}
	slices.SortStableFunc(rivals, func(a, b *incarnation) int {
		return cmp.Or(cmp.Compare(b.offsets(), a.offsets()), cmp.Compare(len(b.folders), len(a.folders)))
	})
	// Kafka never deletes its own topics, so there the smaller is what a start without metadata made.
	if len(rivals) == 1 || rivals[1].offsets() == 0 || isInternal(name) {
		return rivals[0], nil
	}
	return nil, fmt.Errorf("topic %s has records under two ids, and no metadata tells which is current: %s and %s. Name one with --keep-topic-id; the other's folders become -stray",
		name, rivals[0], rivals[1])
}

func isInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}

// add gives a topic settings under which no default of the brokers deletes or compacts a record.
func (j *topicJudge) add(name string, id kraft.UUID) {
	j.image.Topics.Add(name, id)
	policy := "delete"
	if name == "__consumer_offsets" || name == "__transaction_state" {
		policy = "compact"
	}
	j.image.Configs[kraft.Resource{Type: kraft.TopicResource, Name: name}] = map[string]string{
		"cleanup.policy": policy, "retention.ms": "-1", "retention.bytes": "-1", uncleanElectionKey: "false",
	}
	j.said.addedTopics = true
	j.said.noteOn(partitionKey{name, -1}, Changed, "is rebuilt from its folders, with id %s, cleanup.policy=%s and no limit on retention", id, policy)
}

func (j *topicJudge) judgeStrays(hadTopics bool) error {
	if j.strays == 0 {
		return nil
	}
	strays := text.Count(j.strays, "topic")
	if !hadTopics {
		return fmt.Errorf("the metadata has no topic, but -stray folders hold the records of %s, as after a start without the metadata log. To bring them back, add --accept %s",
			strays, MetadataLoss)
	}
	j.said.note(Assumed, "the -stray folders of %s that the metadata lacks are not wanted; --accept %s brings them back", strays, MetadataLoss)
	return nil
}
