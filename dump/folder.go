package dump

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/segment"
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
	logdir.Finder
	clean, running func() bool
	metadata       func() (*kraft.View, error)
}

func newDirState(d *logdir.Dir) *dirState {
	return &dirState{
		clean: sync.OnceValue(d.CleanShutdown), running: sync.OnceValue(d.Running),
		metadata: sync.OnceValues(func() (*kraft.View, error) { return kraft.Load(d.Metadata()) }),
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

// checkpointed is -1 where the checkpoint does not say, or cannot be read.
func (f *folder) checkpointed(name string) int64 {
	offset, _ := f.state.Checkpointed(f.Partition, name)
	return offset
}

// firstGoodFrom is the first offset in a good batch from a segment's base on, or noOffset.
func (f *folder) firstGoodFrom(base int64) int64 {
	search, err := f.state.Open(f.Partition)
	if err != nil {
		return noOffset
	}
	defer search.Close()
	found, err := search.Offset(base)
	if err != nil {
		return noOffset
	}
	return max(found.BaseOffset, found.NextGoodOffset)
}

// logStart is the first segment's base, unless the checkpoint is higher.
func (f *folder) logStart() (int64, error) {
	start, err := f.state.Checkpointed(f.Partition, logdir.LogStartFile)
	if len(f.listing.Segments) > 0 {
		start = max(start, f.listing.Segments[0].Base)
	}
	return max(start, 0), err
}

type partitionFacts struct {
	TopicID        string `json:"topicId,omitempty"`
	LogStartOffset *int64 `json:"logStartOffset,omitempty"`
	HighWatermark  *int64 `json:"highWatermark,omitempty"`
	Compacted      *bool  `json:"compacted,omitempty"`
}

// describe leaves out what is missing or damaged: judging those files is verify's job.
func (f *folder) describe() (facts partitionFacts) {
	facts.TopicID, _ = f.TopicID()
	if start, err := f.logStart(); err == nil {
		facts.LogStartOffset = &start
	}
	if mark := f.checkpointed(logdir.HighWatermarkFile); mark >= 0 {
		facts.HighWatermark = &mark
	}
	if f.whole {
		facts.Compacted = f.compacted(facts.TopicID)
	}
	return facts
}

// compacted is also true where the cleaner has been at work, whatever the policy is now.
func (f *folder) compacted(topicID string) *bool {
	if cleaned := f.checkpointed(logdir.CleanerFile); cleaned > 0 || f.Topic == logdir.MetadataTopic {
		return new(cleaned > 0)
	}
	view, _ := f.state.metadata()
	if compacted, known := view.Compacted(f.Topic, topicID); known {
		return &compacted
	}
	return nil
}
