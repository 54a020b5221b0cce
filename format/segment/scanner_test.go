package segment_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

// sample is an undamaged .log.
type sample struct {
	path           string
	data           []byte
	base, nextBase int64
}

func samples(t testing.TB, sets ...string) (all []sample) {
	for _, set := range sets {
		paths, _ := filepath.Glob(filepath.Join(corpus.LogDir(t, set), "*", "*.log"))
		for i, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := sample{path: path, data: data}
			s.base, _ = strconv.ParseInt(filepath.Base(path)[:20], 10, 64)
			if i > 0 && filepath.Dir(paths[i-1]) == filepath.Dir(path) {
				all[len(all)-1].nextBase = s.base
			}
			all = append(all, s)
		}
	}
	return all
}

func (s sample) with(data []byte) segment.Segment {
	return segment.Segment{Log: bytes.NewReader(data), Size: int64(len(data)), Base: s.base, NextBase: s.nextBase}
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// spans scans to the end and checks that the spans tile the file.
func spans(t fataler, s segment.Segment) (all []segment.Span) {
	t.Helper()
	scanner, end := s.Scan(), int64(0)
	defer scanner.Close()
	for scanner.Next() {
		span := scanner.Span
		if span.Position != end || span.Length <= 0 {
			t.Fatalf("after byte %d comes a span of %d bytes at %d", end, span.Length, span.Position)
		}
		span.Batch, span.Mended = bytes.Clone(span.Batch[:min(len(span.Batch), batch.HeaderSize)]), bytes.Clone(span.Mended)
		all, end = append(all, span), span.End()
	}
	if scanner.Err() != nil || end != s.Size {
		t.Fatalf("the scan ended at %d of %d: %v", end, s.Size, scanner.Err())
	}
	return all
}

func TestEveryBatchOfRealBrokersIsGoodAndDecodes(t *testing.T) {
	var decoder batch.Decoder
	for _, s := range samples(t, corpus.Sets()...) {
		frames := forge.Walk(s.data)
		for i, span := range spans(t, s.with(s.data)) {
			if i == len(frames) && span.Cause == segment.Zeros {
				continue // preallocated
			}
			if span.Cause != segment.Good || span.Length != frames[i].Size || span.Batch.LastOffset() != frames[i].LastOffset {
				t.Fatalf("%s: span %d is %+v, want %+v", s.path, i, span, frames[i])
			}
			count := int32(0)
			err := decoder.Each(frames[i].In(s.data), func(*batch.Record) bool { count++; return true })
			if err != nil || count != frames[i].Count && !span.Batch.Wrapper() || !span.Batch.Plausible() {
				t.Fatalf("%s at %d: %d records, want %d: %v", s.path, span.Position, count, frames[i].Count, err)
			}
		}
	}
}
