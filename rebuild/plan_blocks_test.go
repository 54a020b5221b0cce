package rebuild_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/blocks"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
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

// loneLog is a partition's folder with one segment.
func loneLog(t *testing.T, log []byte) (folder, file string) {
	folder = filepath.Join(t.TempDir(), "lone-0")
	file = filepath.Join(folder, "00000000000000000000.log")
	must(t, errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(file, log, 0o644)))
	return folder, file
}

// sized makes batches of one record, whose values repeat a letter.
func sized(letter string, from int64, sizes ...int) (log []byte) {
	const overhead = 70
	for i, size := range sizes {
		log = append(log, forge.Batch{Offset: from + int64(i), Records: forge.Values(strings.Repeat(letter, size-overhead))}.Bytes()...)
	}
	return log
}

func TestAZeroedSectorExposesNoBatchOfAValue(t *testing.T) {
	filler := bytes.Repeat([]byte("other bytes "), 50)
	for _, headerAt := range []int{1024, 1100, 1450} {
		for _, innerFrom := range []int64{1, 3, 4, 9} { // in order, and running into the next batch's offsets
			for _, after := range [][]byte{nil, sized("a", 11, 200, 300, 200)} {
				value := slices.Concat(filler, sized("F", innerFrom, 200, 200), filler[:30], sized("F", innerFrom+2, 200), filler[:30])
				outer := forge.Batch{Offset: 1, Records: []forge.Record{{Value: value}}, SkipAfter: 9}.Bytes()
				log := slices.Concat(sized("a", 0, headerAt), outer, after)
				clear(log[1024:1536])
				folder, file := loneLog(t, log)
				run := applyRepair(t, folder, everyRisk...)
				if run.inDoubt() {
					run = applyRepair(t, folder, rebuild.DataLoss, rebuild.DropDoubtful)
				}
				run.mended(t, folder)
				if left := bytesOf(t, file); bytes.Contains(left, []byte("FFFF")) || !bytes.Contains(left, after) {
					t.Errorf("header at %d, inner offsets from %d, %d bytes after: the wrong batches stay:%s", headerAt, innerFrom, len(after), run)
				}
			}
		}
	}
}

// Old compressed messages show only their last offset, so a second page that begins with one passes for the first.
func TestTheFirstTwoPagesAreExchangedThoughOneSeemsToFit(t *testing.T) {
	const page = 4096
	folder := corpus.Partition(t, "0.9-clean", "java-gzip-0")
	file := filepath.Join(folder, "00000000000000000493.log")
	good := bytesOf(t, file)
	if !slices.ContainsFunc(forge.Walk(good), func(f forge.Frame) bool { return f.Position == page }) {
		t.Fatal("no message begins the second page")
	}
	must(t, os.WriteFile(file, slices.Concat(good[page:2*page], good[:page], good[2*page:]), 0o644))
	if run := applyRepair(t, folder); !bytes.Equal(bytesOf(t, file), good) {
		t.Errorf("the pages were not put back:%s", run)
	}
}

func TestZerosThatReachIntoAnOffsetAreNoPadding(t *testing.T) {
	for _, wiped := range []int{8, 10, 16} { // bytes of the header
		good := sized("a", 0, 250, 262-wiped, 200, 200, 200)
		donor, _ := loneLog(t, good)
		damaged := slices.Concat(make([]byte, 512), good[512:])
		folder, file := loneLog(t, damaged)
		if run := applyRepair(t, folder); !bytes.Equal(bytesOf(t, file), damaged) {
			t.Errorf("%d bytes: without consent, the log was changed:%s", wiped, run)
		}
		if run := runRepair(t, folder, rebuild.RepairOptions{Apply: true, Donors: dirsAt(t, donor)}); !bytes.Equal(bytesOf(t, file), good) {
			t.Errorf("%d bytes: the log is not as it was:%s", wiped, run)
		}
	}
}

// Such a page breaks neither a CRC nor the order, and no clean stop has recorded the log's end.
func TestAForeignLastPageAfterACrashRaisesNoLogEnd(t *testing.T) {
	page := slices.Repeat([]int{256}, 16)
	own := slices.Concat(sized("a", 0, page...), sized("a", 16, page...))
	for name, c := range map[string]struct {
		lastPage     []byte
		acknowledged int
		stays        bool
	}{
		"foreign":              {sized("F", 1300, page...), 48, false},
		"partly acknowledged":  {sized("F", 1300, page...), 35, false},
		"after a cut":          {sized("a", 1300, page...), 1316, true},
		"after a cut, lagging": {sized("a", 48, page...), 40, true},
	} {
		folder, file := loneLog(t, slices.Concat(own, c.lastPage))
		must(t, os.WriteFile(filepath.Join(filepath.Dir(folder), logdir.HighWatermarkFile), fmt.Appendf(nil, "0\n1\nlone 0 %d\n", c.acknowledged), 0o644))
		run := applyRepair(t, folder, rebuild.DataLoss).mended(t, folder)
		if left := bytesOf(t, file); !bytes.HasPrefix(left, own) || bytes.Contains(left, c.lastPage[:256]) != c.stays {
			t.Errorf("%s: the last page should stay: %t%s", name, c.stays, run)
		}
	}
}
