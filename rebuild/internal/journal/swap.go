package journal

import (
	"io"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// A new .log must never stand beside its old indexes, so a segment whose files
// change together goes in by Kafka's own protocol, which a broker completes or
// drops as a whole:
//
//  1. Write all its files as .cleaned.
//  2. Rename them to .swap. While one .cleaned is left, a start deletes them all.
//  3. Rename them into place, the .log first. While the .log.swap is there, a
//     start deletes the segment's other files, and so would delete new indexes.

// swapGroup is a segment's files, the .log first. An entry is nil for one that does not change.
type swapGroup []swapFile

type swapFile struct {
	path  string
	entry *entry
}

// swapsOf maps each entry that needs the protocol to its group.
func (r *replay) swapsOf(entries []*entry) map[*entry]swapGroup {
	groups, byPath := map[*entry]swapGroup{}, map[rawPath]*entry{}
	if r.at.Stage != changing {
		return groups
	}
	for _, e := range entries {
		byPath[e.Path] = e
	}
	for _, e := range entries {
		folder, base := filepath.Split(string(e.Path))
		name, ok := logdir.ParseName(base)
		if !ok || name.Kind != logdir.Log || name.Leftover != "" || r.target(e) == nil {
			continue
		}
		var group swapGroup
		for _, name.Kind = range logdir.SegmentKinds() {
			relative := rawPath(folder + name.String())
			group = append(group, swapFile{r.pathOf(relative), byPath[relative]})
		}
		for _, file := range group {
			if file.entry != nil && slices.ContainsFunc(group[1:], func(f swapFile) bool { return f.entry != nil }) {
				groups[file.entry] = group
			}
		}
	}
	return groups
}

func (r *replay) swap(group swapGroup) error {
	for _, file := range group {
		var err error
		switch e := file.entry; {
		case e != nil && r.target(e) == nil:
		case e != nil && r.pending(e):
			err = r.put(e, file.path+logdir.Cleaned)
		case r.Exists(file.path):
			err = r.duplicate(file.path, file.path+logdir.Cleaned)
		}
		if err != nil {
			return err
		}
	}
	if err := r.renameAll(group, logdir.Cleaned, logdir.Swap); err != nil {
		return err
	}
	err := r.finishSwap(group)
	for _, file := range group {
		if file.entry != nil && r.pending(file.entry) {
			err = r.done(file.entry, err)
		}
	}
	return err
}

func (r *replay) duplicate(from, to string) error {
	info, err := r.FS.Stat(from)
	if err != nil {
		return err
	}
	return r.Replace(to, durable.AttrsOf(info), io.NewSectionReader(overlay.FileAt{FS: r.FS, Path: from}, 0, info.Size()))
}

// renameAll syncs after each rename, since a disk may otherwise keep them in any order.
func (r *replay) renameAll(group swapGroup, from, to string) error {
	for _, file := range group {
		if !r.Exists(file.path + from) {
			continue
		}
		if err := r.Disk.Rename(file.path+from, file.path+to); err != nil {
			return err
		}
		if err := r.Disk.SyncFolder(filepath.Dir(file.path)); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) finishSwap(group swapGroup) error {
	for _, file := range group {
		if file.entry != nil && r.target(file.entry) == nil {
			if err := r.Delete(file.path); err != nil {
				return err
			}
		}
	}
	return r.renameAll(group, logdir.Swap, "")
}

// settleSwaps does with an interrupted swap of ours what a broker would.
func (r *replay) settleSwaps() error {
	for e, group := range r.swapsOf(r.Changes) {
		has := func(suffix string) bool {
			return slices.ContainsFunc(group, func(f swapFile) bool { return r.Exists(f.path + suffix) })
		}
		var err error
		switch {
		case e != group[0].entry:
		case has(logdir.Cleaned):
			err = r.dropSwap(group)
		case has(logdir.Swap):
			err = r.finishSwap(group)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropSwap removes the .cleaned files last, as they are what disarms the .swap files.
func (r *replay) dropSwap(group swapGroup) error {
	for _, suffix := range []string{logdir.Swap, logdir.Cleaned} {
		for _, file := range group {
			if err := r.Delete(file.path + suffix); err != nil {
				return err
			}
		}
	}
	return nil
}
