package rebuild_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

var everyRisk = []rebuild.Risk{rebuild.DataLoss, rebuild.BitFlip, rebuild.Divergence, rebuild.Undelete, rebuild.TopicID}

var exhaustive = flag.Bool("exhaustive", false, "try each marker and each bit of a header, and not just some")

func stride(quick int) int {
	if *exhaustive {
		return 1
	}
	if testing.Short() {
		return 5 * quick
	}
	return quick
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dirsAt(t *testing.T, paths ...string) []*logdir.Dir {
	t.Helper()
	dirs, errs := logdir.Resolve(logdir.Disk{}, paths...)
	must(t, errors.Join(errs...))
	return dirs
}

// outcome is one run of Repair, with the findings that are still a cause for alarm.
type outcome struct {
	*rebuild.Repaired
	alarms []*verify.Finding
}

func runRepair(t *testing.T, path string, options rebuild.RepairOptions) outcome {
	t.Helper()
	options.Read.Deep = true
	result, err := rebuild.Repair(t.Context(), dirsAt(t, path), options)
	must(t, err)
	must(t, errors.Join(result.Left.Failures...))
	return outcome{result, alarmsIn(result.Left)}
}

func applyRepair(t *testing.T, path string, accept ...rebuild.Risk) outcome {
	t.Helper()
	return runRepair(t, path, rebuild.RepairOptions{Apply: true, Accept: accept})
}

func alarmsIn(report *verify.Report) []*verify.Finding {
	return slices.DeleteFunc(slices.Clone(report.Findings), func(f *verify.Finding) bool { return f.Severity == verify.Note })
}

func (o outcome) String() string {
	var out strings.Builder
	for _, s := range o.Plan.Steps {
		fmt.Fprintf(&out, "\n%s %s (taken: %t, needs %v): %s %s", s.Action, filepath.Base(s.Path), s.Taken, s.Needs, s.Message, strings.Join(s.Notes, " "))
	}
	for _, f := range o.alarms {
		fmt.Fprintf(&out, "\nleft: %s %s: %s", f.Code, filepath.Base(f.Path), f.Message)
	}
	return out.String()
}

// says fails unless the plan, or what it leaves, holds each of the texts.
func (o outcome) says(t *testing.T, texts ...string) outcome {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.String(), text) {
			t.Fatalf("%q is not in:%s", text, o)
		}
	}
	return o
}

func (o outcome) unresolved() (all []rebuild.Transaction) {
	for _, s := range o.Plan.Steps {
		all = append(all, s.Unresolved...)
	}
	return all
}

// mended fails unless a verify of its own finds the path clean, and a second repair has nothing to do.
func (o outcome) mended(t *testing.T, path string) outcome {
	t.Helper()
	if o.alarms = append(o.alarms, alarmsIn(verify.Run(dirsAt(t, path), verify.Options{Deep: true}))...); len(o.alarms) > 0 {
		t.Fatalf("damage is left:%s", o)
	}
	if again := runRepair(t, path, rebuild.RepairOptions{Accept: everyRisk}); len(again.Plan.Steps) > 0 {
		t.Fatalf("after%s\na second repair has steps:%s", o, again)
	}
	return o
}

func (o outcome) undo(t *testing.T) {
	t.Helper()
	if o.UndoFile != "" {
		_, err := rebuild.Undo(t.Context(), logdir.Disk{}, o.UndoFile, rebuild.UndoOptions{})
		must(t, errors.Join(err, os.Remove(o.UndoFile)))
	}
}

func filesIn(t *testing.T, folder, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, pattern))
	must(t, err)
	return paths
}

func bytesOf(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func editFile(t *testing.T, path string, edit func([]byte) []byte) {
	t.Helper()
	must(t, os.WriteFile(path, edit(bytesOf(t, path)), 0o644))
}

func removeFiles(t *testing.T, folder string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		for _, path := range filesIn(t, folder, pattern) {
			must(t, os.Remove(path))
		}
	}
}

// storedBatch is a batch of an undamaged log, read without the product's code.
type storedBatch struct {
	forge.Frame
	file  string // the name
	bytes []byte
	fate  rebuild.Outcome // by the markers
}

func (b storedBatch) isMarker() bool { return b.Control && b.Transactional && b.Count > 0 }

func (b storedBatch) isData() bool { return !b.Control && b.Count > 0 }

func batchesIn(t *testing.T, folder string) (all []storedBatch) {
	t.Helper()
	for _, path := range filesIn(t, folder, "*.log") {
		log := bytesOf(t, path)
		for _, frame := range forge.Walk(log) {
			all = append(all, storedBatch{frame, filepath.Base(path), frame.In(log), rebuild.Commit})
		}
	}
	fates := map[int64]rebuild.Outcome{}
	for i, b := range slices.Backward(all) {
		if b.isMarker() {
			const typeFromEnd = 9 // the value, its length and the count of headers follow
			fates[b.Producer.ID] = []rebuild.Outcome{rebuild.Abort, rebuild.Commit}[b.bytes[len(b.bytes)-typeFromEnd]]
		}
		if _, ended := fates[b.Producer.ID]; b.Transactional && ended {
			all[i].fate = fates[b.Producer.ID]
		} else if b.Transactional {
			all[i].fate = rebuild.Open
		}
	}
	return all
}

// overwrite changes the bytes of some batches that follow each other in one file.
func overwrite(t *testing.T, folder string, change func([]byte), batches ...storedBatch) {
	t.Helper()
	editFile(t, filepath.Join(folder, batches[0].file), func(log []byte) []byte {
		change(log[batches[0].Position:batches[len(batches)-1].End()])
		return log
	})
}

func zero(data []byte) { clear(data) }

// intactIn returns those of the batches that still stand where they stood.
func intactIn(folder string, batches []storedBatch) []storedBatch {
	logs := map[string][]byte{}
	return slices.DeleteFunc(slices.Clone(batches), func(b storedBatch) bool {
		if _, read := logs[b.file]; !read {
			logs[b.file], _ = os.ReadFile(filepath.Join(folder, b.file)) // a lost file holds none
		}
		return b.End() > int64(len(logs[b.file])) || !bytes.Equal(b.In(logs[b.file]), b.bytes)
	})
}

// abortsListedIn answers as a read_committed consumer does, from the .txnindex files.
func abortsListedIn(t *testing.T, folder string) func(storedBatch) bool {
	type entry struct {
		Version                       int16
		Producer, First, Last, Stable int64
	}
	var entries []entry
	for _, path := range filesIn(t, folder, "*.txnindex") {
		data := bytesOf(t, path)
		more := make([]entry, len(data)/binary.Size(entry{}))
		_, err := binary.Decode(data, binary.BigEndian, more)
		must(t, err)
		entries = append(entries, more...)
	}
	return func(b storedBatch) bool {
		return b.Transactional && slices.ContainsFunc(entries, func(e entry) bool {
			return e.Producer == b.Producer.ID && e.First <= b.LastOffset && e.Last >= b.BaseOffset
		})
	}
}

// survived fails unless the folder holds each of the intact batches and no
// record that was never written, and every record has kept its fate.
func (o outcome) survived(t *testing.T, folder string, original, intact []storedBatch) {
	t.Helper()
	const covered = 16 // what comes before may be changed without a trace
	fates, held := map[string]rebuild.Outcome{}, map[string]bool{}
	for _, b := range original {
		fates[string(b.bytes[covered:])] = b.fate
	}
	listed := abortsListedIn(t, folder)
	for _, b := range batchesIn(t, folder) {
		held[string(b.bytes)] = true
		was, written := fates[string(b.bytes[covered:])]
		switch {
		case !b.isData():
		case !written:
			t.Fatalf("nobody wrote the batch at offset %d:%s", b.BaseOffset, o)
		case b.fate != was, listed(b) != (b.fate == rebuild.Abort):
			t.Fatalf("offset %d of producer %d had the outcome %s, and has %s; listed as aborted: %t%s", b.BaseOffset, b.Producer.ID, was, b.fate, listed(b), o)
		}
	}
	for _, b := range intact {
		if !held[string(b.bytes)] {
			t.Fatalf("the untouched batch at offset %d is gone:%s", b.BaseOffset, o)
		}
	}
}

// repairTruthfully answers each question of a repair, and runs it again. It returns the runs, the last one first.
func repairTruthfully(t *testing.T, path string, original []storedBatch, accept ...rebuild.Risk) (runs []outcome) {
	t.Helper()
	options := rebuild.RepairOptions{Apply: true, Accept: accept, Resolve: map[rebuild.Transaction]rebuild.Outcome{}}
	for answered := -1; answered < len(options.Resolve); {
		answered = len(options.Resolve)
		runs = slices.Insert(runs, 0, runRepair(t, path, options))
		t.Log(runs[0])
		for _, txn := range runs[0].unresolved() {
			at := slices.IndexFunc(original, func(b storedBatch) bool { return b.Producer.ID == txn.ProducerID && b.LastOffset >= txn.Offset })
			options.Resolve[txn] = original[at].fate
		}
	}
	return runs
}
