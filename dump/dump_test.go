package dump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/forge"
)

// heard collects what a dump reports.
type heard struct{ notes, damage, failures []string }

func (*heard) Begin(func() int64)      {}
func (h *heard) Note(message string)   { h.notes = append(h.notes, message) }
func (h *heard) Damage(message string) { h.damage = append(h.damage, message) }
func (h *heard) Fail(err error)        { h.failures = append(h.failures, err.Error()) }

func writeLog(tb testing.TB, log []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "00000000000000000000.log")
	if err := os.WriteFile(path, log, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// eventLog has records like those of testdata/tools/MakeSegments.java.
func eventLog(codec forge.Codec, perBatch, records int) (log []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for offset := 0; offset < records; offset += perBatch {
		b := forge.Batch{Offset: int64(offset), Timestamp: 1_760_000_000_000 + int64(offset), Codec: codec}
		for i := range perBatch {
			user := random.IntN(1_000_000)
			b.Records = append(b.Records, forge.Record{
				TimestampDelta: int64(i), Key: fmt.Appendf(nil, "user-%d", user),
				Value: fmt.Appendf(nil, `{"user":%d,"event":"checkout","ts":%d,"trace":"%x","amount":%d,"currency":"EUR"}`,
					user, b.Timestamp, random.Uint64(), random.IntN(100_000)),
			})
		}
		log = append(log, b.Bytes()...)
	}
	return log
}

func dumpSound(tb testing.TB, w io.Writer, path string, options Options) {
	tb.Helper()
	var h heard
	if err := Files(w, logdir.Disk{}, []string{path}, options, &h); err != nil || len(h.damage)+len(h.failures) > 0 {
		tb.Fatal(err, h)
	}
}

var dumpFormats = map[string]Format{"text": Text, "json": JSON, "table": Table}

// Batches that unpack into the decoders' one shared buffer, that spill, and that
// are too large to copy stand among small ones, so that chunks wait for each other.
func TestAnyNumberOfCoresPrintsTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var log []byte
	const batches = 1000
	for offset := range int64(batches) {
		b := forge.Batch{Offset: offset, Codec: forge.Codecs[offset%2*4]}
		size := random.IntN(1000)
		if offset%500 == 1 || offset == 2 {
			size = 1_500_000
		} else if offset == 701 { // it fits a worker's decoder, but its output does not fit a chunk
			size = 1_000_000
		}
		b.Records = forge.Values(strings.Repeat("日", size))
		log = append(log, b.Bytes()...)
	}
	path := writeLog(t, log)
	for name, format := range dumpFormats {
		var one, many bytes.Buffer
		dumpSound(t, &one, path, Options{Format: format, Data: true, Workers: 1})
		dumpSound(t, &many, path, Options{Format: format, Data: true, Workers: 5})
		if !bytes.Equal(one.Bytes(), many.Bytes()) || bytes.Count(one.Bytes(), []byte(strings.Repeat("日", 1_500_000))) != 3 {
			t.Errorf("%s: one core printed %d bytes and five %d, or a large value is not whole", name, one.Len(), many.Len())
		}
	}
}

func allocated(work func()) (count, size uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc
}

func TestBatchesAndRecordsDoNotAllocate(t *testing.T) {
	const batches = 25_000
	path := writeLog(t, eventLog(forge.None, 2, 2*batches))
	for name, format := range dumpFormats {
		for _, options := range []Options{{}, {Data: true}, {Search: Search{FromOffset: new(int64(1)), Committed: true}}} {
			options.Format, options.Workers = format, 2
			if count, _ := allocated(func() { dumpSound(t, io.Discard, path, options) }); count > batches/25 {
				t.Errorf("%s %+v: %d allocations for %d batches", name, options, count, batches)
			}
		}
	}
}

func TestAHugeValueIsHeldOnlyOnce(t *testing.T) {
	const size = 16 << 20
	path := writeLog(t, forge.Batch{Records: []forge.Record{{Value: make([]byte, size)}}}.Bytes())
	for name, format := range dumpFormats {
		options := Options{Format: format, Data: true, MaxBatchBytes: size + 1000, Workers: 2}
		if _, total := allocated(func() { dumpSound(t, io.Discard, path, options) }); total > 2*size {
			t.Errorf("%s: allocated %d bytes for a value of %d", name, total, size)
		}
	}
}

func TestALongTransactionTakesNoMemory(t *testing.T) {
	cost := func(batches int64) uint64 {
		producer := forge.Producer{ID: 7}
		var log []byte
		for offset := range batches {
			log = append(log, forge.Batch{Offset: offset, Producer: &producer, Transactional: true, Records: forge.Values("v")}.Bytes()...)
		}
		path := writeLog(t, append(log, forge.Marker(batches, 0, producer, false).Bytes()...))
		var out bytes.Buffer
		_, size := allocated(func() { dumpSound(t, &out, path, Options{Search: Search{Committed: true}}) })
		if strings.Contains(out.String(), "| offset") {
			t.Errorf("an aborted record is shown: %.500s", &out)
		}
		return size
	}
	if short, long := cost(10_000), cost(150_000); long > short+1<<20 {
		t.Errorf("a short transaction took %d bytes, and a long one %d", short, long)
	}
}

type fullDisk struct{ writes int }

var errFull = errors.New("the disk is full")

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes++
	return 0, errFull
}

func TestAFailedWriteEndsTheDump(t *testing.T) {
	path, disk := writeLog(t, eventLog(forge.None, 1, 20_000)), new(fullDisk)
	err := Files(disk, logdir.Disk{}, []string{path, path}, Options{Data: true, Workers: 2}, new(heard))
	if !errors.Is(err, errFull) || disk.writes != 1 {
		t.Errorf("%d writes, and the error %v", disk.writes, err)
	}
}

// watchedDisk counts the bytes read, and fails reads that pass a position.
type watchedDisk struct {
	logdir.Disk
	read, failsAt int64
}

type watchedFile struct {
	logdir.File
	disk *watchedDisk
}

func (d *watchedDisk) Open(path string) (logdir.File, error) {
	file, err := d.Disk.Open(path)
	return watchedFile{file, d}, err
}

func (f watchedFile) ReadAt(p []byte, at int64) (int, error) {
	if f.disk.read += int64(len(p)); at+int64(len(p)) > f.disk.failsAt {
		return 0, errors.New("input/output error")
	}
	return f.File.ReadAt(p, at)
}

func TestAReadErrorIsNotDamage(t *testing.T) {
	path := writeLog(t, eventLog(forge.None, 1, 5000))
	var out bytes.Buffer
	var h heard
	err := Files(&out, &watchedDisk{failsAt: 500_000}, []string{path}, Options{Format: JSON, Workers: 2}, &h)
	if err != nil || len(h.damage) > 0 || len(h.failures) != 1 || !strings.Contains(h.failures[0], path+": at byte") {
		t.Errorf("error %v, heard %q", err, h)
	}
	if !strings.Contains(out.String(), `"complete":false`) {
		t.Error("the listing passes for complete")
	}
}

func TestASearchSeeks(t *testing.T) {
	log := eventLog(forge.None, 50, 100_000)
	path := writeLog(t, log)
	var offsets, times bytes.Buffer
	for _, f := range forge.Walk(log)[1:] {
		_ = binary.Write(&offsets, binary.BigEndian, [2]int32{int32(f.LastOffset), int32(f.Position)})
		_ = binary.Write(&times, binary.BigEndian, [3]int32{int32(f.MaxTimestamp >> 32), int32(f.MaxTimestamp), int32(f.LastOffset)})
	}
	stem := strings.TrimSuffix(path, ".log")
	if err := errors.Join(os.WriteFile(stem+".index", offsets.Bytes(), 0o600), os.WriteFile(stem+".timeindex", times.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, search := range []Search{{FromOffset: new(int64(50_045))}, {FromTime: new(int64(1_760_000_050_045))}} {
		search.ToOffset = new(int64(50_054))
		disk := &watchedDisk{failsAt: int64(len(log))}
		var out bytes.Buffer
		err := Files(&out, disk, []string{path}, Options{Search: search}, new(heard))
		if found := strings.Count(out.String(), "| offset"); err != nil || found != 10 || disk.read > int64(len(log))/10 {
			t.Errorf("error %v; read %d of %d bytes for %d records", err, disk.read, len(log), found)
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	for _, load := range []struct {
		name     string
		codec    forge.Codec
		perBatch int
		data     bool
	}{{"tiny-headers", forge.None, 1, false}, {"records", forge.None, 120, true}, {"zstd-records", forge.Zstd, 120, true}} {
		log := eventLog(load.codec, load.perBatch, 300_000)
		path := writeLog(b, log)
		for _, name := range []string{"text", "json", "table"} {
			b.Run(load.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(log)))
				b.ReportAllocs()
				for b.Loop() {
					dumpSound(b, io.Discard, path, Options{Format: dumpFormats[name], Data: load.data, Workers: runtime.GOMAXPROCS(0)})
				}
			})
		}
	}
}
