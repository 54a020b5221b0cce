package rebuild_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/blocks"
	"kafsck/testdata/corpus"
)

// misplacedPage is a page of one of a specimen's segments, and what stands there instead.
type misplacedPage struct {
	file    string
	at      int
	content []byte
}

func (s specimen) randomSegment(t *testing.T, random *rand.Rand) (name string, log []byte) {
	name = s.batches[random.IntN(len(s.batches))].file
	return name, bytesOf(t, filepath.Join(s.dir, s.name, name))
}

// drawPages takes a page from the same place in another log, or exchanges two of the specimen's own.
func drawPages(t *testing.T, random *rand.Rand, all []specimen) (s specimen, pages []misplacedPage, about string) {
	for {
		s, other := all[random.IntN(len(all))], all[random.IntN(len(all))]
		file, log := s.randomSegment(t, random)
		_, foreign := other.randomSegment(t, random)
		at, counterpart := random.IntN(len(log))/blocks.Page*blocks.Page, random.IntN(len(log))/blocks.Page*blocks.Page
		end := min(at+blocks.Page, len(log))
		switch about = fmt.Sprintf("%s %s/%s at %d: ", s.set, s.name, file, at); {
		case random.IntN(8) == 0 && at != counterpart && max(at, counterpart)+blocks.Page <= len(log):
			pages = []misplacedPage{{file, at, log[counterpart:][:blocks.Page]}, {file, counterpart, log[at:end]}}
			return s, pages, about + fmt.Sprint("exchanged with the page at ", counterpart)
			// A segment of one page, replaced whole, leaves no seam.
		case end-at < len(log) && end <= len(foreign) && !bytes.Equal(log[at:end], foreign[at:end]) && s.name != other.name:
			return s, []misplacedPage{{file, at, foreign[at:end]}}, about + "from " + other.name
		}
	}
}

func TestAForeignHeaderOfALargeBatchSwallowsNothing(t *testing.T) {
	folder, large := corpus.Partition(t, "4.4-clean", "rd-lz4-0"), corpus.Partition(t, "4.4-clean", "large-0")
	batches := batchesIn(t, folder)
	editFile(t, filepath.Join(folder, batches[0].file), func(log []byte) []byte {
		copy(log[blocks.Page:2*blocks.Page], bytesOf(t, filepath.Join(large, batches[0].file))[blocks.Page:])
		return log
	})
	intact := intactIn(folder, batches)
	applyRepair(t, folder, rebuild.DataLoss).mended(t, folder).survived(t, folder, batches, intact)
}

func TestTwoBadBatchesAtTheFirstPagesEndRaiseNoDoubt(t *testing.T) {
	folder := corpus.Partition(t, "4.4-clean", "java-none-0")
	batches := batchesIn(t, folder)
	at := slices.IndexFunc(batches, func(b storedBatch) bool { return b.End() > blocks.Page })
	for _, b := range batches[at : at+2] {
		overwrite(t, folder, func(data []byte) { data[100] ^= 1 }, b)
	}
	intact := intactIn(folder, batches)
	applyRepair(t, folder, rebuild.DataLoss).mended(t, folder).survived(t, folder, batches, intact)
}

func TestMisplacedPagesAmongRealLogs(t *testing.T) {
	var sets [][]specimen
	for _, set := range corpus.Sets() {
		// A replica's page would not be foreign.
		if all := specimensOf(t, set); len(all) > 3 {
			sets = append(sets, all)
		}
	}
	for seed := range seedsOf(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s, pages, about := drawPages(t, rand.New(rand.NewPCG(seed, 2)), sets[seed%uint64(len(sets))])
			t.Log(about)
			dir, folder := s.copy(t)
			removeFiles(t, folder, "*.deleted") // they would refill what compaction has removed
			for _, p := range pages {
				editFile(t, filepath.Join(folder, p.file), func(log []byte) []byte { copy(log[p.at:], p.content); return log })
			}
			intact, replica := intactIn(folder, s.batches), filepath.Join(s.dir, s.name)

			refilled := runRepair(t, dir, rebuild.RepairOptions{Apply: true, Donors: dirsAt(t, replica)})
			refilled.mended(t, dir).survived(t, folder, s.batches, s.batches)
			refilled.undo(t)

			run := repairTruthfully(t, dir, s.batches, everyRisk...)[0]
			if run.inDoubt() {
				t.Log("in doubt")
				run, intact = repairTruthfully(t, dir, s.batches, slices.Concat(everyRisk, []rebuild.Risk{rebuild.DropDoubtful})...)[0], nil
			}
			run.mended(t, dir).survived(t, folder, s.batches, intact)
		})
	}
}

func TestATearJustAfterTheFirstPageRaisesNoDoubt(t *testing.T) {
	folder := corpus.Partition(t, "4.4-clean", "java-lz4-0")
	batches := batchesIn(t, folder)
	last := batches[len(batches)-1]
	if last.Position >= blocks.Page || last.End() <= blocks.Page+1 {
		t.Fatal("the last batch does not cross the first page's end")
	}
	must(t, os.Truncate(filepath.Join(folder, last.file), last.End()-1))
	applyRepair(t, folder, rebuild.DataLoss).mended(t, folder).survived(t, folder, batches, batches[:len(batches)-1])
}

func TestACleanStopExposesAForeignActiveSegment(t *testing.T) {
	folder := corpus.Partition(t, "2.8-clean", "dotted.name-with-dashes-1-0")
	batches := batchesIn(t, folder)
	editFile(t, filepath.Join(folder, batches[len(batches)-1].file), func(log []byte) []byte {
		return sized("F", 5000, slices.Repeat([]int{300}, 14)...)[:len(log)]
	})
	intact := intactIn(folder, batches)
	applyRepair(t, folder, rebuild.DataLoss).mended(t, folder).survived(t, folder, batches, intact)
}
