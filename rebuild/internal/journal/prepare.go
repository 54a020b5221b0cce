package journal

import (
	"cmp"
	"crypto/sha256"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// prepare marks every root before it writes anything else, so that the run after a kill knows what to clear away.
func (a *applier) prepare() error {
	var err error
	for _, next := range []func() error{a.markRoots, a.takeDigests, a.copyMovedFiles, a.writeUndoFile} {
		if err == nil {
			err = next()
		}
	}
	if err != nil && deleteAll(a.Writer, a.undoFile) == nil {
		for _, r := range a.replays {
			if sweepAll(a.Writer, r.root) == nil {
				_ = clearMarkers(a.Writer, r.markers()) // or the next run does
			}
		}
	}
	return err
}

func (a *applier) markRoots() error {
	for _, r := range a.replays {
		if err := r.saveProgress(); err != nil {
			return err
		}
	}
	return nil
}

// takeDigests meanwhile writes the log that would be written first anyway, and so takes no more space.
func (a *applier) takeDigests() error {
	var ahead errgroup.Group
	first := a.replays[0]
	log := first.firstCopiedLog()
	if log != nil {
		ahead.Go(func() error {
			_, err := a.Stage(log.planned.Path, log.After.Attrs, log.planned.Content.Over(log.below))
			return err
		})
	}
	var err error
	for i, r := range a.replays {
		if err == nil {
			err = r.takeDigests(a.jobs[i].Dir)
		}
	}
	first.staged = log
	return cmp.Or(err, ahead.Wait())
}

func (r *replay) firstCopiedLog() *entry {
	waves := wavesOf(r.Changes, false)
	if len(waves) == 0 || len(r.Renames)+len(r.Moves)+len(r.Leftovers) > 0 {
		return nil
	}
	for _, e := range waves[0].lanes[0] {
		if e.After != nil && !e.inPlace && filepath.Ext(string(e.Path)) == string(logdir.Log) {
			if e.Before == nil {
				break // its folder may be new too
			}
			return e
		}
	}
	return nil
}

func (r *replay) takeDigests(dir *logdir.Dir) (err error) {
	for _, e := range r.entries() {
		if err := e.takeDigests(); err != nil {
			return err
		}
	}
	r.now, r.LogsDigests = r.originalStates(), map[rawPath]string{}
	changed := r.changedPaths()
	for folder := range r.digestedFolders(dir) {
		if r.LogsDigests[folder], err = logsDigest(r.FS, r.pathOf(folder), folder, changed); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) copyMovedFiles() error {
	for _, r := range a.replays {
		if err := r.copyMovedFiles(); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) writeUndoFile() error {
	j := a.journal
	encoded, size, err := j.encode()
	if err == nil {
		err = deleteAll(a.Writer, durable.TempFor(a.undoFile))
	}
	if err == nil {
		err = a.Replace(a.undoFile, durable.OwnAttrs(0o600), encoded)
	}
	// The plan's sources are about to change, and the undo file has all that is needed.
	j.data = overlay.Range(overlay.FileAt{FS: a.FS, Path: a.undoFile}, size-j.data.Size()-sha256.Size, j.data.Size())
	return err
}
