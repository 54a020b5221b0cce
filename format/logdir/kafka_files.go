package logdir

import (
	"slices"
	"strings"
)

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
