package rebuild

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
)

// add describes a home's two drafts. With hashes it reads every changed file.
func (j *journal) add(h home, leftovers, changes *draft, withHashes bool) (r *record, err error) {
	path, err := filepath.Abs(h.path)
	if err != nil {
		return nil, err
	}
	r = &record{Path: rawPath(path), Bare: h.dir.Bare, Identity: identityOf(h.dir.FS, h.path), Leftovers: []*entry{}, Changes: []*entry{}}
	b := journalBuilder{journal: j, home: h.path, hashes: withHashes, size: j.data.size(), stored: map[part]int64{}}
	for _, stage := range []struct {
		draft *draft
		into  *[]*entry
	}{{leftovers, &r.Leftovers}, {changes, &r.Changes}} {
		for _, c := range stage.draft.changes {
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
		err = r.takeWitnesses(h)
	}
	return r, err
}

type journalBuilder struct {
	*journal
	home   string
	hashes bool
	size   int64
	stored map[part]int64 // so that a file that is only moved is stored once
}

func (b *journalBuilder) describe(d *draft, c *change) (*entry, error) {
	relative, err := filepath.Rel(b.home, c.path)
	if err != nil {
		return nil, err
	}
	e, old := &entry{Path: rawPath(relative)}, fileAt{d.FS, c.path}
	var before content
	info, err := d.FS.Stat(c.path)
	if err == nil {
		before = content{{nil, 0, info.Size()}}
		e.Before, err = b.versionOf(c.content.inverse(old, info.Size()), attributesOf(info))
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && !c.removed {
		e.After, err = b.versionOf(c.content, c.like)
	}
	if err == nil && b.hashes {
		err = e.hash(old, before, c.content)
	}
	return e, err
}

func (b *journalBuilder) versionOf(c content, like attributes) (v *version, err error) {
	v = &version{Size: c.size(), attributes: like}
	v.Extents, err = b.store(c)
	return v, err
}

// hash reads once what both versions begin with, and the rest side by side.
func (e *entry) hash(old io.ReaderAt, before, after content) error {
	var shared int64
	if len(after) > 0 && after[0].from == nil && after[0].at == 0 {
		shared = after[0].length
	}
	start := sha256.New()
	if err := feed(start, io.NewSectionReader(old, 0, shared)); err != nil {
		return err
	}
	var sums errgroup.Group
	for v, c := range map[*version]content{e.Before: before, e.After: after} {
		if v == nil {
			continue
		}
		sums.Go(func() error {
			sum, err := start.(hash.Cloner).Clone()
			if err == nil {
				err = feed(sum, io.NewSectionReader(c.over(old), shared, v.Size-shared))
				v.SHA256 = hex.EncodeToString(sum.Sum(nil))
			}
			return err
		})
	}
	return sums.Wait()
}

// store adds to the journal's data whatever is not kept, less the zeros that
// end it: a preallocated file is mostly those.
func (b *journalBuilder) store(c content) ([]extent, error) {
	extents := []extent{}
	for _, p := range c {
		if p.from == nil {
			extents = append(extents, extent{fromKept, p.at, p.length})
			continue
		}
		whole, err := p.length, error(nil)
		if _, onDisk := p.from.(fileAt); onDisk {
			if p.length, err = lengthBeforeZeros(p); err != nil {
				return nil, err
			}
		}
		if _, ok := b.stored[p]; !ok {
			b.stored[p], b.size, b.data = b.size, b.size+p.length, append(b.data, p)
		}
		extents = append(extents, extent{fromData, b.stored[p], p.length}, extent{fromZeros, 0, whole - p.length})
	}
	return slices.DeleteFunc(extents, func(e extent) bool { return e.Length == 0 }), nil
}

func lengthBeforeZeros(p part) (int64, error) {
	for step := int64(512); p.length > 0; step = min(step*8, 256<<10) {
		tail := make([]byte, min(step, p.length))
		if _, err := io.ReadFull(io.NewSectionReader(p.from, p.at+p.length-int64(len(tail)), p.length), tail); err != nil {
			return 0, err
		}
		if bytes.Count(tail, []byte{0}) < len(tail) {
			break
		}
		p.length -= int64(len(tail))
	}
	return p.length, nil
}

// identityOf is "" for a folder without a readable meta.properties.
func identityOf(fsys logdir.FS, folder string) string {
	meta, err := (&logdir.Dir{FS: fsys, Path: folder}).Meta()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("cluster %s node %d directory %s", meta.ClusterID, meta.NodeID, meta.DirectoryID)
}

// takeWitnesses covers the changed partitions, every selected one if the
// directory's own files change, and the metadata log, which grows at each start.
func (r *record) takeWitnesses(h home) error {
	r.Witnesses = map[rawPath]string{}
	for _, e := range r.entries() {
		r.Witnesses[rawPath(filepath.Dir(string(e.Path)))] = ""
	}
	if _, own := r.Witnesses["."]; own && !r.Bare {
		for _, p := range h.dir.Partitions {
			r.Witnesses[rawPath(p.Name)] = ""
		}
	}
	if !r.Bare && h.dir.Metadata() != nil {
		r.Witnesses[rawPath(h.dir.Metadata().Name)] = ""
	}
	changed := r.changedPaths()
	for folder := range r.Witnesses {
		var err error
		if r.Witnesses[folder], err = witness(h.dir.FS, h.path, folder, changed); err != nil {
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

// witness digests the names and sizes of the logs that the repair leaves alone.
// A preallocated log is written without growing, so where its data ends counts too.
func witness(fsys logdir.FS, home string, folder rawPath, changed map[rawPath]bool) (string, error) {
	entries, err := fsys.ReadDir(filepath.Join(home, string(folder)))
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	sum := sha256.New()
	var last part
	for _, entry := range entries {
		relative := filepath.Join(string(folder), entry.Name())
		if name, ok := logdir.ParseName(entry.Name()); !ok || name.Kind != logdir.Log || name.Leftover != "" || changed[rawPath(relative)] {
			continue
		}
		info, err := fsys.Stat(filepath.Join(home, relative))
		if err != nil {
			return "", err
		}
		fmt.Fprintln(sum, entry.Name(), info.Size())
		last = part{fileAt{fsys, filepath.Join(home, relative)}, 0, info.Size()}
	}
	if err == nil && last.length > 0 {
		var used int64
		if used, err = lengthBeforeZeros(last); err == nil && used < last.length {
			var whole string
			whole, err = digest(io.NewSectionReader(last.from, 0, used))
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
