package journal

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// errMovedOn reports files that are neither as a repair found them nor as it left them.
var errMovedOn = errors.New("the broker has written since the repair, or this is another directory")

// replay carries one record of a journal out, forwards or backwards. Each file
// is at one of its versions at any moment, so it can be stopped and run again.
type replay struct {
	*durable.Writer
	*record
	journal *journal
	root    string
	at      progress
	// now is each file's SHA-256, or "" where it does not exist.
	now map[rawPath]string
	// fresh is set where the hashes were taken a moment ago, under the same lock.
	fresh  bool
	staged stagedLog
	// written lists the files that were changed.
	written []*entry
}

func hashOf(v *version) string {
	if v == nil {
		return ""
	}
	return v.SHA256
}

func (r *replay) pathOf(relative rawPath) string { return filepath.Join(r.root, string(relative)) }

// target is the version that an entry is going to.
func (r *replay) target(e *entry) *version {
	if r.at.Undoing {
		return e.Before
	}
	return e.After
}

// assumeUntouched is for a journal that has just been made.
func (r *replay) assumeUntouched() {
	r.now, r.fresh = map[rawPath]string{}, true
	for _, e := range slices.Backward(r.entries()) {
		r.now[e.Path] = hashOf(e.Before)
	}
}

// inspect hashes the files, and refuses if any is at none of its versions. It
// changes nothing but to finish or drop a swap of our own.
func (r *replay) inspect() error {
	if identity := identityOf(r.FS, r.root); identity != r.Identity && r.Identity != "" {
		return fmt.Errorf("%s: the undo file is meant for another directory, that of %s", r.root, r.Identity)
	}
	changed := r.changedPaths()
	for folder, want := range r.LogsDigests {
		got, err := logsDigest(r.FS, r.root, folder, changed)
		if errors.Is(err, fs.ErrNotExist) || err == nil && got != want {
			err = fmt.Errorf("%s: its logs are not as the repair left them: %w", r.pathOf(folder), errMovedOn)
		}
		if err != nil {
			return err
		}
	}
	if err := r.settleSwaps(); err != nil {
		return err
	}
	versions := map[rawPath][]string{}
	for _, e := range r.entries() {
		versions[e.Path] = append(versions[e.Path], hashOf(e.Before), hashOf(e.After))
	}
	r.now = map[rawPath]string{}
	for _, e := range r.entries() {
		path := r.pathOf(e.Path)
		info, err := r.FS.Stat(path)
		if err == nil {
			r.now[e.Path], err = digest(io.NewSectionReader(overlay.FileAt{FS: r.FS, Path: path}, 0, info.Size()))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !slices.Contains(versions[e.Path], r.now[e.Path]) {
			return fmt.Errorf("%s: it is neither as the repair found it nor as it left it: %w", path, errMovedOn)
		}
	}
	return nil
}

// run goes through the stages that are left in one direction.
func (r *replay) run(undoing bool) error {
	stages := []stage{settling, changing}
	if undoing {
		stages = []stage{changing, settling}
	}
	from := r.at.Stage
	for _, s := range stages {
		entries := map[stage][]*entry{settling: r.Leftovers, changing: r.Changes}[s]
		if len(entries) == 0 || undoing && s > from || !undoing && s < from {
			continue
		}
		r.at.Stage, r.at.Undoing = s, undoing
		if err := saveProgress(r.Writer, r.root, r.at); err != nil {
			return err
		}
		if err := r.runStage(entries); err != nil {
			return errors.Join(err, r.settleSwaps())
		}
	}
	return clearProgress(r.Writer, r.root)
}

func (r *replay) runStage(entries []*entry) error {
	if r.at.Undoing {
		entries = slices.Clone(entries)
		slices.Reverse(entries)
	}
	swaps := r.swapsOf(entries)
	for _, e := range entries {
		var err error
		switch group := swaps[e]; {
		case !r.pending(e):
		case group != nil:
			err = r.swap(group)
		case r.target(e) == nil:
			err = r.done(e, r.Delete(r.pathOf(e.Path)))
		default:
			err = r.done(e, r.put(e, r.pathOf(e.Path)))
		}
		if err = cmp.Or(err, r.Ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) pending(e *entry) bool { return r.now[e.Path] != hashOf(r.target(e)) }

func (r *replay) done(e *entry, err error) error {
	if err == nil {
		r.now[e.Path], r.written = hashOf(r.target(e)), append(r.written, e)
	}
	return err
}

// put writes an entry's target version under a name.
func (r *replay) put(e *entry, name string) error {
	want, path := r.target(e), r.pathOf(e.Path)
	if path == r.staged.path && r.at.Stage == changing {
		return cmp.Or(r.Place(r.staged.temp, name), r.Disk.SyncFolder(filepath.Dir(name)))
	}
	var bytes io.Reader = r.journal.contentOf(want).Over(overlay.FileAt{FS: r.FS, Path: path})
	if !r.fresh {
		sum := sha256.New()
		bytes = io.MultiReader(io.TeeReader(bytes, sum), readerFunc(func([]byte) (int, error) {
			if fmt.Sprintf("%x", sum.Sum(nil)) != want.SHA256 {
				return 0, errors.New("the result does not have the SHA-256 that the undo file names")
			}
			return 0, io.EOF
		}))
	}
	return r.Replace(name, want.Attrs, bytes)
}
