package rebuild_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/blocks"
)

// eachMisplacedBlock gives each kind a tenth of the seeds.
func eachMisplacedBlock(t *testing.T, test func(*testing.T, blocks.Kind, blocks.Case)) {
	for _, kind := range blocks.Kinds {
		for seed := range seedsOf(10) {
			t.Run(fmt.Sprint(kind, " ", seed), func(t *testing.T) {
				c := blocks.New(t, kind, seed)
				t.Log(c.About)
				test(t, kind, c)
			})
		}
	}
}

func segmentOf(t *testing.T, c blocks.Case) []byte {
	return bytesOf(t, filesIn(t, c.Folder, "*.log")[0])
}

func (o outcome) inDoubt() bool { return strings.Contains(o.String(), "may belong to another log") }

// heldOnlyOwn fails if the log has a record that the partition never held.
func (o outcome) heldOnlyOwn(t *testing.T, c blocks.Case) {
	t.Helper()
	for _, b := range batchesIn(t, c.Folder) {
		if b.isData() && !c.Owns(b.bytes) {
			t.Fatalf("the partition never held the batch at offset %d:%s", b.BaseOffset, o)
		}
	}
}

func (o outcome) keptUntouched(t *testing.T, c blocks.Case) {
	t.Helper()
	log := segmentOf(t, c)
	for _, f := range c.Untouched() {
		if !bytes.Contains(log, f.In(c.Log)) {
			t.Fatalf("the untouched batch at offset %d is gone:%s", f.BaseOffset, o)
		}
	}
}

func TestNoRecordAppearsThatThePartitionNeverHeld(t *testing.T) {
	eachMisplacedBlock(t, func(t *testing.T, kind blocks.Kind, c blocks.Case) {
		safe := applyRepair(t, c.Dir)
		switch log := segmentOf(t, c); {
		case kind == blocks.Swapped && !bytes.Equal(log, c.Log):
			t.Fatalf("the pages were not put back:%s", safe)
		case kind != blocks.Swapped && kind != blocks.TwoHoles && !bytes.HasPrefix(c.Damaged, log):
			t.Fatalf("without consent, the log was changed:%s", safe)
		}
		run := applyRepair(t, c.Dir, everyRisk...)
		if run.keptUntouched(t, c); run.inDoubt() {
			if len(run.alarms) == 0 {
				t.Fatalf("a doubt leaves no damage:%s", run)
			}
			run = applyRepair(t, c.Dir, rebuild.DataLoss, rebuild.DropDoubtful)
		}
		run.mended(t, c.Dir).heldOnlyOwn(t, c)
	})
}

func TestAReplicaMendsMisplacedBlocks(t *testing.T) {
	eachMisplacedBlock(t, func(t *testing.T, _ blocks.Kind, c blocks.Case) {
		run := runRepair(t, c.Dir, rebuild.RepairOptions{Apply: true, Donors: dirsAt(t, c.Replica)})
		// After a crash, a tail that begins with zeros is trimmed, as the broker would.
		if log := segmentOf(t, c); !bytes.Equal(log, c.Log) && (!bytes.HasPrefix(c.Log, log) || !strings.Contains(run.String(), "trim ")) {
			t.Fatalf("the log is not as it was:%s", run)
		}
		run.mended(t, c.Dir)
	})
}

func TestDoubtfulBatchesStayUntilTheOperatorDecides(t *testing.T) {
	var c blocks.Case
	for seed := uint64(0); c.Dir == "" || !runRepair(t, c.Dir, rebuild.RepairOptions{}).inDoubt(); seed++ {
		c = blocks.New(t, blocks.LastPage, seed)
	}
	applyRepair(t, c.Dir, everyRisk...).says(t, "--accept keep-doubtful or --accept drop-doubtful", "left: ")
	if !bytes.Equal(segmentOf(t, c), c.Damaged) {
		t.Fatal("the log was changed")
	}
	applyRepair(t, c.Dir, rebuild.DataLoss, rebuild.KeepDoubtful).says(t, "that were in doubt stay").mended(t, c.Dir)
	if !slices.ContainsFunc(batchesIn(t, c.Folder), func(b storedBatch) bool { return b.isData() && !c.Owns(b.bytes) }) {
		t.Fatal("the doubtful batches are gone")
	}
}
