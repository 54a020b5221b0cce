package rebuild

import (
	"errors"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// metadataTopicID is the same in every cluster.
const metadataTopicID = "AAAAAAAAAAAAAAAAAAAAAQ"

// planStateFiles mends the partition's small files. Where only some segments
// were asked for, it does so only after their log has changed.
func (p *partitionPlan) planStateFiles() (err error) {
	if p.partition.Only != nil && len(p.resized) == 0 {
		p.findings = nil
	}
	for _, f := range p.findings {
		switch {
		case !isAlarm(f), p.isEvidence(f.Path, true):
		case f.Code == verify.OrphanIndex:
			p.step(removeFile, f.Path, "delete it, as the broker would: its .log is gone")
			err = errors.Join(err, p.changes.Remove(f.Path))
		case f.Code == verify.BadProducerSnapshot:
			p.step(removeFile, f.Path, "delete it; the broker rebuilds the producers' state from the log")
			err = errors.Join(err, p.changes.Remove(f.Path))
		case f.Code == verify.BadEpochCheckpoint, f.Code == verify.EpochMismatch:
			err = errors.Join(err, p.rewrite(p.step(rewriteFile, f.Path, "write it anew from the batches, keeping the lines that agree with them"), state.FormatEpochs(p.log.Epochs)))
		case f.Code == verify.BadTopicID, f.Code == verify.WrongTopicID:
			err = errors.Join(err, p.planTopicID(f))
		case f.Code == verify.BadKRaftSnapshot:
			err = errors.Join(err, p.planKRaftSnapshot(f))
		}
	}
	return err
}

func (p *planner) rewrite(s *Step, data []byte) error {
	if !s.Taken {
		return nil
	}
	s.DiskBytes += 2 * int64(len(data))
	return p.changes.Write(s.Path, overlay.Literal(data))
}

func (p *partitionPlan) planTopicID(f *verify.Finding) error {
	stored, siblings := p.topicIDIn(p.partition.Path), p.siblingTopicIDs()
	id, source := p.log.TopicID, "the metadata log"
	switch {
	case p.partition.Topic == logdir.MetadataTopic:
		id, source = metadataTopicID, "Kafka's fixed id for the metadata log"
	case p.partition.Suffix == logdir.DeleteFolder || p.partition.Suffix == logdir.StrayFolder:
		p.step(removeFile, f.Path, "delete it; the broker does not serve this folder, but does read the file")
		return p.changes.Remove(f.Path)
	case stored != "" && slices.Contains(siblings, stored):
		p.step(leave, f.Path, "other partitions of the topic have the same id, so these look like the files of an earlier topic of that name").
			note("If they are, move them out of the log directory. If not, write topic_id: %s into each partition.metadata.", id)
		return nil
	case id == "" && len(siblings) == 1:
		id, source = siblings[0], "the topic's other partitions"
	case id == "":
		p.step(leave, f.Path, "neither a metadata log nor the topic's other partitions give the topic's id").
			note("Copy the file from another replica of the topic, or write it with the id that 'kafka-topics.sh --describe' shows.")
		return nil
	}
	return p.rewrite(p.step(rewriteFile, f.Path, "write it anew with topic id %s, from %s", id, source), state.FormatPartitionMetadata(id))
}

func (p *planner) topicIDIn(folder string) string {
	id, _ := (&logdir.Partition{Dir: &logdir.Dir{FS: p.leftovers}, Path: folder}).TopicID() // "" where there is none to go by
	return id
}

// siblingTopicIDs looks through all the directory, also if only this partition was asked for.
func (p *partitionPlan) siblingTopicIDs() (ids []string) {
	dirs, _ := logdir.Resolve(p.partition.Dir.FS, p.partition.Dir.Path)
	if len(dirs) == 0 || p.partition.Topic == "" || !p.partition.Dir.Whole && p.partition.Dir.Bare {
		return nil
	}
	for _, other := range dirs[0].Partitions {
		if other.Topic == p.partition.Topic && other.Suffix == "" && other.Name != p.partition.Name {
			if id := p.topicIDIn(other.Path); id != "" && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// planKRaftSnapshot removes a bad snapshot only where nothing is lost with it.
// Snapshot 0 holds the first voters, which the log does not.
func (p *partitionPlan) planKRaftSnapshot(f *verify.Finding) error {
	name, ok := logdir.ParseName(filepath.Base(f.Path))
	logIsWhole := len(p.log.Segments) > 0 && p.log.Segments[0].Base == 0 && p.log.EndOffset >= name.Offset &&
		!slices.ContainsFunc(p.findings, func(f *verify.Finding) bool { return f.Bytes != nil && isAlarm(f) })
	switch {
	case ok && f.Broker.Outcome == verify.Ignores:
		p.step(removeFile, f.Path, "delete it; a newer snapshot replaces it")
	case ok && name.Offset > 0 && logIsWhole:
		p.step(removeFile, f.Path, "delete it; the metadata log is whole from offset 0")
	default:
		return nil
	}
	return p.changes.Remove(f.Path)
}
