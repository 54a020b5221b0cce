package remote

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/testdata/tiered"
)

func load(t *testing.T, path string) (*logdir.Dir, *Catalog) {
	t.Helper()
	dirs, errs := logdir.Resolve(logdir.Disk{}, path)
	catalog, err := Load(dirs...)
	if err := errors.Join(append(errs, err)...); err != nil {
		t.Fatal(err)
	}
	return dirs[0], catalog
}

func TestTheCatalogAgreesWithTheBrokersOwnFiles(t *testing.T) {
	dir, catalog := load(t, tiered.Unpack(t).Dir)
	for _, p := range dir.Partitions {
		id, _ := p.TopicID()
		var starts []int64
		for _, s := range catalog.Segments(id, p.Number) {
			starts = append(starts, s.StartOffset)
		}
		all := []int64{0, 100, 200, 300, 400, 500, 600, 700, 800}
		want := map[string][]int64{tiered.Archive: all, tiered.Copied: all, tiered.Trimmed: all[3:]}[p.Topic]
		if !slices.Equal(slices.Compact(starts), want) {
			t.Errorf("%s has remote segments at %v, want %v", p.Name, starts, want)
		}
		stored, _ := p.Epochs()
		if epochs, proved := catalog.Epochs(id, p.Number, tiered.LocalStart); p.Topic == tiered.Archive && (!proved || !slices.Equal(epochs, stored)) {
			t.Errorf("%s has epochs %v (proved: %t), want %v", p.Name, epochs, proved, stored)
		}
	}
}

func TestADamagedLogProvesNothing(t *testing.T) {
	set := tiered.Unpack(t)
	logs, _ := filepath.Glob(filepath.Join(set.Dir, MetadataTopic+"-*", "*.log"))
	for _, path := range logs {
		data, err := os.ReadFile(path)
		if err != nil || len(data) == 0 {
			continue
		}
		data[100] ^= 1
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	dir, catalog := load(t, filepath.Join(set.Dir, tiered.Archive+"-0"))
	id, _ := dir.Partitions[0].TopicID()
	if _, proved := catalog.Epochs(id, 0, tiered.LocalStart); proved || catalog.Intact(id, 0) || len(catalog.Segments(id, 0)) < 8 {
		t.Errorf("proved: %t, with %d segments", proved, len(catalog.Segments(id, 0)))
	}
}

func TestEpochsNeedOneLineageUpToTheLocalLog(t *testing.T) {
	segment := func(last int64, pairs ...int64) *Segment {
		s := &Segment{StartOffset: pairs[1], LastOffset: last, state: copyFinished}
		for pair := range slices.Chunk(pairs, 2) {
			s.Epochs = append(s.Epochs, state.EpochStart{Epoch: int32(pair[0]), StartOffset: pair[1]})
		}
		return s
	}
	for name, c := range map[string]struct {
		first, second, want *Segment
	}{
		"in a row":       {segment(49, 1, 0), segment(99, 1, 50, 3, 70), segment(0, 1, 0, 3, 70)},
		"overlapping":    {segment(79, 1, 0, 3, 70), segment(120, 1, 60, 3, 70, 4, 90, 5, 110), segment(0, 1, 0, 3, 70, 4, 90)},
		"an empty epoch": {segment(49, 1, 0), segment(99, 2, 50, 3, 50), segment(0, 1, 0, 3, 50)},
		"a gap":          {segment(49, 1, 0), segment(99, 1, 51), nil},
		"too short":      {segment(49, 1, 0), segment(98, 1, 50), nil},
		"two lineages":   {segment(79, 1, 0), segment(99, 1, 60, 3, 70), nil},
		"a falling one":  {segment(49, 2, 0), segment(99, 1, 50), nil},
	} {
		catalog := &Catalog{map[partitionID]*partition{{"id", 0}: {segments: map[string]*Segment{"a": c.first, "b": c.second}}}}
		if got, proved := catalog.Epochs("id", 0, 100); proved != (c.want != nil) || proved && !slices.Equal(got, c.want.Epochs) {
			t.Errorf("%s: got %v, proved: %t", name, got, proved)
		}
	}
}
