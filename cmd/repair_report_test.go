package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

func TestAPlanFoldsLikeStepsAndItsFiguresAddUp(t *testing.T) {
	dir := damage.Healthy(t, damage.Crashed)
	for range 40 {
		damage.Named(t, "torn last batch").Apply(damage.Add(t, dir, damage.Orders, damage.Crashed))
	}
	damage.Named(t, "hole, closed").Apply(damage.Add(t, dir, damage.Trimmed, damage.Crashed))
	plan := kafsck(t, "repair", "--accept", "data-loss", dir).want(t, exitDamage, "41 times in 41 partitions",
		"No damage would be left. Given up: 430 offsets in 41 places, most of all offsets 600 to 629 of trimmed-0.")
	if lines := strings.Count(plan.stdout, "\n"); lines > 20 {
		t.Errorf("%d lines:\n%s", lines, plan.stdout)
	}

	listed := kafsck(t, "repair", "--accept", "data-loss", "--format", "json", dir)
	var sum int64
	for _, step := range objects[struct{ DiskBytes int64 }](t, listed, "step") {
		if sum += step.DiskBytes; step.DiskBytes < 0 {
			t.Errorf("a step takes %d bytes", step.DiskBytes)
		}
	}
	if total := objects[struct{ DiskBytes int64 }](t, listed, "summary")[0].DiskBytes; sum != total {
		t.Errorf("the steps take %d bytes, and the plan %d", sum, total)
	}
}

func TestRepairEndsWithWhatHelps(t *testing.T) {
	for kind, want := range map[string]string{
		"lost+found":                "Next: no command mends",
		"topic id of another topic": "Next: no command helps until you know which topic id is right",
		"middle .log missing":       "Next: kafsck repair --apply --accept data-loss",
	} {
		got := kafsck(t, "repair", "--apply", damage.Named(t, kind).Make(t, damage.Clean).Dir).want(t, exitDamage, want)
		if strings.Contains(got.stdout, "No step mends these") != (kind == "lost+found") {
			t.Errorf("%s:\n%s", kind, got.stdout)
		}
	}
}

func TestAnUnusedResolveDrawsAWarning(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Payments, damage.Clean)
	marker := p.Batches[21]
	overwriteAt(t, filepath.Join(p.Path, marker.File), marker.Position, make([]byte, marker.Size))
	got := kafsck(t, "repair", "--resolve", fmt.Sprintf("%d=abort,777=commit", marker.Producer.ID), p.Path).want(t, exitDamage, "--resolve 777=commit is not used")
	if strings.Count(got.stderr, "not used") != 1 || strings.Contains(got.stdout, "777") {
		t.Error(got.stderr, got.stdout)
	}
}

func TestRepairSeesTheMetadataOnAnotherDisk(t *testing.T) {
	const name = "interval-512-0"
	first, second := corpus.LogDir(t, "4.4-clean", "__cluster_metadata-0"), corpus.LogDir(t, "4.4-clean", name)
	identity := filepath.Join(second, "meta.properties")
	putFile(t, identity, ofSecondDisk(mustRead(t, identity)))
	index := filepath.Join(second, name, "00000000000000000000.index")
	want, err := os.ReadFile(filepath.Join(corpus.Partition(t, "4.4-clean", name), filepath.Base(index)))
	noError(t, err)
	noError(t, os.Remove(index))
	noError(t, os.WriteFile(filepath.Join(second, name, "partition.metadata"), []byte("version: 0\ntopic_id: b3RoZXItdG9waWMtaWQtMQ"), 0o644))

	kafsck(t, "repair", "--apply", first, second).want(t, exitDamage, "needs --accept topic-id", "Damage is left")
	kafsck(t, "verify", first, second).want(t, exitDamage)
	if got, err := os.ReadFile(index); err != nil || string(got) != string(want) {
		t.Errorf("the index has %d bytes, and had %d: %v", len(got), len(want), err)
	}
	kafsck(t, "repair", "--apply", "--accept", "topic-id", first, second).want(t, exitOK, "No damage is left")
	kafsck(t, "verify", first, second).want(t, exitOK)
}

func TestAppendTailNeedsADonor(t *testing.T) {
	short, _ := clusterReplica(t, "data3")
	long, _ := clusterReplica(t, "data")
	kafsck(t, "repair", "--append-tail", short).want(t, exitFailed, "needs --from")
	kafsck(t, suggestedBy(t, kafsck(t, "repair", "--append-tail", "--from", long, short).want(t, exitDamage))...).want(t, exitOK, "append offsets")
	kafsck(t, "diff", "--format", "json", long, short).want(t, exitOK, `"verdict":"equal"`)
}
