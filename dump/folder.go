package dump

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// folder is a partition's folder, as it was listed.
type folder struct {
	*logdir.Partition
	listing *logdir.Listing
	state   *dirState
	whole   bool // the folder itself was asked for
}

// dirState reads each fact about a log directory when it is first needed.
type dirState struct {
	clean, running                                    func() bool
	logStarts, highWatermarks, recoveryPoint, cleaned func() (checkpointed, error)
	metadata                                          func() (*kraft.View, error)
}

type checkpointKey struct {
	topic  string
	number int32
}

type checkpointed map[checkpointKey]int64

func newDirState(d *logdir.Dir) *dirState {
	checkpoint := func(name string) func() (checkpointed, error) {
		return sync.OnceValues(func() (checkpointed, error) {
			content, err := d.Checkpoint(name)
			offsets := checkpointed{}
			for _, entry := range content.Entries {
				offsets[checkpointKey{entry.Topic, entry.Partition}] = entry.Offset
			}
			if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
			return offsets, err
		})
	}
	return &dirState{
		clean: sync.OnceValue(d.CleanShutdown), running: sync.OnceValue(d.Running),
		logStarts:      checkpoint(logdir.LogStartFile),
		highWatermarks: checkpoint(logdir.HighWatermarkFile),
		recoveryPoint:  checkpoint(logdir.RecoveryPointFile),
		cleaned:        checkpoint(logdir.CleanerFile),
		metadata:       sync.OnceValues(func() (*kraft.View, error) { return kraft.Load(d.Metadata()) }),
	}
}

func (f *folder) topic() (string, int32) {
	if f == nil {
		return "", -1
	}
	return f.Topic, f.Number
}

// served reports whether the directory's checkpoints speak of this folder.
func (f *folder) served() bool { return f.Suffix == "" || f.Suffix == logdir.FutureFolder }

// overtaken reports an error that a running broker's retention or cleaning explains.
func (f *folder) overtaken(err error) bool {
	return (errors.Is(err, fs.ErrNotExist) || errors.Is(err, segment.ErrChanged)) && f.state.running()
}

// after returns the base of the segment that follows, and whether there is one at base.
func (f *folder) after(base int64) (next int64, found bool) {
	segments := f.listing.Segments
	at, found := slices.BinarySearchFunc(segments, base, func(s logdir.Segment, base int64) int { return cmp.Compare(s.Base, base) })
	if !found {
		return 0, false
	}
	return segments[at].NextBase, true
}

func (f *folder) files(kinds ...logdir.Kind) (files []*file) {
	for _, s := range f.listing.Segments {
		for _, kind := range kinds {
			if f.listing.Has(s.Name(kind)) {
				each := parseFile(f.File(s.Name(kind)))
				each.folder, each.segment, each.next, each.listed = f, true, s.NextBase, true
				files = append(files, each)
			}
		}
	}
	return files
}

func (f *folder) swaps() (paths []string) {
	for _, name := range f.listing.Files {
		if f.whole && name.Kind == logdir.Log && name.Leftover == logdir.Swap {
			paths = append(paths, f.File(name))
		}
	}
	return paths
}

// offsetIn looks the partition up in a checkpoint.
func (f *folder) offsetIn(checkpoint func() (checkpointed, error)) (offset int64, found bool, err error) {
	if !f.served() {
		return 0, false, nil
	}
	offsets, err := checkpoint()
	offset, found = offsets[checkpointKey{f.Topic, f.Number}]
	return offset, found, err
}

// logStart is the first segment's base, unless the checkpoint is higher.
func (f *folder) logStart() (int64, error) {
	start, _, err := f.offsetIn(f.state.logStarts)
	if len(f.listing.Segments) > 0 {
		start = max(start, f.listing.Segments[0].Base)
	}
	return start, err
}

type partitionFacts struct {
	TopicID        string `json:"topicId,omitempty"`
	LogStartOffset *int64 `json:"logStartOffset,omitempty"`
	HighWatermark  *int64 `json:"highWatermark,omitempty"`
	Compacted      *bool  `json:"compacted,omitempty"`
}

// describe leaves out what is missing or damaged: judging those files is verify's job.
func (f *folder) describe() (facts partitionFacts) {
	if data, err := logdir.ReadFile(f.Dir.FS, filepath.Join(f.Path, logdir.TopicIDFile)); err == nil {
		facts.TopicID, _ = state.ParsePartitionMetadata(data)
	}
	if start, err := f.logStart(); err == nil {
		facts.LogStartOffset = &start
	}
	if mark, found, _ := f.offsetIn(f.state.highWatermarks); found {
		facts.HighWatermark = &mark
	}
	if f.whole {
		facts.Compacted = f.compacted(facts.TopicID)
	}
	return facts
}

// compacted is also true where the cleaner has been at work, whatever the policy is now.
func (f *folder) compacted(topicID string) *bool {
	if cleaned, _, _ := f.offsetIn(f.state.cleaned); cleaned > 0 || f.Topic == logdir.MetadataTopic {
		return new(cleaned > 0)
	}
	view, _ := f.state.metadata()
	if compacted, known := view.Compacted(f.Topic, topicID); known {
		return &compacted
	}
	return nil
}
