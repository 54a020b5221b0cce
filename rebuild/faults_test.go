//go:build linux

package rebuild

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/corpus"
	"kafsck/verify"
)

func must[T any](t testing.TB, value T, err error) T {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	return must(t, data, err)
}

func resolve(t testing.TB, paths ...string) []*logdir.Dir {
	t.Helper()
	dirs, errs := logdir.Resolve(logdir.Disk{}, paths...)
	check(t, errs...)
	return dirs
}

func numbered(offset int64, suffix string) string { return fmt.Sprintf("%020d%s", offset, suffix) }

func removeAll(t testing.TB, dir, pattern string) {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range must(t, paths, err) {
		check(t, os.RemoveAll(path))
	}
}

// tornTails has two logs that are truncated in place and share their syncs. The indexes of one change too.
func tornTails(t testing.TB) string {
	dir := corpus.CopyDir(t, "../testdata/sample")
	removeAll(t, dir, "orders-*")
	removeAll(t, dir, ".kafka_cleanshutdown")
	for _, folder := range []string{"payments-0", "__transaction_state-0"} {
		log := filepath.Join(dir, folder, numbered(0, ".log"))
		check(t, appendTo(log, read(t, log)[:40]))
	}
	check(t, appendTo(filepath.Join(dir, "payments-0", numbered(0, ".index")), make([]byte, 80)), appendTo(filepath.Join(dir, "payments-0", numbered(0, ".timeindex")), make([]byte, 120)))
	return dir
}

// wreck is the sample with one of each way to change a file: a swap, a plain
// replacement, a segment that goes, a leftover that becomes the segment and is
// then cut itself, a new file, and a checkpoint.
func wreck(t testing.TB) string {
	dir := corpus.CopyDir(t, "../testdata/sample")
	removeAll(t, dir, "*/*.snapshot") // so that each trial copies less
	orders := filepath.Join(dir, "orders-0")
	holed := read(t, orders, numbered(420, ".log"))
	check(t,
		os.RemoveAll(filepath.Join(dir, "orders-1")), os.RemoveAll(filepath.Join(dir, "__transaction_state-0")), os.RemoveAll(filepath.Join(dir, "payments-0")),
		os.WriteFile(filepath.Join(orders, numbered(420, ".log.swap")), holed, 0o640),
		os.Remove(filepath.Join(orders, numbered(420, ".log"))),
		os.WriteFile(filepath.Join(orders, numbered(830, ".index.cleaned")), []byte("half"), 0o644),
		os.WriteFile(filepath.Join(orders, numbered(0, ".log")), bytes.Repeat([]byte("junk"), 100), 0o644),
		os.Remove(filepath.Join(orders, logdir.EpochsFile)),
		os.WriteFile(filepath.Join(dir, logdir.RecoveryPointFile), make([]byte, 30), 0o644),
	)
	return dir
}

var everyRisk = []Risk{DataLoss, BitFlip, Divergence, Undelete}

func undoFileIn(dir string) string { return filepath.Join(dir, "the.undo") }

func repairOn(t testing.TB, d durable.Disk, dir string) (*Repaired, error) {
	return Repair(t.Context(), resolve(t, dir), RepairOptions{Apply: true, Accept: everyRisk, Backup: undoFileIn(dir), disk: d})
}

func undoOn(t testing.TB, d durable.Disk, dir string) error {
	_, err := Undo(t.Context(), logdir.Disk{}, undoFileIn(dir), UndoOptions{disk: d})
	return err
}

// filesIn is every file but the undo file. Without times, it leaves out those of all but the logs.
func filesIn(t testing.TB, dir string, times bool) corpus.Tree {
	tree := corpus.Fingerprint(t, dir)
	for name, file := range tree {
		if !times && filepath.Ext(name) != ".log" {
			file.Modified = time.Time{}
		}
		if tree[name] = file; filepath.Ext(name) == ".undo" {
			delete(tree, name)
		}
	}
	return tree
}

func assertFiles(t testing.TB, what string, want corpus.Tree, dir string, times bool) {
	t.Helper()
	if got := filesIn(t, dir, times); !maps.Equal(want, got) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func errorCodes(t testing.TB, dir string) map[verify.Code]bool {
	codes := map[verify.Code]bool{}
	for _, f := range verify.Run(resolve(t, dir), verify.Options{}).Findings {
		if max(f.Broker.Outcome, f.BrokerAfterCrash.Outcome) > verify.Heals && f.Severity != verify.Note {
			codes[f.Code] = true
		}
	}
	return codes
}

func assertNoNewErrors(t testing.TB, what string, old map[verify.Code]bool, dir string) {
	t.Helper()
	for code := range errorCodes(t, dir) {
		if !old[code] {
			t.Fatalf("%s: a broker would now meet %s", what, code)
		}
	}
}

func withEachDamage(t *testing.T, test func(t *testing.T, dir string)) {
	t.Parallel()
	t.Run("wreck", func(t *testing.T) { test(t, wreck(t)) })
	t.Run("torn tails", func(t *testing.T) { test(t, tornTails(t)) })
}

func TestRepairSurvivesAFaultAtEveryOperation(t *testing.T) { withEachDamage(t, repairWithFaults) }
func TestUndoSurvivesAFaultAtEveryOperation(t *testing.T)   { withEachDamage(t, undoWithFaults) }

func repairWithFaults(t *testing.T, original string) {
	before, codes := filesIn(t, original, true), errorCodes(t, original)
	done := corpus.CopyDir(t, original)
	result, err := repairOn(t, faultydisk.Quick(t), done)
	if check(t, err); result.Left.Count(verify.Error)+result.Left.Count(verify.Warning) > 0 {
		t.Fatalf("left: %+v", result.Left.Findings[0])
	}
	after := filesIn(t, done, false)

	faultydisk.AtEveryOperation(t, original, func(t testing.TB, d durable.Disk, dir string) error {
		_, err := repairOn(t, d, dir)
		return err
	}, func(t testing.TB, what, dir string) {
		assertNoNewErrors(t, what, codes, dir)
		if present(undoFileIn(dir)) || present(filepath.Join(dir, logdir.UnfinishedFile)) {
			undone := corpus.CopyDir(t, dir)
			check(t, undoOn(t, faultydisk.Quick(t), undone))
			assertFiles(t, what+", then undone", before, undone, true)
			check(t, os.RemoveAll(undone))
		}
		if _, err := repairOn(t, faultydisk.Quick(t), dir); err != nil {
			t.Fatalf("%s, then run again: %v", what, err)
		}
		assertFiles(t, what+", then run again", after, dir, false)
		check(t, undoOn(t, faultydisk.Quick(t), dir))
		assertFiles(t, what+", then run again and undone", before, dir, true)
	})
}

func undoWithFaults(t *testing.T, dir string) {
	before, codes := filesIn(t, dir, true), errorCodes(t, dir)
	codes[verify.BadSwap] = true // the damaged segment is on its way back
	_, err := repairOn(t, faultydisk.Quick(t), dir)
	check(t, err)
	faultydisk.AtEveryOperation(t, dir, undoOn, func(t testing.TB, what, dir string) {
		assertNoNewErrors(t, what, codes, dir)
		if err := undoOn(t, faultydisk.Quick(t), dir); err != nil {
			t.Fatalf("%s, then run again: %v", what, err)
		}
		assertFiles(t, what+", then run again", before, dir, true)
	})
}

func TestRebuildSurvivesAFaultAtEveryOperation(t *testing.T) {
	t.Parallel()
	original := corpus.CopyDir(t, "../testdata/sample")
	check(t, os.RemoveAll(filepath.Join(original, "orders-0")), os.RemoveAll(filepath.Join(original, "__transaction_state-0")))
	removeAll(t, original, "payments-0/*index")
	rebuild := func(t testing.TB, d durable.Disk, dir string) error {
		result, err := Indexes(t.Context(), resolve(t, dir), IndexOptions{disk: d})
		if err != nil {
			return err
		}
		return errors.Join(result.Left.Failures...)
	}
	done, codes := corpus.CopyDir(t, original), errorCodes(t, original)
	check(t, rebuild(t, faultydisk.Quick(t), done))
	after := filesIn(t, done, false)
	if !slices.ContainsFunc(slices.Collect(maps.Keys(after)), func(name string) bool { return strings.HasSuffix(name, ".txnindex") }) {
		t.Fatal("no .txnindex was written")
	}

	faultydisk.AtEveryOperation(t, original, rebuild, func(t testing.TB, what, dir string) {
		assertNoNewErrors(t, what, codes, dir)
		check(t, rebuild(t, faultydisk.Quick(t), dir))
		assertFiles(t, what+", then run again", after, dir, false)
	})
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
