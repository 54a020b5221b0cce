package verify

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
)

// checkTopicID checks partition.metadata, by which a KRaft broker decides
// whether the folder is its replica or a stray.
func (p *partition) checkTopicID() {
	path := filepath.Join(p.partition.Path, logdir.TopicIDFile)
	data, err := logdir.ReadFile(p.dir.FS, path)
	var stored string
	if err == nil {
		stored, err = state.ParsePartitionMetadata(data)
	}
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		p.rejected(&p.findings, BadTopicID, path, err)
	}
	if p.dir.Bare || p.retired() || p.isMetadata() {
		return
	}

	view := p.metadata()
	topic, exists := view.Topic(p.partition.Topic)
	p.log.Replicas = view.Replicas(p.partition.Topic, p.partition.Number)
	if view.Complete() {
		p.log.TopicID = topic.ID
	}
	assigned := exists && p.log.Replicas != nil && (p.identity == nil || slices.Contains(p.log.Replicas, p.identity.NodeID))
	switch {
	case p.running: // its metadata log runs ahead of its folders, and behind what it has flushed
	case view.Complete() && !assigned:
		// A broker that was killed may not have got round to deleting it.
		p.add(StrayPartition, p.partition.Path, "the metadata log does not assign this partition to this broker, which will rename the folder to -stray").noteIf(!p.clean)
	case missing && p.identity != nil && p.identity.Version >= 1 && p.holdsBytes():
		p.add(WrongTopicID, path, "the file is missing, so the broker will rename the folder to -stray and start the partition empty")
	case err == nil && view.Complete() && stored != topic.ID:
		p.add(WrongTopicID, path, "it has topic id %s, but the metadata log has %s; the broker will rename the folder to -stray and start the partition empty", stored, topic.ID)
	}
}

// holdsBytes is false for a new partition, whose partition.metadata comes just before its first batch.
func (p *partition) holdsBytes() bool {
	return slices.ContainsFunc(p.segments, func(s *scanned) bool {
		info, err := p.dir.FS.Stat(p.partition.File(s.Name(logdir.Log)))
		return err == nil && info.Size() > 0
	})
}
