package reclaim

import (
	"errors"
	"io/fs"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
)

// onlyCopyOfRecords reports a leftover that may hold live records which no segment holds.
// It errs on the side of keeping: the broker can still delete the file.
func onlyCopyOfRecords(log *broker.Log, name logdir.Name) (bool, error) {
	if name.Kind != logdir.Log || name.Leftover == logdir.Deleted && wasRetired(log, name.Offset) {
		return false, nil
	}
	content, err := log.Summarize(name)
	if err != nil || content.Records == 0 || content.Next <= max(log.Checkpointed(logdir.LogStartFile), 0) {
		return false, err
	}
	search, err := log.Search(new(logdir.Finder))
	if err != nil {
		return false, err
	}
	defer search.Close()
	for _, offset := range []int64{max(content.First, log.Checkpointed(logdir.LogStartFile)), content.Next - 1} {
		found, err := search.Offset(offset)
		truncated := name.Leftover == logdir.Deleted && found.Status == logdir.OutOfRange && offset >= log.Acknowledged && len(log.Segments) > 0
		if err != nil || found.Status != logdir.Found && !truncated {
			return true, err
		}
	}
	return false, nil
}

// wasRetired reports a base offset at which retention or the cleaner explains a .deleted file.
func wasRetired(log *broker.Log, base int64) bool {
	if len(log.Segments) == 0 {
		return false
	}
	if base < log.Segments[0].Base {
		return true
	}
	compacted, _ := log.Settings().Compacted()
	return compacted && base < log.Segments[len(log.Segments)-1].Base
}

// onlyCopyOfPartition reports a -delete folder whose topic still exists, whose partition
// this node should still have, and whose records no live folder of the node reaches.
func onlyCopyOfPartition(log *broker.Log) (bool, error) {
	node := log.Dir.Node
	metadata, _ := node.Metadata() // without it the broker's own mark is all there is to go by
	topic, exists := metadata.Topic(log.Topic)
	id, err := log.StoredTopicID()
	if !exists || err == nil && id != topic.ID {
		return false, nil
	}
	if node.Identity != nil && !slices.Contains(metadata.Replicas(log.Topic, log.Number), node.Identity.NodeID) {
		return false, nil
	}
	marked, err := log.Standing()
	if err != nil || marked.EndOffset <= log.Start {
		return false, err
	}
	live, err := liveEnd(node, log)
	return live < marked.EndOffset, err
}

// liveEnd is the log end of the folder that the node serves the same partition from, or -1.
func liveEnd(node *broker.Node, of *broker.Log) (int64, error) {
	for _, dir := range node.Dirs {
		log, err := dir.Partition(dir.Named(of.Topic, of.Number)).Load()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return -1, err
		}
		standing, err := log.Standing()
		return standing.EndOffset, err
	}
	return -1, nil
}
