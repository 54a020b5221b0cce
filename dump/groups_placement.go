package dump

import (
	"math"
	"slices"
	"unicode/utf16"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
)

// GroupPlacement is how groups are spread over the partitions of OffsetsTopic.
type GroupPlacement struct {
	Partitions int32
	// Basis says where the count comes from: "given"; "metadata" for the KRaft log;
	// "inferred" for a count that puts each group where it was found;
	// or "default" for Kafka's 50, where the groups found say no better.
	Basis string
}

const (
	defaultOffsetsPartitions = 50
	mostInferredPartitions   = 10_000

	// Divisors of the true count can fit any number of groups. A larger count
	// fits this many by chance less than once in a hundred times.
	conclusiveGroups = 8
)

// PartitionOf returns the partition that holds a group: Java's hash of its name, modulo the count.
func (p GroupPlacement) PartitionOf(group string) int32 { return groupHash(group) % p.Partitions }

func groupHash(group string) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 { // it has no absolute value, and Kafka takes 0
		return 0
	}
	return max(hash, -hash)
}

// placeGroups works out the partition count. read is in order, and homes says where each group was found.
func placeGroups(dirs []*logdir.Dir, given int32, read []int32, homes map[string]int32) GroupPlacement {
	if given > 0 {
		return GroupPlacement{given, "given"}
	}
	for _, d := range dirs {
		view, _ := kraft.Load(d.Metadata()) // an unreadable log only leaves the count to be inferred
		if topic, _ := view.Topic(OffsetsTopic); topic.Partitions > 0 {
			return GroupPlacement{int32(topic.Partitions), "metadata"}
		}
	}
	counts := countsThatFit(read, homes)
	switch {
	case len(counts) > 0 && len(homes) >= conclusiveGroups:
		return GroupPlacement{counts[len(counts)-1], "inferred"}
	case len(counts) > 0 && !slices.Contains(counts, defaultOffsetsPartitions):
		return GroupPlacement{counts[0], "inferred"}
	}
	return GroupPlacement{defaultOffsetsPartitions, "default"}
}

// countsThatFit lists the partition counts that put each group where it was found, in order.
func countsThatFit(read []int32, homes map[string]int32) []int32 {
	var counts []int32
	for count := int32(1); count <= mostInferredPartitions; count++ {
		if len(read) == 0 || count > read[len(read)-1] {
			counts = append(counts, count)
		}
	}
	for group, home := range homes {
		hash := groupHash(group)
		counts = slices.DeleteFunc(counts, func(count int32) bool { return hash%count != home })
	}
	return counts
}
