package batch

import "iter"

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
		for at := 0; uint(at) < uint(len(r.headers)); {
			var key, value []byte
			if key, value, at = pair(r.headers, at); !yield(key, value) {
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
	length, at := varint(data, 0)
	if length < 1 || length > int64(len(data)-at) {
		return 0, "its length does not fit the batch"
	}
	data = data[:at+int(length)]
	r.Timestamp, at = varint(data, at+1)
	r.Offset, at = varint(data, at)
	length, at = varint(data, at)
	r.Key, at = field(data, at, length)
	length, at = varint(data, at)
	r.Value, at = field(data, at, length)
	count, at := varint(data, at)
	r.headers, _ = field(data, at, int64(len(data)-at))
	for ; count > 0 && at != failed; count-- {
		var key []byte
		if key, _, at = pair(data, at); key == nil && at != failed {
			return 0, "a header has a null key"
		}
	}
	if count < 0 || at != len(data) {
		return 0, "its fields do not add up to its length"
	}
	return at, ""
}

// parseMessage reads a whole magic 0 or 1 message.
func (r *Record) parseMessage(m Batch) (fault string) {
	if !m.legacy() || !m.plausibleMessage() {
		return "its fields do not add up to its length"
	}
	*r = Record{Offset: m.BaseOffset(), Timestamp: m.MaxTimestamp(), Message: m}
	rest := m[m.messageKeyAt():]
	for _, into := range []*[]byte{&r.Key, &r.Value} {
		size := int(int32(be.Uint32(rest)))
		if rest = rest[4:]; size >= 0 {
			*into, rest = rest[:size], rest[size:]
		}
	}
	return ""
}

// failed is the position after a read that did not fit. Reads from there fail
// too, so that a parser is a flat list of them. The readers take and return
// the position, and are small enough to be inlined, which keeps it in a register.
const failed = -1

func varint(data []byte, at int) (value int64, next int) {
	var zigzag uint64
	for shift := uint(0); shift < 64 && uint(at) < uint(len(data)); shift += 7 {
		b := data[at]
		zigzag |= uint64(b&0x7f) << shift
		if at++; b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), at
		}
	}
	return 0, failed
}

// field is nil for a negative size.
func field(data []byte, at int, size int64) (content []byte, next int) {
	if size < 0 {
		return nil, at
	}
	if at == failed || size > int64(len(data)-at) {
		return nil, failed
	}
	return data[at : at+int(size)], at + int(size)
}

// pair reads a header's key and value.
func pair(data []byte, at int) (key, value []byte, next int) {
	size, at := varint(data, at)
	key, at = field(data, at, size)
	size, at = varint(data, at)
	value, at = field(data, at, size)
	return key, value, at
}
