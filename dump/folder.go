package dump

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// folder is a partition that is being dumped.
type folder struct {
	*broker.Log
	whole    bool          // the folder itself was asked for
	replicas []*broker.Log // those that it was chosen from, if it was
}

func (f *folder) topic() (string, int32) {
	if f == nil {
		return "", -1
	}
	return f.Topic, f.Number
}

// overtaken reports an error that a running broker's retention or cleaning explains.
func (f *folder) overtaken(err error) bool {
	return (errors.Is(err, fs.ErrNotExist) || errors.Is(err, segment.ErrChanged)) && f.Dir.Running()
}

// after returns the base of the segment that follows a file's, and whether the file belongs to a segment.
func (f *folder) after(name logdir.Name) (next int64, found bool) {
	at, found := slices.BinarySearchFunc(f.Segments, name.Offset, func(s logdir.Segment, base int64) int { return cmp.Compare(s.Base, base) })
	if !found || f.Segments[at].Leftover != name.Leftover {
		return 0, false
	}
	return f.Segments[at].NextBase, true
}

func (f *folder) files(kinds ...logdir.Kind) (files []*file) {
	for _, s := range f.Segments {
		for _, kind := range kinds {
			if f.Listing.Has(s.Name(kind)) {
				each := parseFile(f.File(s.Name(kind)))
				each.folder, each.segment, each.next, each.listed = f, true, s.NextBase, true
				files = append(files, each)
			}
		}
	}
	return files
}

// firstGoodFrom is the first offset in a good batch from a segment's base on, or noOffset.
func (f *folder) firstGoodFrom(base int64) int64 {
	search, err := f.Search(new(logdir.Finder))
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

// committedEnd is the high watermark. A follower's lags, so the highest of the replicas counts.
func (f *folder) committedEnd() int64 {
	end := highWatermarkOf(f.Log)
	for _, replica := range f.replicas {
		end = max(end, highWatermarkOf(replica))
	}
	return end
}

// committedStart is the log start. A replica that was down may have missed a deletion of records.
func (f *folder) committedStart() int64 {
	start := f.Start
	for _, replica := range f.replicas {
		start = max(start, replica.Checkpointed(logdir.LogStartFile))
	}
	return start
}

// acknowledged is the end that the log is known to have reached, here or in another replica.
func (f *folder) acknowledged() int64 {
	end := f.Acknowledged
	for _, replica := range f.replicas {
		end = max(end, replica.Checkpointed(logdir.HighWatermarkFile))
	}
	return end
}

// highWatermarkOf sets no limit after a crash, when the checkpoint is seconds old.
func highWatermarkOf(log *broker.Log) int64 {
	if mark := log.Checkpointed(logdir.HighWatermarkFile); mark >= 0 && log.Dir.CleanShutdown() {
		return mark
	}
	return math.MaxInt64
}

type partitionFacts struct {
	TopicID        string `json:"topicId,omitempty"`
	LogStartOffset *int64 `json:"logStartOffset,omitempty"`
	HighWatermark  *int64 `json:"highWatermark,omitempty"`
	Compacted      *bool  `json:"compacted,omitempty"`
}

// describe leaves out what is missing or damaged: judging those files is verify's job.
func (f *folder) describe() (facts partitionFacts) {
	facts.TopicID, _ = f.StoredTopicID()
	if f.Dir.Offsets(logdir.LogStartFile).Failure() == nil {
		facts.LogStartOffset = &f.Start
	}
	if mark := f.Checkpointed(logdir.HighWatermarkFile); mark >= 0 {
		facts.HighWatermark = &mark
	}
	if !f.whole { // one file is not worth replaying the metadata log
		return facts
	}
	if compacted, known := f.Settings().Compacted(); known {
		facts.Compacted = &compacted
	}
	return facts
}
