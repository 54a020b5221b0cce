//go:build linux

package rebuild

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

type fullDisk struct {
	logdir.Disk
	free int64
}

func (d fullDisk) Free(string) (int64, bool) { return d.free, true }

func TestAFullDiskIsRefusedBeforeTheFirstChange(t *testing.T) {
	dir := wreck(t)
	before := corpus.Fingerprint(t, dir)
	repair := func(free int64) error {
		dirs, _ := logdir.Resolve(fullDisk{free: free}, dir)
		_, err := Repair(t.Context(), dirs, RepairOptions{Apply: true, Accept: everyRisk})
		return err
	}
	match := regexp.MustCompile(`needs ([0-9]+) bytes`).FindStringSubmatch(repair(4096).Error())
	if match == nil {
		t.Fatal("it does not say how much it needs")
	}
	needed, _ := strconv.ParseInt(match[1], 10, 64)
	if repair(needed-100) == nil {
		t.Error("it went ahead with less than it needs")
	}
	before.AssertSame(t, dir)
	check(t, repair(needed+100))
}

func TestTheUndoFileIsPrivateAndNeverOverwritten(t *testing.T) {
	dir := wreck(t)
	check(t, os.WriteFile(undoFileIn(dir), []byte("precious"), 0o644))
	before := corpus.Fingerprint(t, dir)
	if _, err := repairOn(t, faultydisk.Quick(t), dir); err == nil || !strings.Contains(err.Error(), "never overwritten") {
		t.Errorf("got %v", err)
	}
	before.AssertSame(t, dir)

	var names []string
	for _, accept := range [][]Risk{nil, everyRisk} {
		result, err := Repair(t.Context(), resolve(t, dir), RepairOptions{Apply: true, Accept: accept, disk: faultydisk.Quick(t)})
		check(t, err)
		if info, err := os.Stat(result.UndoFile); err != nil || info.Mode() != 0o600 || filepath.Dir(result.UndoFile) != dir || slices.Contains(names, result.UndoFile) {
			t.Fatalf("%s: %v, %v", result.UndoFile, info, err)
		}
		names = append(names, result.UndoFile)
	}
	for _, name := range slices.Backward(names) {
		_, err := Undo(t.Context(), logdir.Disk{}, name, UndoOptions{disk: faultydisk.Quick(t)})
		check(t, err, os.Remove(name))
	}
	before.AssertSame(t, dir)
}

func TestARecordLockStopsEveryWriter(t *testing.T) {
	dir, _ := repairedWreck(t)
	file, err := os.Create(filepath.Join(dir, logdir.LockFile))
	check(t, err)
	defer file.Close()
	before := corpus.Fingerprint(t, dir)
	check(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))

	segment := filepath.Join(dir, "orders-0", numbered(420, ".log"))
	_, rebuilt := Indexes(t.Context(), resolve(t, segment), IndexOptions{All: true})
	_, repaired := repairOn(t, durable.RealDisk{}, dir)
	for i, err := range []error{rebuilt, repaired, undoOn(t, durable.RealDisk{}, dir)} {
		if !errors.Is(err, ErrLocked) {
			t.Errorf("writer %d: %v", i, err)
		}
	}
	_, planned := Repair(t.Context(), resolve(t, dir), RepairOptions{})
	check(t, planned)
	before.AssertSame(t, dir)
}

// A user who cannot give the lock file away must still leave it to the broker.
func TestANewLockFileIsAsWritableAsItsFolder(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o777))
	unlock, err := durable.NewWriter(t.Context(), logdir.Disk{}, nil).Lock(dir, false)
	check(t, err)
	defer unlock()
	info, err := os.Stat(filepath.Join(dir, logdir.LockFile))
	check(t, err)
	if info.Mode().Perm() != 0o666 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestALogThatIsOpenForWritingStopsEveryWriterOutsideALogDirectory(t *testing.T) {
	folder := corpus.CopyDir(t, "../testdata/sample/orders-0")
	check(t, os.Remove(filepath.Join(folder, numbered(0, ".index"))))
	_, err := repairOn(t, faultydisk.Quick(t), folder)
	check(t, err)
	before := corpus.Fingerprint(t, folder)
	file, err := os.OpenFile(filepath.Join(folder, numbered(1250, ".log")), os.O_RDWR, 0)
	check(t, err)

	_, rebuilt := Indexes(t.Context(), resolve(t, folder), IndexOptions{})
	_, repaired := Repair(t.Context(), resolve(t, filepath.Dir(folder)), RepairOptions{Apply: true})
	for i, err := range []error{rebuilt, repaired, undoOn(t, durable.RealDisk{}, folder)} {
		if !errors.Is(err, ErrLocked) {
			t.Errorf("writer %d: %v", i, err)
		}
	}
	before.AssertSame(t, folder)
	check(t, file.Close(), undoOn(t, faultydisk.Quick(t), folder))
}

func TestRootLeavesEveryFileToItsOwner(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can give files away")
	}
	const user, group = 4321, 8765
	dir := wreck(t)
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, user, group))
	}))
	check(t, os.Remove(filepath.Join(dir, "orders-0", numbered(1250, ".index"))), os.Chmod(filepath.Join(dir, "orders-0", numbered(1250, ".log")), 0o660))
	before := filesIn(t, dir, true)
	assertOwned := func() {
		t.Helper()
		for name, file := range filesIn(t, dir, true) {
			if file.UID != user || file.GID != group {
				t.Errorf("%s belongs to %d:%d", name, file.UID, file.GID)
			}
		}
	}
	// The lock file exists while the plan is shown.
	result, err := Repair(t.Context(), resolve(t, dir), RepairOptions{Apply: true, Accept: everyRisk, Backup: undoFileIn(dir), OnPlan: func(*Plan) { assertOwned() }})
	if check(t, err); result.OwnersLost > 0 || result.Left.Count(verify.Error) > 0 {
		t.Errorf("%+v", result.Result)
	}
	assertOwned()
	if mode := filesIn(t, dir, true)[filepath.Join("orders-0", numbered(1250, ".index"))].Mode; mode != 0o660 {
		t.Errorf("a new index has mode %v, not that of its log", mode)
	}
	check(t, undoOn(t, durable.RealDisk{}, dir))
	assertFiles(t, "undone", before, dir, true)
}

func TestATornTailIsCutInPlaceUnlessABackupLinksTheLog(t *testing.T) {
	dir, backup := tornTails(t), filepath.Join(t.TempDir(), "backup")
	linked, single := filepath.Join(dir, "payments-0", numbered(0, ".log")), filepath.Join(dir, "__transaction_state-0", numbered(0, ".log"))
	before, torn := filesIn(t, dir, true), read(t, linked)
	old, err := os.Stat(single)
	check(t, err, os.Link(linked, backup))
	_, err = repairOn(t, faultydisk.Quick(t), dir)
	now, err2 := os.Stat(single)
	if check(t, err, err2); !os.SameFile(old, now) || now.Size() != old.Size()-40 || !now.ModTime().Equal(old.ModTime()) {
		t.Errorf("the log was %+v, and is %+v", old, now)
	}
	if !bytes.Equal(read(t, backup), torn) || !bytes.Equal(read(t, linked), torn[:len(torn)-40]) {
		t.Error("the backup has changed, or its log has not")
	}
	check(t, undoOn(t, faultydisk.Quick(t), dir))
	assertFiles(t, "undone", before, dir, true)
}

// Once to find the damage, and once to index and verify what is left.
func TestATornLogIsReadOnlyTwice(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "large-0")
	path, log := filepath.Join(folder, numbered(0, ".log")), []byte{}
	for offset := range int64(1000) {
		log = append(log, forge.Batch{Offset: offset, Timestamp: offset, Records: []forge.Record{{Value: make([]byte, 8000)}}}.Bytes()...)
	}
	check(t, os.Mkdir(folder, 0o755), os.WriteFile(path, log, 0o644))
	_, err := Indexes(t.Context(), resolve(t, folder), IndexOptions{disk: faultydisk.Quick(t)})
	check(t, err, os.Truncate(path, int64(len(log)-100)))

	disk := &failingDisk{}
	dirs, errs := logdir.Resolve(disk, folder)
	_, err = Repair(t.Context(), dirs, RepairOptions{Apply: true, Accept: everyRisk, disk: faultydisk.Quick(t)})
	check(t, append(errs, err)...)
	if whole := len(log) / 1000 * 999; !bytes.HasPrefix(read(t, path), log[:whole]) || len(errorCodes(t, folder)) > 0 {
		t.Error("the log is not mended")
	}
	if times := float64(disk.read[path]) / float64(len(log)); times > 2.5 {
		t.Errorf("the log was read %.1f times", times)
	}
}

// readableBy is an access ACL, as Linux stores it, that lets one more user read.
func readableBy(user uint32) []byte {
	const owner, namedUser, group, mask, others, noID = 1, 2, 4, 16, 32, 1<<32 - 1
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{owner, 6, noID}, {namedUser, 4, user}, {group, 4, noID}, {mask, 4, noID}, {others, 0, noID}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16), entry[2])
	}
	return acl
}

func TestEveryWriterKeepsExtendedAttributes(t *testing.T) {
	dir, copied := corpus.CopyDir(t, "../testdata/sample"), filepath.Join(t.TempDir(), "new")
	want := map[string][]byte{"user.label": []byte("kept"), "system.posix_acl_access": readableBy(4321)}
	names := []string{"orders-0/" + numbered(420, ".log"), "orders-0/" + numbered(420, ".index"), "orders-1/" + numbered(410, ".index")}
	for _, name := range names {
		for xattr, value := range want {
			if err := unix.Setxattr(filepath.Join(dir, name), xattr, value, 0); err != nil {
				t.Skip(err)
			}
		}
	}
	assertKept := func(what, dir string, err error) {
		check(t, err)
		for _, name := range names {
			for xattr, value := range want {
				got := make([]byte, len(value))
				if _, err := unix.Getxattr(filepath.Join(dir, name), xattr, got); err != nil || !bytes.Equal(got, value) {
					t.Errorf("after %s, %s of %s is %q: %v", what, xattr, name, got, err)
				}
			}
		}
	}
	_, err := copyOn(t, logdir.Disk{}, faultydisk.Quick(t), dir, copied, DataLoss)
	assertKept("a copy", copied, err)
	_, err = repairOn(t, faultydisk.Quick(t), dir)
	assertKept("a repair", dir, err)
	assertKept("an undo", dir, undoOn(t, faultydisk.Quick(t), dir))
	_, err = Indexes(t.Context(), resolve(t, dir), IndexOptions{disk: faultydisk.Quick(t)})
	assertKept("a rebuild", dir, err)
}

func TestACancelledCallChangesNothing(t *testing.T) {
	repaired, _ := repairedWreck(t)
	dir, copied := wreck(t), filepath.Join(t.TempDir(), "new")
	before := []corpus.Tree{corpus.Fingerprint(t, dir), corpus.Fingerprint(t, repaired)}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var errs [5]error
	_, errs[0] = Repair(ctx, resolve(t, dir), RepairOptions{Apply: true, Accept: everyRisk})
	_, errs[1] = Indexes(ctx, resolve(t, dir), IndexOptions{All: true})
	_, errs[2] = Trim(ctx, resolve(t, dir), deleting(everything))
	_, errs[3] = RepairCopy(ctx, resolve(t, dir)[0], copied, RepairOptions{}, nil)
	_, errs[4] = Undo(ctx, logdir.Disk{}, undoFileIn(repaired), UndoOptions{})
	for i, err := range errs {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	before[0].AssertSame(t, dir)
	before[1].AssertSame(t, repaired)
}

func TestIndexesThatAPlanCannotHoldAreBuiltAgain(t *testing.T) {
	full := &indexStore{held: 1 << 30}
	var offered []verify.Index
	verify.Run(resolve(t, "../testdata/sample"), verify.Options{OnIndex: func(built verify.Index) { offered = append(offered, built) }})
	if len(offered) < 20 {
		t.Fatalf("only %d indexes", len(offered))
	}
	for _, built := range offered {
		view := func() *broker.Partition {
			return broker.Open([]*logdir.Dir{built.Partition.Dir}, broker.Options{})[0].Partition(built.Partition)
		}
		if got, err := io.ReadAll(full.hold(built, view).Over(nil)); err != nil || !bytes.Equal(got, built.Content) {
			t.Errorf("%s: %x, want %x: %v", built.Partition.File(built.Name), got, built.Content, err)
		}
	}
}
