package cluster

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/verify"
)

// maxFaults is how many of verify's errors an inventory keeps for a replica or a disk.
const maxFaults = 4

// logReader listens to verify's pass, and makes a Replica of each log.
type logReader struct {
	mu       sync.Mutex
	segments map[*broker.Log][]*tally // of the logs under way
	replicas map[string]*Replica      // by path
	metadata *broker.Log
	failed   error
}

func newLogReader() *logReader {
	return &logReader{segments: map[*broker.Log][]*tally{}, replicas: map[string]*Replica{}}
}

func (l *logReader) beginSegment(log *broker.Log, s logdir.Segment) (each func(*segment.Span), done func()) {
	t := newTally(s.Base, log.Checkpointed(logdir.CleanerFile))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.segments[log] = append(l.segments[log], t); log.Topic == "__transaction_state" {
		return t.addTransactionLog, t.finish
	}
	return t.add, t.finish
}

func (l *logReader) endLog(log *broker.Log) {
	l.mu.Lock()
	segments := l.segments[log]
	delete(l.segments, log)
	l.mu.Unlock()

	r, err := newReplica(log, sumOf(segments, log.Start))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replicas[log.Path], l.failed = r, errors.Join(l.failed, err); r.isMetadata() {
		l.metadata = log
	}
}

func sumOf(segments []*tally, start int64) *tally {
	if len(segments) == 0 {
		return newTally(start, 0)
	}
	slices.SortFunc(segments, func(a, b *tally) int { return cmp.Compare(a.base, b.base) })
	for _, next := range segments[1:] {
		segments[0].extend(next)
	}
	return segments[0]
}

func newReplica(log *broker.Log, t *tally) (*Replica, error) {
	r := &Replica{
		Topic: log.Topic, Partition: log.Number, Folder: log.Name, Suffix: log.Suffix,
		StartOffset: log.Start, EndOffset: t.end, KeptOffset: t.end,
		HighWatermark: log.Checkpointed(logdir.HighWatermarkFile), CleanedOffset: max(log.Checkpointed(logdir.CleanerFile), 0),
		Epochs: t.epochs, HighestEpoch: t.highestEpoch, HighestProducerID: t.producerID, Gaps: t.gaps, Digest: encodeMarks(thin(t.marks)),
		Flushed: !log.LeftOpen() && log.Checkpointed(logdir.RecoveryPointFile) == t.end,
	}
	// Verify reports the state files that do not read.
	r.TopicID, _ = log.StoredTopicID()
	stored, _ := log.Epochs()
	if view, _ := log.Dir.Node.Metadata(); log.Dir.Node.Identity != nil {
		topic, _ := view.Topic(r.Topic)
		r.Assigned = topic.ID == r.TopicID && slices.Contains(view.Replicas(r.Topic, r.Partition), log.Dir.Node.Identity.NodeID)
	}
	r.HighestEpoch = max(r.HighestEpoch, stored.At(noFork))
	if log.Dir.Running() || len(r.Epochs) > 0 && stored.At(r.Epochs[len(r.Epochs)-1].LastOffset) == r.LastEpoch() {
		return r, nil
	}
	return r, r.settleLastEpoch(log)
}

// settleLastEpoch asks the view, where leader-epoch-checkpoint does not confirm the batches' own last epoch.
func (r *Replica) settleLastEpoch(log *broker.Log) error {
	if r.EndOffset == 0 {
		return nil
	}
	standing, err := log.Standing()
	r.Epochs = slices.DeleteFunc(r.Epochs, func(run EpochRun) bool { return run.Epoch > standing.LastEpoch })
	if len(r.Epochs) == 0 && standing.LastEpoch >= 0 {
		r.Epochs = []EpochRun{{standing.LastEpoch, r.EndOffset, r.EndOffset - 1}}
	}
	return err
}

// take notes what one of verify's findings means for the replica.
func (r *Replica) take(f *verify.Finding) {
	// The cluster's best metadata decides whether a folder with an id belongs here, and not this node's copy.
	if f.Severity == verify.Note || r.TopicID != "" && (f.Code == verify.WrongTopicID || f.Code == verify.StrayPartition) {
		return
	}
	// Whether offsets are gone for good is for the other replicas to say.
	if r.Flushed = false; f.Code != verify.CheckpointPastEnd && f.Code != verify.OrphanIndex {
		r.Errors = withFault(r.Errors, f)
	}
	if gone := f.Gone; gone != nil && gone.FromOffset < r.EndOffset {
		r.Damage = appendBounded(r.Damage, Range{gone.FromOffset, gone.ToOffset + 1})
	}
	if loss := f.Broker.Loss; loss != nil && f.Broker.Outcome == verify.LosesData {
		r.KeptOffset = max(min(r.KeptOffset, loss.FromOffset), 0)
	}
	if f.Bytes == nil || f.Severity != verify.Error {
		return
	}
	lost := Range{max(f.Bytes.LastGoodOffset+1, r.StartOffset), f.Bytes.NextGoodOffset}
	if lost.To < 0 { // at the end of the log, where bad bytes stand for one offset at least
		lost.To = max(r.EndOffset, r.HighWatermark, lost.From+1)
	}
	if !lost.isEmpty() {
		r.Damage = appendBounded(r.Damage, lost)
	}
}

// withFault keeps the worst errors, in the order of their outcomes.
func withFault(faults []Fault, f *verify.Finding) []Fault {
	if f.Severity != verify.Error {
		return faults
	}
	path, err := filepath.Abs(f.Path)
	if err != nil {
		path = f.Path
	}
	faults = append(faults, Fault{f.Code, path, f.Message, f.Fix, f.Broker.Outcome.String(), f.BrokerAfterCrash.Outcome.String(), f.Bytes != nil})
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(outcomeNamed(b.Broker), outcomeNamed(a.Broker)) })
	return faults[:min(len(faults), maxFaults)]
}

// outcomeNamed takes a later release's word for the worst.
func outcomeNamed(word string) verify.Outcome {
	outcome := verify.Ignores
	for outcome < verify.RefusesStart && outcome.String() != word {
		outcome++
	}
	return outcome
}
