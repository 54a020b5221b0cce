package reclaim

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"kafsck/format/batch"
	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/remote"
)

// Need is how much a segment is still needed. The least needed go first.
type Need int

// The needs.
const (
	Remote   Need = iota // the remote tier has it
	Expired              // retention would delete it, or its records are deleted already
	Consumed             // every known group has read it
	Unread               // some group has not, or no group is known
)

// String is the need's word in JSON.
func (n Need) String() string { return [...]string{"remote", "expired", "consumed", "unread"}[n] }

// candidate is a closed segment.
type candidate struct {
	logdir.Segment
	files                  segmentFiles
	size                   int64
	firstTime, largestTime int64 // or -1
	// age is largestTime or, as for Kafka's retention, else the file's time.
	age  int64
	need Need
	space
}

func readCandidate(log *broker.Log, s logdir.Segment) (*candidate, error) {
	open, err := log.Open(s, logdir.TimeIndex)
	if err != nil {
		return nil, err
	}
	defer open.Close()
	c := &candidate{Segment: s, files: segmentFiles{open.Path, companionsOf(log, s.Base)}, size: open.Size, firstTime: -1}
	header := make(batch.Batch, batch.HeaderSize)
	if n, _ := open.Log.ReadAt(header, 0); n == len(header) && header.Plausible() { // damage only costs the plan a date
		c.firstTime = header.MaxTimestamp()
	}
	if c.largestTime = c.firstTime; open.Times != nil && open.Times.Len() > 0 {
		c.largestTime = max(c.largestTime, open.Times.At(open.Times.Len()-1).Timestamp)
	}
	if c.age = c.largestTime; c.age < 0 {
		c.age = open.Info.ModTime().UnixMilli()
	}
	if _, err := c.countFiles(log.Dir.FS, []string{c.files.log}); err != nil || c.Bytes == 0 && c.size > 0 {
		return c, err
	}
	_, err = c.countFiles(log.Dir.FS, c.files.companions)
	return c, err
}

// ranking has what is known of segments from outside their partitions.
type ranking struct {
	now     time.Time
	commits func() commits
	remote  func() (*remote.Catalog, error)
}

func remoteCatalog(dirs []*broker.Dir) func() (*remote.Catalog, error) {
	return sync.OnceValues(func() (*remote.Catalog, error) {
		var plain []*logdir.Dir
		for _, d := range dirs {
			plain = append(plain, d.Dir)
		}
		return remote.Load(plain...)
	})
}

func (r *ranking) needOf(log *broker.Log, c *candidate) (need Need, keptBecause string, err error) {
	if tiered, _ := log.Settings().Tiered(); tiered {
		if held, err := r.inRemoteTier(log, c.Segment); !held {
			return 0, "it is tiered, and its next segment is not known to be in the remote tier: without that the log would have a gap", err
		}
		return Remote, "", nil
	}
	expired, err := r.pastRetention(log, c)
	if expired || err != nil {
		return Expired, "", err
	}
	if groups, behind := r.commits().behind(log, c.NextBase); groups > 0 && len(behind) == 0 {
		return Consumed, "", nil
	}
	return Unread, "", nil
}

func (r *ranking) inRemoteTier(log *broker.Log, s logdir.Segment) (bool, error) {
	catalog, err := r.remote()
	id, _ := log.StoredTopicID() // without one, nothing matches
	if !catalog.Intact(id, log.Number) {
		return false, err
	}
	next := max(s.Base, log.Start)
	for _, held := range catalog.Segments(id, log.Number) {
		if held.StartOffset <= next {
			next = max(next, held.LastOffset+1)
		}
	}
	return next >= s.NextBase, err
}

// pastRetention goes only by settings that were seen: a server.properties that was not may keep records for ever.
func (r *ranking) pastRetention(log *broker.Log, c *candidate) (bool, error) {
	setting := func(name string) int64 {
		value, _ := log.Settings().Get(name)
		if number, err := strconv.ParseInt(value, 10, 64); err == nil {
			return number
		}
		return -1
	}
	if ms := setting("retention.ms"); c.NextBase <= log.Start || ms >= 0 && r.now.UnixMilli()-c.age > ms {
		return true, nil
	}
	limit := setting("retention.bytes")
	if limit < 0 {
		return false, nil
	}
	// Kafka deletes a segment if the later ones alone reach the limit.
	var later int64
	for _, s := range slices.Backward(log.Segments) {
		if s.Base <= c.Base || later >= limit {
			break
		}
		info, err := log.Dir.FS.Stat(log.File(s.Name(logdir.Log)))
		if err != nil {
			return false, err
		}
		later += info.Size()
	}
	return later >= limit, nil
}

type topicPartition struct {
	topic  string
	number int32
}

type commits map[topicPartition][]Commit

func indexCommits(read func() []Commit) commits {
	byPartition := commits{}
	if read == nil {
		return byPartition
	}
	for _, c := range read() {
		if key := (topicPartition{c.Topic, c.Partition}); c.Offset >= 0 {
			byPartition[key] = append(byPartition[key], c)
		}
	}
	return byPartition
}

// behind counts the groups that read a partition, and names those that have yet to read a live record below an offset.
func (c commits) behind(log *broker.Log, offset int64) (groups int, names []string) {
	readers := c[topicPartition{log.Topic, log.Number}]
	for _, commit := range readers {
		if max(commit.Offset, log.Start) < offset {
			names = append(names, commit.Group)
		}
	}
	return len(readers), names
}
