//go:build linux

package quorum

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/rebuild/internal/journal"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
	"kafsck/verify/cluster"
)

// apply applies a plan to the node whose disks are the folders named data*, and leaves the undo file beside them.
func apply(t testing.TB, plan *File, disk durable.Disk, node string) error {
	dirs, errs := logdir.Resolve(logdir.Disk{}, must(filepath.Glob(node+"/data*"))...)
	check(t, errors.Join(errs...))
	undoFile := filepath.Join(node, "first.undo")
	if _, err := os.Stat(undoFile); err == nil {
		undoFile = filepath.Join(node, "second.undo")
	}
	_, err := Apply(durable.NewWriter(t.Context(), logdir.Disk{}, disk), plan, dirs, undoFile)
	return err
}

// contentOf leaves out what a stopped process may leave behind, and a broker ignores.
func contentOf(t testing.TB, node string) map[string]string {
	content := map[string]string{}
	for name, file := range corpus.Fingerprint(t, node) {
		content[name] = file.SHA256
	}
	maps.DeleteFunc(content, func(name, _ string) bool {
		return strings.HasSuffix(name, ".undo") || filepath.Base(name) == logdir.LockFile || !strings.HasPrefix(name, "data")
	})
	return content
}

// smallNode returns a node with two disks that needs every kind of step, and its plan.
func smallNode(t *testing.T, keepMetadata bool) (string, *File) {
	set := clusters.Unpack(t, "3.9-dynamic-killed")
	dirs := set.Dirs(1)
	for _, path := range must(filepath.Glob(filepath.Dir(dirs[0]) + "/data*/*-[0-9]")) {
		switch name := filepath.Base(path); {
		case name == "payments-0":
			corpus.CopyDirTo(t, path, path+".0123456789abcdef0123456789abcdef-stray")
			clusters.LoseTail(t, path, 100)
		case name == "payments-1":
			clusters.LoseTail(t, path, 2)
			check(t, os.Remove(filepath.Join(path, logdir.TopicIDFile)))
		case name != logdir.MetadataTopic+"-0" || !keepMetadata:
			check(t, os.RemoveAll(path))
		}
	}
	for _, index := range must(filepath.Glob(filepath.Dir(dirs[0]) + "/data*/*/*index")) {
		check(t, os.Remove(index)) // they only make each copy slow
	}
	plan := must(Make(must(cluster.Gather(t.Context(), logdir.Disk{}, set.Dirs(), cluster.Options{})), Options{}))
	var all DiskSteps
	for _, d := range plan.Nodes[0].Disks {
		all.SetAside, all.Restore = append(all.SetAside, d.SetAside...), append(all.Restore, d.Restore...)
		all.TopicIDs, all.Lower = append(all.TopicIDs, d.TopicIDs...), append(all.Lower, d.Lower...)
	}
	if len(all.SetAside) != 1 || len(all.Restore) != 1 || len(all.TopicIDs) != 1 || len(all.Lower) < 2 {
		t.Fatalf("%+v", all)
	}
	return filepath.Dir(dirs[0]), plan.File
}

func TestAFaultAtEveryDiskOperationOfApply(t *testing.T) {
	for name, keepMetadata := range map[string]bool{"old metadata": true, "no metadata": false} {
		t.Run(name, func(t *testing.T) {
			original, plan := smallNode(t, keepMetadata)
			applied := corpus.CopyDir(t, original)
			check(t, apply(t, plan, faultydisk.Quick(t), applied))
			before, after := contentOf(t, original), contentOf(t, applied)

			command := func(t testing.TB, disk durable.Disk, node string) error { return apply(t, plan, disk, node) }
			faultydisk.AtEveryOperation(t, original, command, func(t testing.TB, what, node string) {
				wantSomeMetadata(t, what, node, keepMetadata)
				if err := apply(t, plan, faultydisk.Quick(t), node); err != nil {
					t.Fatalf("%s: the second run: %v", what, err)
				}
				if diff := cmp.Diff(after, contentOf(t, node)); diff != "" {
					t.Fatalf("%s: after the second run:\n%s", what, diff)
				}
				undoFiles := must(filepath.Glob(node + "/*.undo"))
				check(t, journal.Undo(durable.NewWriter(t.Context(), logdir.Disk{}, faultydisk.Quick(t)), undoFiles[len(undoFiles)-1], journal.UndoOptions{}))
				if diff := cmp.Diff(before, contentOf(t, node)); diff != "" {
					t.Fatalf("%s: after undo:\n%s", what, diff)
				}
			})
		})
	}
}

// wantSomeMetadata holds at any moment: a node that had metadata still knows its topics, and one with the mark has all of the snapshot.
func wantSomeMetadata(t testing.TB, what, node string, hadMetadata bool) {
	dirs, _ := logdir.Resolve(logdir.Disk{}, node+"/data")
	view := must(kraft.Load(dirs[0].Metadata()))
	mark := view.Provenance().Plan
	if _, known := view.Topic("payments"); hadMetadata && !known || mark != nil && view.EndOffset() != mark.Offset {
		t.Fatalf("%s: %+v", what, view.Provenance())
	}
}

func TestApplyNeedsTheLock(t *testing.T) {
	node, plan := smallNode(t, true)
	dirs, _ := logdir.Resolve(logdir.Disk{}, node+"/data2")
	release := must(journal.Lock(durable.NewWriter(t.Context(), logdir.Disk{}, nil), journal.RootsOf(dirs, true)))
	defer release()
	before := contentOf(t, node)
	if err := apply(t, plan, nil, node); !errors.Is(err, durable.ErrLocked) || !maps.Equal(before, contentOf(t, node)) {
		t.Errorf("got %v", err)
	}
}

func TestThePlanOfVersion1StillApplies(t *testing.T) {
	const fixture = "../../../testdata/plan/v1/"
	node := corpus.CopyDir(t, fixture+"before")
	plan, err := ReadFile(logdir.Disk{}, fixture+"recovery.plan")
	check(t, err)
	check(t, apply(t, plan, faultydisk.Quick(t), node))
	if diff := cmp.Diff(contentOf(t, fixture+"after"), contentOf(t, node)); diff != "" {
		t.Error(diff)
	}
}
