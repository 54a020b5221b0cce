package verify

import "kafsck/verify/internal/forecast"

// State files.
const (
	BadCheckpoint       Code = "bad-checkpoint"
	CheckpointMissing   Code = "checkpoint-missing"
	CheckpointPastEnd   Code = "checkpoint-past-end"
	LogStartPastEnd     Code = "log-start-past-end"
	LogStartLost        Code = "log-start-lost"
	BadEpochCheckpoint  Code = "bad-epoch-checkpoint"
	EpochMismatch       Code = "epoch-mismatch"
	RemoteEpochsLost    Code = "remote-epochs-lost"
	BadProducerSnapshot Code = "bad-producer-snapshot"
	BadTopicID          Code = "bad-topic-id"
	WrongTopicID        Code = "wrong-topic-id"
)

// healsUnlessGone is for a file that the broker puts right in silence. That brings no record back.
var healsUnlessGone = []rule{{forecast.RecordsGone, Ignores, Ignores}, {0, Heals, Heals}}

var stateCodes = map[Code]row{
	BadCheckpoint: {
		failsDisk: true,
		outcomes:  always(RefusesStart),
		remedy:    RemedyRewriteCheckpoint,
		meaning:   "An offset checkpoint is malformed. Deleting it can cut logs, or bring deleted records back",
		kafkaSays: "`Malformed line in checkpoint file`",
	},
	CheckpointMissing: {
		outcomes: always(Heals),
		remedy:   RemedyRewriteCheckpoint,
		meaning:  "A checkpoint is missing or empty after a clean stop",
	},
	CheckpointPastEnd: {
		outcomes:  healsUnlessGone,
		remedy:    RemedyLowerCheckpoint,
		meaning:   "A checkpoint lies past the log's end, and names the offsets that are gone",
		kafkaSays: "`Resetting first dirty offset`",
	},
	LogStartPastEnd: {
		outcomes:  always(LosesData),
		remedy:    RemedyResetLogStart,
		meaning:   "The log starts past its end",
		kafkaSays: "`Deleting all segments because logEndOffset`",
	},
	LogStartLost: {
		outcomes: always(ServesWrong),
		remedy:   RemedyRestoreLogStart,
		meaning:  "The log start is forgotten, so deleted records come back",
	},
	BadEpochCheckpoint: {
		failsDisk: true,
		outcomes:  always(RefusesStart),
		remedy:    RemedyRewriteEpochs,
		meaning:   "`leader-epoch-checkpoint` is malformed",
		kafkaSays: "`Malformed line in checkpoint file`",
	},
	EpochMismatch: {
		outcomes: []rule{{forecast.PastLogEnd, Heals, Heals}, {0, Ignores, Ignores}},
		remedy:   RemedyRewriteEpochs,
		meaning:  "`leader-epoch-checkpoint` is missing, or contradicts the batches",
	},
	RemoteEpochsLost: {
		outcomes:  always(LosesData),
		remedy:    RemedyRefill,
		advice:    "Do not delete the file. 'kafsck repair' restores it from __remote_log_metadata, or with --from from another replica.",
		meaning:   "`leader-epoch-checkpoint` lacks the epochs of tiered segments, which the broker then deletes",
		kafkaSays: "`due to leader-epoch-cache truncation`",
	},
	BadProducerSnapshot: {
		outcomes:  always(Heals),
		remedy:    RemedyRemoveProducerSnapshot,
		meaning:   "A `.snapshot` is corrupt, or past the log's end",
		kafkaSays: "`Failed to load producer snapshot`",
	},
	BadTopicID: {
		failsDisk: true,
		outcomes:  always(RefusesStart),
		remedy:    RemedyRewriteTopicID,
		meaning:   "`partition.metadata` is malformed",
		kafkaSays: "`Malformed line in partition metadata file`, `NullPointerException`",
	},
	WrongTopicID: {
		outcomes: []rule{{forecast.UnderZooKeeper, BlocksReaders, BlocksReaders}, {0, LosesData, LosesData}},
		remedy:   RemedyRewriteTopicID,
		meaning:  "`partition.metadata` is missing or another topic's, so the folder becomes `-stray`",
	},
}

// Names and leftovers.
const (
	ForeignFolder    Code = "foreign-folder"
	ForeignFile      Code = "foreign-file"
	Leftover         Code = "leftover"
	BadSwap          Code = "bad-swap"
	OnlyCopy         Code = "only-copy"
	RetiredFolder    Code = "retired-folder"
	PartitionMissing Code = "partition-missing"
	StrayPartition   Code = "stray-partition"
	RepairUnfinished Code = "repair-unfinished"
)

var nameCodes = map[Code]row{
	ForeignFolder: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Move the folder out of the log directory.",
		meaning:   "A folder such as `lost+found` is no partition",
		kafkaSays: "`is not in the form of topic-partition`",
	},
	ForeignFile: {
		outcomes:  []rule{{forecast.MakesSegment, ServesWrong, ServesWrong}, {0, Ignores, Ignores}},
		remedy:    RemedyByHand,
		advice:    "Move the file out of the partition's folder.",
		meaning:   "The broker misreads a file's name, such as `old.index`",
		kafkaSays: "`NumberFormatException`",
	},
	Leftover: {
		severity:  Note,
		outcomes:  always(Heals),
		remedy:    RemedyNone,
		meaning:   "A `.swap`, `.cleaned`, `.deleted` or temporary file",
		kafkaSays: "`from interrupted swap operation`",
	},
	BadSwap: {
		outcomes:  always(LosesData),
		remedy:    RemedySettleLeftovers,
		meaning:   "A damaged or short `.log.swap` will replace a better segment",
		kafkaSays: "`by renaming from .swap files`",
	},
	OnlyCopy: {
		outcomes: always(LosesData),
		remedy:   RemedySettleLeftovers,
		meaning:  "Settling leftovers will delete the only copy of some records",
	},
	RetiredFolder: {
		severity: Note,
		outcomes: always(Ignores),
		remedy:   RemedyNone,
		meaning:  "A `-delete`, `-future` or `-stray` folder",
	},
	PartitionMissing: {
		severity: Note,
		outcomes: always(Ignores),
		remedy:   RemedyByHand,
		advice:   "Unless it was moved to another log directory, or another replica is in sync, put it back: the broker starts it empty.",
		meaning:  "A partition that had records has no folder",
	},
	StrayPartition: {
		outcomes: []rule{{forecast.NewCluster, LosesData, LosesData}, {0, Heals, Heals}},
		remedy:   RemedyByHand,
		advice:   "If the data is still wanted, move the folder out of the log directory. Otherwise nothing is needed.",
		meaning:  "The metadata does not give the partition to this broker",
	},
	RepairUnfinished: {
		outcomes: always(Ignores),
		remedy:   RemedyByHand,
		advice:   "Run the interrupted command again, and it finishes.",
		meaning:  "A `repair` or an `undo` was interrupted",
	},
}
