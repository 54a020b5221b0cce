package cmd

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

// dumpedObject has the fields of any of dump-log's JSON objects.
type dumpedObject struct {
	Topic, Path, TopicID, Code, Severity, Damage, ControlType string

	Position, Length, Size, BaseOffset, LastOffset, Offset, Timestamp, ProducerID int64
	LastGoodOffset, NextGoodOffset, LogStartOffset, HighWatermark                 *int64
	Errors, Warnings, Batches                                                     int

	Valid, Control, Transactional, Complete, Filtered bool
	Compacted                                         *bool

	Key, Value             any
	KeyBase64, ValueBase64 []byte
	Headers                []map[string]any
}

func dumpJSON(t *testing.T, args ...string) result {
	t.Helper()
	return kafsck(t, append([]string{"dump-log", "--format", "json"}, args...)...)
}

func putFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func forgedLog(t *testing.T, log []byte) string {
	t.Helper()
	return putFile(t, filepath.Join(t.TempDir(), "00000000000000000000.log"), log)
}

// dumpDamage is one way to damage a closed segment's file.
type dumpDamage struct {
	name, extension, code string
	// kafkaGetsThrough is set where stdout must be Kafka's.
	kafkaGetsThrough bool
	// apply is given the log's fourth batch, and its last.
	apply func(data []byte, mid, last forge.Frame) []byte
}

func flipped(data []byte, at int64, bits byte) []byte {
	data[at] ^= bits
	return data
}

var dumpDamages = []dumpDamage{
	{"crc", ".log", "bad-crc", true, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+18, 1) }},
	{"time", ".log", "bad-crc", true, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+33, 1) }},
	{"offset", ".log", "bad-offset", true, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+4, 1) }},
	{"epoch", ".log", "bad-epoch", true, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+13, 1) }},
	{"magic 3", ".log", "bad-magic", true, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+16, 1) }},
	{"doubled", ".log", "duplicate-batch", true, func(d []byte, m, _ forge.Frame) []byte { return slices.Concat(d[:m.End()], d[m.Position:]) }},
	{"torn", ".log", "torn-batch", true, func(d []byte, _, _ forge.Frame) []byte { return d[:len(d)-3] }},
	{"torn header", ".log", "torn-batch", true, func(d []byte, _, l forge.Frame) []byte { return d[:l.Position+15] }},
	{"long last", ".log", "bad-length", true, func(d []byte, _, l forge.Frame) []byte { return flipped(d, l.Position+8, 0x7f) }},
	{"2 GiB length", ".log", "bad-length", false, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+8, 0x7f) }},
	{"negative length", ".log", "bad-length", false, func(d []byte, m, _ forge.Frame) []byte { return flipped(d, m.Position+8, 0x80) }},
	{"hole", ".log", "zeros", false, func(d []byte, m, _ forge.Frame) []byte { clear(m.In(d)); return d }},
	{"zero tail", ".log", "zeros", false, func(d []byte, _, _ forge.Frame) []byte { return append(d, make([]byte, 500)...) }},
	{"garbage", ".log", "garbage", false, func(d []byte, m, _ forge.Frame) []byte {
		return slices.Insert(d, int(m.Position), bytes.Repeat([]byte("garbage"), 30)...)
	}},
	{"padded", ".index", "index-untrimmed", true, func(d []byte, _, _ forge.Frame) []byte { return append(d, make([]byte, 800)...) }},
	{"padded", ".timeindex", "index-untrimmed", true, func(d []byte, _, _ forge.Frame) []byte { return append(d, make([]byte, 120)...) }},
	{"wrong entry", ".index", "index-unsound", true, func(d []byte, _, _ forge.Frame) []byte { return flipped(d, 1, 1) }},
	{"wrong entry", ".timeindex", "index-unsound", true, func(d []byte, _, _ forge.Frame) []byte { return flipped(d, 3, 1) }},
	{"cut", ".index", "index-unsound", true, func(d []byte, _, _ forge.Frame) []byte { return d[:len(d)-3] }},
	{"cut", ".txnindex", "index-unsound", true, func(d []byte, _, _ forge.Frame) []byte { return d[:len(d)-3] }},
	{"crc", ".snapshot", "bad-producer-snapshot", true, func(d []byte, _, _ forge.Frame) []byte { return flipped(d, 20, 1) }},
}

func soundTxnDir(t *testing.T) string { return corpus.LogDir(t, "4.4-clean", "txn-0") }

// damagedCopy copies a soundTxnDir. It returns the damaged file, and the batches that its log had.
func (d dumpDamage) damagedCopy(t *testing.T, sound string) (string, []forge.Frame) {
	t.Helper()
	dir := filepath.Join(corpus.CopyDir(t, sound), "txn-0")
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	frames, path := forge.Walk(mustRead(t, logs[1])), strings.TrimSuffix(logs[1], ".log")+d.extension
	return putFile(t, path, d.apply(mustRead(t, path), frames[3], frames[len(frames)-1])), frames
}

func TestDumpLogExplainsDamageAndGoesOn(t *testing.T) {
	sound := soundTxnDir(t)
	for _, d := range dumpDamages {
		t.Run(d.name+d.extension, func(t *testing.T) {
			path, frames := d.damagedCopy(t, sound)
			listing := dumpJSON(t, path).want(t, exitDamage, "kafsck: "+path+": ")
			findings, summary := objects[dumpedObject](t, listing, "finding"), objects[dumpedObject](t, listing, "summary")[0]
			if len(findings) != 1 || findings[0].Code != d.code || findings[0].Path != path || summary.Errors+summary.Warnings != 1 || !summary.Complete {
				t.Fatalf("findings %+v, summary %+v", findings, summary)
			}
			kafsck(t, "dump-log", path, "--format", "table").want(t, exitDamage)
			text := kafsck(t, "dump-log", path, "--print-data-log").want(t, exitDamage)
			if d.extension != ".log" {
				return
			}
			for _, f := range slices.Concat(frames[:3], frames[4:len(frames)-1]) {
				text.want(t, exitDamage, fmt.Sprintf("baseOffset: %d lastOffset: %d ", f.BaseOffset, f.LastOffset))
			}
			if !d.kafkaGetsThrough && !strings.Contains(text.stdout, " invalid bytes at ") || !strings.Contains(text.stderr, "invalid bytes") {
				t.Errorf("no word of invalid bytes: %s", text.stderr)
			}
		})
	}
}

func TestDumpLogGivesNoJSONRecordsOfABadBatch(t *testing.T) {
	path, frames := dumpDamages[0].damagedCopy(t, soundTxnDir(t))
	r, bad := dumpJSON(t, path, "--print-data-log"), frames[3]
	f := objects[dumpedObject](t, r, "finding")[0]
	if f.Position != bad.Position || f.Length != bad.Size || *f.LastGoodOffset != frames[2].LastOffset || *f.NextGoodOffset != frames[4].BaseOffset {
		t.Errorf("the finding %+v is not about %+v", f, bad)
	}
	if b := objects[dumpedObject](t, r, "batch")[3]; b.Valid || b.Damage != "bad-crc" || b.Position != bad.Position {
		t.Errorf("the batch is %+v", b)
	}
	for _, record := range objects[dumpedObject](t, r, "record") {
		if record.Offset >= bad.BaseOffset && record.Offset <= bad.LastOffset {
			t.Errorf("offset %d is shown", record.Offset)
		}
	}
	kafsck(t, "dump-log", path).want(t, exitDamage, "isvalid: false")
	kafsck(t, "dump-log", path, "--from-offset", fmt.Sprint(frames[4].BaseOffset)).want(t, exitOK)
	kafsck(t, "dump-log", path, "--to-offset", fmt.Sprint(frames[2].LastOffset)).want(t, exitOK)
	kafsck(t, "dump-log", path, "--to-offset", fmt.Sprint(bad.BaseOffset)).want(t, exitDamage)
	kafsck(t, "dump-log", path, "--max-bytes", fmt.Sprint(bad.Position+20)).want(t, exitOK)
}

func TestDumpLogTakesZerosForDamageOnlyAfterACleanStop(t *testing.T) {
	dir := corpus.Partition(t, "4.4-clean", "tiny-0")
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	active := logs[len(logs)-1]
	putFile(t, active, append(mustRead(t, active), make([]byte, 4096)...))
	kafsck(t, "dump-log", dir).want(t, exitDamage, "Found 4096 invalid bytes at the end of")
	if err := os.Remove(filepath.Join(dir, "..", ".kafka_cleanshutdown")); err != nil {
		t.Fatal(err)
	}
	if r := kafsck(t, "dump-log", dir).want(t, exitOK); r.stderr != "" || strings.Contains(r.stdout, "invalid") {
		t.Errorf("an alarm: %s", r.stderr)
	}
}

func TestDumpLogRefusesALargeBatchAndGoesOn(t *testing.T) {
	for _, codec := range forge.Codecs {
		path := forgedLog(t, forge.Log(
			forge.Batch{Codec: codec, Records: []forge.Record{{Value: make([]byte, 6<<20)}}},
			forge.Batch{Offset: 1, Records: forge.Values("after")}))
		r := dumpJSON(t, path, "--print-data-log", "--max-batch-bytes", "5MiB").want(t, exitFailed, "at byte 0", "--max-batch-bytes", `"after"`)
		if s := objects[dumpedObject](t, r, "summary")[0]; s.Complete || s.Errors != 0 || s.Batches != 2 {
			t.Errorf("codec %d: %+v", codec, s)
		}
		dumpJSON(t, path, "--max-batch-bytes", "5MiB").want(t, exitOK)
		dumpJSON(t, path, "--deep-iteration").want(t, exitOK, `"valueSize":6291456`)
	}
}

func TestDumpLogReportsRecordsThatDoNotDecode(t *testing.T) {
	bad := forge.Batch{Records: forge.Values("a", "b")}.Bytes()
	binary.BigEndian.PutUint32(bad[57:], 1)
	path := forgedLog(t, append(forge.Seal(bad), forge.Batch{Offset: 2, Records: forge.Values("after")}.Bytes()...))
	dumpJSON(t, path, "--print-data-log").want(t, exitDamage, `"code":"bad-records"`, `"after"`)
	kafsck(t, "dump-log", path, "--print-data-log").want(t, exitDamage, "invalid bytes in the batch at position 0", "payload: after")
}
