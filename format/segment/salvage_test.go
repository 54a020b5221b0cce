package segment_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"kafsck/format/segment"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/forge"
)

func salvaged(s segment.Segment, disk badsectors.Reader) segment.Segment {
	disk.ReaderAt = s.Log
	s.Log, s.Salvage = disk, true
	return s
}

// uniform has values that equal what a scan puts in the place of a bad sector, or zeros.
func uniform(value byte) (s sample) {
	for offset := range int64(20) {
		s.data = append(s.data, forge.Batch{Offset: offset, Records: []forge.Record{{Value: bytes.Repeat([]byte{value}, 3000)}}}.Bytes()...)
	}
	return s
}

func TestExactlyTheBatchesThatTouchABadSectorAreLost(t *testing.T) {
	all := append(withBatches(samples(t, "4.4-clean", "2.8-clean", "0.10-clean", "0.9-clean"), 5), uniform(0), uniform(0xff), uniform(0xff))
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 2))
		s, disk := all[random.IntN(len(all))], badsectors.Reader{Partial: seed%2 == 0}
		for range 1 + random.IntN(4) {
			size := []int64{512, 4096}[random.IntN(2)]
			disk.Bad = append(disk.Bad, badsectors.Range{Position: random.Int64N(int64(len(s.data))) / size * size, Length: size})
		}
		found := spans(t, salvaged(s.with(s.data), disk))
		for _, f := range forge.Walk(s.data) {
			want := segment.Good
			if slices.ContainsFunc(disk.Bad, func(r badsectors.Range) bool { return r.Touches(f.Position, f.End()) }) {
				want = segment.Unreadable
			}
			if span := found[slices.IndexFunc(found, func(s segment.Span) bool { return s.End() > f.Position })]; span.Cause != want || span.End() < f.End() {
				t.Fatalf("seed %d, %s, bad %v: the batch at %d is not %s among %s", seed, s.path, disk.Bad, f.Position, want, describe(bad(found)))
			}
		}
	}
}

func TestFailedReadsAreBounded(t *testing.T) {
	log := plain(0, 40_000)
	for _, c := range []struct{ length, failures int64 }{{512, 3}, {4096, 10}, {1 << 20, 340}} {
		disk := badsectors.Reader{Bad: []badsectors.Range{{Position: 64 << 10, Length: c.length}}, Partial: true, Failures: new(atomic.Int64)}
		got := bad(spans(t, salvaged(sample{}.with(log), disk)))
		if len(got) != 1 || got[0].UnreadableBytes != c.length || disk.Failures.Load() > c.failures {
			t.Errorf("%d bad bytes: %d failed reads, and %+v", c.length, disk.Failures.Load(), got)
		}
	}
}

type brokenReader struct{ err error }

func (r brokenReader) ReadAt([]byte, int64) (int, error) { return 0, r.err }

func TestOtherErrorsAndADeadDiskEndASalvage(t *testing.T) {
	for _, want := range []error{fs.ErrPermission, syscall.ESTALE, context.Canceled, syscall.EIO} {
		scanner := segment.Segment{Log: brokenReader{want}, Size: 1 << 30, Salvage: true}.Scan()
		if scanner.Next() || !errors.Is(scanner.Err(), want) {
			t.Errorf("%v gave %s and the error %v", want, scanner.Cause, scanner.Err())
		}
	}
}
