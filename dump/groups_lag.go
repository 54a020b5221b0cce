package dump

import (
	"errors"

	"kafsck/format/logdir"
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
			end, endErr := logEnd(p)
			if err = errors.Join(err, endErr); endErr == nil {
				id, _ := p.TopicID() // unknown, if it cannot be read
				replicas[name{p.Topic, p.Number}] = append(known, laggedReplica{end, id})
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

// logEnd returns the offset after a partition's last good batch.
func logEnd(p *logdir.Partition) (int64, error) {
	search, err := new(logdir.Finder).Open(p)
	if err != nil {
		return 0, err
	}
	defer search.Close()
	_, end, err := search.Range()
	return end, err
}
