//go:build linux

package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/corpus"
)

var plans = map[string]planner{"cut a tail": cutTail, "cut a linked tail": cutLinkedTail, "move out": moveOldest, "new metadata": newMetadata}

// assertHarmless checks what a broker would find that started now.
func (m machine) assertHarmless(t testing.TB, what string, before corpus.Tree) {
	now := m.files(t, false)
	for _, index := range []string{numbered("orders-0", 20, ".index"), numbered("orders-0", 20, ".timeindex")} {
		_, replacedAtStart := now[index+logdir.Swap]
		if !replacedAtStart && now[activeLog].SHA256 != before[activeLog].SHA256 && now[index].SHA256 == before[index].SHA256 {
			t.Fatalf("%s: a changed log stands beside its old %s", what, filepath.Ext(index))
		}
	}
	if info, err := os.Stat(m.backup()); err == nil && info.Size() != before[activeLog].Size {
		t.Fatalf("%s: the backup has changed", what)
	}
	if snapshots, _ := filepath.Glob(m.path(logdir.MetadataTopic + "-0/*.checkpoint")); len(snapshots) > 0 && now[numbered("orders-1", 5, ".log")].Size == 0 {
		t.Fatalf("%s: the new metadata is there, and its partition is not", what)
	}
	oldest := numbered("orders-0", 0, ".log")
	if _, here := now[oldest]; !here && corpus.Fingerprint(t, m.away())[oldest].SHA256 != before[oldest].SHA256 {
		t.Fatalf("%s: a moved log is on neither disk", what)
	}
}

func TestApplySurvivesAFaultAtEveryOperation(t *testing.T) {
	for name, plan := range plans {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original := newMachine(t, t.TempDir())
			done := original.copy(t)
			check(t, done.run(quick(t), plan))
			before, after := original.files(t, true), done.files(t, false)

			faultydisk.AtEveryOperation(t, string(original), func(t testing.TB, d durable.Disk, path string) error {
				return machine(path).run(on(t, d), plan)
			}, func(t testing.TB, what, path string) {
				m := machine(path)
				m.assertHarmless(t, what, before)
				if _, err := os.Stat(m.undoFile()); err == nil {
					undone := m.copy(t)
					check(t, undone.undo(quick(t)))
					undone.assertFiles(t, what+", then undone", before, true)
					check(t, os.RemoveAll(string(undone)))
				}
				if err := m.run(quick(t), plan); err != nil {
					t.Fatalf("%s, then run again: %v", what, err)
				}
				m.assertFiles(t, what+", then run again", after, false)
				check(t, m.undo(quick(t)))
				m.assertFiles(t, what+", then run again and undone", before, true)
			})
		})
	}
}

func TestUndoSurvivesAFaultAtEveryOperation(t *testing.T) {
	for _, name := range []string{"cut a tail", "move out", "new metadata"} { // a log that was copied has lost its link
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original := newMachine(t, t.TempDir())
			before := original.files(t, true)
			check(t, original.run(quick(t), plans[name]))
			faultydisk.AtEveryOperation(t, string(original), func(t testing.TB, d durable.Disk, path string) error {
				return machine(path).undo(on(t, d))
			}, func(t testing.TB, what, path string) {
				m := machine(path)
				m.assertHarmless(t, what, before)
				if err := m.undo(quick(t)); err != nil {
					t.Fatalf("%s, then run again: %v", what, err)
				}
				m.assertFiles(t, what+", then run again", before, true)
			})
		})
	}
}

// The half-written tail of an interrupted undo is cut off again, but never a broker's records.
func TestAnInterruptedUndoSparesWhatABrokerAppended(t *testing.T) {
	m := newMachine(t, t.TempDir())
	check(t, m.run(quick(t), cutTail))
	for at := 0; !quick(t).Exists(markerIn(m.dir())); at++ {
		wantError(t, m.undo(on(t, faultydisk.New(t, faultydisk.Killed, at))), "stopped")
	}
	written := m.read(t, activeLog) + "new records"
	check(t, os.WriteFile(m.path(activeLog), []byte(written), 0o644))
	wantError(t, m.undo(quick(t)), "broker has written")
	if !strings.HasSuffix(m.read(t, activeLog), "new records") {
		t.Error("they are gone")
	}
}
