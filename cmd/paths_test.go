package cmd

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kafsck/cmd/internal/report"
	"kafsck/testdata/corpus"
	"kafsck/verify"
)

const sampleDir = "../testdata/sample"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configFile(t *testing.T, content string) string {
	t.Helper()
	return putFile(t, filepath.Join(t.TempDir(), "server.properties"), []byte(filepath.ToSlash(content)))
}

func TestConfigNamesTheDirectories(t *testing.T) {
	first, second := corpus.LogDir(t, "4.4-clean", "trimmed-0"), corpus.LogDir(t, "4.4-clean", "__consumer_offsets-0")
	metadata := corpus.LogDir(t, "4.4-clean", "__cluster_metadata-0")
	config := configFile(t, "log.dirs = "+first+" , "+second+","+first+"/\r\nmetadata.log.dir="+metadata+" \r\n")
	for _, command := range []string{"list", "groups"} {
		if got, want := kafsck(t, command, "--config", config), kafsck(t, command, first, second, metadata).want(t, exitOK); got != want {
			t.Errorf("%s gives %+v, want %+v", command, got, want)
		}
	}
	kafsck(t, "list", "--config", config, second).want(t, exitOK, "1 partition,")
	kafsck(t, "dump-log", "--config", config).want(t, exitFailed, "unknown flag")
}

func TestConfigFillsTheOptions(t *testing.T) {
	a := newApp(t.Context(), nil, io.Discard, io.Discard)
	s := source{config: configFile(t, "log.index.interval.bytes=0512\nlog.dir="+report.Absolute(sampleDir)), jobs: 3}
	for _, paths := range [][]string{nil, {sampleDir}} {
		_, err := s.resolve(a, newRoot(a), paths)
		must(t, err)
		if o := s.fill(verify.Options{Deep: true}); o.OneBroker != (paths == nil) || *o.BrokerIndexInterval != 512 || o.Jobs != 3 || !o.Deep {
			t.Errorf("with paths %v: %+v", paths, o)
		}
	}
}

func TestConfigTroubleIsNamed(t *testing.T) {
	kafsck(t, "verify", "--config", configFile(t, "\nlog.dirs=${DATA}/kafka")).want(t, exitFailed, "server.properties: line 2", "${DATA}")
	kafsck(t, "verify", "--config", configFile(t, "acks=all"), "--allow-empty").want(t, exitFailed, "names no directory")
	kafsck(t, "verify", "--config", configFile(t, strings.Repeat("#\n", 3<<20))).want(t, exitFailed, "longer than 4.0 MiB")
	kafsck(t, "verify", "--config", t.TempDir()).want(t, exitFailed, "is a directory")
	kafsck(t, "list", "--config", configFile(t, "log.dirs="+sampleDir)).want(t, exitOK, "working directory", report.Absolute(sampleDir), "4 partitions")
	lostDisk := configFile(t, "log.dirs="+report.Absolute(sampleDir)+","+t.TempDir()+"/gone")
	kafsck(t, "list", "--config", lostDisk).want(t, exitFailed, "gone", "(from "+lostDisk, "4 partitions")
}

func TestAllowEmptyAtFirstBoot(t *testing.T) {
	volume, used := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
	must(t, os.Symlink(filepath.Join(volume, "unmounted"), filepath.Join(used, "link")))
	for path, exit := range map[string]int{
		volume: exitOK, volume + "/data/": exitOK, volume + "/kafka/data": exitOK, used + "/data": exitOK,
		used + "/mistyped/data": exitFailed, used + "/link": exitFailed, used + "/link/data": exitFailed, sampleDir + "/orders-9": exitFailed, "": exitFailed,
	} {
		t.Log(path)
		kafsck(t, "verify", path).want(t, exitFailed)
		for _, command := range []string{"verify", "list", "groups", "rebuild", "repair"} {
			kafsck(t, command, "--allow-empty", path).want(t, exit)
			kafsck(t, command, "--allow-empty", "--config", configFile(t, "log.dirs="+path)).want(t, exit)
		}
	}
	if entries, _ := os.ReadDir(volume); len(entries) != 1 {
		t.Errorf("the volume now holds %v", entries)
	}
}

func TestModifiedSinceSkipsOlderSegments(t *testing.T) {
	dir := corpus.CopyDir(t, sampleDir)
	logs, _ := filepath.Glob(filepath.Join(dir, "*/*.log"))
	for _, log := range logs {
		modified := time.Now()
		if strings.HasSuffix(log, "420.log") || strings.HasSuffix(log, "830.log") { // the two with bad bytes
			modified = modified.Add(-72 * time.Hour)
		}
		must(t, os.Chtimes(log, modified, modified))
	}
	dir = filepath.Join(dir, "orders-0")
	for _, since := range []string{"24h", "2d", time.Now().Add(-time.Hour).Format(time.RFC3339)} {
		kafsck(t, "verify", dir, "--modified-since", since).want(t, exitOK, "Skipped 2 segments", "in what was read")
	}
	kafsck(t, "verify", dir, "--modified-since=7d").want(t, exitDamage, "Skipped 0 segments")
	kafsck(t, "verify", dir, "--modified-since=24").want(t, exitFailed, "has no unit")
	wantSamples(t, kafsck(t, "verify", dir, "--modified-since=1d", "--format=prometheus"),
		map[string]float64{`skipped_segments{scope="recent"}`: 2, `complete{scope="recent"}`: 0, `failed{scope="recent"}`: 0})
}

// impatient never ends, but has no time to spare: the limiter refuses to wait, which shows that it would have.
type impatient struct{ context.Context }

func (impatient) Deadline() (time.Time, bool) { return time.Now().Add(time.Second / 2), true }

func TestMaxRateHoldsEveryCommand(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean")
	partition := filepath.Join(dir, "trimmed-0")
	for _, args := range [][]string{{"verify", dir}, {"list", dir}, {"groups", dir}, {"dump-log", dir}, {"diff", partition, partition}, {"rebuild", dir, "--dry-run"}, {"repair", dir}} {
		if got, want := kafsck(t, slices.Concat(args, []string{"--max-rate=10GiB/s", "--jobs=1"})...), kafsck(t, args...).want(t, exitOK); got != want {
			t.Errorf("%s: a high rate changes the result: %.300s", args[0], got.stderr)
		}
		var stderr strings.Builder
		exit := newApp(impatient{t.Context()}, nil, io.Discard, &stderr).run(append(args, "--max-rate=1"))
		result{stderr: stderr.String(), exit: exit}.want(t, exitFailed, "would exceed context deadline", "only 1 byte a second")
	}
	kafsck(t, "verify", dir, "--max-rate=0").want(t, exitFailed, "more than 0")
}

func TestMistypedCommandsFail(t *testing.T) {
	for _, args := range [][]string{{}, {"verfy", "."}, {"help", "verfy"}, {"completion", "bsh"}, {"completion"}, {"--versio"}, {sampleDir}} {
		if r := kafsck(t, args...).want(t, exitFailed, "kafsck: "); r.stdout != "" || strings.Contains(r.stderr, `\n`) {
			t.Errorf("%v: %+v", args, r)
		}
	}
	kafsck(t, "verfy").want(t, exitFailed, "did you mean verify")
	kafsck(t, "help", "verify").want(t, exitOK, "--deep")
	kafsck(t, "completion", "bash").want(t, exitOK, "__start_kafsck")
	kafsck(t, "--version").want(t, exitOK, "kafsck version ", "go1.")
}

func TestMistakenArgumentsAreExplained(t *testing.T) {
	config := filepath.Join(t.TempDir(), "server.properties")
	noError(t, os.WriteFile(config, nil, 0o644))
	dir := corpus.Partition(t, "4.4-clean", "trimmed-0")
	kafsck(t, "verify", config).want(t, exitFailed, "go after --config")
	kafsck(t, "dump-log", dir, "--producer-id=1", "--producer-id=2").want(t, exitFailed, "takes one value")
	kafsck(t, "verify", dir, "--jobs=-1").want(t, exitFailed, "more than 0")
	kafsck(t, "diff", dir, dir).want(t, exitOK, "the same folder")
	kafsckWithInput(t, "", "diff", dir, "-").want(t, exitFailed, "stdin: is empty")
	kafsckWithInput(t, "{\n  \"type\": \"partition\"\n}\n", "diff", dir, "-").want(t, exitFailed, "reformatted")
}
