package verify

// trait is a circumstance that changes what a broker does about a finding.
type trait uint32

const (
	inActive      trait = 1 << iota // in the active segment
	atTail                          // no good batch follows it in its file
	pastFileEnd                     // the stored length runs past the file's end
	readAsMagic2                    // recovery takes any magic above 2 for 2
	tripsReaders                    // walking over it meets a length that makes Kafka throw
	belowLogStart                   // its records were deleted already
	ofGroups                        // in __consumer_offsets, which the broker itself reads

	killsStart   // some step of this start throws on it
	endFalls     // a clean start takes the log to end too early
	resetsLog    // recovery finds its index offsets going backwards, and empties the segment
	neverABatch  // it ends the log after a crash, and neither a header nor a checkpoint says that records were there
	nothingAfter // no good record comes after it in the partition

	rightAnswers   // the index is malformed, but lookups through it are right
	looksExpired   // retention would take the segment for an old one
	failsProducers // the next time entry cannot be appended
	emptySegment   // with no entries, its file time passes for its largest timestamp
	pastLogEnd
	superseded   // a newer KRaft snapshot exists
	footerTorn   // of a KRaft snapshot whose records are all there
	makesSegment // the broker creates an empty segment at the offset in its name
)

// rule gives the outcome for a code whose finding has all the traits in when.
type rule struct {
	code            Code
	when            trait
	left, recovered Outcome
}

const anyCode Code = ""

// rules is what Kafka 4.4.0 was seen to do. The first row that matches applies,
// and the broker ignores what none matches.
//
// A start either leaves a segment as it is or recovers it. After a clean stop it
// recovers only those whose .index is missing or whose .txnindex is zeros. After
// a crash it also recovers all from the recovery point on. Recovery truncates at
// the first bad batch; in crash recovery, all later segments go too.
var rules = []rule{
	// code, when, left as it is, recovered
	{anyCode, killsStart, RefusesStart, RefusesStart},
	{anyCode, endFalls, LosesData, LosesData},
	{anyCode, resetsLog, LosesData, LosesData},

	{TornBatch, atTail | inActive, BlocksReaders, Heals},
	{TornBatch, atTail | nothingAfter, ServesWrong, Heals},
	{TornBatch, atTail, ServesWrong, LosesData},
	{TornBatch, 0, BlocksReaders, LosesData},
	{Zeros, atTail | nothingAfter, BlocksReaders, Heals},
	{Zeros, 0, BlocksReaders, LosesData},
	{Garbage, neverABatch, BlocksReaders, Heals},
	{Garbage, pastFileEnd | ofGroups, ServesWrong, LosesData},
	{Garbage, pastFileEnd | inActive, BlocksReaders, LosesData},
	{Garbage, pastFileEnd, ServesWrong, LosesData},
	{Garbage, 0, BlocksReaders, LosesData},
	{BadCRC, belowLogStart, Ignores, LosesData},
	{BadCRC, 0, ServesWrong, LosesData},
	{BadLength, pastFileEnd | ofGroups, ServesWrong, LosesData},
	{BadLength, pastFileEnd | inActive, BlocksReaders, LosesData},
	{BadLength, pastFileEnd, ServesWrong, LosesData},
	{BadLength, 0, BlocksReaders, LosesData},
	{BadMagic, readAsMagic2, BlocksReaders, BlocksReaders},
	{BadMagic, 0, BlocksReaders, LosesData},
	{BadOffset, 0, ServesWrong, ServesWrong},
	{BadEpoch, 0, Ignores, Ignores},
	{DuplicateBatch, 0, ServesWrong, ServesWrong},
	{BadRecords, 0, BlocksReaders, BlocksReaders},
	{SegmentOverlap, 0, ServesWrong, ServesWrong},
	{OffsetOverflow, 0, Ignores, Heals},

	{IndexMissing, 0, Heals, Heals},
	{IndexUntrimmed, 0, Heals, Heals},
	{IndexUnsound, rightAnswers, Ignores, Heals},
	{IndexUnsound, 0, ServesWrong, Heals},
	{TimeIndexMissing, inActive, Ignores, Heals},
	{TimeIndexMissing, 0, ServesWrong, Heals},
	{TimeIndexUnsound, emptySegment, ServesWrong, ServesWrong},
	{TimeIndexUnsound, looksExpired, LosesData, Heals},
	{TimeIndexUnsound, failsProducers, LosesData, Heals},
	{TimeIndexUnsound, rightAnswers, Ignores, Heals},
	{TimeIndexUnsound, 0, ServesWrong, Heals},
	{TxnIndexMissing, 0, ServesWrong, Heals},
	{TxnIndexUnsound, 0, ServesWrong, Heals},
	{OrphanIndex, 0, Heals, Heals},

	{BadCheckpoint, 0, RefusesStart, RefusesStart},
	{CheckpointMissing, 0, Heals, Heals},
	{CheckpointPastEnd, 0, Heals, Heals},
	{LogStartPastEnd, 0, LosesData, LosesData},
	{LogStartLost, 0, ServesWrong, ServesWrong},
	{BadEpochCheckpoint, 0, RefusesStart, RefusesStart},
	{EpochMismatch, pastLogEnd, Heals, Heals},
	{BadProducerSnapshot, 0, Heals, Heals},
	{BadTopicID, 0, RefusesStart, RefusesStart},
	{WrongTopicID, 0, LosesData, LosesData},
	{BadMetaProperties, 0, RefusesStart, RefusesStart},
	{BadKRaftSnapshot, superseded, Ignores, Ignores},
	{BadKRaftSnapshot, footerTorn, Ignores, Ignores},
	{BadKRaftSnapshot, 0, RefusesStart, RefusesStart},
	{BadQuorumState, 0, RefusesStart, RefusesStart},

	{ForeignFolder, 0, RefusesStart, RefusesStart},
	{ForeignFile, makesSegment, ServesWrong, ServesWrong},
	{Leftover, 0, Heals, Heals},
	{BadSwap, 0, LosesData, LosesData},
	{OnlyCopy, 0, LosesData, LosesData},
	{StrayPartition, 0, Heals, Heals},
	{DuplicatePartition, 0, RefusesStart, RefusesStart},
	{NotWritable, 0, RefusesStart, RefusesStart},
	{DiskFull, 0, RefusesStart, RefusesStart},
}

func outcomeOf(code Code, traits trait, recovered bool) Outcome {
	for _, r := range rules {
		if (r.code == code || r.code == anyCode) && traits&r.when == r.when {
			if recovered {
				return r.recovered
			}
			return r.left
		}
	}
	return Ignores
}
