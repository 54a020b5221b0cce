package verify

import "kafsck/verify/internal/forecast"

// A node's identity, its metadata log and its disks.
const (
	BadMetaProperties  Code = "bad-meta-properties"
	BadKRaftSnapshot   Code = "bad-kraft-snapshot"
	BadQuorumState     Code = "bad-quorum-state"
	WrongMode          Code = "wrong-mode"
	NotAVoter          Code = "not-a-voter"
	MetadataLost       Code = "metadata-lost"
	MetadataGap        Code = "metadata-gap"
	MetadataMisplaced  Code = "metadata-misplaced"
	BadMetadataRecord  Code = "bad-metadata-record"
	ConfigUnseen       Code = "config-unseen"
	ReplicasUnseen     Code = "replicas-unseen"
	DuplicatePartition Code = "duplicate-partition"
	DuplicateDirectory Code = "duplicate-directory"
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
		advice:    "Copy the snapshot from another node.",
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
	WrongMode: {
		outcomes:  []rule{{forecast.NewCluster, LosesData, LosesData}, {0, RefusesStart, RefusesStart}},
		remedy:    RemedyByHand,
		advice:    "Start the broker with its own server.properties. Only Kafka's migration takes it from ZooKeeper to KRaft.",
		meaning:   "A ZooKeeper directory has a KRaft configuration, or the reverse",
		kafkaSays: "`Found unexpected version`",
	},
	NotAVoter: {
		outcomes: []rule{{forecast.NoQuorum, RefusesStart, RefusesStart}, {0, Ignores, Ignores}},
		remedy:   RemedyByHand,
		advice:   "Write the voter's directory.id into meta.properties.",
		meaning:  "The quorum knows this voter by another `directory.id`",
	},
	MetadataLost: {
		outcomes:  []rule{{forecast.NewCluster, LosesData, LosesData}, {forecast.NoQuorum, RefusesStart, RefusesStart}, {0, Heals, Heals}},
		remedy:    RemedyRecoverCluster,
		advice:    "Restore the folder from a backup, or rebuild the metadata from the cluster's disks with 'kafsck cluster plan'.",
		meaning:   "The metadata log, or its end, is gone",
		kafkaSays: "`marked stray`",
	},
	MetadataGap: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyRefill,
		advice:    "Restore the offsets from another node with 'kafsck repair --from NODE'.",
		meaning:   "The metadata log lacks offsets that no snapshot covers",
		kafkaSays: "`Encountered fatal fault`",
	},
	MetadataMisplaced: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Set metadata.log.dir to the directory that holds it.",
		meaning:   "The metadata log is not where the configuration says",
		kafkaSays: "`Found unexpected metadata location`",
	},
	BadMetadataRecord: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyRecoverCluster,
		advice:    "If another voter's copy is sound, replace the folder with it. If none is, 'kafsck cluster plan' writes new metadata.",
		meaning:   "A metadata record contradicts earlier ones",
		kafkaSays: "`did not match the current broker epoch`, `Unable to replay`",
	},
	ConfigUnseen: {
		severity: Note,
		outcomes: always(Ignores),
		remedy:   RemedyVerifyNode,
		advice:   "Run 'kafsck verify --config server.properties', which reads all of the node's directories.",
		meaning:  "The verdict depends on `server.properties`",
	},
	ReplicasUnseen: {
		severity: Note,
		outcomes: always(Ignores),
		remedy:   RemedyVerifyCluster,
		advice:   "If the other nodes kept running, start this one. If they stopped too, run 'kafsck cluster verify' on all of them first.",
		meaning:  "Other nodes may hold more than this crashed one, or lack its recovery plan",
	},
	DuplicatePartition: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Compare the two with 'kafsck diff', and move the worse one out of its log directory.",
		meaning:   "A broker has two folders of one partition",
		kafkaSays: "`Duplicate log directories`",
	},
	DuplicateDirectory: {
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Name it once in log.dirs, and spell it the same in metadata.log.dir.",
		meaning:   "The configuration spells one directory in two ways",
		kafkaSays: "`Duplicate directory ID`",
	},
	NotWritable: {
		failsDisk: true,
		outcomes:  always(RefusesStart),
		remedy:    RemedyByHand,
		advice:    "Give the file to the broker's user with chown -R.",
		meaning:   "The broker's user cannot write or read a file",
		kafkaSays: "`AccessDeniedException`, `Permission denied`",
	},
	DiskFull: {
		outcomes:  always(RefusesStart),
		failsDisk: true,
		remedy:    RemedyTrim,
		meaning:   "Less than 1 MiB is free, or no inode",
		kafkaSays: "`No space left on device`",
	},
}
