package state

// A checkpoint is lines of text:
//
//	0                 version
//	2                 number of entries
//	orders 0 1500     an entry; in leader-epoch-checkpoint it is "epoch startOffset"
//	orders 1 1482

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Checkpoint is the content of a checkpoint file. Of a file that a broker would reject, it is
// what still reads once stray spaces, byte order marks, blank lines and the count are overlooked.
type Checkpoint[Entry any] struct {
	Entries    []Entry
	Unreadable bool // a line holds something that is neither header nor entry
	Missing    int  // how many more entries the file announces than it yields
}

// PartitionOffset is an entry of the recovery point, log start, replication or cleaner checkpoint.
type PartitionOffset struct {
	Topic     string
	Partition int32
	Offset    int64
}

// EpochStart is an entry of leader-epoch-checkpoint.
type EpochStart struct {
	Epoch       int32
	StartOffset int64
}

// ParseOffsets is [ReadOffsets] for a file in memory.
func ParseOffsets(data []byte) (Checkpoint[PartitionOffset], error) {
	return ReadOffsets(inMemory(data))
}

// ParseEpochs is [ReadEpochs] for a file in memory.
func ParseEpochs(data []byte) (Checkpoint[EpochStart], error) { return ReadEpochs(inMemory(data)) }

// ReadOffsets reads one of a log directory's four offset checkpoints. The result holds even
// beside an error. Of a partition listed twice only the last entry is kept, as in the broker.
func ReadOffsets(file *io.SectionReader) (Checkpoint[PartitionOffset], error) {
	checkpoint, err := offsetSyntax.read(file)
	checkpoint.Entries = lastOfEachPartition(checkpoint.Entries)
	return checkpoint, err
}

// ReadEpochs reads a leader-epoch-checkpoint, in the file's order. The result holds even beside an error.
func ReadEpochs(file *io.SectionReader) (Checkpoint[EpochStart], error) {
	return epochSyntax.read(file)
}

// FormatOffsets returns an offset checkpoint as a broker writes it.
func FormatOffsets(entries []PartitionOffset) []byte {
	out := checkpointHeader(len(entries))
	for _, e := range entries {
		out = fmt.Appendf(out, "%s %d %d\n", e.Topic, e.Partition, e.Offset)
	}
	return out
}

// FormatEpochs returns a leader-epoch-checkpoint as a broker writes it.
func FormatEpochs(entries []EpochStart) []byte {
	out := checkpointHeader(len(entries))
	for _, e := range entries {
		out = fmt.Appendf(out, "%d %d\n", e.Epoch, e.StartOffset)
	}
	return out
}

func checkpointHeader(count int) []byte { return fmt.Appendf(nil, "0\n%d\n", count) }

const versionLine, countLine = 1, 2

// syntax is what differs between the two kinds of checkpoint.
type syntax[Entry any] struct {
	expected string
	entry    func(words []string) (Entry, bool)
	// name is the entry's topic, or nil.
	name func(*Entry) *string
}

var offsetSyntax = syntax[PartitionOffset]{
	expected: "'topic partition offset'",
	entry: func(words []string) (PartitionOffset, bool) {
		if len(words) != 3 {
			return PartitionOffset{}, false
		}
		partition, partitionOK := parseInt(words[1])
		offset, offsetOK := parseLong(words[2])
		return PartitionOffset{words[0], partition, offset}, partitionOK && offsetOK
	},
	name: func(e *PartitionOffset) *string { return &e.Topic },
}

var epochSyntax = syntax[EpochStart]{
	expected: "'epoch startOffset', neither negative",
	entry: func(words []string) (EpochStart, bool) {
		if len(words) != 2 {
			return EpochStart{}, false
		}
		epoch, epochOK := parseInt(words[0])
		start, startOK := parseLong(words[1])
		return EpochStart{epoch, start}, epochOK && startOK && epoch >= 0 && start >= 0
	},
}

// read takes a line at a time, so a file's size costs no memory.
func (s syntax[Entry]) read(file *io.SectionReader) (Checkpoint[Entry], error) {
	kept := entryList[Entry]{name: s.name}
	strict := newLineReader(file)
	fault := s.readAsBroker(strict, &kept)
	if fault == nil || strict.err != nil {
		return Checkpoint[Entry]{Entries: kept.entries}, cmp.Or(strict.err, kept.overLimit())
	}
	kept.reset()
	lenient := newLineReader(io.NewSectionReader(file, 0, min(file.Size(), maxSalvaged)))
	found := s.salvage(lenient, &kept)
	found.Unreadable = found.Unreadable || file.Size() > maxSalvaged
	return found, cmp.Or(lenient.err, fault)
}

func (s syntax[Entry]) readAsBroker(file *lineReader, kept *entryList[Entry]) error {
	var count int32
	for number, line := range file.lines {
		var ok bool
		switch number {
		case versionLine:
			if version, ok := parseInt(line); !ok || version != 0 {
				return malformed(number, line, "the version, 0")
			}
		case countLine:
			if count, ok = parseInt(line); !ok || count < 0 {
				return malformed(number, line, "the number of entries")
			}
			kept.expect(min(int64(count), file.size/shortestEntry))
		default:
			entry, ok := s.entry(splitWords(line))
			if !ok || !utf8.ValidString(line) {
				return malformed(number, line, s.expected)
			}
			if kept.add(entry); kept.offered > maxEntries && kept.offered > int(count) {
				return errorAt(countLine, "the count of entries is %d, but the file has more", count)
			}
		}
	}
	if int(count) != kept.offered {
		return errorAt(countLine, "the count of entries is %d, but the file has %d", count, kept.offered)
	}
	return nil
}

func (s syntax[Entry]) salvage(file *lineReader, kept *entryList[Entry]) (found Checkpoint[Entry]) {
	var filled, announced int
	for _, line := range file.lines {
		words := firstWords(strings.ReplaceAll(line, byteOrderMark, ""), unicode.IsSpace)
		if len(words) == 0 {
			continue
		}
		filled++
		if entry, ok := s.entry(words); ok && !strings.ContainsFunc(words[0], isDebris) {
			kept.add(entry)
		} else if filled > countLine || len(words) > 1 {
			found.Unreadable = true
		} else if n, isNumber := parseInt(words[0]); !isNumber {
			found.Unreadable = true
		} else if filled == countLine {
			announced = int(n)
		}
		if kept.overLimit() != nil {
			found.Unreadable = true
			break
		}
	}
	found.Entries, found.Missing = kept.entries, max(0, announced-len(kept.entries))
	return found
}

// isDebris spots damage that ran into a topic name, which is always printable ASCII.
func isDebris(r rune) bool { return r < ' ' || r > '~' }

// lastOfEachPartition finds the repeats by sorting positions, which takes far less memory than a map.
func lastOfEachPartition(entries []PartitionOffset) []PartitionOffset {
	byPartition := func(a, b int32) int {
		return cmp.Or(cmp.Compare(entries[a].Topic, entries[b].Topic), cmp.Compare(entries[a].Partition, entries[b].Partition))
	}
	order, repeated := make([]int32, len(entries)), make([]bool, len(entries))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(byPartition(a, b), cmp.Compare(a, b)) })
	for i := 1; i < len(order); i++ {
		repeated[order[i-1]] = byPartition(order[i-1], order[i]) == 0
	}
	kept := entries[:0]
	for i, e := range entries {
		if !repeated[i] {
			kept = append(kept, e)
		}
	}
	return kept
}
