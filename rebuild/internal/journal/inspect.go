package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// errMovedOn reports files that are neither as a run found them nor as it left them.
var errMovedOn = errors.New("the broker has written since, a later repair or trim must be undone first, or this is another directory")

// inspect finds the state of each file, and refuses if any is at none of its
// versions. It changes nothing but to finish or drop a swap of our own.
func (r *replay) inspect() error {
	for _, check := range []func() error{r.checkIdentity, r.inspectRenames, r.checkLogsDigests, r.settleSwaps} {
		if err := check(); err != nil {
			return err
		}
	}
	byPath := map[rawPath][]*entry{}
	for _, e := range r.entries() {
		byPath[e.Path] = append(byPath[e.Path], e)
	}
	r.now = map[rawPath]state{}
	for _, e := range r.entries() {
		if entries := byPath[e.Path]; entries[0] == e {
			var err error
			if r.now[e.Path], err = r.stateOf(entries); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkIdentity leaves a meta.properties that changes to the check of its digests.
func (r *replay) checkIdentity() error {
	if r.Identity == "" || r.changedPaths()[logdir.MetaFile] || identityOf(r.FS, r.root) == r.Identity {
		return nil
	}
	return fmt.Errorf("%s: the undo file is meant for another directory, that of %s", r.root, r.Identity)
}

func (r *replay) checkLogsDigests() error {
	changed := r.changedPaths()
	for folder, want := range r.LogsDigests {
		got, err := logsDigest(r.FS, r.pathOf(folder), folder, changed)
		if errors.Is(err, fs.ErrNotExist) || err == nil && got != want {
			err = fmt.Errorf("%s: its logs are not as the repair left them: %w", r.pathOf(folder), errMovedOn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stateOf takes the entries of one path, in the order of their stages.
func (r *replay) stateOf(entries []*entry) (state, error) {
	file := overlay.FileAt{FS: r.FS, Path: r.pathOf(entries[0].Path)}
	info, err := r.FS.Stat(file.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if slices.ContainsFunc(entries, func(e *entry) bool { return e.Before == nil || e.After == nil }) {
			return absent, nil
		}
	case err != nil:
		return absent, err
	case entries[0].Folder && info.IsDir():
		return r.folderState(entries[0]), nil
	default:
		for _, e := range slices.Backward(entries) {
			if found, err := r.fileState(e, file, info); found != absent || err != nil {
				return found, err
			}
		}
	}
	return absent, fmt.Errorf("%s: it is neither as the repair found it nor as it left it: %w", file.Path, errMovedOn)
}

// interruptedAt reports whether the last run may have stopped in the middle of an entry.
func (r *replay) interruptedAt(e *entry) bool {
	return r.at.Stage != preparing && (e.Truncated && r.at.Stage == changing || e.Folder && r.target(e) != nil)
}

// folderState takes a folder that was being made for half done, since it may still lack its owner.
func (r *replay) folderState(e *entry) state {
	if r.interruptedAt(e) {
		return halfDone
	}
	return (&version{}).state()
}

// fileState is absent for a file that is at neither version of the entry.
func (r *replay) fileState(e *entry, file overlay.FileAt, info fs.FileInfo) (state, error) {
	e.inPlace = e.Truncated && durable.CanChangeInPlace(info)
	for _, v := range []*version{e.After, e.Before} {
		if v == nil || v.Size != info.Size() {
			continue
		}
		same, err := e.hasDigest(v, asVersion(file, v))
		if err != nil && (v == e.Before || !segment.IsMediaError(err)) {
			return absent, err
		}
		if same && err == nil {
			if r.interruptedAt(e) && !v.Modified.IsZero() && !v.Modified.Equal(info.ModTime()) {
				return halfDone, nil
			}
			return v.state(), nil
		}
	}
	if r.interruptedAt(e) {
		return r.halfRestoredState(e, file, info.Size())
	}
	return absent, nil
}

// halfRestoredState knows a log whose tail was being appended again: each byte of
// that is the right one, or a zero after a power loss. A broker's records are neither.
func (r *replay) halfRestoredState(e *entry, file overlay.FileAt, size int64) (state, error) {
	kept := e.After.Size
	if !r.at.Undoing || size < kept || size > e.Before.Size {
		return absent, nil
	}
	if same, err := e.hasDigest(e.After, io.NewSectionReader(file, 0, kept)); !same || err != nil {
		return absent, err
	}
	tail := &sameOrZeros{want: io.NewSectionReader(r.bytesOf(e, e.Before), kept, size-kept)}
	if err := feed(tail, file, kept, size); err != nil || tail.differs {
		return absent, err
	}
	return halfDone, nil
}

// sameOrZeros compares what is written to it with a reader's bytes, and passes over zeros.
type sameOrZeros struct {
	want    io.Reader
	differs bool
}

func (s *sameOrZeros) Write(got []byte) (int, error) {
	want := make([]byte, len(got))
	n, err := io.ReadFull(s.want, want)
	for i := range n {
		s.differs = s.differs || got[i] != 0 && got[i] != want[i]
	}
	return n, err
}
