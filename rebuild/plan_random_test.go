package rebuild_test

import (
	"bytes"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/corpus"
)

var (
	damageSeeds = flag.Uint64("seeds", 100, "how many random damages to repair")
	firstSeed   = flag.Uint64("first-seed", 0, "the seed of the first")
)

// seedsOf yields one in every share of the seeds, and far fewer in a short run.
func seedsOf(share uint64) iter.Seq[uint64] {
	if testing.Short() {
		share *= 7
	}
	return func(yield func(uint64) bool) {
		for seed := *firstSeed; seed < *firstSeed+*damageSeeds/share && yield(seed); {
			seed++
		}
	}
}

// specimen is a healthy partition, alone in its log directory.
type specimen struct {
	set, dir, name string
	batches        []storedBatch
}

// specimensOf takes every partition that has batches, but for the metadata log,
// which is never cut. It shrinks preallocated files, which are slow to compare.
func specimensOf(t *testing.T, set string) (all []specimen) {
	source := corpus.LogDir(t, set)
	for _, p := range dirsAt(t, source)[0].Partitions {
		s := specimen{set, filepath.Join(t.TempDir(), "data"), p.Name, batchesIn(t, p.Path)}
		if len(s.batches) == 0 || p.Topic == logdir.MetadataTopic || p.Suffix != "" {
			continue
		}
		must(t, os.Mkdir(s.dir, 0o755))
		must(t, os.Rename(p.Path, filepath.Join(s.dir, p.Name)))
		for _, path := range filesIn(t, source, "*") {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				must(t, os.WriteFile(filepath.Join(s.dir, info.Name()), bytesOf(t, path), 0o644))
			}
		}
		for _, path := range filesIn(t, filepath.Join(s.dir, p.Name), "*index") {
			if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
				must(t, os.Truncate(path, 24<<10))
			}
		}
		all = append(all, s)
	}
	return all
}

func (s specimen) copy(t *testing.T) (dir, folder string) {
	dir = corpus.CopyDir(t, s.dir)
	return dir, filepath.Join(dir, s.name)
}

func (s specimen) transactional() bool { return slices.ContainsFunc(s.batches, storedBatch.isMarker) }

func TestRandomDamageIsRepaired(t *testing.T) {
	var all, transactional []specimen
	for _, set := range corpus.Sets() {
		all = append(all, specimensOf(t, set)...)
	}
	transactional = slices.DeleteFunc(slices.Clone(all), func(s specimen) bool { return !s.transactional() })
	for seed := range seedsOf(1) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			from := [][]specimen{all, transactional}[seed%2]
			random := rand.New(rand.NewPCG(seed, 0))
			repairRandomDamage(t, random, from[random.IntN(len(from))])
		})
	}
}

func repairRandomDamage(t *testing.T, random *rand.Rand, s specimen) {
	dir, folder := s.copy(t)
	t.Log(s.set, s.name)
	removeFiles(t, folder, "*.deleted") // they would refill what compaction has removed
	for range 1 + random.IntN(3) {
		t.Log(spoil(t, random, folder, s.batches[random.IntN(len(s.batches))]))
	}
	intact := intactIn(folder, s.batches)
	must(t, os.WriteFile(filepath.Join(dir, ".lock"), nil, 0o644))
	damaged := corpus.Fingerprint(t, dir)

	plan := runRepair(t, dir, rebuild.RepairOptions{Accept: everyRisk})
	damaged.AssertSame(t, dir)

	if random.IntN(2) == 0 {
		before := logsIn(t, folder)
		safe := applyRepair(t, dir)
		safe.keptBytes(t, folder, before, dirsAt(t, dir)[0].CleanShutdown())
		safe.undo(t)
		damaged.AssertSame(t, dir)
	}

	accept := [][]rebuild.Risk{everyRisk, {rebuild.DataLoss, rebuild.Undelete}}[random.IntN(2)]
	if plan.inDoubt() { // noise where the first page ends looks like a foreign page's seam
		plan.says(t, "bad bytes at byte 0")
		accept = []rebuild.Risk{rebuild.DataLoss, rebuild.Undelete, rebuild.KeepDoubtful}
	}
	runs := repairTruthfully(t, dir, s.batches, accept...)
	if first := runs[len(runs)-1]; len(accept) == len(everyRisk) && plan.String() != first.String() {
		t.Fatalf("the plan was%s\nbut the repair%s", plan, first)
	}
	runs[0].mended(t, dir).survived(t, folder, s.batches, intact)
	for _, run := range runs {
		run.undo(t)
	}
	damaged.AssertSame(t, dir)
}

// spoil does one kind of damage, at or near a batch, and says which.
func spoil(t *testing.T, random *rand.Rand, folder string, b storedBatch) string {
	path := filepath.Join(folder, b.file)
	log := bytesOf(t, path)
	if b.End() > int64(len(log)) {
		return "nothing"
	}
	kind := []string{"bit", "header bit", "zeros", "garbage", "whole batch", "cut", "cut between", "zero tail", "index"}[random.IntN(9)]
	at := b.Position + random.Int64N(b.Size)
	end := min(at+1+random.Int64N(1<<random.IntN(14)), int64(len(log)))
	if kind == "cut between" && path == slices.Max(filesIn(t, folder, "*.log")) && !dirsAt(t, folder)[0].CleanShutdown() {
		kind = "whole batch" // a crash may leave such an end, and nothing then proves that there was more
	}
	switch kind {
	case "header bit":
		at = b.Position + random.Int64N(min(b.Size, 27))
		fallthrough
	case "bit":
		log[at] ^= 1 << random.IntN(8)
	case "zeros":
		clear(log[at:end])
	case "garbage":
		scramble(random, log[at:end])
	case "whole batch":
		clear(b.In(log))
	case "cut":
		log = log[:at]
	case "cut between":
		log = log[:b.Position]
	case "zero tail":
		log = append(log, make([]byte, end-at)...)
	case "index":
		return spoilIndex(t, random, strings.TrimSuffix(path, ".log"))
	}
	must(t, os.WriteFile(path, log, 0o644))
	return fmt.Sprintf("%s: %s, byte %d (%d of the batch of offsets %d to %d) to %d", b.file, kind, at, at-b.Position, b.BaseOffset, b.LastOffset, end)
}

func spoilIndex(t *testing.T, random *rand.Rand, stem string) string {
	path := stem + []string{".index", ".timeindex", ".txnindex", ".snapshot"}[random.IntN(4)]
	if _, err := os.Stat(path); err != nil {
		return "nothing"
	}
	if random.IntN(2) == 0 {
		must(t, os.Remove(path))
		return filepath.Base(path) + " removed"
	}
	editFile(t, path, func(data []byte) []byte { scramble(random, data); return data })
	return filepath.Base(path) + " scrambled"
}

func scramble(random *rand.Rand, data []byte) {
	for i := range data {
		data[i] = byte(random.Uint32())
	}
}

func logsIn(t *testing.T, folder string) map[string][]byte {
	logs := map[string][]byte{}
	for _, path := range filesIn(t, folder, "*.log") {
		logs[filepath.Base(path)] = bytesOf(t, path)
	}
	return logs
}

// keptBytes fails if a log has lost anything but zeros, or its tail after a crash.
func (o outcome) keptBytes(t *testing.T, folder string, before map[string][]byte, clean bool) {
	t.Helper()
	after, paths := logsIn(t, folder), filesIn(t, folder, "*.log")
	for name, old := range before {
		// A mended header may gain zeros.
		nonZero := func(log []byte) int { return len(log) - bytes.Count(log, []byte{0}) }
		lost := len(after[name]) < len(old) && nonZero(after[name])+8*strings.Count(o.String(), "mend-header") < nonZero(old)
		if lost && (clean || name != filepath.Base(paths[len(paths)-1])) {
			t.Fatalf("without consent, %s went from %d bytes to %d:%s", name, len(old), len(after[name]), o)
		}
	}
}
