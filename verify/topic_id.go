package verify

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/startup"
)

// metadataTopicID is the same in every cluster.
const metadataTopicID = "AAAAAAAAAAAAAAAAAAAAAQ"

// checkTopicID checks partition.metadata, by which a KRaft broker decides whether
// the folder is its replica or a stray. It returns the id if no metadata log could judge it.
func checkTopicID(out *findings, log *broker.Log, n *nodeFacts) (unjudged string) {
	path := filepath.Join(log.Path, logdir.TopicIDFile)
	stored, err := log.StoredTopicID()
	missing := errors.Is(err, fs.ErrNotExist)
	if !missing {
		reportMalformedID(out, path, err)
	}
	if log.IsMetadata() && err == nil && stored != metadataTopicID {
		out.add(BadTopicID, path, "it has topic id %s, but the metadata log's is always %s", stored, metadataTopicID).with(forecast.KillsStart)
	}
	// A running broker's metadata log runs ahead of its folders, and behind what it has flushed.
	if log.Dir.Bare || log.Retired() || log.IsMetadata() || log.Dir.Running() {
		return ""
	}
	metadata, _ := log.Dir.Node.Metadata() // its own check reports the error
	topic, _ := metadata.Topic(log.Topic)
	switch judged := n.mode == startup.KRaft && metadata.Complete(); {
	case judged && !assigned(log.Partition, metadata):
		reportUnassigned(out, log, n, stored)
	case missing && n.mode == startup.KRaft && holdsBytes(log):
		out.add(WrongTopicID, path, "the file is missing, so the broker will rename the folder to -stray and start the partition empty")
	case !judged:
		return stored
	case err != nil || stored == topic.ID:
	case slices.ContainsFunc(twinsOf(log.Partition), func(twin *broker.Partition) bool { return storedID(twin) == topic.ID }):
		out.add(StrayPartition, log.Path, "it is of an earlier topic of this name, and another log directory has the present one; the broker will rename this folder to -stray")
	default:
		out.add(WrongTopicID, path, "it has topic id %s, but the metadata log has %s; the broker will rename the folder to -stray and start the partition empty", stored, topic.ID)
	}
	return ""
}

// reportMalformedID follows PartitionMetadataReadBuffer, which throws an IOException only for a bad first line.
func reportMalformedID(out *findings, path string, err error) {
	if f := out.rejected(BadTopicID, path, err); f != nil {
		f.with(forecast.KillsStart.If(f.Line != 1 || isEmpty(out.dir.FS, path)))
	}
}

func storedID(p *broker.Partition) string {
	id, _ := p.StoredTopicID() // that partition's own check reports the error
	return id
}

func assigned(p *broker.Partition, metadata *kraft.View) bool {
	replicas, self := metadata.Replicas(p.Topic, p.Number), startup.NodeID(p.Dir.Node)
	return replicas != nil && (self < 0 || slices.Contains(replicas, self))
}

// reportUnassigned tells a folder that a killed broker had not yet deleted from
// one that the cluster's only metadata log has forgotten.
func reportUnassigned(out *findings, log *broker.Log, n *nodeFacts, stored string) {
	if id, err := kraft.ParseUUID(stored); err == nil && holdsBytes(log) && n.hasForgotten(id, log.Number) {
		out.add(StrayPartition, log.Path, "the only controller's metadata log knows nothing of this partition, not even its deletion; the broker will rename the folder to -stray").
			with(forecast.NewCluster).
			advise("If the topic was deleted, move the folder out of the log directory. If not, the metadata log has lost records, and 'kafsck cluster plan' brings the topic back.")
		return
	}
	out.add(StrayPartition, log.Path, "the metadata log does not assign this partition to this broker, which will rename the folder to -stray").noteIf(!log.Dir.CleanShutdown())
}

// holdsBytes is false for a new partition, whose partition.metadata comes just before its first batch.
func holdsBytes(log *broker.Log) bool {
	return slices.ContainsFunc(log.Segments, func(s logdir.Segment) bool {
		info, err := log.Dir.FS.Stat(log.File(s.Name(logdir.Log)))
		return err == nil && info.Size() > 0
	})
}

// twinsOf lists the folders of the same name in the node's other directories.
func twinsOf(p *broker.Partition) (twins []*broker.Partition) {
	for _, d := range p.Dir.Node.Dirs {
		if d.Path == p.Dir.Path || d.Bare {
			continue
		}
		twin := *p.Partition
		twin.Dir, twin.Path = d.Dir, d.File(p.Name)
		if _, err := d.FS.Stat(twin.Path); err == nil {
			twins = append(twins, d.Partition(&twin))
		}
	}
	return twins
}

// checkDuplicates finds a partition that the node would load from two folders. One directory can
// hold both: orders-0 and orders-00, or two -future folders.
func checkDuplicates(n *node) {
	type key struct {
		topic, suffix string
		number        int32
	}
	seen := map[key]*logdir.Partition{}
	for d, p := range n.served() {
		at := key{p.partition.Topic, p.partition.Suffix, p.partition.Number}
		first := seen[at]
		if first == nil {
			seen[at] = p.partition
		} else if n.mode != startup.KRaft || bothLoad(d.Partition(first), d.Partition(p.partition)) {
			p.add(DuplicatePartition, p.partition.Path, "the same partition is also in %s", first.Path).
				advise("Compare the two with 'kafsck diff %s %s', and move the worse one out of its log directory.", text.QuotePath(first.Path), text.QuotePath(p.partition.Path)).
				concludeAlone("")
		}
	}
}

// bothLoad is false where a KRaft broker sets at least one aside as a stray.
func bothLoad(a, b *broker.Partition) bool {
	metadata, _ := a.Dir.Node.Metadata() // its own check reports the error
	topic, _ := metadata.Topic(a.Topic)
	id := storedID(a)
	return a.IsMetadata() || id != "" && id == storedID(b) && (!metadata.Complete() || id == topic.ID && assigned(a, metadata))
}

// checkSiblingIDs is for a node without metadata, where a topic's partitions can still contradict each other.
func checkSiblingIDs(n *node) {
	counts := map[string]map[string]int{}
	for _, p := range n.served() {
		if topic := p.partition.Topic; p.topicID != "" {
			if counts[topic] == nil {
				counts[topic] = map[string]int{}
			}
			counts[topic][p.topicID]++
		}
	}
	for _, p := range n.served() {
		ids := counts[p.partition.Topic]
		if p.topicID == "" || len(ids) < 2 {
			continue
		}
		others := slices.Sorted(maps.Keys(ids))
		if at := slices.IndexFunc(others, func(id string) bool { return id != p.topicID && ids[id] >= ids[p.topicID] }); at >= 0 {
			p.add(WrongTopicID, filepath.Join(p.partition.Path, logdir.TopicIDFile), "it has topic id %s, but the topic has %[3]s in %[2]s; the broker will serve only those with the topic's present id",
				p.topicID, text.Count(ids[others[at]], "other partition"), others[at]).
				with(forecast.UnderZooKeeper.If(n.mode != startup.KRaft)).
				byHand("'kafka-topics.sh --describe' shows the present id. A folder with another is of a deleted topic: move it out of the log directory.").
				concludeAlone("")
		}
	}
}
