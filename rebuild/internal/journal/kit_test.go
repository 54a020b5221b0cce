//go:build linux

package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/rebuild/internal/overlay"
	"kafsck/testdata/corpus"
)

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

// machine is a folder with a log directory, and a place on another disk for what is moved.
type machine string

func (m machine) dir() string      { return filepath.Join(string(m), "logs") }
func (m machine) away() string     { return filepath.Join(string(m), "away") }
func (m machine) undoFile() string { return filepath.Join(m.away(), "the.undo") }
func (m machine) backup() string   { return filepath.Join(m.away(), "backup") }

func (m machine) path(relative string) string { return filepath.Join(m.dir(), relative) }

func numbered(folder string, offset int64, suffix string) string {
	return fmt.Sprintf("%s/%020d%s", folder, offset, suffix)
}

const (
	strayFolder   = "orders-1.0123456789abcdef0123456789abcdef-stray"
	asideFolder   = "orders-1.fedcba9876543210fedcba9876543210-stray"
	deletedFolder = "old-0.0123456789abcdef0123456789abcdef-delete"
)

var activeLog = numbered("orders-0", 20, ".log")

// newMachine fills files with text, since the journal does not look into them.
func newMachine(t testing.TB, path string) machine {
	m := machine(path)
	files := []string{
		numbered("orders-0", 0, ".log"), numbered("orders-0", 0, ".index"), numbered("orders-0", 10, ".log"),
		activeLog, numbered("orders-0", 20, ".index"), numbered("orders-0", 20, ".timeindex"),
		numbered("orders-1", 0, ".log"), numbered(strayFolder, 5, ".log"), strayFolder + "/" + logdir.EpochsFile, numbered(deletedFolder, 0, ".log"),
	}
	for _, name := range files {
		check(t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755), os.WriteFile(m.path(name), []byte(strings.Repeat(name+"\n", 40)), 0o644))
	}
	check(t, os.MkdirAll(m.away(), 0o755), os.WriteFile(m.path(logdir.MetaFile), []byte("version=1\nnode.id=1\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n"), 0o644))
	return m
}

// planner plans changes to a machine's log directory.
type planner func(machine, *overlay.Overlay) error

func literal(text string) overlay.Content { return overlay.Literal([]byte(text)) }

func cutTail(m machine, o *overlay.Overlay) error {
	return errors.Join(
		o.Edit(m.path(activeLog), []overlay.Edit{{At: 500, Length: 1 << 30}}),
		o.Write(m.path(numbered("orders-0", 20, ".index")), literal("offsets")), o.Write(m.path(numbered("orders-0", 20, ".timeindex")), literal("times")))
}

// cutLinkedTail first gives the log a second name, as a backup by hard links does.
func cutLinkedTail(m machine, o *overlay.Overlay) error {
	if err := os.Link(m.path(activeLog), m.backup()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return cutTail(m, o)
}

func cutHole(m machine, o *overlay.Overlay) error {
	return errors.Join(
		o.Edit(m.path(numbered("orders-0", 10, ".log")), []overlay.Edit{{At: 500, Length: 600}}),
		o.Write(m.path(numbered("orders-0", 10, ".index")), literal("offsets")))
}

func moveOldest(m machine, o *overlay.Overlay) error {
	return errors.Join(o.MoveOut(m.path(deletedFolder)), o.MoveOut(m.path(numbered("orders-0", 0, ".index"))), o.MoveOut(m.path(numbered("orders-0", 0, ".log"))))
}

func newMetadata(m machine, o *overlay.Overlay) error {
	folder := m.path(logdir.MetadataTopic + "-0")
	return errors.Join(
		o.RenameFolder(m.path("orders-1"), m.path(asideFolder)), o.RenameFolder(m.path(strayFolder), m.path("orders-1")),
		o.Write(m.path(strayFolder+"/"+logdir.EpochsFile), literal("0\n0\n")),
		o.Mkdir(folder), o.Put(filepath.Join(folder, "00000000000000000009-0000000002.checkpoint"), literal("image"), durable.OwnAttrs(0o400)),
		o.Write(m.path(logdir.MetaFile), literal("version=1\nnode.id=2\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n")), o.Write(m.path(".kafsck-plan"), literal("1")))
}

func everything(m machine, o *overlay.Overlay) error {
	return errors.Join(moveOldest(m, o), cutHole(m, o), cutTail(m, o), newMetadata(m, o))
}

// run is a whole command. It plans nothing if the undo file is there.
func (m machine) run(w *durable.Writer, plan planner) error {
	dirs, errs := logdir.Resolve(w.FS, m.dir())
	roots := RootsOf(dirs, true)
	unlock, err := Lock(w, roots)
	if err = errors.Join(append(errs, err)...); err != nil {
		return err
	}
	defer unlock()
	if _, err := Resume(w, roots, m.away()); err != nil || w.Exists(m.undoFile()) {
		return err
	}
	changes := overlay.New(w.FS)
	if err = plan(m, changes); err == nil {
		_, err = Apply(w, []Job{{Root: roots[0], Changes: changes}}, Options{UndoFile: m.undoFile()})
	}
	return err
}

func (m machine) undo(w *durable.Writer) error {
	return Undo(w, m.undoFile(), UndoOptions{Dir: m.dir()})
}

func on(t testing.TB, d durable.Disk) *durable.Writer {
	return durable.NewWriter(t.Context(), logdir.Disk{}, d)
}

func quick(t testing.TB) *durable.Writer { return on(t, faultydisk.Quick(t)) }

// files leaves out the times of all but the logs, unless it is told to keep them.
func (m machine) files(t testing.TB, times bool) corpus.Tree {
	tree := corpus.Fingerprint(t, m.dir())
	for name, file := range tree {
		if !times && filepath.Ext(name) != ".log" {
			file.Modified = time.Time{}
			tree[name] = file
		}
	}
	return tree
}

func (m machine) assertFiles(t testing.TB, what string, want corpus.Tree, times bool) {
	t.Helper()
	if got := m.files(t, times); !maps.Equal(want, got) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
	check(t, filepath.WalkDir(m.away(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && logdir.IsOwnFile(entry.Name()) {
			t.Fatalf("%s: %s is left", what, path)
		}
		return err
	}))
}

func (m machine) read(t testing.TB, relative string) string {
	t.Helper()
	data, err := os.ReadFile(m.path(relative))
	check(t, err)
	return string(data)
}

// copy takes the marker beside the undo file along, whose name depends on the directory's path.
func (m machine) copy(t testing.TB) machine {
	copied := machine(corpus.CopyDir(t, string(m)))
	from, to := markerAway(m.dir(), copied.away()), markerAway(copied.dir(), copied.away())
	_, _ = os.Rename(from, to), os.Rename(durable.TempFor(from), durable.TempFor(to)) // if they are there
	return copied
}
