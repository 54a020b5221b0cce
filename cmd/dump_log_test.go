package cmd

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// sameText names the first line that differs.
func sameText(t *testing.T, what any, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines := strings.Split(got+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%.400v: line %d:\n got %.600q\nwant %.600q", what, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

// dumpedSets is all the corpus, or under -short the sets that have magic 0, a kill and every internal record.
func dumpedSets() []string {
	if testing.Short() {
		return []string{"0.9-clean", "4.4-killed", "4.4-records"}
	}
	return corpus.Sets()
}

func TestDumpLogPrintsWhatKafkaPrinted(t *testing.T) {
	for _, set := range dumpedSets() {
		t.Run(set, func(t *testing.T) {
			root := corpus.Unpack(t, set)
			t.Chdir(root)
			for _, dump := range corpus.Dumps(t, root) {
				r, want := kafsck(t, append([]string{"dump-log"}, dump.Args...)...), string(mustRead(t, dump.Stdout))
				if dump.Exit != 0 { // Kafka threw at preallocated zeros, and we go on
					r.stdout = r.stdout[:min(len(r.stdout), len(want))]
				}
				sameText(t, dump.Args, r.stdout, want)
				if r.exit != 0 || strings.Count(r.stderr, "\n") != strings.Count(r.stderr, "Ignoring unknown file") {
					t.Errorf("%.400v: exit %d: %s", dump.Args, r.exit, r.stderr)
				}
			}
		})
	}
}

func TestDumpLogTakesEveryHealthyDirectoryAndChangesNothing(t *testing.T) {
	skipIfShort(t)
	for _, set := range dumpedSets() {
		root := corpus.Unpack(t, set)
		dir := filepath.Join(root, "data")
		before, facts := corpus.Fingerprint(t, dir), corpus.Facts(t, root)
		everything, _ := filepath.Glob(filepath.Join(dir, "*", "0*"))
		for _, args := range [][]string{{dir, "--verify-index-only"}, {dir, "--index-sanity-check"}, {dir, "--committed", "--best-replica"}, everything} {
			kafsck(t, append([]string{"dump-log", "--format", "table"}, args...)...).want(t, exitOK)
		}
		r := dumpJSON(t, dir, "--print-data-log").want(t, exitOK)
		if s := objects[dumpedObject](t, r, "summary")[0]; r.stderr != "" || !s.Complete || s.Filtered || s.Batches != strings.Count(r.stdout, `{"type":"batch"`) {
			t.Errorf("%s: %+v %s", set, s, r.stderr)
		}
		for _, p := range objects[dumpedObject](t, dumpJSON(t, dir), "partition") {
			if want, known := facts.Partitions[filepath.Base(p.Path)]; known && *p.LogStartOffset != want.LogStartOffset {
				t.Errorf("%s starts at %d, not %d", p.Path, want.LogStartOffset, *p.LogStartOffset)
			}
		}
		before.AssertSame(t, dir)
	}
}

func TestDumpLogListingSaysWhatItLeavesOut(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "compacted-0", "tiny-0", "__cluster_metadata-0")
	for name, compacted := range map[string]bool{"compacted-0": true, "tiny-0": false} {
		p := objects[dumpedObject](t, dumpJSON(t, filepath.Join(dir, name)), "partition")[0]
		if p.Compacted == nil || *p.Compacted != compacted || len(p.TopicID) != 22 || p.HighWatermark == nil || p.Topic+"-0" != name {
			t.Errorf("%s: %+v", name, p)
		}
	}
	dir = filepath.Join(dir, "tiny-0")
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	for _, c := range []struct {
		args     []string
		filtered bool
	}{
		{[]string{dir}, false}, {logs, false}, {[]string{dir, "--max-bytes", "1GiB"}, false},
		{logs[1:], true}, {[]string{dir, "--max-bytes", "100"}, true}, {[]string{dir, "--to-offset", "3"}, true}, {[]string{dir, "--verify-index-only"}, true},
	} {
		if s := objects[dumpedObject](t, dumpJSON(t, c.args...).want(t, exitOK), "summary")[0]; s.Filtered != c.filtered {
			t.Errorf("%q: %+v", c.args, s)
		}
	}
	if segments := objects[dumpedObject](t, dumpJSON(t, dir), "segment"); len(segments) != len(logs) || segments[0].Size != int64(len(mustRead(t, logs[0]))) {
		t.Errorf("the segments are %+v", segments)
	}
}

func TestDumpLogJSONKeepsAnyBytes(t *testing.T) {
	const odd = "\"\\\x00\x1b[2J\u009b\u202e\n日"
	large := bytes.Repeat([]byte{0xff, 0x80}, 100_000)
	path := forgedLog(t, forge.Log(forge.Batch{Records: []forge.Record{
		{Key: []byte(odd), Value: large, Headers: []forge.Header{{Key: "b"}, {Key: "\xff", Value: []byte{}}, {Key: "b", Value: []byte{0xff}}}},
		{Value: []byte{}},
	}}))
	r := dumpJSON(t, path, "--print-data-log").want(t, exitOK, `"key":null,"value":"","headers":[]`)
	got := objects[dumpedObject](t, r, "record")[0]
	headers := []map[string]any{{"key": "b", "value": nil}, {"keyBase64": "/w==", "value": ""}, {"key": "b", "valueBase64": "/w=="}}
	if got.Key != odd || !bytes.Equal(got.ValueBase64, large) || !reflect.DeepEqual(got.Headers, headers) || strings.ContainsAny(r.stdout, "\x1b\u009b\u202e") {
		t.Errorf("got %.600s", r.stdout)
	}
	if r := dumpJSON(t, path, "--deep-iteration").want(t, exitOK, `"record"`); strings.Contains(r.stdout, `"value"`) || strings.Contains(r.stdout, "日") {
		t.Errorf("data without --print-data-log: %.600s", r.stdout)
	}
}

func TestDumpLogEscapesOnATerminalOnly(t *testing.T) {
	path := forgedLog(t, forge.Log(forge.Batch{Records: []forge.Record{{Value: []byte("\x1b[2J\n"), Headers: []forge.Header{{Key: "\a"}}}}}))
	args := []string{"dump-log", path, "--print-data-log"}
	kafsck(t, args...).want(t, exitOK, "[\a] payload: \x1b[2J\n\n")
	kafsck(t, append(args, "--format", "table")...).want(t, exitOK, `\x1b[2J\n`)
	var shown bytes.Buffer
	a := newApp(t.Context(), nil, &shown, &shown)
	a.IsTerminal = true
	exit := a.run(args)
	result{stdout: shown.String(), exit: exit}.want(t, exitOK, `[\a] payload: \x1b[2J\n`)
}

func TestDumpLogChoosesADecoderByTopicOutsideText(t *testing.T) {
	dir := corpus.Partition(t, "4.4-clean", "__consumer_offsets-0")
	dumpJSON(t, dir, "--print-data-log").want(t, exitOK, `"key":{"type":"1","data":{"group":`)
	kafsck(t, "dump-log", dir, "--print-data-log", "--format", "table").want(t, exitOK, `{"group":`)
	if r := kafsck(t, "dump-log", dir, "--print-data-log"); strings.Contains(r.stdout, `{"group":`) {
		t.Error("text is decoded without the flag")
	}
	path := forgedLog(t, forge.Log(forge.Batch{Records: forge.Values("no key", "next")}))
	dumpJSON(t, path, "--offsets-decoder").want(t, exitOK, `"value":"no key","decodeError":"the key is null"`, `"next"`)
}

func TestDumpLogTakesKafkasSpellings(t *testing.T) {
	log := forge.Log(forge.Batch{Offset: 5, Records: []forge.Record{{Key: []byte{0xff, 0xff, 0xff, 0xfe}, Value: []byte{0, 0, 0, 0, 0, 0, 1, 0}}}})
	t.Chdir(t.TempDir())
	for _, name := range []string{"5.log", "5.copy.log", "5.log.swap", "server.log", "notes"} {
		putFile(t, name, log)
	}
	want := kafsck(t, "dump-log", "5.log", "5.copy.log", "--print-data-log").want(t, exitOK, "Dumping 5.copy.log\nLog starting offset: 5\n").stdout
	for _, line := range []string{
		"--files=5.log,5.copy.log|--print-data-log", "--files|5.log|--files|5.copy.log|--print-data-log|--print-data-log",
		"-files|5.log, 5.copy.log,|-print-data-log", "--value-decoder-class|--files|5.log,5.copy.log|--max-message-size|1",
		"--files|5.log,5.copy.log|--key-decoder-class|org.apache.kafka.tools.api.StringDecoder|--max-bytes|01000",
	} {
		sameText(t, line, kafsck(t, strings.Split("dump-log|"+line, "|")...).want(t, exitOK).stdout, want)
	}
	kafsck(t, "dump-log", "5.log", "--key-decoder-class", "IntegerDecoder", "--value-decoder-class", "LongDecoder").want(t, exitOK, "key: -2 payload: 256\n")
	kafsck(t, "dump-log", "5.log", "--key-decoder-class", "LongDecoder", "--value-decoder-class", "DefaultDecoder").want(t, exitOK, "too few", "[B@0000000000000100\n")
	kafsck(t, "dump-log", "5.log", "--value-decoder-class", "com.example.Avro").want(t, exitFailed, "com.example.Avro", "runs no Java")
	kafsck(t, "dump-log", "--files", ".//5.log.swap").want(t, exitOK, "Dumping ./5.log.swap\n", "baseOffset: 5")
	kafsck(t, "dump-log", "--files", "gone.log,5.log").want(t, exitFailed, "gone.log: no such file", "baseOffset: 5")
	kafsck(t, "dump-log", "server.log").want(t, exitFailed, "base offset")
	kafsck(t, "dump-log", "notes").want(t, exitFailed, "is not a .log")
	kafsck(t, "dump-log", "notes", "5.log").want(t, exitOK, "Ignoring unknown file notes")
	kafsck(t, "dump-log", t.TempDir()).want(t, exitFailed, "nothing of Kafka's")
	kafsck(t, "dump-log", t.TempDir(), "--allow-empty").want(t, exitOK)
	kafsck(t, "dump-log").want(t, exitFailed, "no PATH")
}

func TestTheBinaryAnswersToTheNameOfKafkasScript(t *testing.T) {
	path := forgedLog(t, forge.Log(forge.Batch{Records: forge.Values("v")}))
	for _, name := range []string{"/opt/kafka/bin/kafka-dump-log.sh", "kafka-dump-log"} {
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		if err != nil {
			t.Fatal(err)
		}
		stdout := os.Stdout
		os.Stdout = out
		exit := Main([]string{name, "-files", path})
		os.Stdout = stdout
		result{stdout: string(mustRead(t, out.Name())), exit: exit}.want(t, exitOK, "baseOffset: 0 lastOffset: 0")
		_ = out.Close() // it has been read
	}
}

func TestDumpLogEscapesPathsInAPipe(t *testing.T) {
	dir := offsetsDir(t, map[string][]byte{"a\x1b[2J\nb-0/00000000000000000000.log": forge.Batch{Records: forge.Values("v")}.Bytes()})
	for _, flag := range []string{"--format=text", "--format=table", "--value-contains=v"} {
		if r := kafsck(t, "dump-log", dir, flag).want(t, exitOK, `a\x1b[2J\nb-0`); strings.Contains(r.stdout, "\x1b") {
			t.Errorf("%s: %q", flag, r.stdout)
		}
	}
}

func TestAnEmptyTableHasNoHeading(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"0.log", "0.timeindex", "0.txnindex", "cleaner-offset-checkpoint"} {
		r := kafsck(t, "dump-log", putFile(t, name, nil), "--format=table").want(t, exitOK)
		sameText(t, name, strings.TrimSuffix(r.stdout, "Log starting offset: 0\n"), "Dumping "+name+"\n")
	}
}

func TestDumpLogPrintsStateFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const quorum = `{"clusterId":"","leaderId":2,"leaderEpoch":7,"votedId":-1,"appliedOffset":0,"currentVoters":[{"voterId":1},{"voterId":2}],"data_version":0}`
	for _, c := range []struct{ name, content, text, json, code string }{
		{"leader-epoch-checkpoint", "0\n2\n0 0\n3 70\n", "epoch: 0 startOffset: 0\nepoch: 3 startOffset: 70\n", `"epoch":3,"startOffset":70}`, "bad-epoch-checkpoint"},
		{"replication-offset-checkpoint", "0\n1\norders 4 90\n", "topic: orders partition: 4 offset: 90\n", `"topic":"orders","partition":4,"offset":90}`, "bad-checkpoint"},
		{"quorum-state", quorum, "leaderId: 2 leaderEpoch: 7 votedId: -1 voters: [1 2]\n", `"leaderId":2,"leaderEpoch":7,"votedId":-1,"voters":[1,2]}`, "bad-quorum-state"},
	} {
		putFile(t, c.name, []byte(c.content))
		sameText(t, c.name, kafsck(t, "dump-log", "--files", c.name).want(t, exitOK).stdout, "Dumping "+c.name+"\n"+c.text)
		dumpJSON(t, c.name).want(t, exitOK, c.json)
		putFile(t, c.name, []byte(c.content[:len(c.content)-5]))
		dumpJSON(t, c.name).want(t, exitDamage, `"code":"`+c.code+`"`, "kafsck: "+c.name+": ")
	}
}
