package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/tiered"
)

func dirWith(t *testing.T, kind string, stop damage.Stop) string {
	return damage.Named(t, kind).Make(t, stop).Dir
}

func TestVerifyVerdicts(t *testing.T) {
	for _, c := range []struct {
		kind    string
		stop    damage.Stop
		exit    int
		verdict string
		next    string
	}{
		{".index empty", damage.Clean, 0, "No damage found. It is safe to start this broker.", ""},
		{".deleted", damage.Crashed, 0, "No damage found. It is safe to start this broker.", ""},
		{".index missing", damage.Clean, 1, "Only damage that the broker heals or tolerates was found. It is safe to start this broker.", "rebuild"},
		{".index points too far", damage.Clean, 1, "Do not start this broker: it would silently give readers wrong results. Worst: orders-0.", "rebuild"},
		{"hole, closed", damage.Clean, 1, "Do not start this broker: it would leave readers stuck. Worst: orders-0.", "repair"},
		{"hole, active", damage.Clean, 1, "Do not start this broker: it would leave readers stuck. After a crash or a failed start it would delete 170 good records. Worst: orders-0.", "repair"},
		{"payload bit, first batch", damage.Unflushed, 1, "Do not start this broker: it would delete 1,490 good records. Worst: orders-0.", "repair"},
		{"payload bit, last batch", damage.Crashed, 1, "Do not start this broker: it would delete damaged records that may yet be saved. Worst: orders-0.", "repair"},
		{"recovery points zeroed, one bad batch", damage.Crashed, 1, "Do not start this broker: it would fail to come up, and would delete 890 good records. Worst: orders-0.", "repair"},
		{".timeindex ends past the log, active", damage.Clean, 1, "Do not start this broker: it would go on to lose data. Worst: orders-0.", "rebuild"},
		{"lost+found", damage.Clean, 1, "Do not start this broker: it would fail to come up.\nNext: no kafsck command mends this; each finding says what to do.", ""},
		{"middle .log missing", damage.Clean, 1, "A start would do no further harm here. It has already lost 400 offsets, and no other replica is known to hold them. Worst: orders-0.", "repair"},
		{"metadata: one bit, no snapshot", damage.Clean, 1, "Do not start this broker: it would forget topics, ACLs and settings. Worst: __cluster_metadata-0.", "repair"},
	} {
		dir := dirWith(t, c.kind, c.stop)
		ending := "\n" + c.verdict + "\n"
		if c.next != "" {
			ending += "Next: kafsck " + c.next + " " + dir + "\n"
		}
		if r := kafsck(t, "verify", dir).want(t, c.exit); !strings.HasSuffix(r.stdout, ending) {
			t.Errorf("%s: the report does not end with %q:\n%s", c.kind, ending, r.stdout)
		}
	}
}

func TestTheWrongModeLeadsToNoRepair(t *testing.T) {
	config := filepath.Join(t.TempDir(), "server.properties")
	putFile(t, config, []byte("process.roles=broker,controller\nlog.dirs="+corpus.LogDir(t, "2.8-clean", "epochs-0")))
	kafsck(t, "verify", "--config", config).want(t, 1, "wrong-mode", "Next: no kafsck command mends this")
}

func TestVerifyClaimsNoMoreThanItRead(t *testing.T) {
	dir := dirWith(t, "payload bit, closed", damage.Clean)
	for _, args := range [][]string{{"--quick", dir}, {filepath.Join(dir, "__consumer_offsets-0")}, {filepath.Join(dir, "orders-0", "00000000000000000800.log")}} {
		if r := kafsck(t, append([]string{"verify"}, args...)...).want(t, 0, "No damage found in "); strings.Contains(r.stdout, "safe") {
			t.Errorf("%v:\n%s", args, r.stdout)
		}
	}
	kafsck(t, "verify", "--quick", dir).want(t, 0, "damage inside them is not seen")
	kafsck(t, "verify", "--quick", "--format", "json", dir).want(t, 0, `"complete":false`)
	kafsck(t, "verify", "--quick", "--deep", dir).want(t, 2)
}

func TestVerifyJSON(t *testing.T) {
	p := damage.Named(t, "payload bit, active").Make(t, damage.Clean)
	r := kafsck(t, "verify", "--format", "json", p.Path).want(t, 1)
	got := objects[map[string]any](t, r, "finding")
	delete(got[0], "message")
	want := []map[string]any{{
		"type": "finding", "code": "bad-crc", "severity": "error", "path": filepath.Join(p.Path, p.Bad.File), "topic": "orders", "partition": 0.0,
		"fix": "kafsck repair " + p.Path, "remedy": "mend-log", "broker": "serves-wrong", "brokerAfterCrash": "loses-data",
		"lossAfterCrash": map[string]any{"fromOffset": 1300.0, "records": 190.0, "bytes": 19 * 1561.0},
		"position":       15610.0, "length": 1561.0, "fileSize": 46830.0, "lastGoodOffset": 1299.0, "nextGoodOffset": 1310.0,
		"lastGoodTimestamp": float64(damage.TimeOf(1299)), "nextGoodTimestamp": float64(damage.TimeOf(1319)),
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	r.want(t, 1, `{"type":"summary","errors":1,"warnings":0,"notes":0,"complete":true,`, `"records":1490,`, `"lostRecords":0,"lostRecordsAfterCrash":190`)
}

func TestVerifyDrawsWhereTheDamageLies(t *testing.T) {
	kafsck(t, "verify", dirWith(t, "hole, closed", damage.Clean)).want(t, 1, "["+strings.Repeat(".", 25)+"XXXX"+strings.Repeat(".", 21)+"] 61 KiB")
}

func TestVerifyFoldsRepeats(t *testing.T) {
	dir := damage.Healthy(t, damage.Clean)
	for range 25 {
		damage.Named(t, "all indexes missing").Apply(damage.Add(t, dir, damage.Orders, damage.Clean))
	}
	r := kafsck(t, "verify", dir).want(t, 1, " index-missing, 100 times in 25 partitions")
	if lines := strings.Count(r.stdout, "\n"); lines > 15 {
		t.Errorf("%d lines:\n%s", lines, r.stdout)
	}
	if n := strings.Count(kafsck(t, "verify", "--format", "json", dir).stdout, `"code":"index-missing"`); n != 100 {
		t.Errorf("JSON lists %d", n)
	}
}

func TestVerifyFoldsTheTornTailsOfAPowerLoss(t *testing.T) {
	dir := damage.Healthy(t, damage.Crashed)
	for range 5 {
		damage.Named(t, "torn last batch").Apply(damage.Add(t, dir, damage.Orders, damage.Crashed))
	}
	kafsck(t, "verify", dir).want(t, 1, "torn-batch, 5 times in 5 partitions", "already lost 50 offsets", "Worst: orders-0, orders-1, orders-2, and 2 more partitions.")
}

func TestVerifyPrintsErrorsBeforeNotes(t *testing.T) {
	out := kafsck(t, "verify", dirWith(t, "hole, closed", damage.Crashed)).want(t, 1, "  error ", "  note ").stdout
	if strings.Index(out, "  note ") < strings.LastIndex(out, "  error ") {
		t.Error(out)
	}
}

func TestVerifyOfACrashedNodeWithReplicasPointsToTheCluster(t *testing.T) {
	dirs := clusters.Unpack(t, "4.4-static-killed").Dirs(1)
	verify := func(flags ...string) result { return kafsck(t, slices.Concat([]string{"verify"}, flags, dirs)...) }
	if r := verify().want(t, 0, "Next: if the other nodes stopped too, run 'kafsck cluster verify'", "cannot be known from here"); strings.Contains(r.stdout, "safe") {
		t.Error(r.stdout)
	}
	clusters.LoseTail(t, clusters.Folder(t, dirs, "orders-0"), 1000)
	verify().want(t, 1, "which other replicas may hold", "Next: kafsck repair --from OTHER_NODE ")
	verify("--format", "json").want(t, 1, `"acknowledged":true,"otherReplicas":[`, `"goneUnreplicatedOffsets":0`)
	verify("--fail-on", "gone").want(t, 1)
	verify("--fail-on", "gone-unreplicated,loses-data").want(t, 0)
	kafsck(t, "verify", "--fail-on", "gone-unreplicated", dirWith(t, "torn last batch", damage.Crashed)).want(t, 1)
}

func TestVerifySendsLostTieredEpochsToRepair(t *testing.T) {
	dir := tiered.Unpack(t).Dir
	if err := os.Remove(filepath.Join(dir, tiered.Trimmed+"-0", "leader-epoch-checkpoint")); err != nil {
		t.Fatal(err)
	}
	kafsck(t, "verify", dir).want(t, 1, "remote-epochs-lost", "Next: kafsck repair "+dir)
}

func TestZerosAfterAClosedIndexHaveOneSeverity(t *testing.T) {
	p := damage.Named(t, ".index padded").Make(t, damage.Clean)
	index := filepath.Join(p.Path, "00000000000000000400.index")
	for _, args := range [][]string{
		{"verify", p.Dir}, {"verify", "--quick", p.Dir}, {"verify", index},
		{"dump-log", index}, {"dump-log", "--index-sanity-check", index}, {"dump-log", "--verify-index-only", index},
	} {
		kafsck(t, append(args, "--format", "json")...).want(t, 1, `"errors":0,"warnings":1,`)
	}
}

func TestAnActiveTimeIndexThatWasCutAfterACleanStopIsFound(t *testing.T) {
	p := damage.Named(t, ".timeindex cut, active").Make(t, damage.Clean)
	index := filepath.Join(p.Path, "00000000000000001200.timeindex")
	for _, args := range [][]string{{"verify", p.Dir}, {"verify", "--quick", p.Dir}, {"dump-log", index}} {
		kafsck(t, args...).want(t, 1, "the segment's largest is")
	}
}

func TestJobsMustBeANumber(t *testing.T) {
	for _, command := range []string{"verify", "rebuild", "repair", "list"} {
		kafsck(t, command, "--jobs=x", ".").want(t, 2, `"--jobs"`, "number")
	}
}

func TestVerifyFindsAnEmptyDiskBesideFormattedOnes(t *testing.T) {
	dir, config := damage.Healthy(t, damage.Clean), filepath.Join(t.TempDir(), "server.properties")
	for _, empty := range []string{t.TempDir(), filepath.Join(t.TempDir(), "kafka")} {
		if err := os.WriteFile(config, []byte("process.roles=broker,controller\nlog.dirs="+dir+","+empty), 0o644); err != nil {
			t.Fatal(err)
		}
		kafsck(t, "verify", "--allow-empty", "--config", config).want(t, 1, "not formatted", "fail to come up")
		kafsck(t, "verify", "--allow-empty", "--format", "prometheus", "--config", config).want(t, 1, `log_dir="`+empty+`",severity="error"} 1`)
		kafsck(t, "verify", "--allow-empty", dir, empty).want(t, 0, "cannot be known")
	}
}

func TestAConfigInAFIFO(t *testing.T) {
	t.Parallel()
	dir, fifo := damage.Healthy(t, damage.Clean), filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(fifo, []byte("log.dirs="+dir), 0o600) }() // the run below fails if this does
	kafsck(t, "verify", "--config", fifo).want(t, 0, "safe to start")
	if !testing.Short() {
		kafsck(t, "verify", "--config", fifo).want(t, 2, "a FIFO that nothing writes to")
	}
}

func TestVerifyFailOn(t *testing.T) {
	dirs := []string{dirWith(t, ".deleted", damage.Clean), dirWith(t, ".index missing", damage.Clean), dirWith(t, "hole, active", damage.Clean), dirWith(t, "hole, active", damage.Crashed)}
	for list, exits := range map[string][]int{
		"warning": {0, 1, 1, 1}, "error": {0, 0, 1, 1}, "heals": {0, 1, 0, 0}, "refuses-start": {0, 0, 0, 0},
		"loses-data,refuses-start": {0, 0, 0, 1}, "Loses-Data, blocks-readers": {0, 0, 1, 1}, "eror": {2}, "": {2},
	} {
		for i, exit := range exits {
			kafsck(t, "verify", "--fail-on", list, dirs[i]).want(t, exit)
		}
	}
}

func TestVerifyAllowEmpty(t *testing.T) {
	empty := t.TempDir()
	kafsck(t, "verify", empty).want(t, 2, "nothing of Kafka's")
	kafsck(t, "verify", "--allow-empty", empty).want(t, 0, "Nothing of Kafka's is there yet.")
	kafsck(t, "verify", "--allow-empty", "--format", "json", empty).want(t, 0, `"type":"summary"`)
	kafsck(t, "verify", "--allow-empty", empty, dirWith(t, "hole, closed", damage.Clean)).want(t, 1)
}

func TestVerifyGoesOnPastAnUnreadableFile(t *testing.T) {
	for kind, texts := range map[string][]string{".index empty": {"No verdict"}, "payload bit, active": {"bad-crc"}} {
		for _, name := range []string{"orders-0/00000000000000000400.log", "orders-0/00000000000000000800.index", "orders-0/partition.metadata", "meta.properties"} {
			dir := dirWith(t, kind, damage.Clean)
			path := filepath.Join(dir, name)
			if err := errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o644)); err != nil {
				t.Fatal(err)
			}
			kafsck(t, "verify", dir).want(t, 2, append(texts, path+": is a FIFO")...)
			kafsck(t, "verify", "--format", "json", dir).want(t, 2, `"complete":false`, fmt.Sprintf(`"errors":%d,"warnings":0`, strings.Count(kind, "bit")))
		}
	}
}

func TestVerifyExplainsAHandEditedCheckpoint(t *testing.T) {
	for content, c := range map[string]struct {
		line  int
		cause string
	}{
		"0\n2\norders 0 1500\n":       {2, "count of entries is 2, but the file has 1"},
		"0\n1\norders 0 1500\n\n":     {4, "blank"},
		"0\n1\norders-0 1500\n":       {3, "topic partition offset"},
		"0\n1\norders 0 1,500\n":      {3, "1,500"},
		"0\n1 \norders 0 1500\n":      {2, "space"},
		"\ufeff0\n1\norders 0 1500\n": {1, "byte order mark"},
		"1\norders 0 1500\n":          {1, "version"},
	} {
		dir := dirWith(t, ".index empty", damage.Clean)
		if err := os.WriteFile(filepath.Join(dir, "replication-offset-checkpoint"), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		kafsck(t, "verify", dir).want(t, 1, "bad-checkpoint in replication-offset-checkpoint", fmt.Sprint("line ", c.line), c.cause, "fail to come up")
		kafsck(t, "verify", "--format", "json", dir).want(t, 1, fmt.Sprintf(`"line":%d`, c.line))
	}
}
