package verify_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

// folderWith returns a partition's folder with one segment, whose indexes are empty.
func folderWith(t *testing.T, log []byte) string {
	folder := t.TempDir()
	for suffix, data := range map[string][]byte{".log": log, ".index": nil, ".timeindex": nil} {
		write(t, filepath.Join(folder, "00000000000000000000"+suffix), data)
	}
	return folder
}

func small(offset int64) []byte {
	return forge.Batch{Offset: offset, Timestamp: 1000, Records: forge.Values("value")}.Bytes()
}

func allocated(work func()) (bytes, objects uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, after.Mallocs - before.Mallocs
}

func TestBombsAreRefusedAndAreNotDamage(t *testing.T) {
	const limit, size = 1 << 20, 32 << 20
	for _, codec := range forge.Codecs {
		bomb := forge.Batch{Offset: 1, Timestamp: 1000, Codec: codec, Records: []forge.Record{{Value: make([]byte, size)}}}
		folder := folderWith(t, slices.Concat(small(0), bomb.Bytes(), small(2)))
		var report *verify.Report
		used, _ := allocated(func() { report = runOn(t, logdir.Disk{}, verify.Options{Deep: true, MaxBatchBytes: limit}, folder) })
		if len(report.Failures) != 1 || !errors.Is(report.Failures[0], batch.ErrTooLarge) || used >= size {
			t.Errorf("codec %d: allocated %d bytes, and failed with %v", codec, used, report.Failures)
		}
		wantNoAlarm(t, "over the limit", report)
		equal(t, "batches", report.Batches, 3)
		wantNoAlarm(t, "within the limit", run(t, verify.Options{Deep: true, MaxBatchBytes: 2 * size}, folder))
	}
}

func TestPayloadsThatDoNotDecode(t *testing.T) {
	for _, codec := range forge.Codecs {
		bad := forge.Batch{Offset: 1, Timestamp: 1000, Codec: codec, Records: forge.Values("x"), Payload: []byte("not what the header promises")}.Bytes()
		folder := folderWith(t, slices.Concat(small(0), bad, small(2)))
		wantNoAlarm(t, "without decoding", run(t, verify.Options{}, folder))
		b := only(t, run(t, verify.Options{Deep: true}, folder), verify.BadRecords).Bytes
		equal(t, "stretch", []int64{b.Position, b.Length, b.LastGoodOffset, b.NextGoodOffset}, []int64{int64(len(small(0))), int64(len(bad)), 0, 2})
	}
}

func TestRecordsThatDecodeButThatNoConsumerAccepts(t *testing.T) {
	badInner := oldMessage(0, forge.None, []byte("value"))
	badInner[len(badInner)-1] ^= 1
	for text, log := range map[string][]byte{
		"offset, 1, is out of order": forge.Batch{Timestamp: 1000, Records: forge.Values("a", "b"), SkipAfter: -1}.Bytes(),
		"has no type":                forge.Batch{Timestamp: 1000, Control: true, Records: forge.Values("a")}.Bytes(),
		"fails its own CRC":          oldMessage(0, forge.Gzip, forge.Gzip.Compress(badInner)),
	} {
		wantFinding(t, only(t, run(t, verify.Options{Deep: true}, folderWith(t, log)), verify.BadRecords), verify.Error, verify.BlocksReaders, verify.BlocksReaders, text)
	}
}

func TestTheFindingsOfASegmentAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("searches past 1,200 bad batches")
	}
	var log []byte
	for offset := range int64(2401) {
		log = append(log, small(offset)...)
		log[len(log)-2] ^= byte(offset % 2)
	}
	report := run(t, verify.Options{}, folderWith(t, log))
	last := report.Findings[len(report.Findings)-1]
	equal(t, "errors, good batches, and where the last error ends", []int64{int64(report.Count(verify.Error)), report.Batches, last.Bytes.NextGoodOffset}, []int64{1000, 1201, 2400})
	wantFinding(t, last, verify.Error, verify.LosesData, verify.LosesData, "after the first 999 stretches")
}

func TestHostileLogs(t *testing.T) {
	withLength := func(b []byte, length uint32) []byte { binary.BigEndian.PutUint32(b[8:], length); return b }
	header := withLength(small(1), 8<<20)[:batch.HeaderSize]
	nested := forge.Batch{Offset: 1, Timestamp: 1000, Records: []forge.Record{{Value: slices.Concat(small(1), small(2), small(3))}}}.Bytes()
	for name, c := range map[string]struct {
		bad  []byte
		code verify.Code
	}{
		"a length of 2 GiB":          {withLength(small(1), math.MaxInt32), verify.BadLength},
		"a length of -2 GiB":         {withLength(small(1), 1<<31), verify.BadLength},
		"16 MiB of headers":          {bytes.Repeat(header, 16<<20/len(header)), verify.Garbage},
		"batches inside a bad batch": {withLength(nested, 60), verify.BadLength},
	} {
		folder := folderWith(t, slices.Concat(small(0), c.bad, small(2)))
		var report *verify.Report
		if used, _ := allocated(func() { report = run(t, verify.Options{Deep: true}, folder) }); used > 100<<20 {
			t.Errorf("%s: allocated %d bytes", name, used)
		}
		b := only(t, report, c.code).Bytes
		equal(t, name, []int64{b.Position, b.Length, b.LastGoodOffset, b.NextGoodOffset, report.Batches, int64(len(alarms(report)))},
			[]int64{int64(len(small(0))), int64(len(c.bad)), 0, 2, 2, 1})
	}
}

func TestNoAllocationForEachBatch(t *testing.T) {
	const batches = 50_000
	var log []byte
	for offset := int64(0); offset < batches; offset += 2 {
		producer := forge.Producer{ID: offset % 7}
		data := forge.Batch{Offset: offset, Timestamp: 1000, Producer: &producer, Transactional: true, Records: forge.Values("value")}
		log = append(log, forge.Log(data, forge.Marker(offset+1, 1000, producer, true))...)
	}
	folder := folderWith(t, log)
	for mode, options := range modes {
		if _, objects := allocated(func() { equal(t, "batches", run(t, options, folder).Batches, batches) }); objects > batches/25 {
			t.Errorf("%s: %d allocations for %d batches", mode, objects, batches)
		}
	}
}

// failing is a disk on which one file or folder cannot be opened, or not read from a position on.
type failing struct {
	logdir.Disk
	path string
	from int64 // -1 fails the opening
}

func (f failing) Open(path string) (logdir.File, error) {
	if path == f.path && f.from < 0 {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ESTALE}
	}
	file, err := f.Disk.Open(path)
	if path == f.path && err == nil {
		file = failingFile{file, f}
	}
	return file, err
}

func (f failing) ReadDir(path string) ([]fs.DirEntry, error) {
	if path == f.path {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ESTALE}
	}
	return f.Disk.ReadDir(path)
}

type failingFile struct {
	logdir.File
	failing
}

func (f failingFile) ReadAt(p []byte, at int64) (int, error) {
	if at+int64(len(p)) <= f.from {
		return f.File.ReadAt(p, at)
	}
	n, _ := f.File.ReadAt(p[:max(f.from-at, 0)], at)
	return n, &fs.PathError{Op: "read", Path: f.path, Err: syscall.ESTALE}
}

func TestAnIOErrorOtherThanABadSectorIsNeverDamage(t *testing.T) {
	if testing.Short() {
		t.Skip("fails every file in turn")
	}
	t.Parallel()
	for _, stop := range []damage.Stop{damage.Clean, damage.Crashed} {
		dir := damage.Healthy(t, stop)
		damage.Add(t, dir, damage.Payments, stop)
		damage.Add(t, dir, damage.Trimmed, stop)
		damage.Named(t, ".swap whole").Apply(damage.Add(t, dir, damage.Orders, stop))
		witness := damage.Add(t, dir, damage.Orders, stop)
		damage.Named(t, "payload bit, closed").Apply(witness)
		for _, path := range slices.Concat(glob(t, dir, "[^.]*"), glob(t, dir, "*/*")) {
			info, err := os.Stat(path)
			if check(t, err); strings.HasPrefix(path, witness.Path) {
				continue
			}
			for _, from := range []int64{-1, 0, info.Size() / 2} {
				report := runOn(t, failing{path: path, from: from}, verify.Options{}, dir)
				if found := alarms(report); len(found) != 1 || found[0].Partition.Path != witness.Path {
					t.Errorf("%s, failing from %d:\n%s", path, from, describe(found))
				}
				err := errors.Join(report.Failures...)
				mayBeUnread := strings.Contains(path, "orders-0/00000000000000000400.") || info.Size() == 0 || from > 0 && strings.HasSuffix(path, "index")
				if !mayBeUnread && (!errors.Is(err, syscall.ESTALE) || !strings.Contains(err.Error(), path) || report.Complete()) {
					t.Errorf("%s, failing from %d, gave the error %v", path, from, err)
				}
			}
		}
	}
}

var seedCount = flag.Uint64("seeds", 150, "how many times to damage each directory at random")

func seeds() uint64 {
	if testing.Short() {
		return *seedCount / 10
	}
	return *seedCount
}

// Whatever happens to a file, there is no panic and no I/O error, the forecasts make
// sense, and a change that can be told from a healthy file is reported.
func TestRandomDamage(t *testing.T) {
	t.Parallel()
	for _, stop := range damage.Stops {
		dir := damage.Healthy(t, stop)
		for _, topic := range []string{damage.Payments, damage.Trimmed} {
			damage.Add(t, dir, topic, stop)
		}
		files := slices.Concat(glob(t, dir, "*-checkpoint"), glob(t, dir, "[pt]*/*"), glob(t, dir, "[pt]*/*.log"))
		for seed := range seeds() {
			random := rand.New(rand.NewPCG(seed, uint64(stop)))
			originals := map[string][]byte{}
			for range 1 + random.IntN(3) {
				if path := files[random.IntN(len(files))]; originals[path] == nil {
					originals[path] = read(t, path)
					write(t, path, spoil(random, read(t, path), strings.HasSuffix(path, ".log")))
				}
			}
			quick := seed%3 == 1
			report := run(t, verify.Options{Deep: seed%3 == 0, Quick: quick}, dir)
			checkSense(t, report, seed)
			for path, data := range originals {
				if !quick && mustBeFound(path, data, read(t, path)) && !reportsOn(report, path, len(data) == len(read(t, path))) {
					t.Errorf("%s, seed %d: no finding about %s:\n%s", stop, seed, path, describe(report.Findings))
				}
				write(t, path, data)
			}
		}
	}
}

// mustBeFound leaves out the files in which another value may be just as right: an index
// with fewer entries, or a checkpoint with another digit.
func mustBeFound(path string, original, spoiled []byte) bool {
	switch {
	case bytes.Equal(original, spoiled):
		return false
	case strings.HasSuffix(path, ".log"), strings.HasSuffix(path, ".snapshot"):
		return true
	case strings.HasSuffix(path, ".txnindex"):
		return len(spoiled) < len(original)
	}
	return !strings.HasSuffix(path, "index") && bytes.IndexByte(spoiled, 0) >= 0
}

// reportsOn wants a finding on the file itself. A log that was cut may show only in the files that name its lost offsets.
func reportsOn(report *verify.Report, path string, itself bool) bool {
	return slices.ContainsFunc(report.Findings, func(f *verify.Finding) bool {
		inPartition := f.Partition != nil && f.Partition.Path == filepath.Dir(path)
		return f.Code != verify.IndexUntrimmed && (f.Path == path || !itself && inPartition)
	})
}

// Old formats, compaction gaps and the metadata log take other paths than the batches above.
func TestRandomDamageToTheCorpus(t *testing.T) {
	t.Parallel()
	for _, set := range []string{"0.9-clean", "0.10-clean", "2.8-clean", "4.4-killed"} {
		files := glob(t, corpus.LogDir(t, set), "*/*.log")
		for seed := range seeds() {
			random := rand.New(rand.NewPCG(seed, 9))
			path := files[random.IntN(len(files))]
			original := read(t, path)
			frames := forge.Walk(original)
			if len(frames) == 0 || len(original) > 200<<10 {
				continue
			}
			spoiled := spoil(random, bytes.Clone(original), true)
			write(t, path, spoiled)
			report := run(t, verify.Options{Deep: seed%2 == 0}, filepath.Dir(path))
			checkSense(t, report, seed)
			underCRC := func(f forge.Frame) bool { return !bytes.Equal(f.In(original)[17:], f.In(spoiled)[17:]) }
			reported := func(f *verify.Finding) bool { return f.Path == path && f.Bytes != nil }
			if len(spoiled) == len(original) && slices.ContainsFunc(frames, underCRC) && !slices.ContainsFunc(report.Findings, reported) {
				t.Errorf("%s, seed %d: no finding in %s", set, seed, path)
			}
			write(t, path, original)
		}
	}
}

func spoil(random *rand.Rand, data []byte, isLog bool) []byte {
	at := random.IntN(len(data))
	if frames := forge.Walk(data); isLog && random.IntN(2) == 0 {
		at = int(frames[random.IntN(len(frames))].Position) + random.IntN(21) // outside the CRC
	}
	switch random.IntN(5) {
	case 0:
		return data[:at]
	case 1:
		clear(data[at:min(at+4096, len(data))])
	default:
		data[at] ^= 1 << random.IntN(8)
	}
	return data
}

func checkSense(t *testing.T, report *verify.Report, seed uint64) {
	for _, f := range report.Findings {
		sensible := f.Message != "" && f.Fix != "" && !strings.Contains(f.Message, "%!")
		for _, forecast := range []verify.Forecast{f.Broker, f.BrokerAfterCrash} {
			if loss := forecast.Loss; loss != nil {
				sensible = sensible && forecast.Outcome == verify.LosesData && loss.Records >= 0 && loss.Records <= report.Records+1500*report.Skipped && loss.Bytes >= 0 && loss.FromOffset >= 0
			}
		}
		if b := f.Bytes; b != nil {
			sensible = sensible && b.Position >= 0 && b.Length > 0 && b.Position+b.Length <= b.FileSize
		}
		if !sensible {
			t.Errorf("seed %d: %+v, losing %+v and %+v", seed, f, f.Broker.Loss, f.BrokerAfterCrash.Loss)
		}
	}
}
