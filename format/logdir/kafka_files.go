package logdir

import "slices"

// IsKafkaFile reports a name that a broker gives a file of a log directory or of a partition.
func IsKafkaFile(name string) bool {
	_, numbered := ParseName(name)
	return numbered || slices.Contains(brokerFiles, name) || slices.Contains(partitionFiles, name)
}

// SegmentKinds lists the files that make up a segment, the .log first.
func SegmentKinds() []Kind { return []Kind{Log, OffsetIndex, TimeIndex, TxnIndex} }
