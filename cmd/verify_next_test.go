package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kafsck/cmd/internal/report"
	"kafsck/testdata/clusters"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
)

var nextLine = regexp.MustCompile(`(?m)^Next: (.*)$`)

// Whatever the damage, the command after "Next:" leaves fewer alarms, or else the line says that there is none.
func TestNextNamesACommandThatHelps(t *testing.T) {
	t.Parallel()
	for i, kind := range damage.Kinds {
		if testing.Short() && i%12 != 0 {
			continue
		}
		stops := kind.Stops()
		// A kind's name would end up in the path, which the command would then quote.
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Log(kind.Name)
			followNext(t, kind.Make(t, stops[i%len(stops)]).Dir)
		})
	}
}

func followNext(t *testing.T, dir string) {
	alarms := func() int {
		summary := objects[struct{ Errors, Warnings int }](t, kafsck(t, "verify", "--deep", "--format=json", dir), "summary")[0]
		return summary.Errors + summary.Warnings
	}
	verified := kafsck(t, "verify", "--deep", dir)
	if verified.exit == exitOK {
		return
	}
	next := nextLine.FindStringSubmatch(verified.stdout)
	if next == nil {
		t.Fatalf("no Next:\n%s", verified.stdout)
	}
	command, ours := strings.CutPrefix(next[1], "kafsck ")
	if !ours {
		verified.want(t, exitDamage, "fix: ")
		return
	}
	args, before := strings.Fields(command), alarms()
	if args[0] == "repair" {
		args = slices.Concat(args, []string{"--apply", "--accept", strings.Join(report.RiskWords, ","), "--backup", t.TempDir() + "/undo"})
	}
	if followed := kafsck(t, args...); alarms() >= before {
		t.Errorf("%s\nwas no help:\n%s%s", verified.stdout, followed.stdout, followed.stderr)
	}
}

func TestAGapInTheMetadataLogIsSentToAnotherVoter(t *testing.T) {
	set := clusters.Unpack(t, "4.4-static-killed")
	folder := clusters.Folder(t, set.Dirs(1), "__cluster_metadata-0")
	derived, _ := filepath.Glob(filepath.Join(folder, "0*"))
	var log []byte
	for _, path := range derived {
		if data, err := os.ReadFile(path); filepath.Ext(path) == ".log" {
			must(t, err)
			log = append(log, data...)
		}
		if !strings.HasSuffix(path, "0000-0000000000.checkpoint") {
			must(t, os.Remove(path))
		}
	}
	batches := forge.Walk(log)
	from, to := batches[len(batches)/3], len(batches)/2
	putFile(t, filepath.Join(folder, "00000000000000000000.log"), log[:from.Position])
	putFile(t, filepath.Join(folder, fmt.Sprintf("%020d.log", batches[to-1].LastOffset+1)), log[batches[to].Position:])

	dirs := set.Dirs(1)
	kafsck(t, append([]string{"verify"}, dirs...)...).want(t, exitDamage, "metadata-gap", "fail to come up", "Next: kafsck repair --from OTHER_NODE ")
	kafsck(t, append([]string{"repair", "--apply", "--backup", t.TempDir() + "/undo", "--from", set.Dirs(2)[0]}, dirs...)...).want(t, exitOK)
	kafsck(t, append([]string{"verify"}, dirs...)...).want(t, exitOK)
}

func TestAHoleInTheMetadataLogNeedsAnotherNode(t *testing.T) {
	dir := damage.Healthy(t, damage.Clean)
	path := filepath.Join(dir, "__cluster_metadata-0", "00000000000000000000.log")
	log, err := os.ReadFile(path)
	must(t, err)
	clear(log[28<<10 : 32<<10])
	putFile(t, path, log)
	kafsck(t, "verify", dir).want(t, exitDamage, "Next: kafsck repair --from OTHER_NODE "+dir+"\nIf no other node has the metadata log, see 'kafsck cluster plan")
}

// Neither is an alarm, since an operator or a repair may have meant it.
func TestASegmentOrAFolderThatIsGoneIsNeverCalledSafe(t *testing.T) {
	for _, pattern := range []string{"orders-0/*400.*", "orders-0"} {
		for _, stop := range []damage.Stop{damage.Clean, damage.Crashed} {
			dir := damage.Add(t, damage.Healthy(t, stop), damage.Orders, stop).Dir
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range paths {
				must(t, os.RemoveAll(path))
			}
			if r := kafsck(t, "verify", dir).want(t, exitOK, "seem to be gone", "Next: no command"); strings.Contains(r.stdout, "safe") {
				t.Error(r.stdout)
			}
		}
	}
}

func TestATopicIDIsNotSentToARepairThatCannotSeeTheMetadata(t *testing.T) {
	dir := dirWith(t, "topic id zeroed", damage.Clean)
	must(t, os.RemoveAll(filepath.Join(dir, "__cluster_metadata-0")))
	kafsck(t, "verify", dir).want(t, exitDamage, "Next: 'kafsck verify --config")
}
