package journal

import (
	"errors"
	"path/filepath"
	"slices"

	"kafsck/rebuild/internal/durable"
)

// replay carries one record of a journal out, forwards or backwards. It goes by
// the state that each file is in, so it can be stopped and run again.
type replay struct {
	*durable.Writer
	*record
	journal *journal
	root    string
	at      progress
	now     map[rawPath]state
	// notRenamed gives the old name of each folder that has it now.
	notRenamed folderNames
	// fresh is set where the digests were taken a moment ago, under the same lock.
	fresh bool
	// staged is an entry whose new content is ready in its temporary file.
	staged    *entry
	onRestore func(Restored)
}

func newReplay(w *durable.Writer, j *journal, root string, at progress) *replay {
	return &replay{Writer: w, record: j.Directories[at.Directory], journal: j, root: root, at: at}
}

// pathOf is where a file is now.
func (r *replay) pathOf(relative rawPath) string {
	return filepath.Join(r.root, string(r.notRenamed.in(relative)))
}

// target is the version that an entry is going to.
func (r *replay) target(e *entry) *version {
	_, to := e.ends(r.at.Undoing)
	return to
}

func (r *replay) pending(e *entry) bool { return e != nil && r.now[e.Path] != r.target(e).state() }

func (r *replay) markDone(e *entry) {
	if !r.pending(e) {
		return
	}
	restored := Restored{Path: r.pathOf(e.Path), Removed: r.target(e) == nil}
	if r.now[e.Path] = r.target(e).state(); !restored.Removed {
		restored.UnreadableBytes = r.target(e).bytesFrom(fromUnreadable)
	}
	r.report(restored)
}

func (r *replay) report(restored Restored) {
	if r.onRestore != nil {
		r.onRestore(restored)
	}
}

// originalStates are those before the first change.
func (r *record) originalStates() map[rawPath]state {
	states := map[rawPath]state{}
	for _, e := range slices.Backward(r.entries()) {
		states[e.Path] = e.Before.state()
	}
	return states
}

func (r *record) entriesOf(s stage) []*entry {
	return map[stage][]*entry{moving: r.Moves, settling: r.Leftovers, changing: r.Changes}[s]
}

// run goes through the stages that are left in one direction.
func (r *replay) run(undoing bool) error {
	stages := slices.Clone(stageOrder)
	if undoing {
		slices.Reverse(stages)
	}
	for _, s := range stages[max(slices.Index(stages, r.at.Stage), 0):] {
		if len(r.entriesOf(s)) == 0 && (s != renaming || len(r.Renames) == 0) {
			continue
		}
		r.at.Stage, r.at.Undoing = s, undoing
		if err := r.saveProgress(); err != nil {
			return err
		}
		if err := r.runStage(); err != nil {
			return errors.Join(err, r.settleSwaps(), sweepAll(r.Writer, r.root))
		}
	}
	return clearMarkers(r.Writer, r.markers())
}

func (r *replay) runStage() error {
	if r.at.Stage == renaming {
		return r.renameFolders()
	}
	swaps := r.swapGroups()
	for _, w := range wavesOf(r.entriesOf(r.at.Stage), r.at.Undoing) {
		var lanes [][]step
		for _, entries := range w.lanes {
			lanes = append(lanes, r.stepsFor(entries, swaps))
		}
		if err := inLockstep(r.Writer, lanes); err != nil {
			return err
		}
	}
	return nil
}
