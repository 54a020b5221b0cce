package dump

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/format/state"
)

// laggedReplica is a replica of a partition that some group has committed for.
type laggedReplica struct {
	end     int64
	topicID string // empty if unknown
}

// addLogEnds reads only the ends of the partitions that commits name.
func (g *Groups) addLogEnds(dirs []*logdir.Dir) (err error) {
	type name struct {
		topic     string
		partition int32
	}
	replicas := map[name][]laggedReplica{}
	for _, o := range g.Offsets {
		replicas[name{o.Topic, o.Partition}] = nil
	}
	for _, d := range dirs {
		for _, p := range d.Partitions {
			known, wanted := replicas[name{p.Topic, p.Number}]
			if !wanted || p.Suffix != "" {
				continue
			}
			end, endErr := groupLogEnd(p)
			if err = errors.Join(err, endErr); endErr == nil {
				replicas[name{p.Topic, p.Number}] = append(known, laggedReplica{end, laggedTopicID(p)})
			}
		}
	}
	for i := range g.Offsets {
		o := &g.Offsets[i]
		for _, r := range replicas[name{o.Topic, o.Partition}] {
			// Another id means another topic of the same name, whose offsets say nothing of this one's.
			if o.topicID == "" || r.topicID == "" || o.topicID == r.topicID {
				o.LogEndOffset = max(o.LogEndOffset, r.end)
			}
		}
	}
	return err
}

func laggedTopicID(p *logdir.Partition) string {
	data, err := logdir.ReadFile(p.Dir.FS, filepath.Join(p.Path, logdir.TopicIDFile))
	if err != nil {
		return ""
	}
	id, _ := state.ParsePartitionMetadata(data) // whether it is sound is for verify to say
	return id
}

// groupLogEnd returns the offset after a partition's last good batch.
func groupLogEnd(p *logdir.Partition) (int64, error) {
	listing, err := p.List()
	if err != nil || len(listing.Segments) == 0 {
		return 0, err
	}
	active, err := p.Open(listing.Segments[len(listing.Segments)-1], logdir.OffsetIndex)
	if err != nil {
		return 0, err
	}
	defer active.Close()
	s, _ := active.ScanFrom(math.MaxInt64, active.Offsets)
	defer s.Close()
	end := active.Base
	for s.Next() {
		if s.Readable() {
			end = s.Batch.LastOffset() + 1
		}
	}
	if s.Err() != nil {
		return 0, fmt.Errorf("%s: %w", active.Path, s.Err())
	}
	return end, nil
}
