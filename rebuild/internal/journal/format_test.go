//go:build linux

package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/corpus"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current undo format, if it does not exist")

const fixtures = "../../../testdata/undo"

func hashesIn(t testing.TB, dir string) map[string]string {
	hashes := map[string]string{}
	for name, file := range corpus.Fingerprint(t, dir) {
		if filepath.Ext(name) != ".undo" {
			hashes[name] = file.SHA256
		}
	}
	return hashes
}

func assertHashes(t testing.TB, wanted, dir string) {
	t.Helper()
	if diff := cmp.Diff(hashesIn(t, wanted), hashesIn(t, dir)); diff != "" {
		t.Errorf("not as in %s (-want +got):\n%s", wanted, diff)
	}
}

// writeCurrentFixture uses every kind of entry and extent.
func writeCurrentFixture(t *testing.T, fixture string) {
	m := newMachine(t, "/tmp/kafka") // the file records the path
	defer os.RemoveAll(string(m))
	holed, disk := numbered("orders-0", 10, ".log"), &badsectors.FS{}
	data := []byte(m.read(t, holed))
	copy(data[512:], bytes.Repeat([]byte{0xff}, 512))
	check(t, os.WriteFile(m.path(holed), data, 0o644), disk.Spoil(m.path(holed), 512, 512), os.Truncate(m.path(numbered("orders-0", 20, ".index")), 12<<10),
		unix.Setxattr(m.path(holed), "user.origin", []byte("fixture"), 0), os.MkdirAll(fixture, 0o755))
	corpus.CopyDirTo(t, m.dir(), filepath.Join(fixture, "before"))
	check(t, m.run(durable.NewWriter(t.Context(), disk, faultydisk.Quick(t)), everything))
	corpus.CopyDirTo(t, m.dir(), filepath.Join(fixture, "after"))
	corpus.CopyDirTo(t, m.away(), filepath.Join(fixture, "away"))
}

// Each fixture is a directory before a change, and after it. The undo file is in the latter, or beside what was moved.
func TestEveryUndoFormatStillOpens(t *testing.T) {
	current := filepath.Join(fixtures, "v"+strings.TrimSpace(strings.TrimPrefix(firstLine, magic)))
	if *writeFixture && !quick(t).Exists(current) {
		writeCurrentFixture(t, current)
	}
	versions, _ := filepath.Glob(filepath.Join(fixtures, "v*"))
	if !slices.Contains(versions, current) {
		t.Fatalf("%s is missing: run this test with -write-fixture", current)
	}
	for _, version := range versions {
		copied := corpus.CopyDir(t, version)
		undoFiles, _ := filepath.Glob(filepath.Join(copied, "a*", "the.undo"))
		check(t, Undo(quick(t), undoFiles[0], UndoOptions{Dir: filepath.Join(copied, "after")}))
		assertHashes(t, filepath.Join(version, "before"), filepath.Join(copied, "after"))
	}
}

func TestARepairThatVersion1LeftUnfinishedIsFinished(t *testing.T) {
	v1 := filepath.Join(fixtures, "v1")
	dir := corpus.CopyDir(t, filepath.Join(v1, "before"))
	undoFile, err := os.ReadFile(filepath.Join(v1, "after", "the.undo"))
	check(t, err, os.WriteFile(filepath.Join(dir, "the.undo"), undoFile, 0o600),
		os.WriteFile(markerIn(dir), []byte(`{"undoFile":"the.undo","directory":0,"stage":1,"undoing":false}`), 0o644))
	resumed, err := Resume(quick(t), []Root{{dir, &logdir.Dir{}}})
	if check(t, err); resumed.UndoFile == "" {
		t.Errorf("%+v", resumed)
	}
	assertHashes(t, filepath.Join(v1, "after"), dir)
}

func splitUndoFile(t testing.TB, path string) (manifest, data []byte) {
	file, err := os.ReadFile(path)
	check(t, err)
	rest := file[len(firstLine)+8 : len(file)-sha256.Size]
	length := binary.BigEndian.Uint64(file[len(firstLine):])
	return rest[:length], rest[length:]
}

func decodeSealed(manifest, data []byte) (*journal, error) {
	body := slices.Concat(binary.BigEndian.AppendUint64([]byte(firstLine), uint64(len(manifest))), manifest, data)
	sum := sha256.Sum256(body)
	return decodeJournal(bytes.NewReader(append(body, sum[:]...)), int64(len(body)+len(sum)))
}

func TestAManifestStaysWithinItsDirectory(t *testing.T) {
	manifest, data := splitUndoFile(t, filepath.Join(fixtures, "v2", "away", "the.undo"))
	for _, c := range []struct{ from, to, want string }{
		{`"from":"orders-1"`, `"from":"../orders-1"`, "outside"},
		{`"to":"orders-1"`, `"to":"bin"`, "no partition's folder"},
		{`"path":"__cluster_metadata-0"`, `"path":"a/b-0"`, "outside"},
		{`"movedTo":"`, `"movedTo":"../`, "outside"},
		{`"user.origin"`, `"security.capability"`, "no repair does"},
		{`".kafsck-plan"`, `".lock"`, "no repair changes"},
		{`"folder":true`, `"truncated":true`, "impossible"},
	} {
		_, err := decodeSealed(bytes.Replace(manifest, []byte(c.from), []byte(c.to), 1), data)
		wantError(t, err, c.want)
	}
}

func FuzzUndoFile(f *testing.F) {
	older, _ := splitUndoFile(f, filepath.Join(fixtures, "v1", "after", "the.undo"))
	manifest, data := splitUndoFile(f, filepath.Join(fixtures, "v2", "away", "the.undo"))
	f.Add(older, 0)
	f.Add(manifest, 0)
	f.Fuzz(func(t *testing.T, manifest []byte, cut int) {
		_, _ = decodeJournal(bytes.NewReader(manifest), int64(len(manifest)))
		j, err := decodeSealed(manifest, data[min(max(cut, 0), len(data)):])
		if err != nil {
			return
		}
		for i, record := range j.Directories {
			record.spaceNeeded(true)
			r := newReplay(quick(t), j, t.TempDir(), progress{Directory: i})
			for _, e := range record.entries() {
				if !filepath.IsLocal(string(e.Path)) {
					t.Fatalf("%q was accepted", e.Path)
				}
				if v := e.Before; v != nil && v.Size < 1<<20 && v.bytesFrom(fromKept)+v.bytesFrom(fromMoved) == 0 {
					if n, err := io.Copy(io.Discard, r.bytesOf(e, v)); n != v.Size || err != nil {
						t.Fatalf("%s gives %d bytes of %d: %v", e.Path, n, v.Size, err)
					}
				}
			}
		}
	})
}
