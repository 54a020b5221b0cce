package verify

// Code names a kind of finding. docs/findings.md explains each.
type Code string

// Bad bytes in a .log, and the order of its offsets.
const (
	BadCRC          Code = "bad-crc"
	BadLength       Code = "bad-length"
	BadMagic        Code = "bad-magic"
	BadOffset       Code = "bad-offset"
	BadEpoch        Code = "bad-epoch"
	DuplicateBatch  Code = "duplicate-batch"
	TornBatch       Code = "torn-batch"
	Zeros           Code = "zeros"
	Garbage         Code = "garbage"
	BadRecords      Code = "bad-records"
	SegmentOverlap  Code = "segment-overlap"
	OffsetOverflow  Code = "offset-overflow"
	OffsetGap       Code = "offset-gap"
	FutureTimestamp Code = "future-timestamp"
	OpenTransaction Code = "open-transaction"
)

// Indexes.
const (
	IndexMissing     Code = "index-missing"
	IndexUnsound     Code = "index-unsound"
	IndexUntrimmed   Code = "index-untrimmed"
	TimeIndexMissing Code = "timeindex-missing"
	TimeIndexUnsound Code = "timeindex-unsound"
	TxnIndexMissing  Code = "txnindex-missing"
	TxnIndexUnsound  Code = "txnindex-unsound"
	OrphanIndex      Code = "orphan-index"
)

// State files.
const (
	BadCheckpoint       Code = "bad-checkpoint"
	CheckpointMissing   Code = "checkpoint-missing"
	CheckpointPastEnd   Code = "checkpoint-past-end"
	LogStartPastEnd     Code = "log-start-past-end"
	LogStartLost        Code = "log-start-lost"
	BadEpochCheckpoint  Code = "bad-epoch-checkpoint"
	EpochMismatch       Code = "epoch-mismatch"
	BadProducerSnapshot Code = "bad-producer-snapshot"
	BadTopicID          Code = "bad-topic-id"
	WrongTopicID        Code = "wrong-topic-id"
	BadMetaProperties   Code = "bad-meta-properties"
	BadKRaftSnapshot    Code = "bad-kraft-snapshot"
	BadQuorumState      Code = "bad-quorum-state"
)

// Names, leftovers and the disk.
const (
	ForeignFolder      Code = "foreign-folder"
	ForeignFile        Code = "foreign-file"
	Leftover           Code = "leftover"
	BadSwap            Code = "bad-swap"
	OnlyCopy           Code = "only-copy"
	RetiredFolder      Code = "retired-folder"
	PartitionMissing   Code = "partition-missing"
	StrayPartition     Code = "stray-partition"
	DuplicatePartition Code = "duplicate-partition"
	NotWritable        Code = "not-writable"
	DiskFull           Code = "disk-full"
	RepairUnfinished   Code = "repair-unfinished"
)
