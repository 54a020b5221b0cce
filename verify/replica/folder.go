package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// chunksAhead lets a later segment be read to its end, if it is a GiB of usual batches.
const chunksAhead = 64

type folder struct {
	*broker.Partition
	warn func(error)
	jobs int
}

// Folder is a partition on this machine, of which jobs segments are read at
// once. The finder's Warn hears of what cannot be trusted.
func Folder(p *logdir.Partition, finder *logdir.Finder, jobs int) Source {
	dir := broker.Open([]*logdir.Dir{p.Dir}, broker.Options{Warn: finder.Warn})[0]
	return InNode(dir.Partition(p), finder.Warn, jobs)
}

// InNode is Folder for a node that is open already, so that its checkpoints and
// its metadata are read once for all its partitions. Warn may be nil.
func InNode(p *broker.Partition, warn func(error), jobs int) Source {
	return folder{Partition: p, warn: warn, jobs: max(jobs, 1)}
}

func (f folder) read(ctx context.Context, out *sender) error {
	log, err := f.Load()
	if err != nil {
		return err
	}
	facts, err := f.describe(log)
	if err != nil {
		return err
	}
	out.send(chunk{facts: facts})
	for scan := range scanAhead(ctx, log, f.jobs) {
		for c := range scan.chunks {
			out.forward(c)
		}
		if scan.err != nil {
			return scan.err
		}
	}
	return nil
}

func (f folder) describe(log *broker.Log) (*Replica, error) {
	id, err := f.StoredTopicID()
	if _, malformed := errors.AsType[*state.Error](err); malformed || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, name := range [...]string{logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile} {
		err = errors.Join(err, f.Dir.Offsets(name).Failure())
	}
	r := &Replica{
		Path: f.Path, Topic: f.Topic, Partition: f.Number, TopicID: id, policy: f.policy(),
		StartOffset: log.Start, HighWatermark: f.Checkpointed(logdir.HighWatermarkFile), LastEpoch: -1,
	}
	// A copy often lacks leader-epoch-checkpoint, so there the other replica must confirm the last epoch.
	if err == nil && !f.Dir.Bare && !f.Dir.Running() {
		var standing broker.Standing
		standing, err = log.Standing()
		r.believedEpoch = &standing.LastEpoch
	}
	return r, err
}

// policy is unknown where the metadata cannot be read, which is no reason not to compare.
func (f folder) policy() Policy {
	switch compacted, known := f.Settings().Compacted(); {
	case known && compacted:
		return Compacted
	case known:
		return NotCompacted
	}
	if _, err := f.Dir.Node.Metadata(); err != nil && f.warn != nil && !f.Dir.Running() { // a running broker may have deleted a segment of it
		f.warn(fmt.Errorf("%w; going on without the cleanup policy", err))
	}
	return PolicyUnknown
}

// segmentScan is one segment being read. Its error is set before its chunks end.
type segmentScan struct {
	*sender
	err error
}

// scanAhead starts the scans in order, a few ahead of the one that is being taken.
func scanAhead(ctx context.Context, log *broker.Log, jobs int) <-chan *segmentScan {
	scans := make(chan *segmentScan, jobs-1)
	go func() {
		defer close(scans)
		for _, s := range log.Segments {
			scan := &segmentScan{sender: newSender(ctx, chunksAhead)}
			select {
			case scans <- scan:
			case <-ctx.Done():
				return
			}
			go func() {
				defer close(scan.chunks)
				scan.err = sendSegment(log, s, scan.sender)
			}()
		}
	}()
	return scans
}

func sendSegment(log *broker.Log, s logdir.Segment, out *sender) error {
	out.send(chunk{path: log.File(s.Name(logdir.Log)), base: s.Base})
	defer out.send(chunk{})
	return log.Scan(s, broker.Visitor{
		Batch: func(spans *segment.Scanner) error {
			out.add().set(&spans.Span)
			return nil
		},
		Damage: func(d broker.Damage) error {
			if d.Cause != segment.BadEpoch { // its batches say that
				out.send(chunk{damage: &Damage{Code: d.Cause.Code(), Path: d.Path, Position: d.Position, Length: d.Length, NextGoodOffset: d.NextGoodOffset}})
			}
			return nil
		},
	})
}

func (e *entry) set(span *segment.Span) {
	b := span.Batch
	e.first, e.last, e.maxTime, e.producer = b.BaseOffset(), b.LastOffset(), b.MaxTimestamp(), b.ProducerID()
	e.crc, e.size, e.count, e.epoch = b.CRC(), int32(span.Length), b.Count(), b.LeaderEpoch()
	e.sequence, e.producerEpoch, e.control, e.wrapper = b.BaseSequence(), b.ProducerEpoch(), b.Control(), b.Wrapper()
	e.position, e.badEpoch = span.Position, span.Cause == segment.BadEpoch
	if _, e.deleteHorizon = b.DeleteHorizon(); e.badEpoch {
		e.epoch = -1
	}
}
