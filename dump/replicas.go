package dump

import (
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
