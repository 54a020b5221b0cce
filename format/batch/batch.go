// Package batch reads Kafka's record batches: magic 0, 1 and 2, in five codecs.
package batch

import (
	"encoding/binary"
	"math"
)

// Every batch begins with the same 17 bytes, but for the four at 12:
//
//	magic 2                         magic 0 and 1
//	 0 baseOffset          int64     0 offset (a wrapper's last)  int64
//	 8 length of the rest  int32     8 length of the rest         int32
//	12 leader epoch        int32    12 CRC-32 from byte 16 on     uint32
//	16 magic               int8     16 magic                      int8
//	17 CRC-32C from 21 on  uint32   17 attributes                 int8
//	21 attributes          int16    18 timestamp, in magic 1      int64
//	23 lastOffsetDelta     int32       key and value, each after an int32 length
//	27 baseTimestamp       int64
//	35 maxTimestamp        int64
//	43 producerId          int64
//	51 producerEpoch       int16
//	53 baseSequence        int32
//	57 record count        int32
const (
	lengthAt        = 8
	epochAt         = 12
	magicAt         = 16
	crcAt           = 17
	attributesAt    = 21
	lastDeltaAt     = 23
	baseTimeAt      = 27
	maxTimeAt       = 35
	producerAt      = 43
	producerEpochAt = 51
	sequenceAt      = 53
	countAt         = 57

	legacyCRCAt        = 12
	legacyAttributesAt = 17
	legacyTimeAt       = 18

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

const (
	// HeaderSize is the size of a magic 2 header. No accessor reads further.
	HeaderSize = 61
	// MinSize is the size of the smallest batch: an empty magic 0 message.
	MinSize = 26
)

var be = binary.BigEndian

// Batch is a view of a batch's bytes. Its accessors need only the header, and
// answer for magic 0 and 1 as Kafka does. Check Framed before using them on
// bytes that did not come from a scanner.
type Batch []byte

// Framed reports whether b holds the whole header that its magic calls for,
// and a length that has room for it.
func (b Batch) Framed() bool {
	if len(b) < MinSize {
		return false
	}
	need := int64(HeaderSize)
	if b.legacy() {
		need = MinSize + 8*int64(b[magicAt])
	}
	return int64(len(b)) >= need && b.Size() >= need
}

func (b Batch) legacy() bool { return b[magicAt] < 2 }

// Magic is the format version.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// Size is the size that the batch claims, counting its offset and length.
func (b Batch) Size() int64 { return int64(int32(be.Uint32(b[lengthAt:]))) + epochAt }

// BaseOffset is the stored offset. It is the first offset, except in a Wrapper.
func (b Batch) BaseOffset() int64 { return int64(be.Uint64(b)) }

// LastOffset is the last offset that the batch had when it was written.
func (b Batch) LastOffset() int64 {
	if b.legacy() {
		return b.BaseOffset()
	}
	return b.BaseOffset() + int64(int32(be.Uint32(b[lastDeltaAt:])))
}

// Wrapper reports a compressed magic 0 or 1 message. Its first offset and its
// record count are known only by decoding it.
func (b Batch) Wrapper() bool { return b.legacy() && b[legacyAttributesAt]&codecMask != 0 }

// Count is the number of records. A Wrapper counts as one.
func (b Batch) Count() int32 {
	if b.legacy() {
		return 1
	}
	return b.int32At(countAt)
}

// DataRecords counts the records that consumers see, without decoding. A Wrapper
// is taken to fill the offsets after the previous batch's last.
func (b Batch) DataRecords(previous int64) int64 {
	switch {
	case b.Wrapper():
		return b.LastOffset() - previous
	case b.Control():
		return 0
	}
	return int64(b.Count())
}

// LeaderEpoch is the partition leader epoch, or -1.
func (b Batch) LeaderEpoch() int32 { return b.int32At(epochAt) }

// CRC is the stored checksum.
func (b Batch) CRC() uint32 {
	if b.legacy() {
		return be.Uint32(b[legacyCRCAt:])
	}
	return be.Uint32(b[crcAt:])
}

func (b Batch) attributes() byte {
	switch b[magicAt] {
	case 0:
		return b[legacyAttributesAt] & codecMask
	case 1:
		return b[legacyAttributesAt] & (codecMask | logAppendTimeFlag)
	}
	return b[attributesAt+1]
}

// Codec is the compression of the records.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// LogAppendTime reports whether the broker, not the producer, set the time.
func (b Batch) LogAppendTime() bool { return b.attributes()&logAppendTimeFlag != 0 }

// Transactional reports whether the batch is a transaction's data or marker.
func (b Batch) Transactional() bool { return b.attributes()&transactionalFlag != 0 }

// Control reports a batch of control records, which consumers never see.
func (b Batch) Control() bool { return b.attributes()&controlFlag != 0 }

// DeleteHorizon is the time from which the cleaner may drop the batch's
// tombstones or marker, if it has set one.
func (b Batch) DeleteHorizon() (int64, bool) {
	return b.int64At(baseTimeAt), b.attributes()&deleteHorizonFlag != 0
}

// MaxTimestamp is the largest record time, or -1.
func (b Batch) MaxTimestamp() int64 {
	switch b[magicAt] {
	case 0:
		return -1
	case 1:
		return int64(be.Uint64(b[legacyTimeAt:]))
	}
	return int64(be.Uint64(b[maxTimeAt:]))
}

// ProducerID is the id of an idempotent or transactional producer, or -1.
func (b Batch) ProducerID() int64 { return b.int64At(producerAt) }

// ProducerEpoch is the producer's epoch, or -1.
func (b Batch) ProducerEpoch() int16 { return int16(b.int32At(producerEpochAt) >> 16) }

// BaseSequence is the producer's sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(sequenceAt) }

// SequenceAt is the producer's sequence number at an offset of the batch, or -1.
func (b Batch) SequenceAt(offset int64) int32 {
	base := b.BaseSequence()
	if base == -1 {
		return -1
	}
	next := int64(base) + offset - b.BaseOffset()
	if next > math.MaxInt32 {
		next -= math.MaxInt32 + 1
	}
	return int32(next)
}

func (b Batch) int32At(at int) int32 {
	if b.legacy() {
		return -1
	}
	return int32(be.Uint32(b[at:]))
}

func (b Batch) int64At(at int) int64 {
	if b.legacy() {
		return -1
	}
	return int64(be.Uint64(b[at:]))
}

// Plausible reports whether b could begin a batch that Kafka wrote. It looks at
// neither the offset nor the epoch, which can be wrong in a batch worth saving.
func (b Batch) Plausible() bool {
	if len(b) < MinSize || b[magicAt] > 2 || !b.Framed() {
		return false
	}
	if b.legacy() {
		return b[legacyAttributesAt] <= codecMask|logAppendTimeFlag && b.plausibleMessage()
	}
	count, delta := int64(b.Count()), int64(b.int32At(lastDeltaAt))
	return b[attributesAt] == 0 && b.Codec() <= Zstd && delta >= 0 && count >= 0 && count <= delta+1
}

func (b Batch) plausibleMessage() bool {
	keyAt := b.messageKeyAt()
	keySize := int64(int32(be.Uint32(b[keyAt:])))
	valueAt := int64(keyAt) + 4 + max(keySize, 0)
	if b.Codec() > LZ4 || keySize < -1 || valueAt+4 > b.Size() {
		return false
	}
	if valueAt+4 > int64(len(b)) {
		return true
	}
	valueSize := int64(int32(be.Uint32(b[valueAt:])))
	return valueSize >= -1 && valueAt+4+max(valueSize, 0) == b.Size()
}

func (b Batch) messageKeyAt() int { return legacyTimeAt + 8*int(b[magicAt]) }
