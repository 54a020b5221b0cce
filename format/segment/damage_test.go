package segment_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"kafsck/format/segment"
	"kafsck/testdata/forge"
)

func bad(all []segment.Span) []segment.Span {
	return slices.DeleteFunc(slices.Clone(all), func(s segment.Span) bool { return s.Cause == segment.Good })
}

func describe(all []segment.Span) (text string) {
	for _, s := range all {
		text += fmt.Sprintf("[%d+%d %s]", s.Position, s.Length, s.Cause)
	}
	return text
}

// withBatches keeps the samples that have enough batches and no preallocated tail.
func withBatches(all []sample, least int) []sample {
	return slices.DeleteFunc(all, func(s sample) bool {
		frames := forge.Walk(s.data)
		return len(frames) < least || frames[len(frames)-1].End() != int64(len(s.data)) || len(s.data) > 100<<10
	})
}

func TestEveryUntouchedBatchIsFoundAfterRandomDamage(t *testing.T) {
	all := withBatches(samples(t, "4.4-clean", "2.8-clean", "0.10-clean", "0.9-clean"), 5)
	for seed := range uint64(4000) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := all[random.IntN(len(all))]
		data := bytes.Clone(s.data)
		for range 1 + random.IntN(3) {
			at := random.IntN(len(data))
			stretch := data[at:min(len(data), at+1+random.IntN(1<<random.IntN(14)))]
			switch random.IntN(7) {
			case 0, 1:
				data[at] ^= 1 << random.IntN(8)
			case 2, 3:
				clear(stretch)
			case 4, 5:
				for i := range stretch {
					stretch[i] = byte(random.Uint32())
				}
			default:
				data = data[:at+1]
			}
		}
		found := spans(t, s.with(data))
		for _, f := range forge.Walk(s.data) {
			untouched := f.End() <= int64(len(data)) && bytes.Equal(f.In(data), f.In(s.data))
			if untouched && !slices.ContainsFunc(found, func(s segment.Span) bool {
				return s.Position == f.Position && s.Length == f.Size && s.Readable()
			}) {
				t.Fatalf("seed %d, %s: the batch at %d is lost among %s", seed, s.path, f.Position, describe(bad(found)))
			}
		}
	}
}

func TestEachFlippedBitOutsideTheCRCIsMendedExactly(t *testing.T) {
	all := withBatches(samples(t, "4.4-clean"), 10)
	s := all[slices.IndexFunc(all, func(s sample) bool { return bytes.Contains([]byte(s.path), []byte("java-none")) })]
	frames := forge.Walk(s.data)
	for _, i := range []int{0, 1, len(frames) / 2, len(frames) - 2, len(frames) - 1} {
		for bit := range int64(17 * 8) {
			f, data := frames[i], bytes.Clone(s.data)
			data[f.Position+bit/8] ^= 1 << (bit % 8)
			got := bad(spans(t, s.with(data)))
			if isEpoch := bit/8 >= 12 && bit/8 < 16; isEpoch && (i == 0 || i == len(frames)-1) {
				continue // an epoch needs a neighbour on both sides
			}
			if len(got) != 1 || got[0].Position != f.Position || got[0].Length != f.Size || !bytes.Equal(got[0].Mended, f.In(s.data)[:61]) {
				t.Fatalf("batch %d at %d, bit %d: %s, mended %x", i, f.Position, bit, describe(got), got[0].Mended)
			}
		}
	}
}

// plain makes batches of one record from an offset on.
func plain(from, count int64) (log []byte) {
	for offset := from; offset < from+count; offset++ {
		log = append(log, forge.Batch{Offset: offset, Records: forge.Values(fmt.Sprint("value ", offset))}.Bytes()...)
	}
	return log
}

func TestBatchesInsideAValueAreNeverTakenForTheLog(t *testing.T) {
	before := plain(0, 10)
	damages := map[string]func(b []byte) []byte{
		"payload bit":        func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"crc bit":            func(b []byte) []byte { b[18] ^= 1; return b },
		"zeroed header":      func(b []byte) []byte { clear(b[:61]); return b },
		"length and payload": func(b []byte) []byte { b[9], b[len(b)-1] = 1, 1; return b },
		"torn":               func(b []byte) []byte { return b[:len(b)-100] },
		"torn at its end":    func(b []byte) []byte { return b[:len(b)-5] },
	}
	for bit := range 32 {
		damages[fmt.Sprint("length bit ", bit)] = func(b []byte) []byte { b[8+bit/8] ^= 1 << (bit % 8); return b }
	}
	for _, innerFrom := range []int64{0, 10, 11, 12, 5000} {
		for _, padding := range [][]byte{nil, []byte("some other bytes")} {
			outer := forge.Batch{Offset: 10, Records: []forge.Record{{Value: slices.Concat(padding, plain(innerFrom, 50), padding)}}}.Bytes()
			for name, damage := range damages {
				for _, after := range [][]byte{nil, plain(11, 4)} {
					damaged := damage(bytes.Clone(outer))
					got := bad(spans(t, sample{}.with(slices.Concat(before, damaged, after))))
					if len(got) != 1 || got[0].Position != int64(len(before)) || got[0].Length != int64(len(damaged)) {
						t.Errorf("inner offsets from %d, padding %q, %s, %d bytes after: %s", innerFrom, padding, name, len(after), describe(got))
					}
				}
			}
		}
	}
}

func TestStaleBatchesOfALaterSegmentAreGarbage(t *testing.T) {
	stale := slices.Concat([]byte("xyz"), plain(30, 3))
	if got := bad(spans(t, sample{nextBase: 20}.with(slices.Concat(plain(0, 15), stale)))); len(got) != 1 || got[0].Length != int64(len(stale)) {
		t.Errorf("got %s", describe(got))
	}
	if got := bad(spans(t, sample{nextBase: 20}.with(plain(0, 25)))); len(got) != 0 {
		t.Errorf("an overlap is no bad bytes, but got %s", describe(got))
	}
}

func TestKindsOfDamageAreToldApart(t *testing.T) {
	one := int64(len(plain(10, 1)))
	stale := plain(900, 3)
	for name, c := range map[string]struct {
		log   []byte
		cause segment.Cause
		bytes int64
	}{
		"torn tail":             {plain(10, 5)[:5*one-3], segment.Torn, one - 3},
		"torn header":           {plain(10, 5)[:4*one+20], segment.Torn, 20},
		"writes behind a tear":  {slices.Concat(plain(10, 5)[:5*one-9], plain(14, 5)), segment.Torn, one - 9},
		"zero tail":             {slices.Concat(plain(10, 5), make([]byte, 9000)), segment.Zeros, 9000},
		"doubled batch":         {slices.Concat(plain(10, 5), plain(14, 5)), segment.Duplicate, one},
		"doubled run":           {slices.Concat(plain(10, 5), plain(12, 9)), segment.Duplicate, 3 * one},
		"foreign run":           {slices.Concat(plain(10, 5), stale, plain(15, 9)), segment.BadOffset, int64(len(stale))},
		"stale blocks":          {slices.Concat(plain(10, 5), []byte("xyz"), stale, []byte("xyz"), plain(20, 2)), segment.Garbage, int64(len(stale)) + 6},
		"older blocks":          {slices.Concat(plain(20, 5), []byte("xyz"), plain(10, 2)), segment.Garbage, 2*one + 3},
		"length of 2 GiB, only": {slices.Concat(plain(10, 1)[:8], []byte{0x7f, 0xff, 0xff, 0xff}, plain(10, 5)[12:]), segment.BadLength, one},
	} {
		var total int64
		got := bad(spans(t, sample{}.with(c.log)))
		for _, span := range got {
			if total += span.Length; span.Cause != c.cause {
				total = -1 << 40
			}
		}
		if total != c.bytes {
			t.Errorf("%s: %s, want %d bytes of %s", name, describe(got), c.bytes, c.cause)
		}
	}
}

func TestARaisedLastBatchIsExposedByTheCheckpoint(t *testing.T) {
	s := sample{}.with(slices.Concat(plain(0, 5), plain(1029, 1)))
	if got := bad(spans(t, s)); len(got) != 0 {
		t.Fatalf("alone, it is a gap like any other, not %s", describe(got))
	}
	s.End = 6
	if got := bad(spans(t, s)); len(got) != 1 || got[0].Mended.BaseOffset() != 5 {
		t.Fatalf("got %s", describe(got))
	}
}

type countingReader struct {
	io.ReaderAt
	bytes int64
}

func (c *countingReader) ReadAt(p []byte, at int64) (int, error) {
	c.bytes += int64(len(p))
	return c.ReaderAt.ReadAt(p, at)
}

func TestHeaderLikeBytesCostLinearWork(t *testing.T) {
	const size = 2 << 20
	for name, length := range map[string]func(at int) int{
		"to the end": func(at int) int { return size - at - 12 - 7 },
		"chained":    func(int) int { return 49 },
		"fixed":      func(int) int { return 300_000 },
	} {
		junk := []byte("not a header at all, and so nothing to believe in the first place")
		for len(junk) < size {
			header := plain(7, 1)[:61]
			binary.BigEndian.PutUint32(header[8:], uint32(length(len(junk))))
			junk = append(junk, header...)
		}
		s := sample{}.with(slices.Concat(plain(0, 5), junk, plain(50, 5)))
		counter := &countingReader{ReaderAt: s.Log}
		s.Log = counter
		all := spans(t, s)
		if good := len(all) - len(bad(all)); good != 10 || counter.bytes > 3<<30 {
			t.Errorf("%s: %d good batches, %d bytes read", name, good, counter.bytes)
		}
	}
}

type failingReader struct {
	io.ReaderAt
	from int64
}

func (f failingReader) ReadAt(p []byte, at int64) (int, error) {
	if at+int64(len(p)) > f.from {
		return 0, syscall.EIO
	}
	return f.ReaderAt.ReadAt(p, at)
}

func TestAnIOErrorEndsAScanThatDoesNotSalvage(t *testing.T) {
	s := sample{}.with(plain(0, 2000))
	for _, c := range []struct {
		log  io.ReaderAt
		want error
	}{{failingReader{s.Log, 0}, syscall.EIO}, {failingReader{s.Log, 70_000}, syscall.EIO}, {bytes.NewReader(plain(0, 900)), segment.ErrChanged}} {
		s.Log = c.log
		scanner := s.Scan()
		for scanner.Next() {
			if scanner.Cause != segment.Good {
				t.Fatalf("%s at %d", scanner.Cause, scanner.Position)
			}
		}
		if !errors.Is(scanner.Err(), c.want) {
			t.Errorf("error %v, want %v", scanner.Err(), c.want)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(plain(0, 3))
	f.Add(slices.Concat(plain(0, 2), make([]byte, 70), plain(1, 3)))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := sample{}.with(data)
		last := int64(-1)
		for _, span := range spans(t, s) {
			if span.Readable() {
				if whole := data[span.Position:span.End()]; !append(span.Batch[:0:0], whole...).Valid() || span.Batch.BaseOffset() <= last {
					t.Fatalf("the batch at %d passed, but is invalid or out of order", span.Position)
				}
				last = span.Batch.LastOffset()
			}
		}
	})
}
