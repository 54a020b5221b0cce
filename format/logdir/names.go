// Package logdir knows a broker's log directory: its names, its partitions, its
// lock, and lookups across segments.
package logdir

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The files of a log directory, and those of a partition that belong to no segment.
const (
	LockFile          = ".lock"
	CleanShutdownFile = ".kafka_cleanshutdown"
	MetaFile          = "meta.properties"
	RecoveryPointFile = "recovery-point-offset-checkpoint"
	LogStartFile      = "log-start-offset-checkpoint"
	HighWatermarkFile = "replication-offset-checkpoint"
	CleanerFile       = "cleaner-offset-checkpoint"

	EpochsFile      = "leader-epoch-checkpoint"
	TopicIDFile     = "partition.metadata"
	QuorumStateFile = "quorum-state"
)

// The files that mark a log directory, and a partition's folder.
var (
	brokerFiles    = []string{MetaFile, RecoveryPointFile, HighWatermarkFile, LogStartFile, CleanerFile, CleanShutdownFile, LockFile}
	partitionFiles = []string{TopicIDFile, EpochsFile, QuorumStateFile}
)

// MetadataTopic is the topic of the KRaft metadata log.
const MetadataTopic = "__cluster_metadata"

// Kind is the extension that says what a numbered file holds.
type Kind string

// The kinds of numbered files.
const (
	Log           Kind = ".log"
	OffsetIndex   Kind = ".index"
	TimeIndex     Kind = ".timeindex"
	TxnIndex      Kind = ".txnindex"
	Snapshot      Kind = ".snapshot"
	KRaftSnapshot Kind = ".checkpoint"
)

// What an interrupted deletion or compaction leaves at the end of a name.
const (
	Deleted = ".deleted"
	Cleaned = ".cleaned"
	Swap    = ".swap"
)

const offsetDigits = 20

// Name is a numbered file's name, taken apart.
type Name struct {
	Offset   int64 // a segment's base, or the offset that a snapshot ends before
	Epoch    int32 // of a KRaftSnapshot
	Kind     Kind
	Leftover string // "", Deleted, Cleaned or Swap
}

// ParseName reads a name as a broker writes it.
func ParseName(name string) (Name, bool) {
	if len(name) <= offsetDigits {
		return Name{}, false
	}
	offset, err := strconv.ParseUint(name[:offsetDigits], 10, 63)
	if err != nil {
		return Name{}, false
	}
	n, rest := Name{Offset: int64(offset)}, name[offsetDigits:]
	for _, leftover := range [...]string{Deleted, Cleaned, Swap} {
		if kind, ok := strings.CutSuffix(rest, leftover); ok {
			rest, n.Leftover = kind, leftover
			break
		}
	}
	switch n.Kind = Kind(rest); n.Kind {
	case Log, OffsetIndex, TimeIndex, TxnIndex, Snapshot:
		return n, true
	}
	digits, ok := strings.CutSuffix(rest, string(KRaftSnapshot))
	epoch, err := strconv.ParseUint(strings.TrimPrefix(digits, "-"), 10, 31)
	n.Kind, n.Epoch = KRaftSnapshot, int32(epoch)
	return n, ok && err == nil && len(digits) == len("-0123456789") && digits[0] == '-'
}

// String is the file's name.
func (n Name) String() string {
	if n.Kind == KRaftSnapshot {
		return fmt.Sprintf("%020d-%010d%s%s", n.Offset, n.Epoch, n.Kind, n.Leftover)
	}
	return fmt.Sprintf("%020d%s%s", n.Offset, n.Kind, n.Leftover)
}

// What ends the name of a partition's folder that the broker does not serve.
const (
	DeleteFolder = "-delete"
	FutureFolder = "-future"
	StrayFolder  = "-stray"
)

var retiredFolder = regexp.MustCompile(`^(\S+-\S+)\.[^\s.]+(-delete|-future|-stray)$`)

// parseFolder accepts the names that a broker takes for a partition's.
func parseFolder(name string) (topic string, number int32, suffix string, ok bool) {
	if match := retiredFolder.FindStringSubmatch(name); match != nil {
		name, suffix = match[1], match[2]
	}
	dash := strings.LastIndexByte(name, '-')
	n, err := strconv.ParseInt(name[dash+1:], 10, 32)
	if dash < 1 || err != nil {
		return "", -1, "", false
	}
	return name[:dash], int32(n), suffix, true
}

// UnfinishedFile stands in a directory while a repair or an undo is under way there.
const UnfinishedFile = ".kafsck-unfinished"

var tempName = regexp.MustCompile(`^\.kafsck-[0-9]+\.tmp$`)

// IsTemp reports the name of one of kafsck's temporary files, which a broker ignores.
func IsTemp(name string) bool { return tempName.MatchString(name) }

// IsKafkaFile reports a name that a broker gives a file of a log directory or of
// a partition, also while it writes or deletes that file.
func IsKafkaFile(name string) bool {
	const bootstrapFile = "bootstrap.checkpoint"
	for _, passing := range []string{Deleted, ".tmp", ".part"} {
		name = strings.TrimSuffix(name, passing)
	}
	if offset, _, _ := strings.Cut(name, "-"); len(offset) == offsetDigits && strings.Contains(name, string(KRaftSnapshot)) {
		name = offset + string(Log) // a snapshot that is being written has a random number in its name
	}
	_, numbered := ParseName(name)
	return numbered || name == bootstrapFile || slices.Contains(brokerFiles, name) || slices.Contains(partitionFiles, name)
}

// IsPartitionFolder reports a name that a broker takes for a partition's.
func IsPartitionFolder(name string) bool {
	_, _, _, ok := parseFolder(name)
	return ok
}

// IsLogDir reports a folder that holds any of a broker's own files.
func IsLogDir(fsys FS, path string) bool { return hasBrokerFiles(fsys, path) }

// IsOwnFile reports the name of a file that kafsck leaves in a log directory.
func IsOwnFile(name string) bool { return strings.HasPrefix(name, ".kafsck-") }

// SegmentKinds lists the files that make up a segment, the .log first.
func SegmentKinds() []Kind { return []Kind{Log, OffsetIndex, TimeIndex, TxnIndex} }

// UnfinishedCopy is a folder that stands in a copy of a log directory until that
// is whole. A broker does not start beside it.
const UnfinishedCopy = ".kafsck-unfinished-copy"
