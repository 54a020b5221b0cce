package batch

import (
	"encoding/binary"
	"iter"
)

// Record is one record. Its slices point into the batch or into the decoder's
// buffer, so they last only for the call that was given it.
type Record struct {
	Offset    int64
	Timestamp int64  // -1 in magic 0
	Key       []byte // nil for null
	Value     []byte // nil for null
	// Message is the record itself in magic 0 and 1, where each has its own CRC.
	Message Batch

	headers []byte
}

// Headers yields each header's key and value, in order. A null value is nil.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for c := (cursor{data: r.headers}); c.at < len(c.data); {
			key := c.bytes()
			if !yield(key, c.bytes()) {
				return
			}
		}
	}
}

// parse reads the magic 2 record at the start of data and returns its size.
// Offset and Timestamp get the deltas. The layout, in zigzag varints:
//
//	length, attributes (one byte), timestampDelta, offsetDelta,
//	key, value, header count, then each header's key and value
func (r *Record) parse(data []byte) (size int, fault string) {
	c := cursor{data: data}
	length := c.varint()
	if c.failed || length < 1 || length > int64(len(data)-c.at) {
		return 0, "its length does not fit the batch"
	}
	c.data = data[:c.at+int(length)]
	c.at++
	r.Timestamp = c.varint()
	r.Offset = c.varint()
	r.Key = c.bytes()
	r.Value = c.bytes()
	count := c.varint()
	r.headers = c.data[c.at:]
	for ; count > 0 && !c.failed; count-- {
		if c.bytes() == nil && !c.failed {
			return 0, "a header has a null key"
		}
		c.bytes()
	}
	if c.failed || count < 0 || c.at != len(c.data) {
		return 0, "its fields do not add up to its length"
	}
	return c.at, ""
}

// parseMessage reads a whole magic 0 or 1 message.
func (r *Record) parseMessage(m Batch) (fault string) {
	if !m.legacy() || !m.plausibleMessage() {
		return "its fields do not add up to its length"
	}
	*r = Record{Offset: m.BaseOffset(), Timestamp: m.MaxTimestamp(), Message: m}
	rest := m[m.messageKeyAt():]
	for _, field := range []*[]byte{&r.Key, &r.Value} {
		size := int(int32(be.Uint32(rest)))
		if rest = rest[4:]; size >= 0 {
			*field, rest = rest[:size], rest[size:]
		}
	}
	return ""
}

// cursor remembers its first failure, so that a parser is a flat list of reads.
type cursor struct {
	data   []byte
	at     int
	failed bool
}

func (c *cursor) varint() int64 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		b := int64(c.data[c.at])
		c.at++
		return b>>1 ^ -(b & 1)
	}
	value, size := binary.Varint(c.data[c.at:])
	if size <= 0 {
		c.failed = true
		return 0
	}
	c.at += size
	return value
}

func (c *cursor) bytes() []byte {
	size := c.varint()
	if size < 0 {
		return nil
	}
	if size > int64(len(c.data)-c.at) {
		c.failed = true
		return nil
	}
	c.at += int(size)
	return c.data[c.at-int(size) : c.at]
}
