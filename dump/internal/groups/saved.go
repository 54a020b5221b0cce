package groups

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sort"
)

// Saved is the offsets of one topic's records in a JSON dump.
type Saved struct {
	Topic, TopicID string
	Partitions     map[int32]*Offsets

	sinceSummary int64 // records
	ended        bool  // the latest line is a summary
}

// Offsets is a rising list of offsets, kept as runs without gaps.
type Offsets struct {
	runs  []run
	count int64
	last  int64
}

type run struct{ first, countBefore int64 }

// Count is the number of offsets.
func (o *Offsets) Count() int64 { return o.count }

// CountBelow is the number of offsets that are lower than one.
func (o *Offsets) CountBelow(offset int64) int64 {
	i := sort.Search(len(o.runs), func(i int) bool { return o.runs[i].first >= offset })
	if i == 0 {
		return 0
	}
	upToNextRun := o.count
	if i < len(o.runs) {
		upToNextRun = o.runs[i].countBefore
	}
	within := o.runs[i-1]
	return within.countBefore + min(offset-within.first, upToNextRun-within.countBefore)
}

func (o *Offsets) add(offset int64) {
	if o.count == 0 || offset != o.last+1 {
		o.runs = append(o.runs, run{offset, o.count})
	}
	o.count, o.last = o.count+1, offset
}

// savedLine has the fields that matter of any line.
type savedLine struct {
	Type, Topic, TopicID string
	Partition            int32
	Offset, Batches      int64
	Records              int64
	Control, Complete    bool
}

var errCutOff = errors.New("it was cut off, since it does not end with a summary: dump the topic again")

// ReadSaved reads the output of dump-log --format json. Like Replay.java, it refuses
// one that is not whole, that holds two topics, or that holds a partition twice.
func ReadSaved(r io.Reader) (*Saved, error) {
	const byteOrderMark = "\ufeff"
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = buffered.Discard(len(byteOrderMark)) // they are in the buffer
	}
	s, lines := &Saved{Partitions: map[int32]*Offsets{}}, json.NewDecoder(buffered)
	for number := 1; ; number++ {
		var line savedLine
		switch err := lines.Decode(&line); {
		case errors.Is(err, io.EOF) && s.ended:
			return s, nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errCutOff
		case err != nil:
			return nil, fmt.Errorf("line %d: expected the output of dump-log --format json, in UTF-8: %w", number, err)
		}
		if err := s.add(&line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
}

func (s *Saved) add(line *savedLine) error {
	switch s.ended = line.Type == "summary"; line.Type {
	case "partition":
		return s.addPartition(line)
	case "record":
		return s.addRecord(line)
	case "summary":
		if !line.Complete {
			return errors.New("the summary says that not everything could be read")
		}
		if line.Records != s.sinceSummary {
			return fmt.Errorf("the summary counts %d records, but %d come before it", line.Records, s.sinceSummary)
		}
		if line.Batches > 0 && line.Records == 0 {
			return errors.New("it has the headers of batches, but not their records: save the topic with --committed")
		}
		s.sinceSummary = 0
	}
	return nil
}

func (s *Saved) addPartition(line *savedLine) error {
	switch {
	case line.Topic == "":
		return errors.New("no topic is named: dump a folder that is named like a partition, as orders-0 is")
	case s.Topic != "" && line.Topic != s.Topic:
		return fmt.Errorf("it holds two topics, %s and %s: save each with --topic", s.Topic, line.Topic)
	case s.TopicID != "" && line.TopicID != "" && line.TopicID != s.TopicID:
		return fmt.Errorf("it holds two topics named %s, with the ids %s and %s", s.Topic, s.TopicID, line.TopicID)
	}
	if s.Topic = line.Topic; line.TopicID != "" {
		s.TopicID = line.TopicID
	}
	if s.Partitions[line.Partition] == nil {
		s.Partitions[line.Partition] = new(Offsets)
	}
	return nil
}

func (s *Saved) addRecord(line *savedLine) error {
	s.sinceSummary++
	if err := s.addPartition(line); err != nil || line.Control {
		return err
	}
	offsets := s.Partitions[line.Partition]
	if offsets.count > 0 && line.Offset <= offsets.last {
		return fmt.Errorf("offset %d of partition %d follows offset %d: save each partition once, with --best-replica", line.Offset, line.Partition, offsets.last)
	}
	offsets.add(line.Offset)
	return nil
}
