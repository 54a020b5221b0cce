package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// chunksAhead lets a later segment be read to its end, if it is a GiB of usual batches.
const chunksAhead = 64

type folder struct {
	*logdir.Partition
	finder *logdir.Finder
	jobs   int
}

// Folder is a partition on this machine, of which jobs segments are read at
// once. The finder reads its directory's checkpoints.
func Folder(p *logdir.Partition, finder *logdir.Finder, jobs int) Source {
	return folder{p, finder, max(jobs, 1)}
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
	metadata, idErr := logdir.ReadFile(f.Dir.FS, filepath.Join(f.Path, logdir.TopicIDFile))
	if errors.Is(idErr, fs.ErrNotExist) {
		idErr = nil
	}
	r := &Replica{Path: f.Path, Topic: f.Topic, Partition: f.Number, StartOffset: max(start, 0), HighWatermark: mark, LastEpoch: -1}
	r.TopicID, _ = state.ParsePartitionMetadata(metadata) // whether it is sound is for verify to say
	var policyErr error
	switch {
	case cleaned > 0: // whatever the policy is now
		r.policy = Compacted
	case f.Topic == logdir.MetadataTopic:
		r.policy = NotCompacted
	default:
		r.policy, policyErr = f.policyOf(r.TopicID)
	}
	return r, errors.Join(startErr, markErr, cleanedErr, idErr, policyErr)
}

func (f folder) policyOf(topicID string) (Policy, error) {
	view, err := kraft.Load(f.Dir.Metadata())
	if f.Dir.Running() {
		err = nil // the broker may have deleted a segment of it
	}
	switch compacted, known := view.Compacted(f.Topic, topicID); {
	case !known:
		return PolicyUnknown, err
	case compacted:
		return Compacted, err
	}
	return NotCompacted, err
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
	inUse := s.NextBase == 0 && !f.Dir.CleanShutdown()
	if s.NextBase == 0 && !inUse {
		if open.End, err = f.finder.Checkpointed(f.Partition, logdir.RecoveryPointFile); err != nil {
			return err
		}
	}
	out.send(chunk{path: open.Path, base: s.Base})
	scanner := open.Scan()
	defer scanner.Close()
	tail := sendSpans(scanner, open.Path, out)
	if inUse && f.unwritten(tail, scanner.Cause) {
		tail = nil
	}
	sendDamage(out, tail)
	if out.send(chunk{}); scanner.Err() != nil {
		return fmt.Errorf("%s: %w", open.Path, scanner.Err())
	}
	return nil
}

// sendSpans sends all but the last few bad spans that end the file, which it returns.
func sendSpans(scanner *segment.Scanner, path string, out *sender) (tail []Damage) {
	for scanner.Next() {
		if scanner.Cause == segment.Good && tail == nil {
			out.add().set(&scanner.Span)
			continue
		}
		if scanner.Cause != segment.Good {
			tail = append(tail, Damage{Code: scanner.Cause.Code(), Path: path, Position: scanner.Position, Length: scanner.Length})
		}
		if scanner.Readable() || len(tail) > 2 {
			sendDamage(out, tail)
			tail = nil
		}
		if scanner.Readable() {
			out.add().set(&scanner.Span)
		}
	}
	return tail
}

// unwritten reports a tail that is preallocated, or that a running broker is filling.
func (f folder) unwritten(tail []Damage, last segment.Cause) bool {
	if last == segment.Zeros {
		return len(tail) == 1 || f.Dir.Running()
	}
	return last == segment.Torn && len(tail) == 1 && f.Dir.Running()
}

func sendDamage(out *sender, spans []Damage) {
	for _, d := range spans {
		out.send(chunk{damage: &d})
	}
}

func (e *entry) set(span *segment.Span) {
	b := span.Batch
	e.first, e.last, e.maxTime, e.producer = b.BaseOffset(), b.LastOffset(), b.MaxTimestamp(), b.ProducerID()
	e.crc, e.size, e.count, e.epoch = b.CRC(), int32(span.Length), b.Count(), b.LeaderEpoch()
	e.sequence, e.producerEpoch, e.control, e.wrapper = b.BaseSequence(), b.ProducerEpoch(), b.Control(), b.Wrapper()
	if _, e.deleteHorizon = b.DeleteHorizon(); span.Cause == segment.BadEpoch {
		e.epoch = -1
	}
}
