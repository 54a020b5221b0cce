package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
)

type partitionID struct {
	topic  string
	number int32
}

func idOf(p *logdir.Partition) partitionID { return partitionID{p.Topic, p.Number} }

// loadCandidates loads those of a partition's folders that may be its best replica. A -delete,
// -stray or -future folder may be stale, so it counts only where no other holds anything.
func loadCandidates(replicas []*broker.Partition) (logs []*broker.Log, failed error) {
	for _, p := range replicas {
		log, err := p.Load()
		if failed = errors.Join(failed, err); log != nil {
			logs = append(logs, log)
		}
	}
	renamed := func(log *broker.Log) bool { return log.Suffix != "" }
	if !slices.ContainsFunc(logs, renamed) {
		return logs, failed
	}
	if slices.ContainsFunc(logs, func(log *broker.Log) bool { return !renamed(log) && !isEmpty(log) }) {
		return slices.DeleteFunc(logs, renamed), failed
	}
	if slices.ContainsFunc(logs, func(log *broker.Log) bool { return !isEmpty(log) }) {
		return slices.DeleteFunc(logs, isEmpty), failed
	}
	return logs[:1], failed
}

func isEmpty(log *broker.Log) bool {
	standing, err := log.Standing()
	return err == nil && standing.EndOffset == 0
}

// bestOf is broker.Best, but among equals it takes the one that lacks the fewest offsets, since a lost segment leaves no bad bytes.
func bestOf(logs []*broker.Log) (*broker.Log, error) {
	if len(logs) == 1 {
		return logs[0], nil
	}
	lacking := map[*broker.Log]int64{}
	for _, log := range logs {
		lacking[log] = log.Start
		for _, g := range gapsBetweenSegments(log) {
			lacking[log] += g.last - g.first + 1
		}
	}
	return broker.Best(slices.SortedStableFunc(slices.Values(logs), func(a, b *broker.Log) int { return cmp.Compare(lacking[a], lacking[b]) }))
}

type offsetGap struct{ first, last int64 }

// gapsBetweenSegments passes over a segment whose end is damaged or unreadable, which reading it will report.
func gapsBetweenSegments(log *broker.Log) (gaps []offsetGap) {
	search, err := log.Search(new(logdir.Finder))
	if err != nil {
		return nil
	}
	defer search.Close()
	for i, s := range search.Segments() {
		if s.NextBase <= log.Start {
			continue
		}
		ends, err := search.SegmentEnds(i)
		if first := max(ends.LastOffset+1, s.Base, log.Start); err == nil && !ends.Damaged && first < s.NextBase {
			gaps = append(gaps, offsetGap{first, s.NextBase - 1})
		}
	}
	return gaps
}

// absentPartitions returns the numbers that a topic's folders lack, going by the highest of them and by the metadata log.
func absentPartitions(found []*broker.Partition) (absent []int32) {
	count, present := 0, map[int32]bool{}
	for _, p := range found {
		if !p.Dir.Whole { // whoever names folders has chosen them
			return nil
		}
		count, present[p.Number] = max(count, int(p.Number)+1), true
		if p.Settings().Known() {
			view, _ := p.Dir.Node.Metadata() // Known has read it
			topic, _ := view.Topic(p.Topic)
			count = max(count, topic.Partitions)
		}
	}
	for number := 0; number < count && len(absent) <= mostAbsentNamed; number++ {
		if !present[int32(number)] {
			absent = append(absent, int32(number))
		}
	}
	return absent
}

// sameTopic refuses the folders of two topics that had one name, since their epochs and offsets do not compare.
func sameTopic(logs []*broker.Log) error {
	var first *broker.Log
	var firstID string
	for _, log := range logs {
		switch id, err := log.StoredTopicID(); {
		case err != nil:
		case first == nil:
			first, firstID = log, id
		case id != firstID:
			return fmt.Errorf("%s and %s have different topic ids, so they are not replicas: give only the folders of the topic that you want", first.Path, log.Path)
		}
	}
	return nil
}
