package rebuild

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"kafsck/format/logdir"
)

// apply checks the space, writes the undo file, and replays that.
func (r *repair) apply() error {
	undoFile, err := r.undoFileName()
	if err != nil {
		return err
	}
	fsys := r.homes[0].dir.FS
	if err := checkSpace(fsys, append(r.demands, demand{filepath.Dir(undoFile), r.result.Plan.UndoBytes})); err != nil {
		return err
	}

	// Hashing a segment takes as long as writing it, so the two run side by side.
	var ahead errgroup.Group
	var staged stagedLog
	ahead.Go(func() (err error) {
		staged, err = r.stageFirstLog()
		return err
	})
	j, err := r.journalFor(undoFile)
	err = cmp.Or(err, ahead.Wait())
	if staged.temp != "" {
		defer func() { _ = r.delete(staged.temp) }() // if it is still there; or the next run does
	}
	var replays []*replay
	if err == nil {
		for i, p := range r.planners {
			replays = append(replays, &replay{writer: r.writer, record: j.Directories[i], journal: j, fsys: fsys, home: p.home.path,
				at: progress{UndoFile: rawPath(undoFile), Directory: i}, staged: staged})
			replays[i].assumeUntouched()
		}
		err = r.prepare(j, replays, undoFile)
	}
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	for _, replay := range replays {
		if err := replay.run(false); err != nil {
			return &UnfinishedError{undoFile, err}
		}
	}
	r.result.UndoFile = undoFile
	return nil
}

// stagedLog is the new content of a .log, ready under a temporary name.
type stagedLog struct{ path, temp string }

// stageFirstLog writes the .log that would be written first anyway, and so takes no more space.
func (r *repair) stageFirstLog() (stagedLog, error) {
	p := r.planners[0]
	at := slices.IndexFunc(p.changes.changes, func(c *change) bool { return !c.removed && filepath.Ext(c.path) == string(logdir.Log) })
	if at < 0 || slices.ContainsFunc(p.leftovers.changes, func(c *change) bool { return c.content.size() > maxSmallCopy }) {
		return stagedLog{}, nil
	}
	c := p.changes.changes[at]
	// The leftovers' stage may write this file too, so it is staged under another name.
	temp, err := r.stageAs(tempFor(c.path+logdir.Swap), c.path, c.like, c.content.over(fileAt{p.leftovers, c.path}))
	return stagedLog{c.path, temp}, err
}

// maxSmallCopy is a size that the estimate of space has room for twice.
const maxSmallCopy = 64 << 10

func (r *repair) journalFor(undoFile string) (*journal, error) {
	j := &journal{Created: time.Now().UTC()}
	for _, p := range r.planners {
		record, err := j.add(p.home, p.leftovers, p.changes, true)
		if err != nil {
			return nil, err
		}
		record.Beside = besideOf(undoFile, p.home.path)
	}
	return j, nil
}

// prepare marks every home and then writes the undo file, so that a run which is
// killed in between can tell that file for its own.
func (r *repair) prepare(j *journal, replays []*replay, undoFile string) error {
	encoded, size, err := j.encode()
	for _, replay := range replays {
		if err == nil {
			err = r.saveProgress(replay.home, replay.at)
		}
	}
	if err == nil {
		err = r.writeUndoFile(undoFile, encoded)
	}
	if err != nil && r.delete(undoFile) == nil {
		for _, replay := range replays {
			_ = r.clearProgress(replay.home) // or the next run does
		}
	}
	// The plan's sources are about to change, and the undo file has all that is needed.
	j.data = content{{fileAt{replays[0].fsys, undoFile}, size - j.data.size() - sha256.Size, j.data.size()}}
	return err
}

func (r *repair) writeUndoFile(path string, encoded io.Reader) error {
	if err := r.delete(tempFor(path)); err != nil {
		return err
	}
	return r.replace(path, attributes{Mode: 0o600, UID: -1, GID: -1}, encoded)
}

// undoFileName never names a file that exists, nor one that would stop a broker.
func (r *repair) undoFileName() (string, error) {
	if r.Backup != "" {
		if present(r.Backup) {
			return "", fmt.Errorf("%s: exists, and an undo file is never overwritten; give --backup another name", r.Backup)
		}
		if dirs, _ := logdir.Resolve(logdir.Disk{}, filepath.Dir(r.Backup)); len(dirs) > 0 && !dirs[0].Whole && !dirs[0].Bare {
			return "", fmt.Errorf("%s: lies in a partition's folder, where a file that the broker cannot read stops it; put it elsewhere", r.Backup)
		}
		return r.Backup, nil
	}
	stem := filepath.Join(r.planners[0].home.dir.Path, "kafsck-"+time.Now().UTC().Format("20060102T150405Z"))
	name := stem + ".undo"
	for n := 2; present(name); n++ {
		name = fmt.Sprintf("%s_%d.undo", stem, n)
	}
	return name, nil
}

func besideOf(undoFile, home string) rawPath {
	absolute, _ := filepath.Abs(home) // add has just done the same
	ways := []string{".", filepath.Base(absolute)}
	if at := slices.IndexFunc(ways, func(way string) bool { return sameFile(filepath.Join(filepath.Dir(undoFile), way), home) }); at >= 0 {
		return rawPath(ways[at])
	}
	return ""
}
