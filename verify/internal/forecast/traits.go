// Package forecast retraces the steps of a broker's start over a damaged log:
// which segments it recovers, where it cuts them, and what goes with the cut.
package forecast

// Trait is a circumstance that changes what a broker does about a finding.
type Trait uint32

// Where the damage lies.
const (
	InActive      Trait = 1 << iota // in the active segment
	AtTail                          // no good batch follows it in its file
	NothingAfter                    // no good batch follows it in the partition
	BelowLogStart                   // its records were deleted already
	OfGroups                        // in __consumer_offsets, which the broker itself reads
	PastFileEnd                     // the stored length runs past the file's end
	ReadAsMagic2                    // recovery takes any magic above 2 for 2
	TripsReaders                    // a reader that walks over it meets a length that makes Kafka throw
	NeverABatch                     // it ends the log after a crash, and nothing says that records were there

	// What a start makes of it.

	KillsStart  // some step of the start throws on it
	EndFalls    // a clean start takes the log to end too early
	ReadAtStart // the start reads these bytes
	ResetsLog   // recovery finds index offsets going backwards, and empties the segment

	// Of indexes and other files.

	InOffsetIndex  // it is an unsound .index
	RightAnswers   // the index is malformed, but lookups through it are right
	LooksExpired   // retention would take the segment for an old one
	FailsProducers // the next time entry cannot be appended
	EmptySegment   // with no entries, the file's time passes for its largest timestamp
	PastLogEnd     // it names an offset that the log does not reach
	Superseded     // a newer KRaft snapshot exists
	FooterTorn     // a KRaft snapshot has all its records, but not its footer
	MakesSegment   // the broker creates an empty segment at the offset in its name
	RecordsGone    // it shows that records were lost before this start
	NewCluster     // the node would come up with metadata that lacks its topics, and no other voter has them
	NoQuorum       // the other voters are too few to elect a leader
	UnderZooKeeper // the broker runs in ZooKeeper mode
)

// Has reports whether all the given traits are set.
func (t Trait) Has(traits Trait) bool { return t&traits == traits }

// If returns the trait where it applies, and otherwise none.
func (t Trait) If(applies bool) Trait {
	if applies {
		return t
	}
	return 0
}
