package state

// A checkpoint is lines of text:
//
//	0                 version
//	2                 number of entries
//	orders 0 1500     an entry; in leader-epoch-checkpoint it is "epoch startOffset"
//	orders 1 1482

import (
	"fmt"
	"slices"
	"strings"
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

// ParseOffsets reads one of a log directory's four offset checkpoints. The result holds even
// beside an error. Of a partition listed twice only the last entry is kept, as in the broker.
func ParseOffsets(data []byte) (Checkpoint[PartitionOffset], error) {
	checkpoint, err := offsetSyntax.parse(data)
	checkpoint.Entries = lastOfEachPartition(checkpoint.Entries)
	return checkpoint, err
}

// ParseEpochs reads a leader-epoch-checkpoint, in the file's order. The result holds even beside an error.
func ParseEpochs(data []byte) (Checkpoint[EpochStart], error) {
	return epochSyntax.parse(data)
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

func (s syntax[Entry]) parse(data []byte) (Checkpoint[Entry], error) {
	entries, err := s.readAsBroker(data)
	if err != nil {
		return s.salvage(data), err
	}
	return Checkpoint[Entry]{Entries: entries}, nil
}

func (s syntax[Entry]) readAsBroker(data []byte) ([]Entry, error) {
	var entries []Entry
	var count int32
	for number, line := range lines(data) {
		var ok bool
		switch number {
		case versionLine:
			if version, ok := parseInt(line); !ok || version != 0 {
				return nil, malformed(number, line, "the version, 0")
			}
		case countLine:
			if count, ok = parseInt(line); !ok || count < 0 {
				return nil, malformed(number, line, "the number of entries")
			}
		default:
			entry, ok := s.entry(splitWords(line))
			if !ok || !utf8.ValidString(line) {
				return nil, malformed(number, line, s.expected)
			}
			entries = append(entries, entry)
		}
	}
	if int(count) != len(entries) {
		return nil, errorAt(countLine, "the count of entries is %d, but the file has %d", count, len(entries))
	}
	return entries, nil
}

func (s syntax[Entry]) salvage(data []byte) Checkpoint[Entry] {
	var found Checkpoint[Entry]
	var filled, announced int
	for _, line := range lines(data) {
		words := strings.Fields(strings.ReplaceAll(line, byteOrderMark, ""))
		if len(words) == 0 {
			continue
		}
		filled++
		n, isNumber := parseInt(words[0])
		isHeader := filled <= countLine && len(words) == 1 && isNumber
		if entry, ok := s.entry(words); ok && !strings.ContainsFunc(words[0], isDebris) {
			found.Entries = append(found.Entries, entry)
		} else if !isHeader {
			found.Unreadable = true
		}
		if isHeader && filled == countLine {
			announced = max(0, int(n))
		}
	}
	found.Missing = max(0, announced-len(found.Entries))
	return found
}

// isDebris spots damage that ran into a topic name, which is always printable ASCII.
func isDebris(r rune) bool { return r < ' ' || r > '~' }

func lastOfEachPartition(entries []PartitionOffset) []PartitionOffset {
	var kept []PartitionOffset
	seen := make(map[PartitionOffset]bool, len(entries))
	for _, e := range slices.Backward(entries) {
		if key := (PartitionOffset{Topic: e.Topic, Partition: e.Partition}); !seen[key] {
			seen[key] = true
			kept = append(kept, e)
		}
	}
	slices.Reverse(kept)
	return kept
}
