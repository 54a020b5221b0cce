package broker

import (
	"path/filepath"
	"sync"

	"kafsck/format/logdir"
	"kafsck/format/state"
)

// Partition is a partition's folder in its node.
type Partition struct {
	*logdir.Partition
	Dir *Dir

	topicID lazy[string]
	epochs  lazy[logdir.Epochs]
}

// lazy is a file's content, read when it is first needed.
type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (l *lazy[T]) get(read func() (T, error)) (T, error) {
	l.once.Do(func() { l.value, l.err = read() })
	return l.value, l.err
}

// IsMetadata reports the KRaft metadata log.
func (p *Partition) IsMetadata() bool { return p.Topic == logdir.MetadataTopic }

// Retired reports a -delete or -stray folder, which the broker will never serve.
func (p *Partition) Retired() bool {
	return p.Suffix == logdir.DeleteFolder || p.Suffix == logdir.StrayFolder
}

// LeftOpen reports that no clean stop has closed the active segment. The
// metadata log and retired folders are never closed.
func (p *Partition) LeftOpen() bool { return !p.Dir.clean || p.IsMetadata() || p.Retired() }

// Checkpointed is the partition's offset in one of its directory's checkpoints, or -1.
// A line with a retired folder's name is about the folder that took its place.
func (p *Partition) Checkpointed(name string) int64 {
	if p.Retired() || p.IsMetadata() {
		return -1
	}
	return p.Dir.Offsets(name).Offset(p.Topic, p.Number)
}

// StoredTopicID reads partition.metadata, once. The error is fs.ErrNotExist, a
// *state.Error for a malformed file, or an I/O error.
func (p *Partition) StoredTopicID() (string, error) {
	return p.topicID.get(func() (string, error) {
		data, err := logdir.ReadHead(p.Dir.FS, filepath.Join(p.Path, logdir.TopicIDFile))
		if err != nil {
			return "", err
		}
		return state.ParsePartitionMetadata(data)
	})
}

// Epochs reads leader-epoch-checkpoint, once. Its errors are as for StoredTopicID.
// Of a malformed file it returns the lines that still read.
func (p *Partition) Epochs() (logdir.Epochs, error) { return p.epochs.get(p.Partition.Epochs) }

// Settings are those of the partition's topic.
func (p *Partition) Settings() Settings { return Settings{p} }
