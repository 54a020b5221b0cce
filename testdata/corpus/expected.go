package corpus

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Dump is one run of Kafka's dump tool in the root of a set.
type Dump struct {
	Args   []string
	Stdout string // the file that holds its output, relative to the root
	Exit   int    // 1 if it threw; Stdout then holds what it had printed
}

// Lookup is Kafka's answer for an offset or, where Timestamp is set, for a time.
type Lookup struct {
	Partition string

	Offset     int64
	File       string
	Position   int64
	OutOfRange bool

	Timestamp    *int64
	ResultOffset *int64 // nil if no record reaches the time
	ScanOffset   *int64 // only in MissedTimeLookups: the answer of a full scan
}

// SetFacts is what Kafka says of a set's log directories. Partitions go by folder name.
type SetFacts struct {
	KafkaVersion string
	Stopped      string // "clean" or "killed"
	Partitions   map[string]PartitionFacts
	OtherBrokers map[string]map[string]PartitionFacts
}

// PartitionFacts is what Kafka says of one partition.
type PartitionFacts struct {
	LogStartOffset    int64
	LogEndOffset      int64
	OpenTransactions  []OpenTransaction
	MissedTimeLookups []Lookup
}

// OpenTransaction is a transaction with no marker yet.
type OpenTransaction struct {
	ProducerID  int64
	Epoch       int16
	FirstOffset int64
}

// Dumps reads the dump cases under a root that Unpack returned.
func Dumps(tb testing.TB, root string) []Dump {
	tb.Helper()
	return readValues[Dump](tb, root, "dumps.jsonl")
}

// Lookups reads the lookup cases under a root that Unpack returned.
func Lookups(tb testing.TB, root string) []Lookup {
	tb.Helper()
	return readValues[Lookup](tb, root, "lookups.jsonl")
}

// Facts reads the facts under a root that Unpack returned.
func Facts(tb testing.TB, root string) SetFacts {
	tb.Helper()
	return readValues[SetFacts](tb, root, "facts.json")[0]
}

func readValues[T any](tb testing.TB, root, name string) []T {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(root, "expected", name))
	check(tb, err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var values []T
	for decoder.More() {
		var value T
		check(tb, decoder.Decode(&value))
		values = append(values, value)
	}
	if len(values) == 0 {
		tb.Fatalf("%s in %s is empty", name, root)
	}
	return values
}
