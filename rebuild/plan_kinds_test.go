package rebuild_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/verify"
)

// unmendable holds the findings for which only the operator can act.
var unmendable = []verify.Code{verify.ForeignFolder, verify.ForeignFile, verify.StrayPartition, verify.BadMetaProperties, verify.BadQuorumState}

func TestEveryKindIsRepairedOrExplained(t *testing.T) {
	for i, kind := range damage.Kinds {
		for _, stop := range kind.Stops() {
			if testing.Short() && i%7 != 0 || stop == damage.Unflushed || kind.Code == string(verify.RepairUnfinished) {
				continue // the recovery point does not bear on a plan
			}
			t.Run(fmt.Sprint(kind.Name, " ", stop), func(t *testing.T) {
				t.Parallel()
				p := kind.Make(t, stop)
				good := p.Intact(".log", ".swap")
				o := applyRepair(t, p.Dir, everyRisk...)
				if kept := p.Intact(".log"); len(kept) < len(good) {
					t.Fatalf("%d of %d good batches are left:%s", len(kept), len(good), o)
				}
				if !slices.Contains(unmendable, verify.Code(kind.Code)) {
					o.mended(t, p.Dir)
				}
				for _, f := range o.alarms {
					if f.Fix == "" || strings.Contains(f.Fix, "kafsck re") {
						t.Errorf("%s is left with the advice %q", f.Code, f.Fix)
					}
				}
			})
		}
	}
}

func TestConsentIsAskedOnlyForARisk(t *testing.T) {
	const none = rebuild.Risk("")
	for name, want := range map[string][2]rebuild.Risk{ // after a clean stop, and after a crash
		"torn last batch": {rebuild.DataLoss, rebuild.DataLoss}, "zero tail, active": {}, "zero tail, closed": {}, "batch twice": {}, "segments overlap": {},
		"hole, active": {rebuild.DataLoss, rebuild.DataLoss}, "payload bit, last batch": {rebuild.BitFlip, rebuild.BitFlip},
		"length negative": {}, "offset raised": {}, "leader epoch raised": {}, "magic 0": {}, ".swap torn": {}, "topic id missing": {},
		"topic id of another topic": {rebuild.TopicID, rebuild.TopicID}, "high watermark past the end": {rebuild.DataLoss, rebuild.DataLoss},
		"middle .log missing": {rebuild.DataLoss, rebuild.DataLoss}, "closed segment cut between batches": {rebuild.DataLoss, rebuild.DataLoss},
		".snapshot past the end": {none, rebuild.DataLoss}, "cleaner offset past the end": {none, rebuild.DataLoss},
		"recovery points zeroed": {}, "log starts garbage": {rebuild.Undelete, rebuild.Undelete}, "log start past the end": {rebuild.Undelete, rebuild.Undelete},
	} {
		for stop, risk := range want {
			t.Run(fmt.Sprint(name, " ", damage.Stop(stop)), func(t *testing.T) {
				t.Parallel()
				p := damage.Named(t, name).Make(t, damage.Stop(stop))
				o := applyRepair(t, p.Dir)
				if risk != none {
					o.says(t, fmt.Sprintf("taken: false, needs [%s]", risk), "left: ")
					o = applyRepair(t, p.Dir, risk)
				}
				o.mended(t, p.Dir)
			})
		}
	}
}

func TestDerivedFilesAreTheOriginals(t *testing.T) {
	for name, file := range map[string]string{
		"epochs missing": "leader-epoch-checkpoint", "epochs zeroed": "leader-epoch-checkpoint", "epochs miscounted": "leader-epoch-checkpoint",
		"epochs contradict the batches": "leader-epoch-checkpoint", "epochs ahead of the log": "leader-epoch-checkpoint",
		"topic id missing": "partition.metadata", "topic id zeroed": "partition.metadata",
		".swap torn": "*.log", ".swap empty": "*.log", ".swap above a .cleaned, the only copy": "*.log", "batch twice": "*.log", "segments overlap": "*.log",
		"zero tail, closed": "*.log", "offset raised, last batch": "*.log", ".txnindex garbage": "*.txnindex",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := damage.Named(t, name)
			healthy, p := damage.Add(t, damage.Healthy(t, damage.Clean), kind.Topic, damage.Clean), kind.Make(t, damage.Clean)
			applyRepair(t, p.Dir).sameFiles(t, healthy.Path, p.Path, file)
			if left := slices.Concat(filesIn(t, p.Path, "*.swap"), filesIn(t, p.Path, "*.cleaned")); len(left) > 0 {
				t.Errorf("%s are left", left)
			}
		})
	}
}

func (o outcome) sameFiles(t *testing.T, original, repaired, pattern string) {
	t.Helper()
	paths := filesIn(t, original, pattern)
	if got := filesIn(t, repaired, pattern); len(got) != len(paths) || len(paths) == 0 {
		t.Fatalf("there are %d files %s, and were %d:%s", len(got), pattern, len(paths), o)
	}
	for _, path := range paths {
		if !bytes.Equal(bytesOf(t, path), bytesOf(t, filepath.Join(repaired, filepath.Base(path)))) {
			t.Fatalf("%s is not the original:%s", filepath.Base(path), o)
		}
	}
}

func TestCheckpointsKeepTheLinesThatRead(t *testing.T) {
	for file, lines := range map[string][]string{
		"recovery-point-offset-checkpoint": {"orders 0 1234", "trimmed 0 1200"},
		"replication-offset-checkpoint":    {"orders 0 1234", "trimmed 0 1500"},
		"log-start-offset-checkpoint":      {"orders 0 1234", "trimmed 0 555"},
	} {
		dir := damage.Healthy(t, damage.Clean)
		damage.Add(t, dir, damage.Orders, damage.Clean)
		damage.Add(t, dir, damage.Trimmed, damage.Clean)
		must(t, os.WriteFile(filepath.Join(dir, file), []byte("0\n2\norders 0 1234\ntrim\x00\x00\x00"), 0o644))
		applyRepair(t, dir, rebuild.Undelete).mended(t, dir)
		for _, line := range lines {
			if got := string(bytesOf(t, filepath.Join(dir, file))); !strings.Contains(got, "\n"+line+"\n") {
				t.Errorf("%s lacks %q:\n%s", file, line, got)
			}
		}
	}
}

func TestTopicIDWithoutAMetadataLog(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "dotted.name-with-dashes-1-0", "dotted.name-with-dashes-1-1", "tiny-0")
	sibling, alone := filepath.Join(dir, "dotted.name-with-dashes-1-0", "partition.metadata"), filepath.Join(dir, "tiny-0", "partition.metadata")
	want := bytesOf(t, sibling)
	for _, path := range []string{sibling, alone} {
		must(t, os.Truncate(path, 0))
	}
	applyRepair(t, dir).says(t, "the topic's other partitions", "Copy the file from another replica", "left: bad-topic-id")
	if got := bytesOf(t, sibling); !bytes.Equal(got, want) || len(bytesOf(t, alone)) > 0 {
		t.Errorf("got %q and %q, want %q and nothing", got, bytesOf(t, alone), want)
	}
}

func TestHealthySetsAreLeftAlone(t *testing.T) {
	for _, set := range corpus.Sets() {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			dir := corpus.LogDir(t, set)
			must(t, os.WriteFile(filepath.Join(dir, ".lock"), nil, 0o644))
			before := corpus.Fingerprint(t, dir)
			if o := applyRepair(t, dir, everyRisk...); o.String() != "" {
				t.Error(o)
			}
			before.AssertSame(t, dir)
		})
	}
}

func TestAFlipStatesItsOddsAndBeatsACut(t *testing.T) {
	p := damage.Named(t, "payload bit, closed").Make(t, damage.Clean)
	odds := fmt.Sprint("1 in ", (1<<32)/(8*p.Bad.Length)/1000, ",")
	if o := applyRepair(t, p.Dir, everyRisk...).says(t, odds); len(p.Intact(".log")) != len(p.Batches) {
		t.Errorf("a batch is lost:%s", o)
	}
}

func TestACutBeforeAnEmptySegmentLetsReadersReachTheEnd(t *testing.T) {
	folder := corpus.Partition(t, "4.4-clean", "empty-active-0")
	batches := batchesIn(t, folder)
	last := batches[len(batches)-1]
	overwrite(t, folder, zero, last)
	applyRepair(t, folder, rebuild.DataLoss).says(t, "keep-offsets").mended(t, folder)
	if after := batchesIn(t, folder); after[len(after)-1].LastOffset != last.LastOffset {
		t.Errorf("the last batch ends at offset %d, want %d", after[len(after)-1].LastOffset, last.LastOffset)
	}
}

func TestACutSaysWhatIsLost(t *testing.T) {
	for name, want := range map[string][3]int64{
		"hole, closed": {600, 629, 630}, "torn last batch": {1490, 1499, 1500}, "active cut between batches": {1350, 1499, 1500},
		"closed segment cut between batches": {750, 799, 800}, "middle .log missing": {400, 799, 800},
	} {
		p := damage.Named(t, name).Make(t, damage.Clean)
		o := applyRepair(t, p.Dir, rebuild.DataLoss).mended(t, p.Dir)
		loss := o.Plan.Steps[0].Loss
		if loss == nil || [3]int64{loss.FirstOffset, loss.LastOffset, loss.ResumeOffset} != want || loss.AfterTimestamp != damage.TimeOf(want[0]-1) {
			t.Errorf("%s: %+v, want offsets %v:%s", name, loss, want, o)
		}
		if batches := batchesIn(t, p.Path); batches[len(batches)-1].LastOffset != 1499 {
			t.Errorf("%s: offsets would be given out again:%s", name, o)
		}
	}
}
