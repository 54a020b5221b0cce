package plan

import (
	"cmp"

	"kafsck/format/logdir"
	"kafsck/format/remote"
)

// LogStart is the highest log start that the checkpoint and the first leader epoch name.
// It lies below the first segment where the offsets before that are remote, or lost.
func (p *Partition) LogStart() int64 {
	view := p.View()
	start := max(view.Checkpointed(logdir.LogStartFile), 0)
	if epochs, err := view.Epochs(); err == nil && len(epochs) > 0 {
		start = max(start, epochs[0].StartOffset)
	}
	return start
}

// TopicID is the id in partition.metadata, or else the one that the metadata log gives, or "".
func (p *Partition) TopicID() string {
	stored, _ := p.View().StoredTopicID() // verify reports a file that does not read
	return cmp.Or(stored, p.Log.TopicID)
}

// Remote is what is known of the remote segments.
func (p *Partition) Remote() *remote.Catalog { return p.Draft.remote() }

// IsRemote reports that remote storage is known to hold all the offsets.
func (p *Partition) IsRemote(first, last int64) bool {
	for _, s := range p.Remote().Segments(p.TopicID(), p.Number) {
		if s.StartOffset <= first {
			first = max(first, s.LastOffset+1)
		}
	}
	return first > last
}

// Tiered reports whether the topic has remote storage, and whether that is known.
func (p *Partition) Tiered() (tiered, known bool) {
	view := p.View()
	if tiered, known = view.Settings().Tiered(); tiered || len(p.Remote().Segments(p.TopicID(), p.Number)) > 0 {
		return true, true
	}
	if known || len(p.Log.Segments) == 0 {
		return false, known
	}
	// The broker lists every tiered partition, and any other only if it starts inside a segment.
	if start := view.Checkpointed(logdir.LogStartFile); start >= 0 {
		tiered = start <= p.Log.Segments[0].Base && view.Dir.CleanShutdown()
		return tiered, tiered
	}
	info, err := p.Dir.FS.Stat(p.Dir.File(logdir.LogStartFile))
	starts := view.Dir.Offsets(logdir.LogStartFile)
	return false, starts.Exists && starts.Err == nil && err == nil && info.Size() > 0
}
