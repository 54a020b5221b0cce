package replica

import (
	"context"
	"errors"
	"fmt"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// chunksAhead lets a later segment be read to its end, if it is a GiB of usual batches.
const chunksAhead = 64

type folder struct {
	*logdir.Partition
	finder *logdir.Finder
	jobs   int
	end    int64 // where the log is known to have reached
}

// Folder is a partition on this machine, of which jobs segments are read at
// once. The finder reads its directory's checkpoints.
func Folder(p *logdir.Partition, finder *logdir.Finder, jobs int) Source {
	return folder{Partition: p, finder: finder, jobs: max(jobs, 1)}
}

func (f folder) read(ctx context.Context, out *sender) error {
	facts, err := f.describe()
	if err != nil {
		return err
	}
	listing, err := f.List()
	if err != nil {
		return err
	}
	if len(listing.Segments) > 0 {
		facts.StartOffset = max(facts.StartOffset, listing.Segments[0].Base)
	}
	if f.end, err = f.finder.Acknowledged(f.Partition, listing); err != nil {
		return err
	}
	out.send(chunk{facts: facts})
	for scan := range f.scanAhead(ctx, listing.Segments) {
		for c := range scan.chunks {
			out.forward(c)
		}
		if scan.err != nil {
			return scan.err
		}
	}
	return nil
}

func (f folder) describe() (*Replica, error) {
	start, startErr := f.finder.Checkpointed(f.Partition, logdir.LogStartFile)
	mark, markErr := f.finder.Checkpointed(f.Partition, logdir.HighWatermarkFile)
	cleaned, cleanedErr := f.finder.Checkpointed(f.Partition, logdir.CleanerFile)
	id, idErr := f.TopicID()
	r := &Replica{Path: f.Path, Topic: f.Topic, Partition: f.Number, TopicID: id, StartOffset: max(start, 0), HighWatermark: mark, LastEpoch: -1}
	switch {
	case cleaned > 0: // whatever the policy is now
		r.policy = Compacted
	case f.Topic == logdir.MetadataTopic:
		r.policy = NotCompacted
	default:
		r.policy = f.policyOf(id)
	}
	return r, errors.Join(startErr, markErr, cleanedErr, idErr)
}

// policyOf is unknown where the metadata cannot be read, which is no reason not to compare.
func (f folder) policyOf(topicID string) Policy {
	view, err := kraft.Load(f.Dir.Metadata())
	if err != nil && !f.Dir.Running() { // a running broker may have deleted a segment of it
		if f.finder.Warn != nil {
			f.finder.Warn(fmt.Errorf("%w; going on without the cleanup policy", err))
		}
		return PolicyUnknown
	}
	switch compacted, known := view.Compacted(f.Topic, topicID); {
	case !known:
		return PolicyUnknown
	case compacted:
		return Compacted
	}
	return NotCompacted
}

// segmentScan is one segment being read. Its error is set before its chunks end.
type segmentScan struct {
	*sender
	err error
}

// scanAhead starts the scans in order, a few ahead of the one that is being taken.
func (f folder) scanAhead(ctx context.Context, segments []logdir.Segment) <-chan *segmentScan {
	scans := make(chan *segmentScan, f.jobs-1)
	go func() {
		defer close(scans)
		for _, s := range segments {
			scan := &segmentScan{sender: newSender(ctx, chunksAhead)}
			select {
			case scans <- scan:
			case <-ctx.Done():
				return
			}
			go func() {
				defer close(scan.chunks)
				scan.err = f.scan(s, scan.sender)
			}()
		}
	}()
	return scans
}

func (f folder) scan(s logdir.Segment, out *sender) error {
	open, err := f.OpenSettled(s)
	if err != nil {
		return err
	}
	defer open.Close()
	if s.NextBase == 0 {
		open.End = f.end
	}
	out.send(chunk{path: open.Path, base: s.Base})
	err = f.sendSpans(open, out)
	if out.send(chunk{}); err != nil {
		return fmt.Errorf("%s: %w", open.Path, err)
	}
	return nil
}

func (f folder) sendSpans(open *logdir.OpenSegment, out *sender) error {
	scanner := open.Scan()
	defer scanner.Close()
	epochs := f.CheckEpochs(open.Segment)
	var bad segment.Stretch
	for scanner.Next() {
		if !scanner.Readable() {
			bad.Add(&scanner.Span)
			continue
		}
		if bad.Spans > 0 {
			if err := f.sendStretch(open, bad, scanner.FirstOffset(0), out); err != nil {
				return err
			}
			bad = segment.Stretch{}
		}
		epochs.Judge(&scanner.Span)
		out.add().set(&scanner.Span)
	}
	if scanner.Err() != nil || bad.Spans == 0 {
		return scanner.Err()
	}
	return f.sendStretch(open, bad, -1, out)
}

// sendStretch passes over a tail that is preallocated, or that a running broker is filling.
func (f folder) sendStretch(open *logdir.OpenSegment, bad segment.Stretch, nextGood int64, out *sender) error {
	cause, err := bad.Cause(open.Segment)
	inUse := open.NextBase == 0 && bad.End() == open.Size && !f.Dir.CleanShutdown()
	if inUse && (bad.Only(segment.Zeros) || (cause == segment.Torn || cause == segment.Zeros) && f.Dir.Running()) {
		return err
	}
	out.send(chunk{damage: &Damage{Code: cause.Code(), Path: open.Path, Position: bad.Position, Length: bad.Length, NextGoodOffset: nextGood}})
	return err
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
