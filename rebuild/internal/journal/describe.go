package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// describer turns jobs into a journal that still lacks its digests.
type describer struct {
	*journal
	// probes is set to read all that will be dropped, and so find its unreadable sectors.
	probes   bool
	dataSize int64
	stored   map[overlay.Part]int64 // so that a file that is only renamed is stored once
}

func describe(jobs []Job, probes bool) (*journal, error) {
	d := &describer{journal: &journal{Created: time.Now().UTC()}, probes: probes, stored: map[overlay.Part]int64{}}
	for _, job := range jobs {
		r, err := d.recordOf(job)
		if err != nil {
			return nil, err
		}
		d.Directories = append(d.Directories, r)
	}
	if err := d.validate(); err != nil {
		return nil, fmt.Errorf("no undo file can hold this plan: %w", err)
	}
	return d.journal, nil
}

func (d *describer) recordOf(job Job) (*record, error) {
	path, err := filepath.Abs(job.Path)
	if err != nil {
		return nil, err
	}
	r := &record{Path: rawPath(path), Bare: job.Dir.Bare, Identity: identityOf(job.Dir.FS, job.Path)}
	for _, each := range job.Changes.Renames() {
		if filepath.Dir(each.From) != filepath.Clean(job.Path) {
			return nil, fmt.Errorf("%s: is not a folder of %s", each.From, job.Path)
		}
		r.Renames = append(r.Renames, rename{rawPath(filepath.Base(each.From)), rawPath(filepath.Base(each.To))})
	}
	if job.Leftovers != nil {
		if r.Leftovers, err = d.entriesOf(job, job.Leftovers, r.newNames()); err != nil {
			return nil, err
		}
	}
	entries, err := d.entriesOf(job, job.Changes, r.newNames())
	r.sortIntoStages(entries, job.Root)
	return r, err
}

func (r *record) sortIntoStages(entries []*entry, root Root) {
	settled := map[rawPath]bool{}
	for _, e := range r.Leftovers {
		settled[e.Path] = true
	}
	for _, e := range entries {
		// A file of both stages needs one kind of digest in both.
		if settled[e.Path] {
			e.Truncated, e.inPlace = false, false
		}
		if e.planned.MovedOut {
			r.Moves = append(r.Moves, e)
		} else {
			r.Changes = append(r.Changes, e)
		}
		if e.MovedTo != "" && root.Path != root.Dir.Path {
			e.MovedTo = rawPath(filepath.Join(filepath.Base(string(r.Path)), string(e.Path)))
		}
	}
}

func (d *describer) entriesOf(job Job, changes *overlay.Overlay, newNames folderNames) (entries []*entry, err error) {
	for _, c := range changes.Changes() {
		relative, err := filepath.Rel(job.Path, c.Path)
		if err != nil {
			return nil, err
		}
		e := &entry{Path: newNames.in(rawPath(relative)), Folder: c.Folder, planned: c, below: overlay.FileAt{FS: changes.FS, Path: c.Path}}
		if err := d.describeVersions(e); err != nil {
			return nil, err
		}
		if e.Before != nil || e.After != nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func (d *describer) describeVersions(e *entry) error {
	c := e.planned
	info, err := e.below.FS.Stat(c.Path)
	if err == nil {
		e.Before, err = d.versionBefore(e, info)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil || c.Removed {
		return err
	}
	e.After = &version{Size: c.Content.Size(), Attrs: c.Attrs}
	if e.After.Extents, err = d.extentsOf(c.Content); err != nil {
		return err
	}
	e.Truncated = e.onlyLosesTail()
	e.inPlace = e.Truncated && durable.CanChangeInPlace(info)
	return nil
}

func (e *entry) onlyLosesTail() bool {
	kept := extent{fromKept, 0, e.After.Size}
	return e.Before != nil && e.After.Size < e.Before.Size && strings.HasSuffix(string(e.Path), string(logdir.Log)) &&
		(e.After.Size == 0 || slices.Equal(e.After.Extents, []extent{kept}))
}

func (d *describer) versionBefore(e *entry, info fs.FileInfo) (v *version, err error) {
	v = &version{}
	if v.Attrs, err = durable.ReadAttrs(e.below.Path, info); err != nil || e.Folder {
		return v, err
	}
	v.Size = info.Size()
	content := e.planned.Content.Inverse(e.below, v.Size)
	if d.probes {
		if content, err = markUnreadable(content); err != nil {
			return nil, err
		}
	}
	if e.planned.MovedOut {
		e.MovedTo = e.Path
		v.Extents, err = movedExtents(content)
	} else {
		v.Extents, err = d.extentsOf(content)
	}
	return v, err
}

// markUnreadable reads the parts that come from a file, and replaces those of their bytes that fail.
func markUnreadable(content overlay.Content) (overlay.Content, error) {
	var edits []overlay.Edit
	var at int64
	for _, p := range content {
		if file, onDisk := p.From.(overlay.FileAt); onDisk {
			salvager := &segment.Salvager{File: file}
			if err := feed(discard{}, salvager, p.At, min(p.At+p.Length, dataEndOf(file))); err != nil {
				return nil, err
			}
			for _, sector := range salvager.BadSectors() {
				from, to := max(sector, p.At), min(sector+segment.SectorSize, p.At+p.Length)
				edits = append(edits, overlay.Edit{At: at + from - p.At, Length: to - from, With: overlay.Range(unreadable{}, 0, to-from)})
			}
		}
		at += p.Length
	}
	return content.Edited(edits), nil
}

// extentsOf adds to the journal's data whatever is not kept, less the zeros that
// end it: a preallocated file is mostly those.
func (d *describer) extentsOf(content overlay.Content) (extents []extent, err error) {
	for _, p := range content {
		switch p.From.(type) {
		case nil:
			extents = appendExtent(extents, extent{fromKept, p.At, p.Length})
		case unreadable:
			extents = appendExtent(extents, extent{fromUnreadable, 0, p.Length})
		default:
			data, err := withoutPadding(p)
			if err != nil {
				return nil, err
			}
			extents = appendExtent(extents, extent{fromData, d.store(data), data.Length})
			extents = appendExtent(extents, extent{fromZeros, 0, p.Length - data.Length})
		}
	}
	return extents, nil
}

func (d *describer) store(p overlay.Part) (at int64) {
	at, known := d.stored[p]
	if !known && p.Length > 0 {
		at, d.dataSize, d.data = d.dataSize, d.dataSize+p.Length, append(d.data, p)
		d.stored[p] = at
	}
	return at
}

// movedExtents refers to the moved file, and so adds nothing to the journal's data.
func movedExtents(content overlay.Content) (extents []extent, err error) {
	for _, p := range content {
		if p.From == (unreadable{}) {
			extents = appendExtent(extents, extent{fromUnreadable, 0, p.Length})
			continue
		}
		data, err := withoutPadding(p)
		if err != nil {
			return nil, err
		}
		extents = appendExtent(extents, extent{fromMoved, p.At, data.Length})
		extents = appendExtent(extents, extent{fromZeros, 0, p.Length - data.Length})
	}
	return extents, nil
}

// appendExtent joins an extent to the one before it, where it goes on from that.
func appendExtent(extents []extent, next extent) []extent {
	if next.Length == 0 {
		return extents
	}
	if n := len(extents) - 1; n >= 0 && extents[n].From == next.From &&
		(next.From == fromZeros || next.From == fromUnreadable || extents[n].At+extents[n].Length == next.At) {
		extents[n].Length += next.Length
		return extents
	}
	return append(extents, next)
}

// identityOf is "" for a folder without a readable meta.properties.
func identityOf(fsys logdir.FS, folder string) string {
	meta, err := (&logdir.Dir{FS: fsys, Path: folder}).Meta()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("cluster %s node %d directory %s", meta.ClusterID, meta.NodeID, meta.DirectoryID)
}
