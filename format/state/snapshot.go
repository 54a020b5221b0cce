package state

// A producer snapshot, OFFSET.snapshot, is big-endian:
//
//	version (2) | CRC-32C of all that follows (4) | count (4) | count × Producer (46)

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	snapshotVersion    = 1
	snapshotCRCAt      = 2
	snapshotCountAt    = 6
	snapshotHeaderSize = 10
)

// Producer is one producer's state in a snapshot. The fields are in the file's order.
type Producer struct {
	ID                    int64
	Epoch                 int16
	LastSequence          int32
	LastOffset            int64 // of its last data batch; -1 if none
	OffsetDelta           int32 // that batch's last offset minus its first
	Timestamp             int64
	CoordinatorEpoch      int32
	CurrentTxnFirstOffset int64 // -1 if no transaction is open
}

// ParseProducerSnapshot reads a producer snapshot, in the file's order.
func ParseProducerSnapshot(data []byte) ([]Producer, error) {
	if len(data) < snapshotHeaderSize {
		return nil, errorAt(0, "the file has %d bytes; even a snapshot of no producers has %d", len(data), snapshotHeaderSize)
	}
	if version := int16(binary.BigEndian.Uint16(data)); version != snapshotVersion {
		return nil, errorAt(0, "the version at byte 0 is %d; the broker expects %d", version, snapshotVersion)
	}
	count, entries := int(int32(binary.BigEndian.Uint32(data[snapshotCountAt:]))), data[snapshotHeaderSize:]
	if room := len(entries) / binary.Size(Producer{}); count < 0 || count > room {
		return nil, errorAt(0, "the count of producers at byte %d is %d, but the file has room for %d", snapshotCountAt, count, room)
	}
	stored := binary.BigEndian.Uint32(data[snapshotCRCAt:])
	if computed := crc32.Checksum(data[snapshotCountAt:], crc32.MakeTable(crc32.Castagnoli)); stored != computed {
		return nil, errorAt(0, "the stored CRC is %d, but the content gives %d", stored, computed)
	}
	producers := make([]Producer, count)
	_, err := binary.Decode(entries, binary.BigEndian, producers)
	return producers, err
}

// EmptyProducerSnapshot is the snapshot of a log that has no producers.
func EmptyProducerSnapshot() []byte {
	data := make([]byte, snapshotHeaderSize)
	binary.BigEndian.PutUint16(data, snapshotVersion)
	binary.BigEndian.PutUint32(data[snapshotCRCAt:], crc32.Checksum(data[snapshotCountAt:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}
