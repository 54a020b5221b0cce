package journal

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// add describes a root's two drafts. With hashes it reads every changed file.
func (j *journal) add(h Root, leftovers, changes *overlay.Overlay, withHashes bool) (r *record, err error) {
	path, err := filepath.Abs(h.Path)
	if err != nil {
		return nil, err
	}
	r = &record{Path: rawPath(path), Bare: h.Dir.Bare, Identity: identityOf(h.Dir.FS, h.Path), Leftovers: []*entry{}, Changes: []*entry{}}
	b := journalBuilder{journal: j, root: h.Path, hashes: withHashes, size: j.data.Size(), stored: map[overlay.Part]int64{}}
	for _, stage := range []struct {
		draft *overlay.Overlay
		into  *[]*entry
	}{{leftovers, &r.Leftovers}, {changes, &r.Changes}} {
		for _, c := range stage.draft.Changes() {
			e, err := b.describe(stage.draft, c)
			if err != nil {
				return nil, err
			}
			if e.Before != nil || e.After != nil {
				*stage.into = append(*stage.into, e)
			}
		}
	}
	j.Directories = append(j.Directories, r)
	if withHashes {
		err = r.takeLogsDigests(h)
	}
	return r, err
}

type journalBuilder struct {
	*journal
	root   string
	hashes bool
	size   int64
	stored map[overlay.Part]int64 // so that a file that is only moved is stored once
}

func (b *journalBuilder) describe(d *overlay.Overlay, c *overlay.Change) (*entry, error) {
	relative, err := filepath.Rel(b.root, c.Path)
	if err != nil {
		return nil, err
	}
	e, old := &entry{Path: rawPath(relative)}, overlay.FileAt{FS: d.FS, Path: c.Path}
	var before overlay.Content
	info, err := d.FS.Stat(c.Path)
	if err == nil {
		before = overlay.Kept(info.Size())
		e.Before, err = b.versionOf(c.Content.Inverse(old, info.Size()), durable.AttrsOf(info))
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && !c.Removed {
		e.After, err = b.versionOf(c.Content, c.Attrs)
	}
	if err == nil && b.hashes {
		err = e.hash(old, before, c.Content)
	}
	return e, err
}

func (b *journalBuilder) versionOf(c overlay.Content, attrs durable.Attrs) (v *version, err error) {
	v = &version{Size: c.Size(), Attrs: attrs}
	v.Extents, err = b.store(c)
	return v, err
}

// hash reads once what both versions begin with, and the rest side by side.
func (e *entry) hash(old io.ReaderAt, before, after overlay.Content) error {
	var shared int64
	if len(after) > 0 && after[0].From == nil && after[0].At == 0 {
		shared = after[0].Length
	}
	start := sha256.New()
	if err := feed(start, io.NewSectionReader(old, 0, shared)); err != nil {
		return err
	}
	var sums errgroup.Group
	for v, c := range map[*version]overlay.Content{e.Before: before, e.After: after} {
		if v == nil {
			continue
		}
		sums.Go(func() error {
			sum, err := start.(hash.Cloner).Clone()
			if err == nil {
				err = feed(sum, io.NewSectionReader(c.Over(old), shared, v.Size-shared))
				v.SHA256 = hex.EncodeToString(sum.Sum(nil))
			}
			return err
		})
	}
	return sums.Wait()
}

// store adds to the journal's data whatever is not kept, less the zeros that
// end it: a preallocated file is mostly those.
func (b *journalBuilder) store(c overlay.Content) ([]extent, error) {
	extents := []extent{}
	for _, p := range c {
		if p.From == nil {
			extents = append(extents, extent{fromKept, p.At, p.Length})
			continue
		}
		whole, err := p.Length, error(nil)
		if _, onDisk := p.From.(overlay.FileAt); onDisk {
			if p.Length, err = lengthBeforeZeros(p); err != nil {
				return nil, err
			}
		}
		if _, ok := b.stored[p]; !ok {
			b.stored[p], b.size, b.data = b.size, b.size+p.Length, append(b.data, p)
		}
		extents = append(extents, extent{fromData, b.stored[p], p.Length}, extent{fromZeros, 0, whole - p.Length})
	}
	return slices.DeleteFunc(extents, func(e extent) bool { return e.Length == 0 }), nil
}

func lengthBeforeZeros(p overlay.Part) (int64, error) {
	for step := int64(512); p.Length > 0; step = min(step*8, 256<<10) {
		tail := make([]byte, min(step, p.Length))
		if _, err := io.ReadFull(io.NewSectionReader(p.From, p.At+p.Length-int64(len(tail)), p.Length), tail); err != nil {
			return 0, err
		}
		if bytes.Count(tail, []byte{0}) < len(tail) {
			break
		}
		p.Length -= int64(len(tail))
	}
	return p.Length, nil
}

// identityOf is "" for a folder without a readable meta.properties.
func identityOf(fsys logdir.FS, folder string) string {
	meta, err := (&logdir.Dir{FS: fsys, Path: folder}).Meta()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("cluster %s node %d directory %s", meta.ClusterID, meta.NodeID, meta.DirectoryID)
}

// takeLogsDigests covers the changed partitions, every selected one if the
// directory's own files change, and the metadata log, which grows at each start.
func (r *record) takeLogsDigests(h Root) error {
	r.LogsDigests = map[rawPath]string{}
	for _, e := range r.entries() {
		r.LogsDigests[rawPath(filepath.Dir(string(e.Path)))] = ""
	}
	if _, own := r.LogsDigests["."]; own && !r.Bare {
		for _, p := range h.Dir.Partitions {
			r.LogsDigests[rawPath(p.Name)] = ""
		}
	}
	if !r.Bare && h.Dir.Metadata() != nil {
		r.LogsDigests[rawPath(h.Dir.Metadata().Name)] = ""
	}
	changed := r.changedPaths()
	for folder := range r.LogsDigests {
		var err error
		if r.LogsDigests[folder], err = logsDigest(h.Dir.FS, h.Path, folder, changed); err != nil {
			return err
		}
	}
	return nil
}

func (r *record) changedPaths() map[rawPath]bool {
	changed := map[rawPath]bool{}
	for _, e := range r.entries() {
		changed[e.Path] = true
	}
	return changed
}

// logsDigest digests the names and sizes of the logs that the repair leaves alone.
// A preallocated log is written without growing, so where its data ends counts too.
func logsDigest(fsys logdir.FS, root string, folder rawPath, changed map[rawPath]bool) (string, error) {
	entries, err := fsys.ReadDir(filepath.Join(root, string(folder)))
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	sum := sha256.New()
	var last overlay.Part
	for _, entry := range entries {
		relative := filepath.Join(string(folder), entry.Name())
		if name, ok := logdir.ParseName(entry.Name()); !ok || name.Kind != logdir.Log || name.Leftover != "" || changed[rawPath(relative)] {
			continue
		}
		info, err := fsys.Stat(filepath.Join(root, relative))
		if err != nil {
			return "", err
		}
		fmt.Fprintln(sum, entry.Name(), info.Size())
		last = overlay.Part{From: overlay.FileAt{FS: fsys, Path: filepath.Join(root, relative)}, Length: info.Size()}
	}
	if err == nil && last.Length > 0 {
		var used int64
		if used, err = lengthBeforeZeros(last); err == nil && used < last.Length {
			var whole string
			whole, err = digest(io.NewSectionReader(last.From, 0, used))
			fmt.Fprintln(sum, whole)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// hashesSize is about what a journal that was made without hashes will grow by.
func (j *journal) hashesSize() (size int64) {
	for _, r := range j.Directories {
		size += int64(len(r.entries())+1) * 8 * sha256.Size
	}
	return size
}

func digest(r *io.SectionReader) (string, error) {
	sum := sha256.New()
	err := feed(sum, r)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func feed(sum io.Writer, r *io.SectionReader) error {
	_, err := io.CopyBuffer(sum, r, make([]byte, min(r.Size()+1, 256<<10)))
	return err
}
