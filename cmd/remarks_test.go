package cmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
)

// makeUnreadable works for root too.
func makeUnreadable(t *testing.T, path string) {
	t.Helper()
	must(t, os.Remove(path))
	must(t, os.Symlink(filepath.Base(path), path))
}

func TestAnEmptySearchSaysWhy(t *testing.T) {
	txn, old := corpus.Partition(t, "4.4-clean", "txn-0"), corpus.Partition(t, "0.9-clean", "compacted-0")
	kafsck(t, "dump-log", txn, "--key=absent").want(t, exitOK, "found no record\n")
	kafsck(t, "dump-log", txn, "--from-offset=99999999").want(t, exitOK, "found no record\n")
	kafsck(t, "dump-log", txn, "--from-time=2026-12-25", "--to-time=2026-12-25").want(t, exitOK, "that whole day")
	kafsck(t, "dump-log", txn, "--key=absent", "--offsets-decoder").want(t, exitOK, "stored bytes")
	kafsck(t, "dump-log", old, "--from-time=2016-01-01").want(t, exitOK, "no timestamps")
	kafsck(t, "locate", old, "--time=2016-01-01").want(t, exitDamage, "no timestamps")
	kafsck(t, "locate", txn, "--time=1798190000").want(t, exitOK, "read as epoch milliseconds, which is 1970-01-21")
	kafsck(t, "dump-log", txn, "--to-time=20261225").want(t, exitOK, "read as epoch milliseconds, which is 1970-01-01")
	if run := kafsck(t, "dump-log", txn, "--to-offset=0", "--value-decoder-class=kafka.serializer.StringDecoder").want(t, exitOK); run.stderr != "" {
		t.Error(run.stderr)
	}
	kafsck(t, "dump-log", "-version").want(t, exitOK, kafsck(t, "--version").stdout)
}

func TestSpacesAroundAGroupAreDropped(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean")
	want := kafsck(t, "groups", dir, "--format=csv", "--group=group-rd").want(t, exitOK).stdout
	if got := kafsck(t, "groups", dir, "--format=csv", "--group=group-rd ").want(t, exitOK, "without the spaces").stdout; got != want || want == "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAGlobAndABrokersFilesStandForTheirFolder(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "txn-0", "__consumer_offsets-0")
	undo := putFile(t, filepath.Join(dir, "kafsck-1.undo"), nil)
	all, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, command := range []string{"verify", "list", "groups"} {
		want := kafsck(t, command, "--format=json", dir)
		for _, paths := range [][]string{all, {dir + "/recovery-point-offset-checkpoint"}} {
			if got := kafsck(t, append([]string{command, "--format=json"}, paths...)...); got != want {
				t.Errorf("%s %v gives %+v, want %+v", command, paths, got, want)
			}
		}
	}
	kafsck(t, "list", dir+"/txn-0/leader-epoch-checkpoint").want(t, exitOK, kafsck(t, "list", dir+"/txn-0").stdout)
	kafsck(t, "verify", undo).want(t, exitFailed, "give its folder")
	kafsck(t, "verify", filepath.Dir(dir)).want(t, exitFailed, "lies above one: give "+dir)
	kafsck(t, "verify", dir, "--quick", "--deep").want(t, exitFailed, "not both")
}

func TestAnUnreadableSegmentCostsOnlyItsOwnAnswers(t *testing.T) {
	dir := corpus.Partition(t, "4.4-clean", "txn-0")
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	makeUnreadable(t, logs[1])
	kafsck(t, "list", dir).want(t, exitFailed, filepath.Base(logs[0]), filepath.Base(logs[len(logs)-1]), "txn-0: ")
	kafsck(t, "list", filepath.Dir(dir)).want(t, exitFailed, "1 partition,")
	questions := "0\n" + strings.TrimSuffix(filepath.Base(logs[1]), ".log") + "\nx\n1\n"
	var got []string
	for _, answer := range objects[struct{ Status string }](t, kafsckWithInput(t, questions, "locate", dir, "--offset=-", "--format=json").want(t, exitFailed), "location") {
		got = append(got, answer.Status)
	}
	if want := []string{"found", "failed", "failed", "found"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDiffGoesOnWithoutThePolicy(t *testing.T) {
	a, _ := clusterReplica(t, "data")
	metadata, _ := filepath.Glob(filepath.Join(a, "../__cluster_metadata-0/*.log"))
	for _, log := range metadata {
		makeUnreadable(t, log)
	}
	b := corpus.CopyDir(t, a)
	logs, _ := filepath.Glob(filepath.Join(b, "*.log"))
	must(t, os.Remove(logs[1]))
	kafsck(t, "diff", a, b).want(t, exitOK, "without the cleanup policy", "A is the better leader: it ends at the same place and holds more of the records")
}

func TestDiffOfUnrelatedPartitionsNamesNoDifference(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "txn-0", "epochs-0")
	for _, format := range []string{"text", "json"} {
		if run := kafsck(t, "diff", dir+"/txn-0", dir+"/epochs-0", "--format", format).want(t, exitDamage, "topic ids differ"); strings.Contains(strings.ToLower(run.stdout), "diverge") {
			t.Error(run.stdout)
		}
	}
}
