package verify

import "kafsck/verify/internal/forecast"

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
	Unreadable      Code = "unreadable"
	BadRecords      Code = "bad-records"
	SegmentOverlap  Code = "segment-overlap"
	OffsetOverflow  Code = "offset-overflow"
	OffsetGap       Code = "offset-gap"
	FutureTimestamp Code = "future-timestamp"
	OpenTransaction Code = "open-transaction"
)

// wrongLength is the outcome where a reader follows a length that leads nowhere.
var wrongLength = []rule{
	{forecast.PastFileEnd | forecast.OfGroups, ServesWrong, LosesData},
	{forecast.PastFileEnd | forecast.InActive, BlocksReaders, LosesData},
	{forecast.PastFileEnd, ServesWrong, LosesData},
	{0, BlocksReaders, LosesData},
}

var logCodes = map[Code]row{
	BadCRC: {
		outcomes:  []rule{{forecast.BelowLogStart, Ignores, LosesData}, {0, ServesWrong, LosesData}},
		remedy:    RemedyMendLog,
		meaning:   "A batch fails its checksum. By default librdkafka delivers it",
		kafkaSays: "`Record is corrupt (stored crc`",
	},
	BadLength: {
		outcomes:  wrongLength,
		remedy:    RemedyMendLog,
		meaning:   "A batch's checksum proves its length wrong",
		kafkaSays: "`Record is corrupt`",
	},
	BadMagic: {
		outcomes:  []rule{{forecast.ReadAsMagic2, BlocksReaders, BlocksReaders}, {0, BlocksReaders, LosesData}},
		remedy:    RemedyMendLog,
		meaning:   "A batch's format version is wrong",
		kafkaSays: "`Invalid magic found in record`",
	},
	BadOffset: {
		outcomes:  always(ServesWrong),
		remedy:    RemedyMendLog,
		meaning:   "An intact batch's offset is out of order. Old compressed formats may need `--deep`",
		kafkaSays: "`Found invalid offset during recovery`, `Split operation is only permitted`",
	},
	BadEpoch: {
		outcomes:  always(Ignores),
		remedy:    RemedyMendLog,
		meaning:   "An intact batch's leader epoch is out of order, which stops new followers",
		kafkaSays: "`caused truncation of conflicting entries`",
	},
	DuplicateBatch: {
		outcomes: always(ServesWrong),
		remedy:   RemedyMendLog,
		meaning:  "A batch is there twice, which stops new followers",
	},
	TornBatch: {
		outcomes: []rule{
			{forecast.AtTail | forecast.InActive, BlocksReaders, Heals},
			{forecast.AtTail | forecast.NothingAfter, ServesWrong, Heals},
			{forecast.AtTail, ServesWrong, LosesData},
			{0, BlocksReaders, LosesData},
		},
		remedy:    RemedyMendLog,
		meaning:   "A batch is cut short",
		kafkaSays: "`invalid bytes at the end of`",
	},
	Zeros: {
		outcomes:  []rule{{forecast.AtTail | forecast.NothingAfter, BlocksReaders, Heals}, {0, BlocksReaders, LosesData}},
		remedy:    RemedyMendLog,
		meaning:   "Zeros stand where batches should. A note if they may be preallocation",
		kafkaSays: "`smaller than minimum record overhead`",
	},
	Garbage: {
		outcomes:  append([]rule{{forecast.NeverABatch, BlocksReaders, Heals}}, wrongLength...),
		remedy:    RemedyMendLog,
		meaning:   "Bytes that are no batch, or several faults together",
		kafkaSays: "`CorruptRecordException`",
	},
	Unreadable: {
		failsDisk: true,
		outcomes:  []rule{{forecast.ReadAtStart, RefusesStart, RefusesStart}, {0, BlocksReaders, BlocksReaders}},
		remedy:    RemedyMendLog,
		meaning:   "A bad sector. Readers hang there, and a start that reads it fails",
		kafkaSays: "`Input/output error`",
	},
	BadRecords: {
		outcomes:  always(BlocksReaders),
		remedy:    RemedyMendRecords,
		meaning:   "With `--deep`: an intact batch's records do not decode",
		kafkaSays: "`Incorrect declared batch size`, `Failed to decompress record stream`",
	},
	SegmentOverlap: {
		outcomes: always(ServesWrong),
		remedy:   RemedyMendLog,
		meaning:  "A segment holds offsets of the next",
	},
	OffsetOverflow: {
		outcomes:  []rule{{0, Ignores, Heals}},
		remedy:    RemedyNone,
		advice:    "Nothing is needed: the broker splits the segment when it next recovers or compacts it.",
		meaning:   "An offset lies 2^31 above its segment's base",
		kafkaSays: "`Detected offset overflow`",
	},
	OffsetGap: {
		severity: Note,
		outcomes: always(Ignores),
		remedy:   RemedyRefill,
		advice:   "If no repair explains it, a segment was lost. 'kafsck repair --from REPLICA' fills the gap from another replica.",
		meaning:  "A topic that is not compacted lacks offsets",
	},
	FutureTimestamp: {
		severity:  Note,
		outcomes:  always(Ignores),
		remedy:    RemedyByHand,
		advice:    "If the disk fills, set retention.bytes, or delete the records with kafka-delete-records.sh.",
		meaning:   "A batch dated over a day ahead holds up retention",
		kafkaSays: "`contains future timestamp(s)`",
	},
	OpenTransaction: {
		severity: Note,
		outcomes: always(Ignores),
		remedy:   RemedyAbortTransaction,
		advice:   "If it hangs, abort it with kafka-transactions.sh.",
		meaning:  "`read_committed` consumers wait at a transaction without a marker",
	},
}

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

var indexCodes = map[Code]row{
	IndexMissing: {
		outcomes:  always(Heals),
		remedy:    RemedyRebuildIndex,
		meaning:   "No `.index`, so any start recovers the segment",
		kafkaSays: "`Could not find offset index file`",
	},
	IndexUnsound: {
		outcomes:  []rule{{forecast.RightAnswers, Ignores, Heals}, {0, ServesWrong, Heals}},
		remedy:    RemedyRebuildIndex,
		meaning:   "A `.index` is malformed or wrong. This can lower the log's end",
		kafkaSays: "`Attempt to append an offset`",
	},
	IndexUntrimmed: {
		severity:  Note,
		outcomes:  always(Heals),
		remedy:    RemedyNone,
		advice:    "Nothing is needed: the next start rebuilds it.",
		meaning:   "A crash left an index preallocated",
		kafkaSays: "`Recovering unflushed segment`",
	},
	TimeIndexMissing: {
		outcomes: []rule{{forecast.InActive, Ignores, Heals}, {0, ServesWrong, Heals}},
		remedy:   RemedyRebuildIndex,
		meaning:  "No `.timeindex`, so seeks by time go wrong",
	},
	TimeIndexUnsound: {
		outcomes: []rule{
			{forecast.EmptySegment, ServesWrong, ServesWrong},
			{forecast.LooksExpired, LosesData, Heals},
			{forecast.FailsProducers, LosesData, Heals},
			{forecast.RightAnswers, Ignores, Heals},
			{0, ServesWrong, Heals},
		},
		remedy:    RemedyRebuildIndex,
		meaning:   "A `.timeindex` is malformed or wrong. Retention may delete fresh data",
		kafkaSays: "`due to log retention time`",
	},
	TxnIndexMissing: {
		outcomes: []rule{{0, ServesWrong, Heals}},
		remedy:   RemedyRebuildIndex,
		meaning:  "No `.txnindex`, so aborted records are served",
	},
	TxnIndexUnsound: {
		outcomes:  []rule{{0, ServesWrong, Heals}},
		remedy:    RemedyRebuildIndex,
		meaning:   "A `.txnindex` disagrees with the markers",
		kafkaSays: "`Unexpected aborted transaction version`",
	},
	OrphanIndex: {
		outcomes:  healsUnlessGone,
		remedy:    RemedyRemoveOrphan,
		meaning:   "An index has lost its `.log`",
		kafkaSays: "`Found an orphaned index file`",
	},
}
