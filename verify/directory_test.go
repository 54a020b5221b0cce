package verify_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"kafsck/format/logdir"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

func wantFinding(t *testing.T, f *verify.Finding, severity verify.Severity, next, crash verify.Outcome, texts ...string) {
	t.Helper()
	equal(t, string(f.Code), []any{f.Severity, f.Broker.Outcome, f.BrokerAfterCrash.Outcome}, []any{severity, next, crash})
	for _, text := range texts {
		if !strings.Contains(f.Message+"\n"+f.Fix, text) {
			t.Errorf("%q is not in %q or %q", text, f.Message, f.Fix)
		}
	}
}

func healthyOrders(t *testing.T, stop damage.Stop) *damage.Partition {
	return damage.Add(t, damage.Healthy(t, stop), damage.Orders, stop)
}

// appendTo adds batches to the active segment of a healthy partition.
func appendTo(t *testing.T, p *damage.Partition, batches ...forge.Batch) {
	path := filepath.Join(p.Path, p.Batches[len(p.Batches)-1].File)
	write(t, path, append(read(t, path), forge.Log(batches...)...))
}

func TestOpenTransaction(t *testing.T) {
	p, producer := healthyOrders(t, damage.Crashed), forge.Producer{ID: 77, Epoch: 3}
	began := time.Now().Add(-time.Hour).UnixMilli()
	data := forge.Batch{Offset: 1500, Epoch: 2, Timestamp: began, Producer: &producer, Transactional: true, Records: forge.Values("a")}
	marker, again := forge.Marker(1501, began, producer, true), data
	marker.Epoch, marker.Records[0].Value[5], again.Offset = 2, 9, 1502 // the coordinator's epoch
	appendTo(t, p, data, marker, again)

	f := only(t, run(t, verify.Options{}, p.Dir), verify.OpenTransaction)
	wantFinding(t, f, verify.Note, verify.Ignores, verify.Ignores, "1 hour ago", "kafka-transactions.sh", "abort --topic orders --partition 0 --start-offset 1502")
	got := *f.Transaction
	got.AgeMillis /= time.Hour.Milliseconds()
	equal(t, "transaction", got, verify.Transaction{ProducerID: 77, ProducerEpoch: 3, CoordinatorEpoch: 9, FirstOffset: 1502, AgeMillis: 1})
}

func TestFutureTimestamp(t *testing.T) {
	p := healthyOrders(t, damage.Crashed)
	appendTo(t, p, forge.Batch{Offset: 1500, Epoch: 2, Timestamp: 32503680000000, Records: forge.Values("a", "b")})
	report := run(t, verify.Options{}, p.Path)
	wantNoAlarm(t, "alarms", report)
	wantFinding(t, only(t, report, verify.FutureTimestamp), verify.Note, verify.Ignores, verify.Ignores, "byte 46830", "1500", "3000-01-01")
}

func TestOffsetOverflow(t *testing.T) {
	report := run(t, verify.Options{}, folderWith(t, slices.Concat(small(0), small(1), small(1<<31+5), small(1<<31+6), small(1<<31+7))))
	wantFinding(t, only(t, report, verify.OffsetOverflow), verify.Warning, verify.Heals, verify.Heals, "2147483655")
}

func TestOnePartitionInTwoDirectories(t *testing.T) {
	one, other := healthyOrders(t, damage.Clean), healthyOrders(t, damage.Clean)
	asSecondDisk(t, other.Dir)
	wantFinding(t, only(t, run(t, verify.Options{}, one.Dir, other.Dir), verify.DuplicatePartition), verify.Error, verify.RefusesStart, verify.RefusesStart, one.Path)

	check(t, os.Rename(other.Path, other.Path+".dfea3cbb989d4f5aa8fdd181e72b1119-future"))
	wantNoAlarm(t, "a move between directories", run(t, verify.Options{}, one.Dir, other.Dir))
}

// posing is a disk with other owners, free space and locks.
type posing struct {
	logdir.Disk
	rootOwns string // the rest belongs to user 1000
	free     int64
	locked   bool
}

type owned struct {
	fs.FileInfo
	id uint32
}

func (o owned) Sys() any { return &syscall.Stat_t{Uid: o.id, Gid: o.id} }

func (p posing) Free(string) (int64, bool) { return p.free, p.free > 0 }
func (p posing) Locked(string) bool        { return p.locked }

func (p posing) Stat(path string) (fs.FileInfo, error) {
	info, err := p.Disk.Stat(path)
	switch {
	case err != nil || p.rootOwns == "":
		return info, err
	case path == p.rootOwns:
		return owned{info, 0}, nil
	}
	return owned{info, 1000}, nil
}

func TestFilesThatRootLeftBehind(t *testing.T) {
	p := healthyOrders(t, damage.Crashed)
	for name, stops := range map[string]bool{
		".lock": true, "orders-0": true, "orders-0/00000000000000000400.log": true, "orders-0/00000000000000001200.index": true,
		".": true, "meta.properties": false, "recovery-point-offset-checkpoint": false, "orders-0/00000000000000000400.snapshot": false,
	} {
		path := filepath.Join(p.Dir, name)
		if report := runOn(t, posing{rootOwns: path}, verify.Options{}, p.Dir); stops {
			wantFinding(t, only(t, report, verify.NotWritable), verify.Error, verify.RefusesStart, verify.RefusesStart, "chown -R 1000:1000 "+p.Dir)
		} else {
			wantNoAlarm(t, name, report)
		}
	}
}

func TestAFileThatItsOwnerCannotWrite(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	check(t, os.Chmod(filepath.Join(p.Path, "00000000000000000400.log"), 0o464))
	report := runOn(t, posing{rootOwns: filepath.Join(p.Dir, logdir.RecoveryPointFile)}, verify.Options{}, p.Dir)
	wantFinding(t, only(t, report, verify.NotWritable), verify.Error, verify.RefusesStart, verify.RefusesStart, "chmod -R u+rwX "+p.Dir)
}

func TestFullDisk(t *testing.T) {
	dir := healthyOrders(t, damage.Clean).Dir
	wantFinding(t, only(t, runOn(t, posing{free: 4096}, verify.Options{}, dir), verify.DiskFull), verify.Error, verify.RefusesStart, verify.RefusesStart, "kafsck trim "+dir)
	wantNoAlarm(t, "with space", runOn(t, posing{free: 1 << 30}, verify.Options{}, dir))
}

// A kill can fall between any two of a broker's steps.
func TestWhatAKillLeavesHalfDoneIsNoAlarm(t *testing.T) {
	closed := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Payments, damage.Clean)
	for name, leave := range map[string]func(file func(string) string){
		"a preallocated segment without indexes": func(file func(string) string) {
			write(t, file("1000.log"), make([]byte, 63000))
			for _, name := range []string{"0840.index", "0840.timeindex"} { // trimmed by the roll
				write(t, file(name), read(t, filepath.Join(closed.Path, filepath.Base(file(name)))))
			}
		},
		"a snapshot that is only created": func(file func(string) string) { write(t, file("1000.snapshot"), nil) },
		"a segment half renamed":          func(file func(string) string) { check(t, os.Rename(file("0000.log"), file("0000.log.deleted"))) },
		"an abort without its entry": func(file func(string) string) {
			producer := forge.Producer{ID: 77}
			data := forge.Batch{Offset: 1000, Epoch: 2, Timestamp: 1000, Producer: &producer, Transactional: true, Records: forge.Values("a")}
			marker := forge.Marker(1001, 1000, producer, false)
			marker.Epoch = 2
			write(t, file("0840.log"), append(read(t, file("0840.log")), forge.Log(data, marker)...))
		},
	} {
		p := damage.Add(t, damage.Healthy(t, damage.Crashed), damage.Payments, damage.Crashed)
		leave(func(name string) string { return filepath.Join(p.Path, "0000000000000000"+name) })
		wantNoAlarm(t, name, run(t, verify.Options{}, p.Dir))
	}
}

// Kafka creates a segment's .index before the first append, and its .timeindex after it.
func TestAKillAfterASegmentsFirstWrite(t *testing.T) {
	for stop, want := range map[damage.Stop]verify.Severity{damage.Crashed: verify.Note, damage.Clean: verify.Warning} {
		p := healthyOrders(t, stop)
		active := p.Batches[len(p.Batches)-1].File
		first := p.Batches[slices.IndexFunc(p.Batches, func(b damage.Batch) bool { return b.File == active })]
		stem := filepath.Join(p.Path, strings.TrimSuffix(active, ".log"))
		write(t, stem+".log", first.Bytes)
		write(t, stem+".index", make([]byte, 4096))
		check(t, os.Remove(stem+".timeindex"))
		for mode, options := range modes {
			equal(t, stop.String()+", "+mode, only(t, run(t, options, p.Dir), verify.TimeIndexMissing).Severity, want)
		}
	}
}

func TestRunningBroker(t *testing.T) {
	t.Parallel()
	p := damage.Named(t, "torn last batch").Make(t, damage.Crashed)
	wantNoAlarm(t, "a half-written tail", runOn(t, posing{locked: true}, verify.Options{}, p.Dir))
	damage.Named(t, "payload bit, closed").Apply(p)
	only(t, runOn(t, posing{locked: true}, verify.Options{}, p.Dir), verify.BadCRC)
}

// settling is a running broker's disk, on which something happens when a folder is listed again.
type settling struct {
	posing
	path   string
	listed *atomic.Int32
	then   func()
}

func (d settling) ReadDir(path string) ([]fs.DirEntry, error) {
	if path == d.path && d.listed.Add(1) == 2 {
		d.then()
	}
	return d.Disk.ReadDir(path)
}

func TestDamageThatDoesNotRecurBesideARunningBrokerIsNoAlarm(t *testing.T) {
	for name, mended := range map[string]bool{"mended in place": true, "the same bytes in another file": false} {
		p := healthyOrders(t, damage.Crashed)
		path := filepath.Join(p.Path, "00000000000000000400.log")
		healthy := read(t, path)
		damage.Named(t, "payload bit, closed").Apply(p)
		write(t, path+".new", read(t, path))
		var err error
		disk := settling{posing{locked: true}, p.Path, new(atomic.Int32), func() {
			if mended {
				err = os.WriteFile(path, healthy, 0o644)
			} else {
				err = os.Rename(path+".new", path)
			}
		}}
		wantNoAlarm(t, name, runOn(t, disk, verify.Options{}, p.Dir))
		check(t, err)
		equal(t, name+": looks", disk.listed.Load(), 2)
	}
}

// trimming is a running broker's disk, on which a file is cut right after it was opened.
type trimming struct {
	posing
	path string
}

func (d trimming) Open(path string) (logdir.File, error) {
	file, err := d.Disk.Open(path)
	if err == nil && path == d.path {
		err = os.Truncate(path, file.Info().Size()/2)
	}
	return file, err
}

func TestAFileThatShrinksBesideARunningBrokerIsNoFailure(t *testing.T) {
	for _, suffix := range []string{".log", ".index", ".timeindex", ".txnindex"} {
		for mode, options := range modes {
			p := damage.Add(t, damage.Healthy(t, damage.Crashed), damage.Payments, damage.Crashed)
			report := runOn(t, trimming{posing{locked: true}, filepath.Join(p.Path, "00000000000000000420"+suffix)}, options, p.Path)
			wantNoAlarm(t, mode+suffix, report)
			equal(t, mode+suffix+": failures", len(report.Failures), 0)
		}
	}
}

func TestLossesAreCountedOnce(t *testing.T) {
	p := damage.Named(t, "payload bit, closed").Make(t, damage.Unflushed)
	damage.Named(t, "payload bit, active").Apply(p)
	report := run(t, verify.Options{}, p.Dir)
	equal(t, "loss", *alarms(report)[0].Broker.Loss, verify.Loss{FromOffset: 600, Records: 880, Bytes: 88 * 1561})
	equal(t, "in all", report.LostRecords, 880)
}

func TestEveryCodeIsTested(t *testing.T) {
	var tests []byte
	for _, path := range slices.Concat(glob(t, ".", "*_test.go"), glob(t, "cluster", "*_test.go"), glob(t, "../cmd", "diff_test.go")) {
		tests = append(tests, read(t, path)...)
	}
	for _, path := range glob(t, ".", "codes_*.go") {
		for _, match := range regexp.MustCompile(`(\w+) +Code = "([a-z-]+)"`).FindAllStringSubmatch(string(read(t, path)), -1) {
			name, code := match[1], match[2]
			named := regexp.MustCompile(`verify\.`+name+`\b`).Match(tests) || bytes.Contains(tests, []byte(`"`+code+`"`))
			if !named && !slices.ContainsFunc(damage.Kinds, func(k damage.Kind) bool { return k.Code == code }) {
				t.Errorf("neither a kind of damage nor a test gives %s", code)
			}
		}
	}
}

func TestANewFindingTakesItsRow(t *testing.T) {
	f := verify.NewFinding(verify.BadCRC, "/data/orders-0", "a CRC fails")
	wantFinding(t, f, verify.Error, verify.ServesWrong, verify.ServesWrong, "kafsck repair /data/orders-0")
	equal(t, "remedy", f.Remedy, verify.RemedyMendLog)
}

func TestQuickReadsWhatIsReplayedForWantOfASnapshot(t *testing.T) {
	dir := damage.Named(t, ".snapshot missing").Make(t, damage.Crashed).Dir
	equal(t, "skipped without snapshots", run(t, verify.Options{Quick: true}, dir).Skipped, 0)
	equal(t, "skipped with them", run(t, verify.Options{Quick: true}, healthyOrders(t, damage.Crashed).Dir).Skipped, 3)
}
