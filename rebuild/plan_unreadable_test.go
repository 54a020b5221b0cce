package rebuild_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/corpus"
)

// spoilSectors makes some sectors of a partition unreadable, and returns the batches that touch none.
func spoilSectors(t *testing.T, random *rand.Rand, disk *badsectors.FS, folder string, batches []storedBatch) []storedBatch {
	untouched := slices.Clone(batches)
	for range 1 + random.IntN(4) {
		near, size := batches[random.IntN(len(batches))], []int64{512, 4096}[random.IntN(2)]
		bad := badsectors.Range{Position: (near.Position + random.Int64N(near.Size)) / size * size, Length: size}
		must(t, disk.Spoil(filepath.Join(folder, near.file), bad.Position, bad.Length))
		untouched = slices.DeleteFunc(untouched, func(b storedBatch) bool { return b.file == near.file && bad.Touches(b.Position, b.End()) })
	}
	return untouched
}

func TestBadSectorsCostExactlyTheBatchesThatTouchThem(t *testing.T) {
	var sources []string
	for _, from := range [][2]string{{"4.4-clean", "tiny-0"}, {"4.4-clean", "java-lz4-0"}, {"4.4-clean", "epochs-0"}, {"4.4-clean", "compacted-0"}, {"4.4-cluster", "replicated-0"}} {
		sources = append(sources, filepath.Join(corpus.LogDir(t, from[0], from[1]), from[1]))
	}
	for seed := range uint64(200 / stride(8)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			original := sources[int(seed)%len(sources)]
			batches := batchesIn(t, original)
			repair := func(options rebuild.RepairOptions) (o outcome, folder string, untouched []storedBatch) {
				folder, disk := filepath.Join(corpus.CopyDir(t, filepath.Dir(original)), filepath.Base(original)), &badsectors.FS{}
				untouched = spoilSectors(t, rand.New(rand.NewPCG(seed, 16)), disk, folder, batches)
				dirs, errs := logdir.Resolve(disk, folder)
				result, err := rebuild.Repair(t.Context(), dirs, options)
				must(t, errors.Join(append(errs, err)...))
				must(t, errors.Join(result.Left.Failures...))
				return outcome{result, alarmsIn(result.Left)}.says(t, "the undo file cannot hold").mended(t, folder), folder, untouched
			}
			o, folder, untouched := repair(rebuild.RepairOptions{Apply: true, Accept: []rebuild.Risk{rebuild.DataLoss}})
			o.survived(t, folder, batches, untouched)
			if got, want := countData(batchesIn(t, folder)), countData(untouched); got != want {
				t.Errorf("%d batches of records are left, want %d:%s", got, want, o)
			}
			o, folder, _ = repair(rebuild.RepairOptions{Apply: true, Donors: dirsAt(t, original)})
			o.sameFiles(t, original, folder, "*.log")
		})
	}
}

func countData(batches []storedBatch) int {
	return len(slices.DeleteFunc(slices.Clone(batches), func(b storedBatch) bool { return !b.isData() }))
}
