package broker

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// Standing is what ranks the replicas of a partition.
type Standing struct {
	// LastEpoch is the last believable leader epoch, or -1.
	LastEpoch int32
	// EndOffset follows the last readable batch.
	EndOffset int64
	// DamagedBytes is the length of all Damage. It takes a scan of the whole log.
	DamagedBytes int64
}

// Compare is positive if s is the better replica. It goes by the last epoch and
// then the log end, as Kafka does among voters, and then by the least damage.
func (s Standing) Compare(other Standing) int {
	return cmp.Or(cmp.Compare(s.LastEpoch, other.LastEpoch), cmp.Compare(s.EndOffset, other.EndOffset), cmp.Compare(other.DamagedBytes, s.DamagedBytes))
}

// Standing reads only the end of the log, and leaves DamagedBytes to a caller that scans it.
//
// No CRC covers an epoch. So one that only the last batch carries is believed
// only if leader-epoch-checkpoint has it too, or if no batch comes before.
func (l *Log) Standing() (Standing, error) {
	if len(l.Segments) == 0 {
		return Standing{LastEpoch: -1, EndOffset: l.Start}, nil
	}
	last, err := l.lastBatch(l.Segments, math.MaxInt64, l.OpenSettled)
	standing := Standing{LastEpoch: last.epoch, EndOffset: max(last.end, l.Segments[len(l.Segments)-1].Base)}
	if last.epochOffset < 0 && standing.EndOffset > 0 { // retention has deleted every batch
		standing.LastEpoch = l.storedEpoch(standing.EndOffset)
	}
	if err != nil || last.epoch < 0 || l.storedEpoch(last.epochOffset) == last.epoch {
		return standing, err
	}
	previous, err := l.lastBatch(l.Segments, last.epochOffset, l.OpenSettled)
	if previous.epoch >= 0 {
		standing.LastEpoch = min(last.epoch, previous.epoch)
	}
	return standing, err
}

// logEnd is how a log ends: after its last readable batch, and in the epoch of its last good one.
type logEnd struct {
	end         int64
	epoch       int32
	epochOffset int64 // the first offset of that good batch
}

// lastBatch finds how segments end below an offset. Without a batch there, the epoch is -1.
func (l *Log) lastBatch(segments []logdir.Segment, below int64, open opener) (logEnd, error) {
	last := logEnd{end: -1, epoch: -1, epochOffset: -1}
	for _, s := range slices.Backward(segments) {
		if s.Base >= below {
			continue
		}
		files, err := open(s, logdir.OffsetIndex)
		if err != nil {
			return last, err
		}
		err = last.readIn(files, below)
		if files.Close(); err != nil || last.epochOffset >= 0 {
			return last, err
		}
	}
	return last, nil
}

// readIn starts at the last index entry, and at the first byte if no good batch follows that.
func (e *logEnd) readIn(files *logdir.OpenSegment, below int64) error {
	for _, from := range [...]int64{below - 1, files.Base} {
		spans, _ := files.ScanFrom(from, files.Offsets)
		for spans.Next() && (!spans.Readable() || spans.Batch.LastOffset() < below) {
			if spans.Readable() {
				e.end = max(e.end, spans.Batch.LastOffset()+1)
			}
			if spans.Cause == segment.Good {
				e.epoch, e.epochOffset = spans.Batch.LeaderEpoch(), spans.Batch.BaseOffset()
			}
		}
		if spans.Close(); spans.Err() != nil {
			return fmt.Errorf("%s: %w", files.Path, spans.Err())
		}
		if e.epochOffset >= 0 {
			break
		}
	}
	return nil
}

// Best picks among replicas of one partition, and prefers the earlier of equals.
// It scans whole logs only to break a tie. One that cannot be read ranks last,
// and its error comes beside the choice.
func Best(replicas []*Log) (best *Log, failed error) {
	if len(replicas) == 1 {
		return replicas[0], nil
	}
	leaders, err := leading(replicas, (*Log).Standing)
	if len(leaders) == 1 {
		return leaders[0], err
	}
	leaders, scanErr := leading(leaders, (*Log).soundness)
	return leaders[0], cmp.Or(err, scanErr)
}

// leading returns the replicas that share the best standing.
func leading(replicas []*Log, measure func(*Log) (Standing, error)) (leaders []*Log, failed error) {
	var best Standing
	for _, l := range replicas {
		standing, err := measure(l)
		if err != nil {
			standing, failed = Standing{LastEpoch: math.MinInt32}, cmp.Or(failed, err)
		}
		switch order := standing.Compare(best); {
		case leaders == nil || order > 0:
			leaders, best = []*Log{l}, standing
		case order == 0:
			leaders = append(leaders, l)
		}
	}
	return leaders, failed
}

func (l *Log) soundness() (standing Standing, err error) {
	count := Visitor{Damage: func(d Damage) error {
		standing.DamagedBytes += d.Length
		return nil
	}}
	for _, s := range l.Segments {
		err = cmp.Or(err, l.Scan(s, count))
	}
	return standing, err
}
