package dump

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

func TestADumpLosesOnlyTheBatchesOnABadSector(t *testing.T) {
	const sector = 4096
	log, random := eventLog(forge.None, 5, 2000), rand.New(rand.NewPCG(3, 3))
	for range 5 {
		path, disk := writeLog(t, log), new(badsectors.FS)
		bad := badsectors.Range{Position: sector * random.Int64N(int64(len(log))/sector-1), Length: sector}
		if err := disk.Spoil(path, bad.Position, bad.Length); err != nil {
			t.Fatal(err)
		}
		lost := framesOn(bad, log)
		first, last := lost[0].BaseOffset, lost[len(lost)-1].LastOffset
		for format, record := range map[Format]string{Text: "| offset: ", JSON: `"type":"record"`, Table: "user-"} {
			var out bytes.Buffer
			var h heard
			err := Files(&out, disk, []string{path}, Options{Format: format, Data: true, Workers: 2}, &h)
			if err != nil || len(h.failures) > 0 || len(h.damage) != 1 || !strings.HasSuffix(h.damage[0], "lost: "+text.Offsets(first, last)) {
				t.Fatalf("offsets %d to %d are lost: %v, %q", first, last, err, h)
			}
			if got := int64(strings.Count(out.String(), record)); got != 2000-(last-first+1) {
				t.Errorf("format %d printed %d records without offsets %d to %d", format, got, first, last)
			}
		}
	}
}

func TestGroupsReadOnPastABadSector(t *testing.T) {
	var log []byte
	for i := range 100 {
		key := []byte{0, 1, 0, 1, 'g', 0, 1, 't', 0, 0, 0, byte(i)} // of group g for partition i of t
		log = append(log, forge.Batch{Offset: int64(i), Records: []forge.Record{{Key: key, Value: make([]byte, 20)}}}.Bytes()...)
	}
	path, disk, bad := writeLog(t, log), new(badsectors.FS), badsectors.Range{Position: 4096, Length: 512}
	if err := disk.Spoil(path, bad.Position, bad.Length); err != nil {
		t.Fatal(err)
	}
	lost := framesOn(bad, log)
	dirs, _ := logdir.Resolve(disk, filepath.Dir(path))
	found, err := ReadGroups(dirs, GroupsOptions{})
	want := "cannot read) in place of " + text.Offsets(lost[0].BaseOffset, lost[len(lost)-1].LastOffset)
	if err != nil || len(found.Offsets) != 100-len(lost) || len(found.Damage) != 1 || !strings.HasSuffix(found.Damage[0], want) {
		t.Errorf("%d commits, %v, %q; want %q", len(found.Offsets), err, found.Damage, want)
	}
}

func framesOn(bad badsectors.Range, log []byte) []forge.Frame {
	return slices.DeleteFunc(forge.Walk(log), func(f forge.Frame) bool { return !bad.Touches(f.Position, f.End()) })
}

// cancellingWriter ends a context at its first write.
type cancellingWriter struct {
	cancel  func()
	written int
}

func (w *cancellingWriter) Write(p []byte) (int, error) {
	w.cancel()
	w.written += len(p)
	return len(p), nil
}

func TestTheEndOfAContextEndsTheWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	log, w, h := eventLog(forge.None, 50, 50_000), &cancellingWriter{cancel: cancel}, new(heard)
	err := FilesContext(ctx, w, logdir.Disk{}, []string{writeLog(t, log)}, Options{Data: true, Workers: 2}, h)
	if !errors.Is(err, context.Canceled) || w.written > len(log)/2 || len(h.failures) > 0 {
		t.Errorf("wrote %d bytes, and then %v, %q", w.written, err, h)
	}
	dirs, _ := logdir.Resolve(logdir.Disk{}, corpus.Partition(t, "4.4-clean", "__consumer_offsets-0"))
	if found, err := ReadGroupsContext(ctx, dirs, GroupsOptions{}); !errors.Is(err, context.Canceled) || len(found.Offsets) > 0 {
		t.Errorf("read %d offsets, and then %v", len(found.Offsets), err)
	}
}
