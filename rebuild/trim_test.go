//go:build linux

package rebuild

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/tiered"
	"kafsck/verify"
)

// smallDisk is a file system that is full when the test begins, and holds only the log directory.
type smallDisk struct {
	logdir.Disk
	dir      string
	capacity int64
}

func (d smallDisk) Free(string) (int64, bool) {
	used, _ := logdir.DiskBytes(d.Disk, d.dir)
	return max(d.capacity-used, 0), true
}

// Stat puts all that lies outside the log directory on another disk.
func (d smallDisk) Stat(path string) (fs.FileInfo, error) {
	info, err := d.Disk.Stat(path)
	if err == nil && !strings.HasPrefix(path, d.dir) {
		info.Sys().(*syscall.Stat_t).Dev++
	}
	return info, err
}

func filledBy(t testing.TB, dir string) smallDisk {
	used, err := logdir.DiskBytes(logdir.Disk{}, dir)
	check(t, err)
	return smallDisk{dir: dir, capacity: used}
}

func (d smallDisk) tryTrim(t testing.TB, options TrimOptions) (*Trimmed, error) {
	dirs, errs := logdir.Resolve(d, d.dir)
	check(t, errs...)
	if options.disk == nil {
		options.disk = faultydisk.Quick(t)
	}
	return Trim(t.Context(), dirs, options)
}

func (d smallDisk) trim(t testing.TB, options TrimOptions) *DiskTrim {
	t.Helper()
	result, err := d.tryTrim(t, options)
	if check(t, err); len(result.Failures) > 0 {
		t.Fatal(result.Failures)
	}
	return result.Disks[0]
}

func deleting(goal TrimGoal) TrimOptions {
	return TrimOptions{Apply: true, Accept: []Risk{DataLoss}, Goal: goal}
}

var everything = TrimGoal{Bytes: 1 << 40}

func alarmCodes(t testing.TB, dir string) (codes []verify.Code) {
	for _, f := range verify.Run(resolve(t, dir), verify.Options{}).Findings {
		if f.Severity != verify.Note {
			codes = append(codes, f.Code)
		}
	}
	slices.Sort(codes)
	return codes
}

func logsIn(t testing.TB, folder string) (bases []int64) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.log"))
	check(t, err)
	for _, path := range paths {
		name, _ := logdir.ParseName(filepath.Base(path))
		bases = append(bases, name.Offset)
	}
	return bases
}

func wantEqual(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func keptBecause(d *DiskTrim, folder string) string {
	for _, kept := range d.Kept {
		if strings.HasPrefix(kept.Partition.Name, folder) {
			return kept.Reason
		}
	}
	return ""
}

func TestTrimWithoutConsentRemovesOnlyWhatAStartWould(t *testing.T) {
	disk := filledBy(t, corpus.LogDir(t, "4.4-killed"))
	want := corpus.Fingerprint(t, disk.dir)
	disk.trim(t, TrimOptions{})
	disk.trim(t, TrimOptions{Apply: true, Goal: everything})
	want.AssertSame(t, disk.dir)

	before := len(want)
	maps.DeleteFunc(want, func(name string, _ corpus.File) bool {
		return strings.HasSuffix(name, ".deleted") || strings.Contains(name, "-delete")
	})
	plan := disk.trim(t, TrimOptions{Apply: true})
	want.AssertSame(t, disk.dir)
	free, _ := disk.Free(disk.dir)
	if planned, inodes := plan.Freed(); planned != free || inodes != int64(before-len(want)) || inodes == 0 {
		t.Errorf("it planned %d bytes and %d inodes, and freed %d and %d", planned, inodes, free, before-len(want))
	}
}

func TestTrimLosesNoRecordAndRaisesNoAlarmWhateverTheDamage(t *testing.T) {
	markDeleted := func(name string) damage.Kind {
		return damage.Kind{Name: name + " exists only as .deleted", Topic: damage.Orders, Outcomes: [3]string{"any"}, Apply: func(p *damage.Partition) {
			check(t, os.Rename(filepath.Join(p.Path, name), filepath.Join(p.Path, name+".deleted")))
		}}
	}
	kinds := slices.DeleteFunc(slices.Clone(damage.Kinds), func(k damage.Kind) bool {
		return !slices.ContainsFunc([]string{".swap", ".cleaned", ".deleted"}, func(suffix string) bool { return strings.HasPrefix(k.Name, suffix) })
	})
	for _, kind := range append(kinds, markDeleted(numbered(400, ".log")), markDeleted(numbered(1200, ".log"))) {
		p := kind.Make(t, kind.Stops()[0])
		suffixes := []string{".log", ".log.swap", ".log.cleaned", ".log.deleted"}
		intact, alarms := len(p.Intact(suffixes...)), alarmCodes(t, p.Dir)
		plan := filledBy(t, p.Dir).trim(t, TrimOptions{Apply: true})
		wantEqual(t, kind.Name+": batches", len(p.Intact(suffixes...)), intact)
		wantEqual(t, kind.Name+": alarms", alarmCodes(t, p.Dir), alarms)
		wantEqual(t, kind.Name+": removed", len(plan.Leftovers) > 0, kind.Name == ".deleted" || kind.Name == ".cleaned")
	}
}

func TestTrimKeepsADeleteFolderThatIsTheOnlyCopy(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Orders, damage.Clean)
	marked := p.Path + ".dfea3cbb989d4f5aa8fdd181e72b1119-delete"
	check(t, os.Rename(p.Path, marked))
	if plan := filledBy(t, p.Dir).trim(t, TrimOptions{Apply: true}); !strings.Contains(keptBecause(plan, p.Name), "no other folder") || logsIn(t, marked) == nil {
		t.Fatalf("the only copy went, or stayed without a reason: %+v", plan)
	}
	corpus.CopyDirTo(t, marked, p.Path)
	filledBy(t, p.Dir).trim(t, TrimOptions{Apply: true})
	wantEqual(t, "the spare copy's logs", logsIn(t, marked), []int64{})
}

func TestTrimTakesTheLeastNeededSegmentsFirstAndNoMore(t *testing.T) {
	dir := damage.Healthy(t, damage.Clean)
	unread, read, half := damage.Add(t, dir, damage.Orders, damage.Clean), damage.Add(t, dir, damage.Orders, damage.Clean), damage.Add(t, dir, damage.Orders, damage.Clean)
	deleted := damage.Add(t, dir, damage.Trimmed, damage.Clean)
	check(t, os.WriteFile(filepath.Join(dir, logdir.LogStartFile), []byte("0\n1\ntrimmed 0 800\n"), 0o644))
	commits := func() []GroupCommit {
		return []GroupCommit{{Group: "quick", Topic: "orders", Partition: 1, Offset: 1500}, {Group: "quick", Topic: "orders", Partition: 2, Offset: 1500}, {Group: "slow", Topic: "orders", Partition: 2, Offset: 799}}
	}
	disk := filledBy(t, dir)
	disk.trim(t, TrimOptions{Apply: true})
	var order []string
	for range 7 {
		free, _ := disk.Free(disk.dir)
		for _, s := range disk.trim(t, deleting(TrimGoal{Bytes: free + 1, Commits: commits})).Segments {
			order = append(order, fmt.Sprint(s.Partition.Name, " x", s.Count, " to ", s.LogStartOffset, " ", s.Need, " ", s.UnreadBy))
		}
	}
	wantEqual(t, "the order", order, []string{
		deleted.Name + " x1 to 800 expired []",
		read.Name + " x1 to 400 consumed []", half.Name + " x1 to 400 consumed []", read.Name + " x1 to 800 consumed []", read.Name + " x1 to 1200 consumed []",
		unread.Name + " x1 to 400 unread []", unread.Name + " x1 to 800 unread []",
	})
	last := disk.trim(t, deleting(TrimGoal{Bytes: 1 << 40, Commits: commits, Topics: []string{"orders"}})).Segments[1]
	wantEqual(t, "the last plan", []any{last.UnreadBy, last.FirstOffset, last.LastOffset, last.FirstTimestamp, last.LastTimestamp},
		[]any{[]string{"slow"}, int64(400), int64(1199), damage.TimeOf(409), damage.TimeOf(1199)})
	wantEqual(t, "a topic that was not named", logsIn(t, deleted.Path), []int64{800, 1200})
	wantEqual(t, "alarms", alarmCodes(t, dir), []verify.Code{})
}

func TestTrimSparesCompactedAndInternalTopicsAndActiveSegments(t *testing.T) {
	disk := filledBy(t, corpus.LogDir(t, "4.4-clean"))
	before := map[string][]int64{}
	for _, p := range resolve(t, disk.dir)[0].Partitions {
		before[p.Name] = logsIn(t, p.Path)
	}
	disk.trim(t, deleting(everything))
	for name, want := range before {
		if !strings.HasPrefix(name, "__") && !strings.Contains(name, "compacted") {
			want = want[len(want)-1:]
		}
		wantEqual(t, name, logsIn(t, filepath.Join(disk.dir, name)), want)
	}
	wantEqual(t, "alarms", alarmCodes(t, disk.dir), []verify.Code{})
}

func TestTrimStopsAtAnOpenTransaction(t *testing.T) {
	for _, snapshots := range []bool{true, false} {
		p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Payments, damage.Clean)
		bases := logsIn(t, p.Path)
		active := bases[len(bases)-1]
		// A producer that never ends its transaction writes the last batch of the second segment.
		at := slices.IndexFunc(p.Batches, func(b damage.Batch) bool { return b.BaseOffset >= bases[2] }) - 2
		b, path := p.Batches[at], filepath.Join(p.Path, p.Batches[at].File)
		log := read(t, path)
		binary.BigEndian.PutUint64(b.In(log)[43:], 4711)
		binary.BigEndian.PutUint32(b.In(log)[17:], crc32.Checksum(b.In(log)[21:], crc32.MakeTable(crc32.Castagnoli)))
		check(t, os.WriteFile(path, log, 0o644), os.Remove(filepath.Join(p.Path, numbered(active, ".snapshot"))))
		if !snapshots {
			check(t, os.Remove(filepath.Join(p.Path, numbered(bases[1], ".snapshot"))))
		}
		plan := filledBy(t, p.Dir).trim(t, deleting(everything))
		wantEqual(t, "segments", logsIn(t, p.Path), bases[1:])
		wantEqual(t, "the reason", keptBecause(plan, p.Name), fmt.Sprint("a transaction is open from offset ", b.BaseOffset))
	}
}

func TestTrimNeedsTheTopicsNameWhereItsPolicyIsUnknown(t *testing.T) {
	disk := filledBy(t, corpus.LogDir(t, "2.8-clean", "java-none-0", "compacted-0"))
	plan := disk.trim(t, deleting(everything))
	if len(plan.Segments) > 0 || !strings.Contains(keptBecause(plan, "java-none-0"), "--topic") {
		t.Fatalf("%+v", plan)
	}
	plan = disk.trim(t, deleting(TrimGoal{Bytes: 1 << 40, Topics: []string{"java-none", "compacted"}}))
	if len(logsIn(t, filepath.Join(disk.dir, "java-none-0"))) != 1 || len(plan.Segments) != 1 || !strings.Contains(keptBecause(plan, "compacted-0"), "compacted") {
		t.Errorf("%+v", plan)
	}
}

func TestTrimTakesFromATieredTopicOnlyWhatIsRemote(t *testing.T) {
	disk := filledBy(t, tiered.Unpack(t).Dir)
	copied := filepath.Join(disk.dir, tiered.Copied+"-0")
	unproved := corpus.CopyDir(t, disk.dir)
	epochs := read(t, copied, logdir.EpochsFile)
	disk.trim(t, TrimOptions{Apply: true})
	free, _ := disk.Free(disk.dir)
	first := disk.trim(t, deleting(TrimGoal{Bytes: free + 1})).Segments[0]
	wantEqual(t, "the first to go", fmt.Sprint(first.Partition.Name, " ", first.Need, " ", first.LogStartOffset), "copied-0 remote 0")
	wantEqual(t, "its epochs", read(t, copied, logdir.EpochsFile), epochs)

	removeAll(t, unproved, "__remote_log_metadata-*")
	if plan := filledBy(t, unproved).trim(t, deleting(everything)); !strings.Contains(keptBecause(plan, "copied-0"), "remote tier") || logsIn(t, filepath.Join(unproved, "copied-0"))[0] != 0 {
		t.Errorf("%+v", plan)
	}
}

func TestTrimLeavesASegmentThatABackupLinks(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Orders, damage.Clean)
	check(t, os.Link(filepath.Join(p.Path, numbered(400, ".log")), filepath.Join(t.TempDir(), "backup")))
	filledBy(t, p.Dir).trim(t, deleting(everything))
	wantEqual(t, "segments", logsIn(t, p.Path), []int64{400, 800, 1200})
}

// crowded returns a folder with a log directory, data, that has all kinds of things to trim.
func crowded(t *testing.T) string {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Payments, damage.Clean)
	doomed := filepath.Join(p.Dir, "gone-0.dfea3cbb989d4f5aa8fdd181e72b1119-delete")
	first := read(t, p.Path, numbered(0, ".log"))
	check(t, os.Mkdir(doomed, 0o755), os.WriteFile(filepath.Join(doomed, numbered(0, ".log")), first, 0o644))
	check(t, os.WriteFile(filepath.Join(p.Path, numbered(0, ".log.cleaned")), first, 0o644), os.WriteFile(filepath.Join(p.Path, numbered(0, ".log.swap")), first[:500], 0o644))
	removeAll(t, p.Dir, "__*") // so that each trial copies and parses less
	return filepath.Dir(p.Dir)
}

func TestTrimSurvivesAFaultAtEveryOperation(t *testing.T) {
	t.Parallel()
	original := crowded(t)
	before := filesIn(t, filepath.Join(original, "data"), true)
	bases := logsIn(t, filepath.Join(original, "data", "payments-0"))
	for _, moves := range []bool{false, true} {
		trimOn := func(t testing.TB, d durable.Disk, root string) error {
			options := deleting(TrimGoal{Bytes: everything.Bytes, Topics: []string{damage.Payments}})
			if options.disk = d; moves {
				options.Accept, options.MoveTo = nil, filepath.Join(root, "spare")
			}
			_, err := smallDisk{dir: filepath.Join(root, "data"), capacity: 1 << 30}.tryTrim(t, options)
			return err
		}
		done := corpus.CopyDir(t, original)
		check(t, trimOn(t, nil, done))
		after := filesIn(t, filepath.Join(done, "data"), true)
		wantEqual(t, "the segments of a whole trim", logsIn(t, filepath.Join(done, "data", "payments-0")), bases[2:])
		wantEqual(t, "alarms", alarmCodes(t, filepath.Join(done, "data")), []verify.Code{})
		t.Run(fmt.Sprint("moves=", moves), func(t *testing.T) {
			faultydisk.AtEveryOperation(t, original, trimOn, func(t testing.TB, what, root string) {
				dir := filepath.Join(root, "data")
				left := logsIn(t, filepath.Join(dir, "payments-0"))
				wantEqual(t, what+": the segments that are left", left, bases[len(bases)-len(left):])
				assertNoNewErrors(t, what, nil, dir)
				check(t, trimOn(t, nil, root))
				assertFiles(t, what, after, dir, true)
				if moves {
					undoMoves(t, filepath.Join(root, "spare"))
					assertFiles(t, what+", undone", before, dir, true)
				}
			})
		})
	}
}

// undoMoves takes the newest undo file first.
func undoMoves(t testing.TB, spare string) {
	files, err := filepath.Glob(filepath.Join(spare, "*.undo"))
	check(t, err)
	for _, file := range slices.Backward(files) {
		_, err := Undo(t.Context(), logdir.Disk{}, file, UndoOptions{disk: faultydisk.Quick(t)})
		check(t, err)
	}
}
