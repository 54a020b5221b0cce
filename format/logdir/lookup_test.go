package logdir_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/testdata/forge"
)

// placed is a batch where a full scan would find it.
type placed struct {
	forge.Batch
	path           string
	position, size int64
}

type forgedSegment struct {
	base           int64
	log            []byte
	offsets, times []byte
	batches        []placed
	// decoys are the positions of batches inside values.
	decoys []int64
}

func drawSegment(t *rapid.T, dir string, base int64) (s forgedSegment, next int64) {
	s.base, next = base, base
	builder := index.NewBuilder(base, rapid.SampledFrom([]int64{1, 300, 4096}).Draw(t, "interval"))
	for range rapid.IntRange(0, 40).Draw(t, "batches") {
		b := forge.Batch{Offset: next + rapid.SampledFrom([]int64{0, 0, 0, 3}).Draw(t, "gap"), Timestamp: 1000 + next + rapid.Int64Range(0, 30).Draw(t, "jitter")}
		b.Records = []forge.Record{{Value: make([]byte, rapid.SampledFrom([]int{1, 200, 9000}).Draw(t, "size"))}, {TimestampDelta: 2}}[:rapid.IntRange(1, 2).Draw(t, "records")]
		var value []byte
		for i := range rapid.SampledFrom([]int64{0, 0, 0, 1, 5, 30}).Draw(t, "embedded") {
			value = append(value, forge.Batch{Offset: b.Offset + i, Timestamp: b.Timestamp, Records: forge.Values("decoy")}.Bytes()...)
		}
		if value != nil {
			b.Records[0].Value = value
		}
		encoded, position := b.Bytes(), int64(len(s.log))
		for _, decoy := range forge.Walk(value) {
			s.decoys = append(s.decoys, position+int64(strings.Index(string(encoded), string(value)))+decoy.Position)
		}
		s.batches = append(s.batches, placed{b, s.path(dir, ".log"), position, int64(len(encoded))})
		s.log, next = append(s.log, encoded...), b.NextOffset()
		builder.Add(position, next-1, forge.Walk(encoded)[0].MaxTimestamp)
	}
	s.offsets, s.times = builder.Finish()
	return s, max(next, base+1)
}

func (s forgedSegment) path(dir, extension string) string {
	return filepath.Join(dir, fmt.Sprintf("%020d%s", s.base, extension))
}

// spoil returns an index as it is, missing, cut, padded, with a bit flipped, or as garbage.
func spoil(t *rapid.T, sound []byte) []byte {
	switch rapid.IntRange(0, 5).Draw(t, "fault") {
	case 1:
		return nil
	case 2:
		return sound[:rapid.IntRange(0, len(sound)).Draw(t, "cut")]
	case 3:
		return append(sound, make([]byte, 240)...)
	case 4:
		return rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "garbage")
	case 5:
		if len(sound) > 0 {
			sound[rapid.IntRange(0, len(sound)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		}
	}
	return append([]byte{}, sound...)
}

// misleading makes an .index of real and embedded batches, in order, with any offsets.
func (s forgedSegment) misleading(t *rapid.T, width int64) (entries []byte) {
	positions := slices.Clone(s.decoys)
	for _, b := range s.batches {
		positions = append(positions, b.position)
	}
	slices.Sort(positions)
	for _, position := range positions {
		if rapid.Bool().Draw(t, "entry") {
			offset := forge.Walk(s.log[position:])[0].LastOffset - s.base
			offset = rapid.SampledFrom([]int64{offset, offset, offset, offset - 2, width / 2}).Draw(t, "named")
			entries = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(entries, uint32(offset)), uint32(position))
		}
	}
	return entries
}

func write(t interface{ Fatal(...any) }, path string, data []byte) {
	if data == nil {
		return
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func openSearch(t interface{ Fatal(...any) }, fsys logdir.FS, dir string) *logdir.Search {
	dirs, errs := logdir.Resolve(fsys, dir)
	if errs != nil {
		t.Fatal(errs)
	}
	search, err := new(logdir.Finder).Open(dirs[0].Partitions[0])
	if err != nil {
		t.Fatal(err)
	}
	return search
}

// withForgedPartition calls check on partitions whose indexes hold anything.
func withForgedPartition(t *testing.T, check func(t *rapid.T, search *logdir.Search, batches []placed, end int64)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // it is a number
	}
	dir := filepath.Join(t.TempDir(), "t-0")
	rapid.Check(t, func(t *rapid.T) {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		var batches []placed
		var s forgedSegment
		var next int64
		for range rapid.IntRange(1, 3).Draw(t, "segments") {
			s, next = drawSegment(t, dir, next)
			if batches = append(batches, s.batches...); rapid.Bool().Draw(t, "misleading") {
				s.offsets = s.misleading(t, next-s.base)
			}
			write(t, s.path(dir, ".log"), append([]byte{}, s.log...))
			write(t, s.path(dir, ".index"), spoil(t, s.offsets))
			write(t, s.path(dir, ".timeindex"), spoil(t, s.times))
		}
		if len(s.batches) == 0 {
			next = s.base
		}
		if rapid.Bool().Draw(t, "preallocated") {
			write(t, s.path(dir, ".log"), append(s.log, make([]byte, 10000)...))
		}
		search := openSearch(t, logdir.Disk{}, dir)
		defer search.Close()
		check(t, search, batches, next)
	})
}

func TestOffsetEqualsAFullScanWhateverTheIndexHolds(t *testing.T) {
	withForgedPartition(t, func(t *rapid.T, search *logdir.Search, batches []placed, end int64) {
		for _, offset := range rapid.SliceOfN(rapid.Int64Range(0, end+1), 40, 40).Draw(t, "offsets") {
			got, err := search.Offset(offset)
			right := got.Status == logdir.OutOfRange
			if i := slices.IndexFunc(batches, func(b placed) bool { return b.NextOffset() > offset }); i >= 0 {
				status := map[bool]logdir.Status{true: logdir.Found, false: logdir.Gap}[batches[i].Offset <= offset]
				right = got.Status == status && got.Path == batches[i].path && got.Position == batches[i].position
			} else if offset < end {
				right = got.Status == logdir.Gap && got.Batch == nil
			}
			if err != nil || !right {
				t.Fatalf("offset %d: %+v, %v", offset, got, err)
			}
		}
	})
}

func TestTimeEqualsAFullScanWhateverTheIndexesHold(t *testing.T) {
	withForgedPartition(t, func(t *rapid.T, search *logdir.Search, batches []placed, end int64) {
		for _, timestamp := range rapid.SliceOfN(rapid.Int64Range(999, 1035+end), 30, 30).Draw(t, "times") {
			want := int64(-1)
			for _, b := range slices.Backward(batches) {
				for i, r := range slices.Backward(b.Records) {
					if b.Timestamp+r.TimestampDelta >= timestamp {
						want = b.Offset + int64(i)
					}
				}
			}
			if got, err := search.Time(timestamp); err != nil || got.Offset != want || got.Status == logdir.Damaged {
				t.Fatalf("time %d: %+v, %v; want offset %d", timestamp, got, err, want)
			}
		}
	})
}

func TestPositionAndEndsEqualAFullScan(t *testing.T) {
	withForgedPartition(t, func(t *rapid.T, search *logdir.Search, batches []placed, end int64) {
		ends, err := search.Ends()
		if _, got, _ := search.Range(); err != nil || got != end || ends.Damaged {
			t.Fatalf("the log ends at %d, want %d: %+v, %v", got, end, ends, err)
		}
		if len(batches) == 0 {
			return
		}
		b := rapid.SampledFrom(batches).Draw(t, "batch")
		name, _ := logdir.ParseName(filepath.Base(b.path))
		if err := search.Narrow(name); err != nil {
			t.Fatal(err)
		}
		position := b.position + rapid.Int64Range(0, b.size-1).Draw(t, "byte")
		if got, err := search.Position(position); err != nil || got.Status != logdir.Found || got.Position != b.position {
			t.Fatalf("position %d: %+v, %v; want the batch at %d", position, got, err, b.position)
		}
	})
}

// countingFS counts opens and bytes, and fails the reads of one kind of file.
type countingFS struct {
	logdir.Disk
	opens, bytes *int
	failing      string
}

type countingFile struct {
	logdir.File
	fsys  countingFS
	fails bool
}

func (c countingFS) Open(path string) (logdir.File, error) {
	*c.opens++
	file, err := c.Disk.Open(path)
	return countingFile{file, c, filepath.Ext(path) == c.failing}, err
}

func (f countingFile) ReadAt(p []byte, at int64) (int, error) {
	if *f.fsys.bytes += len(p); f.fails {
		return 0, fs.ErrPermission
	}
	return f.File.ReadAt(p, at)
}

// plainPartition has one segment, in which batch i has offset i and time 1000+i.
func plainPartition(t *testing.T, batches int64, valueSize int) (dir string, s forgedSegment) {
	dir, builder := t.TempDir(), index.NewBuilder(0, index.DefaultInterval)
	for i := range batches {
		builder.Add(int64(len(s.log)), i, 1000+i)
		s.log = append(s.log, forge.Batch{Offset: i, Timestamp: 1000 + i, Records: forge.Values(strings.Repeat("v", valueSize))}.Bytes()...)
	}
	s.offsets, s.times = builder.Finish()
	write(t, s.path(dir, ".log"), s.log)
	return dir, s
}

func TestManyQuestionsDoNotRescanALogWithoutIndexes(t *testing.T) {
	const batches, questions = 8000, 100
	dir, s := plainPartition(t, batches, 1000)
	fsys := countingFS{opens: new(0), bytes: new(0)}
	search := openSearch(t, fsys, dir)
	defer search.Close()
	for offset := int64(batches - 1); offset > 0; offset -= batches / questions {
		byOffset, _ := search.Offset(offset)
		byTime, _ := search.Time(1000 + offset)
		if byOffset.BaseOffset != offset || byTime.Offset != offset {
			t.Fatalf("offset %d: %+v, %+v", offset, byOffset, byTime)
		}
	}
	if *fsys.opens != 3 || *fsys.bytes > 3*len(s.log) {
		t.Errorf("%d opens and %d bytes for a log of %d", *fsys.opens, *fsys.bytes, len(s.log))
	}
}

func TestIndexesKeepReadsSmallAndReadErrorsAreNotDamage(t *testing.T) {
	dir, s := plainPartition(t, 8000, 100)
	write(t, s.path(dir, ".index"), s.offsets)
	write(t, s.path(dir, ".timeindex"), s.times)
	for _, failing := range []string{"", ".index", ".timeindex", ".log"} {
		fsys := countingFS{opens: new(0), bytes: new(0), failing: failing}
		search := openSearch(t, fsys, dir)
		got, err := search.Time(7000)
		search.Close()
		if (err != nil) != (failing == ".log") || err == nil && got.Offset != 6000 || failing == "" && *fsys.bytes > 64<<10 {
			t.Errorf("failing %q: %+v, %v, after %d bytes", failing, got, err, *fsys.bytes)
		}
	}
}

func TestAnEntryInsideAValueThatHoldsAWholeSegment(t *testing.T) {
	dir, inner := plainPartition(t, 200, 10)
	log := forge.Log(forge.Batch{Records: []forge.Record{{Value: inner.log}}, SkipAfter: 300})
	position := strings.Index(string(log), string(inner.log)) + int(forge.Walk(inner.log)[50].Position)
	write(t, inner.path(dir, ".log"), log)
	write(t, inner.path(dir, ".index"), binary.BigEndian.AppendUint64(nil, 50<<32|uint64(position)))
	search := openSearch(t, logdir.Disk{}, dir)
	defer search.Close()
	if got, err := search.Offset(60); err != nil || got.Position != 0 || got.Steps[0].ByOffset.Wrong == nil {
		t.Errorf("%+v, %v", got, err)
	}
}
