package journal

import (
	"cmp"
	"path/filepath"
	"slices"

	"kafsck/rebuild/internal/durable"
)

// Within a folder, each step must be durable before the next. Partitions do not
// depend on each other, so many take their steps together and share each sync.
const (
	maxLanes = 128
	// maxWaveBytes bounds the space that the temporary files of small partitions take at once.
	maxWaveBytes = 8 << 20
)

// step is changes that may reach the disk in any order.
type step func(*durable.Batch) error

// wave is folders that change side by side. A lane has the entries of one, in order.
type wave struct {
	lanes [][]*entry
	// tempBytes is the most that its temporary files take at once.
	tempBytes int64
}

// wavesOf keeps the root's own entries in their order with all others.
func wavesOf(entries []*entry, undoing bool) (waves []wave) {
	if entries = slices.Clone(entries); undoing {
		slices.Reverse(entries)
	}
	for len(entries) > 0 {
		end := slices.IndexFunc(entries, func(e *entry) bool { return (e.folder() == ".") != (entries[0].folder() == ".") })
		if end < 0 {
			end = len(entries)
		}
		waves, entries = append(waves, packed(lanesOf(entries[:end]), undoing)...), entries[end:]
	}
	return waves
}

func (e *entry) folder() string { return filepath.Dir(string(e.Path)) }

func lanesOf(entries []*entry) (lanes [][]*entry) {
	laneOf := map[string]int{}
	for _, e := range entries {
		lane, known := laneOf[e.folder()]
		if !known {
			lane, laneOf[e.folder()], lanes = len(lanes), len(lanes), append(lanes, nil)
		}
		lanes[lane] = append(lanes[lane], e)
	}
	return lanes
}

func packed(lanes [][]*entry, undoing bool) (waves []wave) {
	for _, lane := range lanes {
		_, bytes := largestSegment(lane, undoing)
		if n := len(waves); n == 0 || len(waves[n-1].lanes) == maxLanes || waves[n-1].tempBytes+bytes > maxWaveBytes {
			waves = append(waves, wave{})
		}
		last := &waves[len(waves)-1]
		last.lanes, last.tempBytes = append(last.lanes, lane), last.tempBytes+bytes
	}
	return waves
}

// inLockstep takes the first step of every lane, syncs, takes the second, and so on.
func inLockstep(w *durable.Writer, lanes [][]step) error {
	for round := 0; ; round++ {
		if lanes = slices.DeleteFunc(lanes, func(lane []step) bool { return len(lane) <= round }); len(lanes) == 0 {
			return nil
		}
		err := w.Do(func(b *durable.Batch) (err error) {
			for _, lane := range lanes {
				if err == nil {
					err = lane[round](b)
				}
			}
			return err
		})
		if err = cmp.Or(err, w.Ctx.Err()); err != nil {
			return err
		}
	}
}

func inRounds(w *durable.Writer, steps ...step) error { return inLockstep(w, [][]step{steps}) }

// together makes one step of several.
func together(steps ...step) step {
	return func(b *durable.Batch) error {
		for _, each := range steps {
			if err := each(b); err != nil {
				return err
			}
		}
		return nil
	}
}
