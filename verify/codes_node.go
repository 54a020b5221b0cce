package verify

import "kafsck/verify/internal/forecast"

// A node's identity, its metadata log and its disks.
const (
	BadMetaProperties  Code = "bad-meta-properties"
	BadKRaftSnapshot   Code = "bad-kraft-snapshot"
	BadQuorumState     Code = "bad-quorum-state"
	DuplicatePartition Code = "duplicate-partition"
	NotWritable        Code = "not-writable"
	DiskFull           Code = "disk-full"
)

var nodeCodes = map[Code]row{
	BadMetaProperties: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Write it again with this broker's cluster id and node id; 'kafka-storage.sh format' does, and keeps the data.",
		meaning:   "`meta.properties` is missing, malformed, or another node's",
		kafkaSays: "`No readable meta.properties files found`, `Invalid cluster.id`, `Stored node id`",
	},
	BadKRaftSnapshot: {
		outcomes:  []rule{{forecast.Superseded, Ignores, Ignores}, {forecast.FooterTorn, Ignores, Ignores}, {0, RefusesStart, RefusesStart}},
		remedy:    RemedyRemoveKRaftSnapshot,
		advice:    "Copy the snapshot from another node. If the metadata log is whole from offset 0, removing the bad snapshot is enough.",
		meaning:   "A metadata snapshot is damaged or missing",
		kafkaSays: "`Error loading metadata log record`, `Inconsistent snapshot state`",
	},
	BadQuorumState: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "On a broker-only node or the sole controller, remove the file. On one of several controllers it holds a vote: replace the controller as after a lost disk.",
		meaning:   "`quorum-state` is malformed",
		kafkaSays: "`Error while reading the Quorum status`",
	},
	DuplicatePartition: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Compare the two with 'kafsck diff', and move the worse one out of its log directory.",
		meaning:   "A partition is on two disks of a broker",
		kafkaSays: "`Duplicate log directories`",
	},
	NotWritable: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Give the file to the broker's user with chown -R.",
		meaning:   "The broker's user cannot write or read a file",
		kafkaSays: "`AccessDeniedException`, `Permission denied`",
	},
	DiskFull: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Free some space, or grow the disk. Folders that end in -delete can go first.",
		meaning:   "Less than 1 MiB is free",
		kafkaSays: "`No space left on device`",
	},
}
