package batch

import (
	"encoding/binary"
	"hash/crc32"
)

// SetBaseOffset stores an offset. Like the length, it lies outside the CRC.
func (b Batch) SetBaseOffset(offset int64) { be.PutUint64(b, uint64(offset)) }

// SetSize stores the length that makes Size return size.
func (b Batch) SetSize(size int64) { be.PutUint32(b[lengthAt:], uint32(size-epochAt)) }

// SetLeaderEpoch stores the leader epoch of a magic 2 batch.
func (b Batch) SetLeaderEpoch(epoch int32) { be.PutUint32(b[epochAt:], uint32(epoch)) }

// SetMagic stores the format version.
func (b Batch) SetMagic(magic int8) { b[magicAt] = byte(magic) }

// Stamp is what a batch that a repair writes says of its origin.
// The producer's fields are -1 where there is no producer.
type Stamp struct {
	LeaderEpoch   int32
	Timestamp     int64
	ProducerID    int64
	ProducerEpoch int16
	// Transactional makes an empty batch a part of the producer's open transaction.
	Transactional bool
}

// NewEmpty makes a batch without records that occupies the offsets from first
// to last, as the cleaner leaves one.
func NewEmpty(first, last int64, sequence int32, stamp Stamp) Batch {
	b := newHeader(first, sequence, stamp)
	be.PutUint32(b[lastDeltaAt:], uint32(last-first))
	be.PutUint64(b[baseTimeAt:], ^uint64(0))
	if stamp.Transactional {
		b[attributesAt+1] = transactionalFlag
	}
	return b.sealed()
}

// NewMarker makes the control batch that ends a transaction.
func NewMarker(offset int64, marker Marker, stamp Stamp) Batch {
	b := newHeader(offset, -1, stamp)
	b[attributesAt+1] = transactionalFlag | controlFlag
	be.PutUint32(b[countAt:], 1)

	kind := byte(abortType)
	if marker.Commit {
		kind = commitType
	}
	record := []byte{0, 0, 0} // attributes, timestamp delta, offset delta
	record = append(binary.AppendVarint(record, 4), 0, 0, 0, kind)
	record = append(binary.AppendVarint(record, 6), 0, 0)
	record = append(be.AppendUint32(record, uint32(marker.CoordinatorEpoch)), 0)
	b = append(binary.AppendVarint(b, int64(len(record))), record...)
	return b.sealed()
}

func newHeader(offset int64, sequence int32, stamp Stamp) Batch {
	b := make(Batch, HeaderSize)
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(stamp.LeaderEpoch)
	b.SetMagic(2)
	be.PutUint64(b[baseTimeAt:], uint64(stamp.Timestamp))
	be.PutUint64(b[maxTimeAt:], uint64(stamp.Timestamp))
	be.PutUint64(b[producerAt:], uint64(stamp.ProducerID))
	be.PutUint16(b[producerEpochAt:], uint16(stamp.ProducerEpoch))
	be.PutUint32(b[sequenceAt:], uint32(sequence))
	return b
}

func (b Batch) sealed() Batch {
	b.SetSize(int64(len(b)))
	be.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	return b
}
