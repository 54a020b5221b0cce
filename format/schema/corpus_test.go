package schema

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/format/batch"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

var decoderByFlag = map[string]Decoder{
	"--offsets-decoder": Offsets, "--transaction-log-decoder": TransactionLog, "--cluster-metadata-decoder": ClusterMetadata,
	"--share-group-state-decoder": ShareGroupState, "--remote-log-metadata-decoder": RemoteLogMetadata,
}

// sample is a record that Kafka wrote.
type sample struct {
	decoder    Decoder
	offset     int64
	key, value []byte
}

func (s sample) decodeInto(r *Record) error {
	if s.decoder == control {
		return r.DecodeControl(s.key, s.value)
	}
	return r.Decode(s.decoder, s.key, s.value)
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// eachDecodedDump visits the records of every file that Kafka dumped with a decoder, and its output.
func eachDecodedDump(tb testing.TB, set string, visit func(samples []sample, output string)) {
	tb.Helper()
	root := corpus.Unpack(tb, set)
	for _, dump := range corpus.Dumps(tb, root) {
		if len(dump.Args) != 3 || decoderByFlag[dump.Args[2]] == 0 || dump.Exit != 0 {
			continue
		}
		var samples []sample
		for file := range strings.SplitSeq(dump.Args[1], ",") {
			samples = append(samples, readSamples(tb, filepath.Join(root, file), decoderByFlag[dump.Args[2]])...)
		}
		visit(samples, string(readFile(tb, filepath.Join(root, dump.Stdout))))
	}
}

func readSamples(tb testing.TB, path string, d Decoder) (samples []sample) {
	tb.Helper()
	log := readFile(tb, path)
	var records batch.Decoder
	for _, frame := range forge.Walk(log) {
		err := records.Each(frame.In(log), func(r *batch.Record) bool {
			s := sample{d, r.Offset, bytes.Clone(r.Key), bytes.Clone(r.Value)}
			if frame.Control {
				s.decoder = control
			}
			samples = append(samples, s)
			return true
		})
		if err != nil {
			tb.Fatal(err)
		}
	}
	return samples
}

// everyType returns records of every type and version, from Kafka's serializers.
func everyType(tb testing.TB) (all []sample) {
	tb.Helper()
	eachDecodedDump(tb, "4.4-records", func(samples []sample, _ string) { all = append(all, samples...) })
	return all
}

func TestTextIsKafkas(t *testing.T) {
	for _, set := range []string{"4.4-records", "4.4-clean", "3.9-clean", "2.8-clean"} {
		t.Run(set, func(t *testing.T) {
			compared := 0
			eachDecodedDump(t, set, func(samples []sample, output string) {
				lines := strings.Split(output, "\n| offset: ")[1:]
				if len(lines) != len(samples) {
					t.Fatalf("read %d records, Kafka printed %d", len(samples), len(lines))
				}
				for i, s := range samples {
					checkText(t, s, lines[i]+"\n")
				}
				compared += len(samples)
			})
			if compared == 0 {
				t.Fatal("the set has no decoded dump")
			}
		})
	}
}

func checkText(t *testing.T, s sample, line string) {
	t.Helper()
	var r Record
	if err := s.decodeInto(&r); err != nil || r.Unknown() {
		t.Fatalf("offset %d: error %v, unknown %v", s.offset, err, r.Unknown())
	}
	_, want, _ := strings.Cut(line, "headerKeys: [] ")
	if got := string(r.AppendText(nil, s.offset)); !strings.HasPrefix(want, got+"\n") {
		t.Errorf("offset %d:\n got %s\nwant %s", s.offset, got, want)
	}
	if got := s.decoder.TypeOf(s.key, s.value); s.decoder != control && got != r.Type() {
		t.Errorf("offset %d: TypeOf is %q, Type %q", s.offset, got, r.Type())
	}
	if value, ok := r.AppendValueJSON(nil); ok != (s.value != nil) || ok && !json.Valid(value) {
		t.Errorf("offset %d: the value's JSON is %q, %v", s.offset, value, ok)
	}
}

func TestAReusedRecordDoesNotAllocate(t *testing.T) {
	samples := everyType(t)
	var r Record
	var out []byte
	allocations := testing.AllocsPerRun(1, func() {
		for _, s := range samples {
			_ = s.decodeInto(&r)
			out = r.AppendText(out[:0], s.offset)
			out, _ = r.AppendValueJSON(out)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for %d records", allocations, len(samples))
	}
}

func BenchmarkText(b *testing.B) {
	samples := everyType(b)
	var r Record
	var out []byte
	for i := 0; b.Loop(); i++ {
		s := samples[i%len(samples)]
		_ = s.decodeInto(&r)
		out = r.AppendText(out[:0], s.offset)
	}
}
