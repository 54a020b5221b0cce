//go:build linux

package cmd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/volume"
)

type trimSummary struct {
	Applied, Enough               bool
	Needs                         []string
	Bytes, FreeBytes, WantedBytes int64
	UndoFile                      string
}

func fullDirectory(t *testing.T) string {
	healthy := damage.Healthy(t, damage.Clean)
	for range 24 {
		damage.Add(t, healthy, damage.Orders, damage.Clean)
	}
	small := volume.Mount(t, t.TempDir(), "size=8m,nr_inodes=700")
	dir := filepath.Join(small, "kafka")
	corpus.CopyDirTo(t, healthy, dir)
	volume.Fill(t, small)
	return dir
}

func TestTrimLeadsOutOfAFullDisk(t *testing.T) {
	dir := fullDirectory(t)
	before := corpus.Fingerprint(t, dir)
	plan := kafsck(t, "trim", dir).want(t, exitDamage, "0 B free, and 0 inodes where a start needs about 16", "There is nothing to remove", "Next: kafsck trim --free 5MiB")
	if strings.Contains(plan.stdout, "--apply") {
		t.Errorf("it suggests deleting records unseen:\n%s", plan.stdout)
	}
	kafsck(t, "trim", "--apply", "--free", "2MiB", dir).want(t, exitDamage, "Nothing was changed", "has no undo", "--move-to")
	before.AssertSame(t, dir)

	plan = kafsck(t, "trim", "--free", " 25 %", dir).want(t, exitDamage, "orders-0", "0 to 399", "2024-01-01T00:06:39")
	run := kafsck(t, append(suggestedBy(t, plan), "--format=json")...).want(t, exitOK)
	const segment = 80 << 10
	if got := objects[trimSummary](t, run, "summary")[0]; !got.Applied || !got.Enough || got.WantedBytes != 2<<20 || got.FreeBytes != got.Bytes || got.Bytes-got.WantedBytes >= segment {
		t.Errorf("%+v", got)
	}
	kafsck(t, "verify", dir).want(t, exitOK)
	kafsck(t, "list", filepath.Join(dir, "orders-0")).want(t, exitOK, "log start 800")
	kafsck(t, "trim", "--apply", "--free", "2MiB", dir).want(t, exitOK, "There is nothing to remove")
}

func TestTrimDoesNotCountWhatRefillsRootsReserve(t *testing.T) {
	healthy := damage.Healthy(t, damage.Clean)
	for range 24 {
		damage.Add(t, healthy, damage.Orders, damage.Clean)
	}
	small := volume.MountExt4(t, t.TempDir())
	dir := filepath.Join(small, "kafka")
	corpus.CopyDirTo(t, healthy, dir)
	volume.Fill(t, small)
	trim := []string{"trim", "--apply", "--free", "600KiB", "--accept", "data-loss", dir}
	kafsck(t, trim...).want(t, exitDamage, "Only 0 B is free", "reserve", "again")
	kafsck(t, trim...) // the kernel keeps up to 2% more for itself
	kafsck(t, trim...).want(t, exitOK, "covers the 600 KiB")
}

func TestTrimMovesOffAFullDiskAndUndoBringsAllBack(t *testing.T) {
	dir, spare := fullDirectory(t), filepath.Join(t.TempDir(), "spare")
	before := corpus.Fingerprint(t, dir)
	run := kafsck(t, "trim", "--apply", "--free", "2MiB", "--move-to", spare, "--format=json", dir).want(t, exitOK)
	undoFile := objects[trimSummary](t, run, "summary")[0].UndoFile
	if filepath.Dir(undoFile) != spare {
		t.Errorf("the undo file is %q", undoFile)
	}
	kafsck(t, "verify", dir).want(t, exitOK)
	kafsck(t, "undo", undoFile).want(t, exitOK)
	before.AssertSame(t, dir)
}

func TestTrimRefusesWhatItCannotDo(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-killed")
	before := corpus.Fingerprint(t, dir)
	logs, _ := filepath.Glob(filepath.Join(dir, "busy-0", "*.log"))
	for want, args := range map[string][]string{
		"no partition of topic bussy": {"--topic", "bussy", dir},
		"a percentage above 0":        {"--free", "2,5%", dir},
		"more than 0":                 {"--free", "0", dir},
		"choose from data-loss":       {"--accept", "bit-flip", dir},
		"lies in the log directory":   {"--move-to", filepath.Join(dir, "old"), dir},
		"moving there frees nothing":  {"--move-to", filepath.Join(t.TempDir(), "spare"), dir},
		"cannot be made":              {"--move-to", filepath.Join(t.TempDir(), "unmounted", "spare"), dir},
		"--move-to is empty":          {"--move-to", "", dir},
		"it names no topic":           {"--topic", "", "--free", "100%", "--accept", "data-loss", dir},
		"not one by name":             {logs[0]},
	} {
		kafsck(t, append([]string{"trim", "--apply"}, args...)...).want(t, exitFailed, want)
	}
	lock, err := os.OpenFile(filepath.Join(dir, ".lock"), os.O_RDWR, 0)
	must(t, err)
	defer lock.Close()
	must(t, unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	kafsck(t, "trim", "--apply", dir).want(t, exitLocked)
	kafsck(t, "trim", dir).want(t, exitOK, "doomed-0", "the whole folder", "This is a plan")
	before.AssertSame(t, dir)
}

func TestListTotalsMatchDuAndTrim(t *testing.T) {
	type total struct {
		Topic                       string
		DiskBytes, ReclaimableBytes int64
	}
	dir := corpus.LogDir(t, "4.4-killed")
	du, err := exec.Command("du", "-s", "-B1", dir).Output()
	must(t, err)
	run := kafsck(t, "list", "--sort", "size", "--format=json", dir).want(t, exitOK)
	freed := objects[trimSummary](t, kafsck(t, "trim", "--format=json", dir), "summary")[0].Bytes
	if got := objects[total](t, run, "total")[0]; fmt.Sprint(got.DiskBytes) != strings.Fields(string(du))[0] || got.ReclaimableBytes != freed || freed == 0 {
		t.Errorf("list has %+v, du %s, and trim frees %d", got, du, freed)
	}
	for _, kind := range []string{"partition", "topicTotal"} {
		if all := objects[total](t, run, kind); len(all) < 10 || !slices.IsSortedFunc(all, func(a, b total) int { return int(b.DiskBytes - a.DiskBytes) }) {
			t.Errorf("not the largest first: %+v", all)
		}
	}
}

func TestAnEmptyCopyToRepairsNothingInPlace(t *testing.T) {
	dir := corpus.CopyDir(t, "../testdata/sample")
	before := corpus.Fingerprint(t, dir)
	kafsck(t, "repair", "--apply", "--accept", "data-loss", "--copy-to", "", dir).want(t, exitFailed, "--copy-to is empty")
	before.AssertSame(t, dir)
}

func TestTrimSaysThatOtherReplicasWillFollow(t *testing.T) {
	const warning = "other replicas delete the same offsets"
	dir := corpus.LogDir(t, "4.4-clean", "tiny-0", "__cluster_metadata-0")
	if sole := kafsck(t, "trim", "--free", "100%", dir).want(t, exitDamage, "tiny-0"); strings.Contains(sole.stdout, warning) {
		t.Errorf("the metadata shows one replica:\n%s", sole.stdout)
	}
	must(t, os.RemoveAll(filepath.Join(dir, "__cluster_metadata-0")))
	kafsck(t, "trim", "--free", "100%", "--topic", "tiny", dir).want(t, exitDamage, warning)
}

func TestAnUnfinishedCopyIsNeitherHealthyNorMended(t *testing.T) {
	begun, halfway := t.TempDir(), corpus.CopyDir(t, "../testdata/sample")
	for _, dir := range []string{begun, halfway} {
		must(t, os.Mkdir(filepath.Join(dir, ".kafsck-unfinished-copy"), 0o755))
		must(t, os.Mkdir(filepath.Join(dir, "later-0"), 0o755))
		before := corpus.Fingerprint(t, dir)
		kafsck(t, "verify", "--allow-empty", dir).want(t, exitDamage, "a copy that was not finished")
		for _, command := range []string{"repair --apply --accept=data-loss", "trim --apply", "rebuild"} {
			kafsck(t, append(strings.Fields(command), dir)...).want(t, exitFailed, "is an unfinished copy")
		}
		before.AssertSame(t, dir)
	}
}

func TestTrimSaysWhatIsStillShort(t *testing.T) {
	dir := fullDirectory(t)
	kafsck(t, "trim", "--free", "10", filepath.Join(dir, "orders-0")).want(t, exitDamage, "enough bytes, but too few inodes", "give the whole log directory")
	kafsck(t, "trim", "--apply", "--free", "10", "--accept", "data-loss", dir).
		want(t, exitOK, "covers the 10 B asked for, but not what the broker needs to start", "Next: kafsck trim --free 5MiB")
}

func TestTrimSaysWhereMoreSpaceIs(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "tiny-0", "epochs-0", "txn-0")
	must(t, os.Rename(filepath.Join(dir, "txn-0"), filepath.Join(dir, "txn-0.dfea3cbb989d4f5aa8fdd181e72b1119-stray")))
	kafsck(t, "trim", "--free", "100%", dir).want(t, exitDamage, "Next: name the topics", "-stray: no broker serves")
	kafsck(t, "trim", "--free", "100%", "--topic", "tiny", dir).want(t, exitDamage, "more topics")
}
