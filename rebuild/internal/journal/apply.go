package journal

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
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// Job is the changes to one root.
type Job struct {
	Root
	// Leftovers is made first, and Changes lies over it. It is needed only where
	// .swap or .cleaned files are in the way of a segment that changes.
	Leftovers, Changes *overlay.Overlay
}

// Cost is the space that some jobs need.
type Cost struct {
	// DiskBytes includes UndoBytes.
	DiskBytes, UndoBytes int64
	demands              []demand
}

// Estimate reads no more of the files than their ends.
func Estimate(jobs []Job) (cost Cost, err error) {
	j := &journal{}
	for _, job := range jobs {
		record, err := j.add(job.Root, job.Leftovers, job.Changes, false)
		if err != nil {
			return cost, err
		}
		cost.demands = append(cost.demands, demand{job.Path, record.spaceNeeded(false)})
		cost.DiskBytes += record.spaceNeeded(false)
	}
	if len(jobs) > 0 {
		_, cost.UndoBytes, err = j.encode()
		cost.UndoBytes += j.hashesSize()
		cost.DiskBytes += cost.UndoBytes
	}
	return cost, err
}

// Options are the options of Apply.
type Options struct {
	// UndoFile is by default kafsck-TIME.undo in the first job's directory.
	UndoFile string
}

type applier struct {
	*durable.Writer
	Options
	jobs []Job
}

// Apply checks the space, writes the undo file, and carries the jobs out. Their
// roots are locked and resumed. It returns the undo file's path.
func Apply(w *durable.Writer, jobs []Job, options Options) (string, error) {
	r := &applier{w, options, jobs}
	undoFile, err := r.undoFileName()
	if err != nil {
		return "", err
	}
	return undoFile, r.apply(undoFile)
}

func (r *applier) apply(undoFile string) error {
	cost, err := Estimate(r.jobs)
	if err != nil {
		return err
	}
	if err := checkSpace(r.FS, append(cost.demands, demand{filepath.Dir(undoFile), cost.UndoBytes})); err != nil {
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
		defer func() { _ = r.Delete(staged.temp) }() // if it is still there; or the next run does
	}
	var replays []*replay
	if err == nil {
		for i, p := range r.jobs {
			replays = append(replays, &replay{Writer: r.Writer, record: j.Directories[i], journal: j, root: p.Path,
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
	return nil
}

// stagedLog is the new content of a .log, ready under a temporary name.
type stagedLog struct{ path, temp string }

// stageFirstLog writes the .log that would be written first anyway, and so takes no more space.
func (r *applier) stageFirstLog() (stagedLog, error) {
	p := r.jobs[0]
	at := slices.IndexFunc(p.Changes.Changes(), func(c *overlay.Change) bool { return !c.Removed && filepath.Ext(c.Path) == string(logdir.Log) })
	if at < 0 || slices.ContainsFunc(p.Leftovers.Changes(), func(c *overlay.Change) bool { return c.Content.Size() > maxSmallCopy }) {
		return stagedLog{}, nil
	}
	c := p.Changes.Changes()[at]
	// The leftovers' stage may write this file too, so it is staged under another name.
	temp, err := r.StageAs(durable.TempFor(c.Path+logdir.Swap), c.Path, c.Attrs, c.Content.Over(overlay.FileAt{FS: p.Leftovers, Path: c.Path}))
	return stagedLog{c.Path, temp}, err
}

// maxSmallCopy is a size that the estimate of space has room for twice.
const maxSmallCopy = 64 << 10

func (r *applier) journalFor(undoFile string) (*journal, error) {
	j := &journal{Created: time.Now().UTC()}
	for _, p := range r.jobs {
		record, err := j.add(p.Root, p.Leftovers, p.Changes, true)
		if err != nil {
			return nil, err
		}
		record.Beside = r.besideOf(undoFile, p.Path)
	}
	return j, nil
}

// prepare marks every root and then writes the undo file, so that a run which is
// killed in between can tell that file for its own.
func (r *applier) prepare(j *journal, replays []*replay, undoFile string) error {
	encoded, size, err := j.encode()
	for _, replay := range replays {
		if err == nil {
			err = saveProgress(r.Writer, replay.root, replay.at)
		}
	}
	if err == nil {
		err = r.writeUndoFile(undoFile, encoded)
	}
	if err != nil && r.Delete(undoFile) == nil {
		for _, replay := range replays {
			_ = clearProgress(r.Writer, replay.root) // or the next run does
		}
	}
	// The plan's sources are about to change, and the undo file has all that is needed.
	j.data = overlay.Range(overlay.FileAt{FS: r.FS, Path: undoFile}, size-j.data.Size()-sha256.Size, j.data.Size())
	return err
}

func (r *applier) writeUndoFile(path string, encoded io.Reader) error {
	if err := r.Delete(durable.TempFor(path)); err != nil {
		return err
	}
	return r.Replace(path, durable.Attrs{Mode: 0o600, UID: -1, GID: -1}, encoded)
}

// undoFileName never names a file that exists, nor one that would stop a broker.
func (r *applier) undoFileName() (string, error) {
	if r.UndoFile != "" {
		if r.Exists(r.UndoFile) {
			return "", fmt.Errorf("%s: exists, and an undo file is never overwritten; give --backup another name", r.UndoFile)
		}
		if dirs, _ := logdir.Resolve(r.FS, filepath.Dir(r.UndoFile)); len(dirs) > 0 && !dirs[0].Whole && !dirs[0].Bare {
			return "", fmt.Errorf("%s: lies in a partition's folder, where a file that the broker cannot read stops it; put it elsewhere", r.UndoFile)
		}
		return r.UndoFile, nil
	}
	stem := filepath.Join(r.jobs[0].Dir.Path, "kafsck-"+time.Now().UTC().Format("20060102T150405Z"))
	name := stem + ".undo"
	for n := 2; r.Exists(name); n++ {
		name = fmt.Sprintf("%s_%d.undo", stem, n)
	}
	return name, nil
}

func (r *applier) besideOf(undoFile, root string) rawPath {
	absolute, _ := filepath.Abs(root) // add has just done the same
	ways := []string{".", filepath.Base(absolute)}
	if at := slices.IndexFunc(ways, func(way string) bool { return durable.SameFile(r.FS, filepath.Join(filepath.Dir(undoFile), way), root) }); at >= 0 {
		return rawPath(ways[at])
	}
	return ""
}
