package broker_test

import (
	"flag"
	"testing"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/testdata/blocks"
)

var (
	seeds     = flag.Uint64("seeds", 40, "how many cases of each kind of misplaced block to try")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first")
)

func TestOnlyTheLogsOwnBatchesAreGood(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 5
	}
	for _, kind := range blocks.Kinds {
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			c := blocks.New(t, kind, seed)
			log := loadFolder(t, logdir.Disk{}, c.Folder)
			good, doubted, foreign := map[int64]bool{}, false, 0
			check(t, log.Scan(log.Segments[0], broker.Visitor{
				Batch: func(s *segment.Scanner) error {
					if good[s.Position] = true; !c.Owns(s.Batch) {
						foreign++
					}
					return nil
				},
				Damage: func(d broker.Damage) error {
					doubted = doubted || d.Doubtful > 0
					return nil
				},
			}))
			if foreign > 0 {
				t.Errorf("%s: %d foreign batches passed", c.About, foreign)
			}
			for _, f := range c.Untouched() {
				// Between two exchanged pages, the order alone cannot say which is misplaced.
				if !good[f.Position] && !doubted && kind != blocks.Swapped {
					t.Errorf("%s: the untouched batch at %d is lost", c.About, f.Position)
					break
				}
			}
		}
	}
}
