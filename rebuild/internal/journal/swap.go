package journal

import (
	"io"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// swapGroup is a segment's files, in the order of logdir.SegmentKinds.
//
// A new .log must never stand beside its old indexes, so a segment whose files
// change together goes in by Kafka's own protocol, which a broker completes or
// drops as a whole:
//
//  1. Write all its files as .cleaned.
//  2. Rename them to .swap. While one .cleaned is left, a start deletes them all.
//  3. Rename them into place, the .log first. While the .log.swap is there, a
//     start deletes the segment's other files, and so would delete new indexes.
//
// Each of those renames is a step of its own, since a disk may keep them in any order.
type swapGroup [4]swapFile

type swapFile struct {
	path string
	// entry is nil for a file that does not change.
	entry *entry
}

func (g *swapGroup) log() *entry { return g[0].entry }

// swapGroups maps each entry of a .log that changes with an index, and of such an index, to its group.
func (r *replay) swapGroups() map[*entry]*swapGroup {
	groups, byPath := map[*entry]*swapGroup{}, map[rawPath]*entry{}
	if r.at.Stage != changing {
		return groups
	}
	for _, e := range r.Changes {
		byPath[e.Path] = e
	}
	for _, e := range r.Changes {
		folder, base := filepath.Split(string(e.Path))
		name, ok := logdir.ParseName(base)
		if !ok || name.Kind != logdir.Log || name.Leftover != "" || r.target(e) == nil {
			continue
		}
		group := &swapGroup{}
		for i, kind := range logdir.SegmentKinds() {
			relative := rawPath(folder + logdir.Name{Offset: name.Offset, Kind: kind}.String())
			if group[i] = (swapFile{r.pathOf(relative), byPath[relative]}); i > 0 && group[i].entry != nil {
				groups[e], groups[group[i].entry] = group, group
			}
		}
	}
	return groups
}

func (r *replay) swapSteps(group *swapGroup) []step {
	var stage, toCleaned, toSwap, remove, intoPlace []step
	for _, file := range group {
		switch e := file.entry; {
		case e != nil && r.target(e) == nil:
			remove = append(remove, removing(file.path))
			continue
		case r.pending(e):
			stage = append(stage, r.stage(e))
		case r.Exists(file.path):
			stage = append(stage, r.stageDuplicate(file.path))
		default:
			continue
		}
		toCleaned = append(toCleaned, renamingFile(durable.TempFor(file.path), file.path+logdir.Cleaned))
		toSwap = append(toSwap, renamingFile(file.path+logdir.Cleaned, file.path+logdir.Swap))
		intoPlace = append(intoPlace, renamingFile(file.path+logdir.Swap, file.path))
	}
	markDone := func(*durable.Batch) error {
		for _, file := range group {
			r.markDone(file.entry)
		}
		return nil
	}
	return slices.Concat([]step{together(stage...), together(toCleaned...)}, toSwap, remove, intoPlace, []step{markDone})
}

func removing(path string) step { return func(b *durable.Batch) error { return b.Remove(path) } }

func renamingFile(from, to string) step {
	return func(b *durable.Batch) error { return b.Rename(from, to) }
}

func (r *replay) stageDuplicate(path string) step {
	return func(b *durable.Batch) error {
		info, err := r.FS.Stat(path)
		if err != nil {
			return err
		}
		attrs, err := durable.ReadAttrs(path, info)
		if err != nil {
			return err
		}
		data := io.NewSectionReader(overlay.FileAt{FS: r.FS, Path: path}, 0, durable.DataEnd(path, info))
		return b.Stage(durable.TempFor(path), path, attrs, durable.Padded{Reader: data, Size: info.Size()})
	}
}

// settleSwaps does with an interrupted swap of ours what a broker would, also after a signal.
func (r *replay) settleSwaps() error {
	groups := r.swapGroups()
	for _, e := range r.Changes {
		if group := groups[e]; group != nil && e == group.log() {
			for _, settle := range r.settlingSteps(group) {
				if err := r.Do(settle); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *replay) settlingSteps(group *swapGroup) []step {
	var dropSwap, dropCleaned, remove, intoPlace []step
	for _, file := range group {
		if r.Exists(file.path + logdir.Cleaned) {
			dropCleaned = append(dropCleaned, removing(file.path+logdir.Cleaned))
		}
		if r.Exists(file.path + logdir.Swap) {
			dropSwap = append(dropSwap, removing(file.path+logdir.Swap))
			intoPlace = append(intoPlace, renamingFile(file.path+logdir.Swap, file.path))
		}
		if file.entry != nil && r.target(file.entry) == nil {
			remove = append(remove, removing(file.path))
		}
	}
	if len(dropCleaned) > 0 || len(intoPlace) == 0 {
		// The .cleaned files go last, as they are what disarms the .swap files.
		return slices.Concat(dropSwap, dropCleaned)
	}
	return slices.Concat(remove, intoPlace)
}
