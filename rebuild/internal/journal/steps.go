package journal

import (
	"fmt"
	"io"

	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// stepsFor lists what the entries of one folder still need.
func (r *replay) stepsFor(entries []*entry, swaps map[*entry]*swapGroup) (steps []step) {
	taken := map[*swapGroup]bool{}
	for _, e := range entries {
		switch group := swaps[e]; {
		case !r.pending(e) || taken[group]:
		case group != nil && group.log().inPlace:
			steps, taken[group] = append(steps, r.truncationSteps(group)...), true
		case group != nil:
			steps, taken[group] = append(steps, r.swapSteps(group)...), true
		case e.inPlace:
			steps = append(steps, r.replaceTail(e))
		case e.Folder || r.target(e) == nil:
			steps = append(steps, r.place(e))
		default:
			steps = append(steps, r.stage(e), r.place(e))
		}
	}
	return steps
}

// truncationSteps needs no swap. Indexes for the start of a log also fit the whole
// of it, so the new ones are there whenever the log is short, or its length in doubt.
// The .index comes after the others, since a broker rebuilds all of them while that is missing.
func (r *replay) truncationSteps(group *swapGroup) []step {
	var stage, offsets, others []step
	for i, file := range group[1:] {
		if !r.pending(file.entry) {
			continue
		}
		if r.target(file.entry) != nil {
			stage = append(stage, r.stage(file.entry))
		}
		if i == 0 {
			offsets = append(offsets, r.place(file.entry))
		} else {
			others = append(others, r.place(file.entry))
		}
	}
	if r.at.Undoing {
		return []step{together(stage...), r.replaceTail(group.log()), together(offsets...), together(others...)}
	}
	return []step{together(stage...), together(others...), together(offsets...), r.replaceTail(group.log())}
}

// stage writes an entry's target version to its temporary file.
func (r *replay) stage(e *entry) step {
	return func(b *durable.Batch) error {
		if e == r.staged {
			return nil
		}
		content, err := r.targetBytes(e, 0)
		if err != nil {
			return err
		}
		path := r.pathOf(e.Path)
		return b.Stage(durable.TempFor(path), path, r.target(e).Attrs, content)
	}
}

// place brings an entry to its target version. A file that is written has been staged.
func (r *replay) place(e *entry) step {
	return func(b *durable.Batch) (err error) {
		switch path := r.pathOf(e.Path); {
		case r.target(e) == nil:
			err = b.Remove(path)
		case e.Folder:
			err = b.Mkdir(path, r.target(e).Attrs)
		default:
			err = b.Rename(durable.TempFor(path), path)
		}
		if err == nil {
			r.markDone(e)
		}
		return err
	}
}

func (r *replay) replaceTail(e *entry) step {
	return func(b *durable.Batch) error {
		if !r.pending(e) {
			return nil
		}
		tail, err := r.targetBytes(e, e.After.Size)
		if err == nil {
			err = b.ReplaceTail(r.pathOf(e.Path), e.After.Size, tail, r.target(e).Attrs)
		}
		if err == nil {
			r.markDone(e)
		}
		return err
	}
}

// targetBytes reads an entry's target version from a position on, once it is sure of its digest.
func (r *replay) targetBytes(e *entry, from int64) (io.Reader, error) {
	v := r.target(e)
	data := io.NewSectionReader(r.bytesOf(e, v), 0, v.dataEnd())
	if !r.fresh {
		same, err := e.hasDigest(v, data)
		if err == nil && !same {
			err = fmt.Errorf("%s: the result would not have the digest that the undo file names", r.pathOf(e.Path))
		}
		if err != nil {
			return nil, err
		}
	}
	return durable.Padded{Reader: io.NewSectionReader(data, from, max(data.Size()-from, 0)), Size: v.Size}, nil
}

// bytesOf makes a version of the file as it is now, and of what the undo file holds.
func (r *replay) bytesOf(e *entry, v *version) *io.SectionReader {
	sources := map[string]io.ReaderAt{
		fromKept: overlay.FileAt{FS: r.FS, Path: r.pathOf(e.Path)}, fromData: r.journal.data.Over(nil), fromMoved: r.movedFile(e),
		fromZeros: overlay.Zeros{}, fromUnreadable: unreadable{},
	}
	content := make(overlay.Content, len(v.Extents))
	for i, x := range v.Extents {
		content[i] = overlay.Part{From: sources[x.From], At: x.At, Length: x.Length}
	}
	return content.Over(nil)
}
