package state

// A producer snapshot, OFFSET.snapshot, is big-endian:
//
//	version (2) | CRC-32C of all that follows (4) | count (4) | count × Producer (46)

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
)

const (
	snapshotVersion    = 1
	snapshotCRCAt      = 2
	snapshotCountAt    = 6
	snapshotHeaderSize = 10
	producerSize       = 46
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

// ParseProducerSnapshot is [ReadProducerSnapshot] for a file in memory.
func ParseProducerSnapshot(data []byte) ([]Producer, error) {
	return ReadProducerSnapshot(inMemory(data))
}

// ReadProducerSnapshot reads a producer snapshot, in the file's order.
func ReadProducerSnapshot(file *io.SectionReader) ([]Producer, error) {
	return readProducers(file, func(Producer) bool { return true })
}

// ReadOpenTransactions is [ReadProducerSnapshot], but keeps only the producers that are in a transaction.
func ReadOpenTransactions(file *io.SectionReader) ([]Producer, error) {
	return readProducers(file, func(p Producer) bool { return p.CurrentTxnFirstOffset >= 0 })
}

func readProducers(file *io.SectionReader, keep func(Producer) bool) ([]Producer, error) {
	count, err := checkSnapshot(file)
	if err != nil {
		return nil, err
	}
	entries := bufio.NewReaderSize(io.NewSectionReader(file, snapshotHeaderSize, count*producerSize), bufferFor(file))
	producers, entry := []Producer{}, make([]byte, producerSize)
	for range count {
		if _, err := io.ReadFull(entries, entry); err != nil {
			return nil, err
		}
		if p := decodeProducer(entry); keep(p) {
			producers = append(producers, p)
		}
	}
	return producers, nil
}

func bufferFor(file *io.SectionReader) int { return int(min(file.Size(), 64<<10)) }

// checkSnapshot returns the number of producers. It comes first, so that damage costs no memory.
func checkSnapshot(file *io.SectionReader) (count int64, err error) {
	if file.Size() < snapshotHeaderSize {
		return 0, errorAt(0, "the file has %d bytes; even a snapshot of no producers has %d", file.Size(), snapshotHeaderSize)
	}
	header := make([]byte, snapshotHeaderSize)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, snapshotHeaderSize), header); err != nil {
		return 0, err
	}
	if version := int16(binary.BigEndian.Uint16(header)); version != snapshotVersion {
		return 0, errorAt(0, "the version at byte 0 is %d; the broker expects %d", version, snapshotVersion)
	}
	count = int64(int32(binary.BigEndian.Uint32(header[snapshotCountAt:])))
	if room := (file.Size() - snapshotHeaderSize) / producerSize; count < 0 || count > room {
		return 0, errorAt(0, "the count of producers at byte %d is %d, but the file has room for %d", snapshotCountAt, count, room)
	}
	crc := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.CopyBuffer(crc, io.NewSectionReader(file, snapshotCountAt, file.Size()), make([]byte, bufferFor(file))); err != nil {
		return 0, err
	}
	if stored := binary.BigEndian.Uint32(header[snapshotCRCAt:]); stored != crc.Sum32() {
		return 0, errorAt(0, "the stored CRC is %d, but the content gives %d", stored, crc.Sum32())
	}
	return count, nil
}

func decodeProducer(entry []byte) Producer {
	long := func(at int) int64 { return int64(binary.BigEndian.Uint64(entry[at:])) }
	word := func(at int) int32 { return int32(binary.BigEndian.Uint32(entry[at:])) }
	return Producer{
		ID: long(0), Epoch: int16(binary.BigEndian.Uint16(entry[8:])), LastSequence: word(10), LastOffset: long(14),
		OffsetDelta: word(22), Timestamp: long(26), CoordinatorEpoch: word(34), CurrentTxnFirstOffset: long(38),
	}
}

// EmptyProducerSnapshot is the snapshot of a log that has no producers.
func EmptyProducerSnapshot() []byte {
	data := make([]byte, snapshotHeaderSize)
	binary.BigEndian.PutUint16(data, snapshotVersion)
	binary.BigEndian.PutUint32(data[snapshotCRCAt:], crc32.Checksum(data[snapshotCountAt:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}
