package cmd

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
)

// located is a location object.
type located struct {
	Status, Path                                    string
	Offset, Position, BaseOffset, LastOffset        *int64
	LastGoodOffset, NextGoodOffset                  *int64
	LogStartOffset, LogEndOffset, Length, BytesRead *int64
}

func orNone(n *int64) int64 {
	if n == nil {
		return -1
	}
	return *n
}

func TestLocateAndListAgreeWithKafka(t *testing.T) {
	skipIfShort(t)
	for _, set := range corpus.Sets() {
		t.Run(set, func(t *testing.T) {
			root := corpus.Unpack(t, set)
			lookups := map[string][]corpus.Lookup{}
			for _, lookup := range corpus.Lookups(t, root) {
				lookups[lookup.Partition] = append(lookups[lookup.Partition], lookup)
			}
			facts := corpus.Facts(t, root).Partitions
			for name, cases := range lookups {
				for _, missed := range facts[name].MissedTimeLookups {
					missed.ResultOffset = missed.ScanOffset
					cases = append(cases, missed)
				}
				checkLookups(t, filepath.Join(root, "data", name), cases, facts[name])
			}
			checkListedRanges(t, filepath.Join(root, "data"), facts)
		})
	}
}

func checkLookups(t *testing.T, path string, cases []corpus.Lookup, facts corpus.PartitionFacts) {
	args := []string{"locate", path, "--format", "json"}
	for _, c := range cases {
		if c.Timestamp != nil {
			args = append(args, fmt.Sprint("--time=", *c.Timestamp))
		} else {
			args = append(args, fmt.Sprint("--offset=", c.Offset))
		}
	}
	run := kafsck(t, args...).want(t, exitDamage) // each partition has questions out of range
	answers := objects[located](t, run, "location")
	if run.stderr != "" && !strings.Contains(run.stderr, "no timestamps") || len(answers) != len(cases) {
		t.Fatalf("%s: %d answers to %d questions\n%s", path, len(answers), len(cases), run.stderr)
	}
	for i, c := range cases {
		got := answers[i]
		var right bool
		switch {
		case c.OutOfRange, c.Timestamp != nil && c.ResultOffset == nil:
			right = got.Status == "out-of-range" && *got.LogStartOffset == facts.LogStartOffset && *got.LogEndOffset == facts.LogEndOffset
		case c.Timestamp != nil:
			right = got.Status == "found" && *got.Offset == *c.ResultOffset
		default:
			inBatch := got.BaseOffset != nil && *got.BaseOffset <= c.Offset
			right = filepath.Base(got.Path) == c.File && *got.Position == c.Position && got.Status == map[bool]string{true: "found", false: "gap"}[inBatch]
		}
		if !right {
			t.Errorf("%s %s: Kafka says %+v, we say %s", path, args[4+i], c, strings.Split(run.stdout, "\n")[i])
		}
	}
}

func checkListedRanges(t *testing.T, dir string, facts map[string]corpus.PartitionFacts) {
	run := kafsck(t, "list", dir, "--format", "json").want(t, exitOK)
	partitions := objects[located](t, run, "partition")
	if run.stderr != "" && !strings.Contains(run.stderr, "no timestamps") || len(partitions) != len(facts) {
		t.Fatalf("%d partitions, want %d\n%s", len(partitions), len(facts), run.stderr)
	}
	for _, got := range partitions {
		if want := facts[filepath.Base(got.Path)]; *got.LogStartOffset != want.LogStartOffset || *got.LogEndOffset != want.LogEndOffset {
			t.Errorf("%s: from %d to %d, Kafka says %+v", got.Path, *got.LogStartOffset, *got.LogEndOffset, want)
		}
	}
}
