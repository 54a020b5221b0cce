package batch

import "encoding/binary"

// Builder gathers records for an uncompressed batch without a producer. The zero value is empty.
type Builder struct {
	records, scratch []byte
	count            int32
}

// Add appends a record, where nil stands for null.
func (b *Builder) Add(key, value []byte) {
	record := append(b.scratch[:0], 0, 0) // attributes, timestamp delta
	record = binary.AppendVarint(record, int64(b.count))
	record = append(appendNullable(appendNullable(record, key), value), 0) // no headers
	b.records = append(binary.AppendVarint(b.records, int64(len(record))), record...)
	b.scratch = record
	b.count++
}

func appendNullable(dst, content []byte) []byte {
	if content == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// Size is the number of bytes that the records take.
func (b *Builder) Size() int { return len(b.records) }

// Finish returns the batch, which needs at least one record, and empties the builder.
func (b *Builder) Finish(offset int64, epoch int32, timestamp int64, control bool) Batch {
	header := newHeader(offset, -1, Stamp{LeaderEpoch: epoch, Timestamp: timestamp, ProducerID: -1, ProducerEpoch: -1})
	be.PutUint32(header[lastDeltaAt:], uint32(b.count-1))
	be.PutUint32(header[countAt:], uint32(b.count))
	if control {
		header[attributesAt+1] = controlFlag
	}
	whole := append(header, b.records...)
	b.records, b.count = b.records[:0], 0
	return whole.sealed()
}
