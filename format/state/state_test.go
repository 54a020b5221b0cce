package state_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/state"
	"kafsck/testdata/corpus"
)

func TestVariants(t *testing.T) {
	for name, k := range kinds {
		for _, text := range slices.Concat(k.accepted, k.rejected) {
			if _, err := k.parse([]byte(text)); (err == nil) != slices.Contains(k.accepted, text) {
				t.Errorf("%s %q: got error %v", name, text, err)
			}
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for _, c := range []struct{ kind, text, want string }{
		{"offsets", "0\r\n1\r\n\r\nt 0 5\r\n", "line 3: blank line; the broker expects 'topic partition offset'"},
		{"offsets", "0\n3\nt 0 5\n", "line 2: the count of entries is 3, but the file has 1"},
		{"offsets", "0\n1 \nt 0 5\n", `line 2: space at the end of "1 "`},
		{"offsets", "0\n1\n t 0 5\n", `line 3: space at the start of " t 0 5"`},
		{"offsets", bom + "0\n0\n", "line 1: byte order mark"},
		{"offsets", "\xff\xfe0\x00", "line 1: UTF-16"},
		{"offsets", "0\n1\n\x1b[2J\n", `line 3: found "\x1b[2J"`},
		{"epochs", "\x00\x00\x00", "line 1: only NUL bytes"},
		{"partition", "version: 0\n", "line 2: the file ends"},
		{"partition", bom + "version: 0 \n", "line 1: space at the end"},
		{"meta", "", "cluster.id is missing"},
		{"meta", "\x00\x00\x00", "cluster.id is missing"},
		{"meta", meta + "node.id=1 \n", `line 4: node.id: space at the end of "1 "`},
		{"meta", bom + "node.id=1\nversion=1\n", "line 1: byte order mark"},
		{"quorum", edit(static, `"votedId":-1,`, ""), "line 1: votedId is missing"},
		{"snapshot", snapshot(1, 9, producer), "the count of producers at byte 6 is 9, but the file has room for 1"},
	} {
		if _, err := kinds[c.kind].parse([]byte(c.text)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %s", c.kind, c.text, err, c.want)
		}
	}
}

func TestRejectedCheckpointKeepsWhatReads(t *testing.T) {
	type result = state.Checkpoint[state.PartitionOffset]
	both := []state.PartitionOffset{{Topic: "a", Partition: 0, Offset: 5}, {Topic: "b", Partition: 1, Offset: 7}}
	for text, want := range map[string]result{
		bom + "0 \r\n\r\n 2\r\n  a 0 5\r\n\r\nb 1 7\u00a0\r\n\r\n": {Entries: both},
		"0\n1\na 0 5\nb 1 7\n":             {Entries: both},
		"a 0 4\na 0 5\nb 1 7\n":            {Entries: both},
		"0\n4\na 0 5\nb 1 7\n":             {Entries: both, Missing: 2},
		"0\n3\na 0 5\nc 0 x\nb 1 7\n":      {Entries: both, Unreadable: true, Missing: 1},
		"0\n2\na 0 5\nb 1 7\n8\n":          {Entries: both, Unreadable: true},
		"0\n2\na 0 5\nb 1 7\x00\x00":       {Entries: both[:1], Unreadable: true, Missing: 1},
		"\x00\x00\x00\x00ers 0 5\nb 1 7\n": {Entries: both[1:], Unreadable: true},
	} {
		got, err := state.ParseOffsets([]byte(text))
		if diff := cmp.Diff(want, got); err == nil || diff != "" {
			t.Errorf("%q: error %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestCorpus(t *testing.T) {
	patterns := map[string]string{
		"offsets": "*-offset-checkpoint", "meta": "meta.properties", "epochs": "*/leader-epoch-checkpoint",
		"partition": "*/partition.metadata", "quorum": "*/quorum-state", "snapshot": "*/*.snapshot",
	}
	seen := map[string]bool{}
	for _, set := range corpus.Sets() {
		dir := corpus.LogDir(t, set)
		for name, pattern := range patterns {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range paths {
				seen[name] = true
				checkRealFile(t, name, path)
			}
		}
	}
	if len(seen) != len(kinds) {
		t.Errorf("the corpus has only %v", seen)
	}
}

func checkRealFile(t *testing.T, name, path string) {
	t.Helper()
	data := readFile(t, path)
	want, err := kinds[name].parse(data)
	if err != nil {
		t.Errorf("%s: %v", path, err)
	}
	if again := reformat(name, data); again != nil && len(data) > 0 && !bytes.Equal(again, data) {
		t.Errorf("%s: formats as %q, was %q", path, again, data)
	}
	if name == "snapshot" {
		return
	}
	if got, err := kinds[name].parse(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))); err != nil || got != want {
		t.Errorf("%s with CRLF: got %s, %v, want %s", path, got, err, want)
	}
}

// reformat writes out whatever reads of data. It returns nil if there is no way to.
func reformat(name string, data []byte) []byte {
	switch name {
	case "offsets":
		checkpoint, _ := state.ParseOffsets(data)
		return state.FormatOffsets(checkpoint.Entries)
	case "epochs":
		checkpoint, _ := state.ParseEpochs(data)
		return state.FormatEpochs(checkpoint.Entries)
	case "partition":
		if topicID, err := state.ParsePartitionMetadata(data); err == nil {
			return state.FormatPartitionMetadata(topicID)
		}
	}
	return nil
}

func TestLogStartMatchesKafka(t *testing.T) {
	root := corpus.Unpack(t, "4.4-killed")
	got, err := state.ParseOffsets(readFile(t, filepath.Join(root, "data", "log-start-offset-checkpoint")))
	want := state.PartitionOffset{Topic: "trimmed", Offset: corpus.Facts(t, root).Partitions["trimmed-0"].LogStartOffset}
	if err != nil || !slices.Contains(got.Entries, want) {
		t.Errorf("got %v, %v, want %v among them", got, err, want)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func FuzzParseOffsets(f *testing.F)           { fuzz(f, "offsets") }
func FuzzParseEpochs(f *testing.F)            { fuzz(f, "epochs") }
func FuzzParsePartitionMetadata(f *testing.F) { fuzz(f, "partition") }
func FuzzParseMetaProperties(f *testing.F)    { fuzz(f, "meta") }
func FuzzParseQuorumState(f *testing.F)       { fuzz(f, "quorum") }
func FuzzParseProducerSnapshot(f *testing.F)  { fuzz(f, "snapshot") }

// fuzz checks that errors are typed and printable, and that whatever reads can be written back.
func fuzz(f *testing.F, name string) {
	k := kinds[name]
	for _, text := range slices.Concat(k.accepted, k.rejected) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, err := k.parse(data)
		if err != nil {
			typed, ok := errors.AsType[*state.Error](err)
			if !ok || strings.ContainsFunc(typed.Cause, func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Errorf("got %T %q", err, err)
			}
		}
		if again := reformat(name, data); again != nil {
			if got, err := k.parse(again); err != nil || got != want {
				t.Errorf("%q reads as %s, %v, want %s", again, got, err, want)
			}
		}
	})
}
