package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func overwriteAt(t *testing.T, path string, position int64, data []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	noError(t, err)
	_, err = file.WriteAt(data, position)
	noError(t, errors.Join(err, file.Close()))
}

// suggestedBy returns the arguments of the command that the output ends with.
func suggestedBy(t *testing.T, r result) []string {
	t.Helper()
	_, command, found := strings.Cut(r.stdout, "Next: kafsck ")
	if !found {
		t.Fatalf("no next command in:\n%s", r.stdout)
	}
	return strings.Fields(command)
}

func TestRepairLeadsFromThePlanToTheUndo(t *testing.T) {
	p := damage.Named(t, "hole, closed").Make(t, damage.Clean)
	before := corpus.Fingerprint(t, p.Path)
	plan := kafsck(t, "repair", p.Dir).want(t, 1, "needs --accept data-loss", "offsets 600 to 629 are lost", "consumers resume at 630")
	before.AssertSame(t, p.Path)

	done := kafsck(t, append(suggestedBy(t, plan), "--format", "json")...).want(t, 0)
	step := objects[stepJSON](t, done, "step")[0]
	if step.Action != "cut" || !step.Taken || step.Loss.FirstOffset != 600 || step.Loss.ResumeOffset != 630 || step.DiskBytes == 0 {
		t.Errorf("the first step is %+v", step)
	}
	kafsck(t, "repair", p.Dir).want(t, 0, "Nothing needs repair")
	kafsck(t, "undo", objects[struct{ UndoFile string }](t, done, "summary")[0].UndoFile).want(t, 0)
	before.AssertSame(t, p.Path)
}

func TestRepairAsksForOutcomes(t *testing.T) {
	for question, markers := range map[string][]int64{"%d=OUTCOME": {109}, "%d@100=OUTCOME,%[1]d@130=OUTCOME": {109, 139}} {
		p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Payments, damage.Clean)
		for _, b := range p.Batches {
			if slices.Contains(markers, b.BaseOffset) {
				overwriteAt(t, filepath.Join(p.Path, b.File), b.Position, make([]byte, b.Size))
			}
		}
		noError(t, os.Remove(filepath.Join(p.Path, "00000000000000000000.txnindex")))
		asked := kafsck(t, "repair", "--apply", "--accept", "data-loss", p.Path).want(t, 1, fmt.Sprintf(question, p.Batches[0].Producer.ID))
		asked.stdout = strings.ReplaceAll(asked.stdout, "OUTCOME", "abort")
		kafsck(t, suggestedBy(t, asked)...).want(t, 0, "offset 109 that aborts")
	}
}

func TestRepairRepeatsItsFlagsInTheNextCommand(t *testing.T) {
	p := damage.Named(t, "records miscounted under a good CRC").Make(t, damage.Clean)
	plan := kafsck(t, "repair", "--deep", "--max-batch-bytes", "1000000", "--index-interval-bytes", "512", p.Dir)
	plan.want(t, 1, "--deep", "--max-batch-bytes 1000000", "--index-interval-bytes 512")
	kafsck(t, suggestedBy(t, plan)...).want(t, 0, "No damage is left")
}

func TestRepairRefusesBadFlags(t *testing.T) {
	dir := damage.Healthy(t, damage.Clean)
	for want, flag := range map[string]string{
		"data-loss": "--accept=all", "1003=commit": "--resolve=7", "1003@5200": "--resolve=7@x=abort",
		"two outcomes": "--resolve=7=abort,7=commit", "--from": "--from=" + filepath.Join(dir, "nowhere"),
	} {
		kafsck(t, "repair", flag, dir).want(t, 2, want)
	}
	got := resolutions{}
	noError(t, got.Set(" 010 = Commit, 7@0300=abort"))
	if len(got) != 2 || got[rebuild.Transaction{ProducerID: 10, Offset: rebuild.AnyOffset}] != rebuild.Commit || got.String() != "10=commit,7@300=abort" {
		t.Errorf("got %v", got)
	}
}

func TestAShellsStarAfterFromChangesNothing(t *testing.T) {
	ours, logs := clusterReplica(t, "data")
	second, secondLogs := clusterReplica(t, "data2")
	third, _ := clusterReplica(t, "data3")
	overwriteAt(t, logs[2], 2000, make([]byte, 8000))
	overwriteAt(t, secondLogs[4], 2000, make([]byte, 3000))
	repair := []string{"repair", "--apply", "--accept=data-loss,divergence", "--from"}
	for want, matches := range map[string][]string{"both as a donor and to be repaired": secondLogs, "both copies": {third, second}} {
		before, donorBefore := corpus.Fingerprint(t, ours), corpus.Fingerprint(t, second)
		kafsck(t, slices.Concat(repair, matches, []string{ours})...).want(t, exitFailed, want, "each --from takes one folder")
		before.AssertSame(t, ours)
		donorBefore.AssertSame(t, second)
	}
	kafsck(t, "diff", ours, second).want(t, exitDamage, "Next: kafsck repair --from "+second+" "+ours)
	kafsck(t, "repair", "--apply", "--from", ours, "--from", second, ours, second).want(t, exitOK, "No damage is left")
}

func TestAnUnreadableDonorLeavesTheOthersTheirTurn(t *testing.T) {
	ours, logs := clusterReplica(t, "data")
	broken, _ := clusterReplica(t, "data2")
	sound, _ := clusterReplica(t, "data3")
	overwriteAt(t, logs[2], 2000, make([]byte, 8000))
	noError(t, os.Mkdir(filepath.Join(broken, "00000000000000009999.log"), 0o755))
	kafsck(t, "repair", "--apply", "--from", broken, "--from", sound, ours).want(t, exitFailed, "9999.log: is a folder", "refill")
	kafsck(t, "verify", ours).want(t, exitOK)
}

func TestALostSegmentIsNamedByRepairAndDiff(t *testing.T) {
	whole, _ := clusterReplica(t, "data")
	without := func(segment int) string {
		dir, logs := clusterReplica(t, "data2")
		files, _ := filepath.Glob(strings.TrimSuffix(logs[segment], "log") + "*")
		for _, file := range files {
			noError(t, os.Remove(file))
		}
		return dir
	}
	kafsck(t, "repair", without(1)).want(t, exitOK, "lacks offsets 504 to 1035", "--from")
	short := without(5)
	kafsck(t, "diff", whole, short).want(t, exitOK, "B ends below its own high watermark, so it has lost offsets 2550 to 2876")
	behind, _ := clusterReplica(t, "data3")
	kafsck(t, "diff", short, behind).want(t, exitOK, "A is the better leader", "neither reaches offset 2877")
}

func TestBackupIsNotAFolder(t *testing.T) {
	kafsck(t, "repair", "--backup", t.TempDir(), damage.Healthy(t, damage.Clean)).want(t, exitFailed, "is a folder")
}
