package groups

import (
	"math"
	"slices"
	"unicode/utf16"
)

const (
	// defaultPartitions is Kafka's offsets.topic.num.partitions.
	defaultPartitions      = 50
	mostInferredPartitions = 10_000

	// With this many groups, a wrong count fits by chance less than once in a
	// hundred times. Divisors of the true count can fit any number of them.
	conclusiveGroups = 8
)

// PartitionOf returns the partition that holds a group: Java's hash of its name, modulo the count.
func PartitionOf(group string, count int32) int32 { return hashOf(group) % count }

func hashOf(group string) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 { // it has no absolute value, and Kafka takes 0
		return 0
	}
	return max(hash, -hash)
}

// InferPartitions works out the partition count from the highest partition seen and
// from where each group was found. It is false where that says no better than the default.
func InferPartitions(highest int32, foundIn map[string]int32) (count int32, inferred bool) {
	counts := countsThatFit(highest, foundIn)
	switch {
	case len(counts) > 0 && len(foundIn) >= conclusiveGroups:
		return counts[len(counts)-1], true
	case len(counts) > 0 && !slices.Contains(counts, defaultPartitions):
		return counts[0], true
	}
	return defaultPartitions, false
}

// countsThatFit lists the partition counts that put each group where it was found, in order.
func countsThatFit(highest int32, foundIn map[string]int32) (counts []int32) {
	for count := int32(1); count <= mostInferredPartitions; count++ {
		if count > highest {
			counts = append(counts, count)
		}
	}
	for group, partition := range foundIn {
		hash := hashOf(group)
		counts = slices.DeleteFunc(counts, func(count int32) bool { return hash%count != partition })
	}
	return counts
}
