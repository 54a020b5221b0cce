//go:build linux

package rebuild

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/corpus"
)

// failingDisk has bad sectors and files that do not open, and counts the bytes read of each file.
type failingDisk struct {
	badsectors.FS
	dead string

	mu   sync.Mutex
	read map[string]int64
}

type countedFile struct {
	logdir.File
	count func(int)
}

func (f countedFile) ReadAt(into []byte, at int64) (int, error) {
	n, err := f.File.ReadAt(into, at)
	f.count(n)
	return n, err
}

func (d *failingDisk) Open(path string) (logdir.File, error) {
	if path == d.dead {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.EIO}
	}
	file, err := d.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return countedFile{file, func(n int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.read == nil {
			d.read = map[string]int64{}
		}
		d.read[path] += int64(n)
	}}, nil
}

// dyingDir is the last segment of one partition of the sample, with 4 KiB that cannot be read.
func dyingDir(t testing.TB) (dir string, disk *failingDisk) {
	dir, disk = corpus.CopyDir(t, "../testdata/sample"), &failingDisk{}
	for _, pattern := range []string{"orders-0/00000000000000000*", "orders-0/*.snapshot", "orders-1", "payments-0", "__transaction_state-0", "cleaner-*"} {
		removeAll(t, dir, pattern)
	}
	check(t, disk.Spoil(filepath.Join(dir, "orders-0", numbered(1250, ".log")), 8192, 4096))
	return dir, disk
}

func copyOn(t testing.TB, fsys logdir.FS, d durable.Disk, from, to string, accept ...Risk) (copied Copied, err error) {
	dirs, errs := logdir.Resolve(fsys, from)
	check(t, errs...)
	_, err = RepairCopy(t.Context(), dirs[0], to, RepairOptions{Accept: accept, disk: d}, func(c Copied) { copied = c })
	return copied, err
}

func refuses(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func TestAHealthyCopyIsExact(t *testing.T) {
	from, to := corpus.CopyDir(t, "../testdata/sample"), filepath.Join(t.TempDir(), "new")
	check(t, os.RemoveAll(filepath.Join(from, "orders-0")), os.RemoveAll(filepath.Join(from, "orders-1"))) // they are damaged
	sparse := filepath.Join(from, "payments-0", "preallocated")
	check(t, os.WriteFile(sparse, []byte("x"), 0o640), os.Truncate(sparse, 10<<20), os.Chmod(filepath.Join(from, "payments-0"), 0o750|fs.ModeSetgid))
	if os.Getuid() == 0 {
		check(t, filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chown(path, 4321, 8765)) }))
	}
	before, disk := corpus.Fingerprint(t, from), &failingDisk{}
	for _, wantKept := range []bool{false, true} {
		copied, err := copyOn(t, disk, nil, from, to)
		if check(t, err); (copied.Files == 0) != wantKept || (copied.KeptFiles > 0) != wantKept {
			t.Errorf("%+v", copied)
		}
		before.AssertSame(t, to)
	}
	before.AssertSame(t, from)
	for name, file := range before {
		source, err := os.Stat(filepath.Join(from, name))
		target, err2 := os.Stat(filepath.Join(to, name))
		if check(t, err, err2); name != "." && !source.ModTime().Equal(target.ModTime()) || target.Sys().(*syscall.Stat_t).Blocks > 1000 {
			t.Errorf("%s has another time, or has lost its hole", name)
		}
		if read := disk.read[filepath.Join(from, name)]; read > file.Size {
			t.Errorf("%d bytes were read of %s, which has %d", read, name, file.Size)
		}
	}
}

func TestACopyIsRefusedWhereItCouldDoHarm(t *testing.T) {
	from, stale, other := corpus.CopyDir(t, "../testdata/sample"), t.TempDir(), corpus.CopyDir(t, "../testdata/sample")
	try := func(to string) error {
		_, err := copyOn(t, logdir.Disk{}, faultydisk.Quick(t), from, to)
		return err
	}
	check(t, try(stale), appendTo(filepath.Join(from, "orders-0", numbered(1250, ".log")), []byte{1}))
	before := []corpus.Tree{corpus.Fingerprint(t, from), corpus.Fingerprint(t, stale), corpus.Fingerprint(t, other)}
	refuses(t, try(stale), "no copy of")
	refuses(t, try(other), "no copy of")
	refuses(t, try(filepath.Join(other, "new")), "lies in a log directory")
	refuses(t, try(filepath.Join(from, "orders-0", "new")), "within")
	refuses(t, try(filepath.Dir(from)), "within")
	for i, dir := range []string{from, stale, other} {
		before[i].AssertSame(t, dir)
	}

	lock, err := os.Create(filepath.Join(from, logdir.LockFile))
	check(t, err, unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	defer lock.Close()
	if err := try(t.TempDir()); !errors.Is(err, ErrLocked) {
		t.Errorf("under a broker: %v", err)
	}
}

func TestACopySurvivesAFaultAtEveryOperation(t *testing.T) {
	t.Parallel()
	from, disk := dyingDir(t)
	before := corpus.Fingerprint(t, from)
	t.Cleanup(func() { before.AssertSame(t, from) })
	copyTo := func(t testing.TB, d durable.Disk, parent string) error {
		copied, err := copyOn(t, disk, d, from, filepath.Join(parent, "new"), DataLoss)
		if err == nil && len(copied.Unreadable) != 1 {
			t.Fatalf("the bad sectors are forgotten: %+v", copied)
		}
		return err
	}
	done := t.TempDir()
	check(t, copyTo(t, faultydisk.Quick(t), done))
	whole := filesIn(t, filepath.Join(done, "new"), false)

	faultydisk.AtEveryOperation(t, t.TempDir(), copyTo, func(t testing.TB, what, parent string) {
		to := filepath.Join(parent, "new")
		entries, _ := os.ReadDir(to)
		if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == logdir.UnfinishedCopy }) {
			assertFiles(t, what+": a broker could start", whole, to, false)
		}
		if err := copyTo(t, faultydisk.Quick(t), parent); err != nil {
			t.Fatalf("%s, then run again: %v", what, err)
		}
		assertFiles(t, what+", then run again", whole, to, false)
	})
}

func TestABadLinkDoesNotStopACopy(t *testing.T) {
	from, to := corpus.CopyDir(t, "../testdata/sample"), filepath.Join(t.TempDir(), "new")
	check(t, os.Symlink("unmounted", filepath.Join(from, "gone-0")), os.Symlink("loop", filepath.Join(from, "loop")), os.Symlink("..", filepath.Join(from, "payments-0", "up")))
	_, err := copyOn(t, logdir.Disk{}, faultydisk.Quick(t), from, to)
	refuses(t, err, "all is copied but 2 paths")
	copied, err := copyOn(t, logdir.Disk{}, faultydisk.Quick(t), from, to, DataLoss)
	if check(t, err); copied.Files != 0 || copied.KeptFiles == 0 || len(copied.Skipped) != 2 || !strings.Contains(copied.Skipped[0], "gone-0: is a link") {
		t.Errorf("%+v", copied)
	}
}
