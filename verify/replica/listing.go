package replica

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"kafsck/format/segment"
	"kafsck/format/text"
)

// maxLine leaves room for the record objects of --print-data-log, which are ignored.
const maxLine = 16 << 20

const howToList = "give the whole output of 'kafsck dump-log --format json PARTITION'"

type listing struct {
	name string
	r    io.Reader

	out     *sender
	batches int64
	begun   bool
	ended   bool
}

// Listing is the output of dump-log --format json on one whole partition. Compare
// refuses one that is cut off or filtered, which would pass for a lagging replica.
func Listing(name string, r io.Reader) Source { return &listing{name: name, r: r} }

// object has the fields of all the types of object that matter here.
type object struct {
	Type, Path string

	Topic, TopicID                string
	Partition                     int32
	LogStartOffset, HighWatermark int64
	Compacted                     *bool

	BaseOffset, LastOffset, MaxTimestamp, ProducerID, CRC int64
	Size                                                  int64
	Count, PartitionLeaderEpoch, BaseSequence             int32
	ProducerEpoch                                         int16
	DeleteHorizonMs                                       *int64
	Control, Wrapper                                      bool
	Valid                                                 *bool
	Damage                                                string

	Code, Severity                   string
	Position, Length, NextGoodOffset int64

	Batches            int64
	Complete, Filtered bool
}

// absent has a value that no object does in each field that must be there.
var absent = object{
	Partition: -1, HighWatermark: -1, Batches: -1, NextGoodOffset: -1,
	BaseOffset: -1, LastOffset: -1, CRC: -1, Count: -1, PartitionLeaderEpoch: math.MinInt32,
}

func (l *listing) read(ctx context.Context, out *sender) error {
	l.out = out
	lines := bufio.NewScanner(l.r)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	var o object
	number := 1
	for ; ctx.Err() == nil && lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		o = absent
		err := decode(line, &o)
		if err == nil {
			err = l.take(&o)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", l.name, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s, line %d: is longer than %s; %s, without --print-data-log", l.name, number, text.Size(maxLine), howToList)
	case err != nil:
		return fmt.Errorf("%s: %w", l.name, err)
	case !l.begun:
		return fmt.Errorf("%s: is empty; %s", l.name, howToList)
	case !l.ended:
		return fmt.Errorf("%s: the listing is cut off: it ends after %s, without its summary", l.name, text.Count(l.batches, "batch"))
	}
	return nil
}

func decode(line []byte, o *object) error {
	switch err := json.Unmarshal(line, o); {
	case err == nil:
		return nil
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("holds zero bytes, as UTF-16 or a binary file does; " + howToList + ", in UTF-8")
	case line[0] != '{':
		return errors.New("is not a JSON object; " + howToList)
	case len(line) == 1:
		return errors.New("is cut off, or is reformatted to several lines an object; " + howToList)
	default:
		return fmt.Errorf("the listing is cut off or garbled: %w", err)
	}
}

func (l *listing) take(o *object) error {
	switch {
	case l.ended:
		return errors.New("more follows the summary; " + howToList)
	case o.Type == "partition":
		return l.takePartition(o)
	case !l.begun:
		return errors.New("the listing does not begin with a partition object; " + howToList)
	case o.Type == "batch":
		return l.takeBatch(o)
	case o.Type == "segment":
		l.out.send(chunk{path: o.Path, base: o.BaseOffset})
	case o.Type == "finding" && o.Severity != "note" && o.Code != segment.BadEpoch.Code(): // its batches say that
		l.out.send(chunk{damage: &Damage{Code: o.Code, Path: o.Path, Position: o.Position, Length: o.Length, NextGoodOffset: o.NextGoodOffset}})
	case o.Type == "summary":
		return l.takeSummary(o)
	}
	return nil
}

func (l *listing) takePartition(o *object) error {
	if l.begun {
		return errors.New("a second partition begins; " + howToList)
	}
	r := &Replica{
		Path: o.Path, Listing: l.name, Topic: o.Topic, Partition: o.Partition, TopicID: o.TopicID,
		StartOffset: max(o.LogStartOffset, 0), HighWatermark: o.HighWatermark, LastEpoch: -1,
	}
	if o.Compacted != nil {
		r.policy = map[bool]Policy{true: Compacted, false: NotCompacted}[*o.Compacted]
	}
	l.begun = true
	l.out.send(chunk{facts: r})
	return nil
}

func (l *listing) takeBatch(o *object) error {
	l.batches++
	if o.Valid == nil || o.CRC < 0 {
		return errors.New("the batch lacks its crc or valid; " + howToList)
	}
	if o.Damage == segment.BadEpoch.Code() {
		o.PartitionLeaderEpoch = -1
	} else if o.Damage != "" || !*o.Valid {
		l.out.send(chunk{damage: &Damage{Code: cmp.Or(o.Damage, segment.BadCRC.Code()), Path: o.Path, Position: o.Position, NextGoodOffset: -1}})
		return nil
	}
	if o.BaseOffset < 0 || o.LastOffset < o.BaseOffset || o.LastOffset == math.MaxInt64 || o.Count < 0 || o.PartitionLeaderEpoch < -1 {
		return errors.New("the batch's offsets, count or leader epoch are missing or impossible")
	}
	if o.Wrapper {
		o.BaseOffset, o.Count = o.LastOffset, 1
	}
	*l.out.add() = entry{
		first: o.BaseOffset, last: o.LastOffset, maxTime: o.MaxTimestamp, producer: o.ProducerID,
		crc: uint32(o.CRC), size: int32(o.Size), count: o.Count, epoch: o.PartitionLeaderEpoch, sequence: o.BaseSequence,
		producerEpoch: o.ProducerEpoch, control: o.Control, wrapper: o.Wrapper, deleteHorizon: o.DeleteHorizonMs != nil,
		position: o.Position, badEpoch: o.Damage != "",
	}
	return nil
}

func (l *listing) takeSummary(o *object) error {
	l.ended = true
	switch {
	case o.Filtered:
		return errors.New("the listing is filtered, or leaves out segments; " + howToList)
	case !o.Complete:
		return errors.New("the listing is incomplete: dump-log could not read the whole partition")
	case o.Batches != l.batches:
		return fmt.Errorf("the summary counts %s, but the listing has %s", text.Count(o.Batches, "batch"), text.Number(l.batches))
	}
	return nil
}
