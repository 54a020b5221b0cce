// Package forge writes record batches and walks their headers for tests.
// It shares no code with the product, so that it can serve as an oracle.
package forge

import (
	"encoding/binary"
	"hash/crc32"
)

// Record is one record. Its deltas count from its batch's Offset and Timestamp.
type Record struct {
	Skip           int32 // offsets left out before this record, as by compaction
	TimestampDelta int64
	Key, Value     []byte // nil is null
	Headers        []Header
}

// Header is a record header.
type Header struct {
	Key   string
	Value []byte
}

// Producer identifies an idempotent or transactional writer.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// Batch describes a magic 2 batch.
type Batch struct {
	Offset        int64 // baseOffset
	Epoch         int32 // partitionLeaderEpoch
	Timestamp     int64 // baseTimestamp
	Codec         Codec
	Producer      *Producer // nil for none
	LogAppendTime bool
	Transactional bool
	Control       bool
	Records       []Record
	SkipAfter     int32 // offsets that the batch spans after its last record

	// Payload, if set, is stored as it is in place of the encoded and compressed Records.
	Payload []byte
}

// Values returns one record without a key for each value.
func Values(values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i].Value = []byte(value)
	}
	return records
}

// Marker returns the control batch that commits or aborts a producer's transaction.
func Marker(offset, timestamp int64, producer Producer, commit bool) Batch {
	key := make([]byte, 4) // version, type
	if commit {
		key[3] = 1
	}
	producer.Sequence = -1
	value := make([]byte, 6) // version, coordinator epoch
	return Batch{
		Offset: offset, Timestamp: timestamp, Producer: &producer,
		Transactional: true, Control: true, Records: []Record{{Key: key, Value: value}},
	}
}

// Log returns the batches one after another, as a segment holds them.
func Log(batches ...Batch) []byte {
	var log []byte
	for _, b := range batches {
		log = append(log, b.Bytes()...)
	}
	return log
}

// NextOffset returns the offset that follows the batch.
func (b Batch) NextOffset() int64 {
	next := b.Offset + int64(b.SkipAfter)
	for _, r := range b.Records {
		next += int64(r.Skip) + 1
	}
	return next
}

// Bytes encodes the batch.
func (b Batch) Bytes() []byte {
	producer := Producer{ID: -1, Epoch: -1, Sequence: -1}
	if b.Producer != nil {
		producer = *b.Producer
	}
	payload := b.Payload
	if payload == nil {
		payload = b.Codec.Compress(b.encodeRecords())
	}
	header := wireHeader{
		BaseOffset: b.Offset, Length: int32(headerSize - prefixSize + len(payload)), Epoch: b.Epoch, Magic: 2,
		Attributes: b.attributes(), LastOffsetDelta: int32(b.NextOffset() - 1 - b.Offset),
		BaseTimestamp: b.Timestamp, MaxTimestamp: b.maxTimestamp(), Producer: producer, Count: int32(len(b.Records)),
	}
	return Seal(append(must(binary.Append(nil, binary.BigEndian, header)), payload...))
}

// Seal sets the CRC of one encoded magic 2 batch to match its content, and returns the same slice.
func Seal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func (b Batch) attributes() int16 {
	attributes := int16(b.Codec)
	for i, set := range []bool{b.LogAppendTime, b.Transactional, b.Control} {
		if set {
			attributes |= 8 << i
		}
	}
	return attributes
}

func (b Batch) maxTimestamp() int64 {
	largest := b.Timestamp
	for i, r := range b.Records {
		if at := b.Timestamp + r.TimestampDelta; i == 0 || at > largest {
			largest = at
		}
	}
	return largest
}

func (b Batch) encodeRecords() []byte {
	var out []byte
	offsetDelta := int64(-1)
	for _, r := range b.Records {
		offsetDelta += int64(r.Skip) + 1
		body := binary.AppendVarint([]byte{0}, r.TimestampDelta)
		body = binary.AppendVarint(body, offsetDelta)
		body = appendSized(appendSized(body, r.Key), r.Value)
		body = binary.AppendVarint(body, int64(len(r.Headers)))
		for _, h := range r.Headers {
			body = appendSized(appendSized(body, []byte(h.Key)), h.Value)
		}
		out = appendSized(out, body)
	}
	return out
}

func appendSized(out, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(out, -1)
	}
	return append(binary.AppendVarint(out, int64(len(field))), field...)
}

// must is for calls that work in memory on valid arguments.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
