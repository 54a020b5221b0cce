package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

func (r *replay) movedFile(e *entry) overlay.FileAt {
	return overlay.FileAt{FS: r.FS, Path: filepath.Join(filepath.Dir(string(r.at.UndoFile)), string(e.MovedTo))}
}

// checkMoveTarget keeps moved partitions out of any place where a broker would take them for its own.
func checkMoveTarget(fsys logdir.FS, folder string, jobs []Job) error {
	inRoot := false
	for _, job := range jobs {
		inRoot = inRoot || durable.Within(fsys, folder, job.Path)
	}
	if inRoot || logdir.IsLogDir(fsys, folder) {
		return fmt.Errorf("%s: is a log directory or lies in one, where moved files would mislead a broker; give a folder on another disk", folder)
	}
	return nil
}

// copyMovedFiles puts each file that will be moved in its new place. It keeps a
// copy that an earlier run made, and never overwrites anything else.
func (r *replay) copyMovedFiles() error {
	var missing []*entry
	for _, e := range r.Moves {
		if e.Folder {
			continue
		}
		err := r.checkMovedFile(e)
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, e)
		} else if err != nil {
			return fmt.Errorf("%w; give another folder", err)
		}
	}
	return inRounds(r.Writer, r.makeMovedFolders, func(b *durable.Batch) (err error) {
		for _, e := range missing {
			if path := r.movedFile(e).Path; err == nil {
				attrs := durable.Attrs{Mode: e.Before.Mode | 0o400, UID: -1, GID: -1, Modified: e.Before.Modified}
				err = b.Stage(durable.TempFor(path), path, attrs, durable.Padded{Reader: asVersion(e.below, e.Before), Size: e.Before.Size})
			}
		}
		return err
	}, func(b *durable.Batch) (err error) {
		for _, e := range missing {
			if path := r.movedFile(e).Path; err == nil {
				err = b.Rename(durable.TempFor(path), path)
			}
		}
		return err
	})
}

// makeMovedFolders also has them synced, which an earlier run may not have got to.
func (r *replay) makeMovedFolders(b *durable.Batch) error {
	made := map[string]bool{}
	for _, e := range r.Moves {
		folder := filepath.Dir(r.movedFile(e).Path)
		if e.Folder || made[folder] {
			continue
		}
		made[folder] = true
		b.Touch(filepath.Dir(folder))
		if b.Touch(folder); !r.Exists(folder) {
			if err := b.Mkdir(folder, durable.OwnAttrs(0o750)); err != nil {
				return err
			}
		}
		if err := r.Sweep(folder); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) checkMovedFile(e *entry) error {
	file := r.movedFile(e)
	info, err := r.FS.Stat(file.Path)
	if err != nil {
		return fmt.Errorf("a moved file is missing: %w", err)
	}
	same := info.Size() == e.Before.Size
	if same {
		same, err = e.hasDigest(e.Before, asVersion(file, e.Before))
	}
	if err == nil && !same {
		return fmt.Errorf("%s: is there, but is no copy of %s", file.Path, r.pathOf(e.Path))
	}
	return err
}

// checkPendingMoves makes sure of each copy that is still needed: before its original goes, or to bring that back.
func (r *replay) checkPendingMoves(undoing bool) error {
	for _, e := range r.Moves {
		if _, to := e.ends(undoing); !e.Folder && r.now[e.Path] != to.state() {
			if err := r.checkMovedFile(e); err != nil {
				return err
			}
		}
	}
	return nil
}
