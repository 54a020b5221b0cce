package statefix

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// metadataTopicID is the same in every cluster.
const metadataTopicID = "AAAAAAAAAAAAAAAAAAAAAQ"

// topicIDs is what a directory and its node's metadata log say of topic ids.
type topicIDs struct {
	// folders counts, for each topic, the folders that hold each id. It covers those that were not asked for.
	folders func() map[string]map[string]int
	deleted func() []kraft.UUID
}

func newTopicIDs(d *plan.Dir) *topicIDs {
	return &topicIDs{
		folders: sync.OnceValue(func() map[string]map[string]int { return countTopicIDs(d.View.Dir) }),
		deleted: sync.OnceValue(func() []kraft.UUID {
			ids, _ := kraft.DeletedTopics(d.View.Node.MetadataLog()) // verify reports what cannot be read
			return ids
		}),
	}
}

func countTopicIDs(d *logdir.Dir) map[string]map[string]int {
	counts := map[string]map[string]int{}
	dirs, _ := logdir.Resolve(d.FS, d.Path) // without them, there are no others to go by
	if len(dirs) == 0 || d.Bare && !d.Whole {
		return counts
	}
	for _, p := range dirs[0].Partitions {
		if id, _ := p.TopicID(); id != "" && p.Topic != "" && p.Suffix == "" {
			if counts[p.Topic] == nil {
				counts[p.Topic] = map[string]int{}
			}
			counts[p.Topic][id]++
		}
	}
	return counts
}

func (t *topicIDs) rewrite(p *plan.Partition, f *verify.Finding) error {
	view := p.View()
	if view.Retired() {
		return p.Draft.Remove(p.Add(plan.RemoveFile, f.Path, "delete it; the broker does not serve this folder, but does read the file"))
	}
	stored, _ := view.StoredTopicID() // the finding says why there is none
	id, source := t.rightID(p, stored)
	if id == "" {
		p.Add(plan.Leave, f.Path, "neither a metadata log nor the topic's other partitions give the topic's id").
			Note("Copy the file from another replica of the topic, or write it with the id that 'kafka-topics.sh --describe' shows.")
		return nil
	}
	var needs []plan.Risk
	doubts := t.doubts(p, stored, id)
	if doubts != nil {
		needs = []plan.Risk{plan.TopicID}
		doubts = append(doubts, "If these are an earlier topic's files, its deleted records would be served: move the folder out of the log directory instead. "+
			"'kafka-topics.sh --describe' shows the id that the controllers hold.")
	}
	s := p.AddRisky(plan.RewriteFile, f.Path, needs, "write it anew with topic id %s, from %s", id, source)
	s.Notes = doubts
	return p.Draft.Rewrite(s, state.FormatPartitionMetadata(id))
}

func (t *topicIDs) rightID(p *plan.Partition, stored string) (id, source string) {
	switch {
	case p.Topic == logdir.MetadataTopic:
		return metadataTopicID, "Kafka's fixed id for the metadata log"
	case p.Log.TopicID != "":
		return p.Log.TopicID, "the metadata log"
	}
	if others := t.idsOfOthers(p, stored); len(others) == 1 && others[0] != stored {
		return others[0], "the topic's other partitions"
	}
	return "", ""
}

// idsOfOthers lists the ids in the topic's other folders.
func (t *topicIDs) idsOfOthers(p *plan.Partition, stored string) []string {
	counts := t.folders()[p.Topic]
	return slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(id string) bool { return id == stored && counts[id] == 1 && p.Suffix == "" })
}

// doubts are the reasons to think that the folder is not of the topic with that id.
func (t *topicIDs) doubts(p *plan.Partition, stored, id string) (doubts []string) {
	if p.Topic == logdir.MetadataTopic {
		return nil
	}
	if stored != "" {
		doubts = append(doubts, t.history(p, stored))
	}
	for _, other := range t.idsOfOthers(p, stored) {
		if other != id {
			doubts = append(doubts, fmt.Sprintf("Other partitions of the topic here have id %s.", other))
		}
	}
	if view := p.View(); view.Dir.CleanShutdown() && view.Checkpointed(logdir.RecoveryPointFile) >= 0 && p.Log.EndOffset > p.Log.Acknowledged {
		doubts = append(doubts, fmt.Sprintf("The log ends at offset %d, but the one that the broker last had under this name ended at %d.", p.Log.EndOffset, p.Log.Acknowledged))
	}
	return doubts
}

func (t *topicIDs) history(p *plan.Partition, stored string) string {
	switch {
	case p.Draft.View.Node.MetadataLog() == nil:
		return fmt.Sprintf("It now has id %s. No metadata log here says whether that topic was ever deleted.", stored)
	case slices.ContainsFunc(t.deleted(), func(id kraft.UUID) bool { return id.String() == stored }):
		return fmt.Sprintf("It now has id %s, and the metadata log shows that this topic was deleted.", stored)
	}
	return fmt.Sprintf("It now has id %s, which was never deleted as far as this node's metadata log shows. "+
		"If that log is behind the controllers', the id is right, and replacing it makes the folder a stray.", stored)
}
