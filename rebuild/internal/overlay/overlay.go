// Package overlay shows files as they will be after some changes, without making them.
package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// Overlay is a logdir.FS with planned changes. Planning reads through it, so each
// step is planned on the result of those before it. No operation slows down with
// the number of changes in other folders.
type Overlay struct {
	// FS is what lies below.
	logdir.FS
	order    []*Change
	byPath   map[string]*Change
	byFolder map[string][]*Change
	// links holds the symbolic links of each folder that has been looked at.
	links map[string][]string

	renames []Rename
	// renamed holds both paths of each rename. It is true for a new name, and false for one that was given up.
	renamed map[string]bool
}

// Change is the new state of one file or folder.
type Change struct {
	Path    string
	Folder  bool
	Removed bool
	// MovedOut is set beside Removed for what goes to another disk.
	MovedOut bool
	Content  Content
	Attrs    durable.Attrs
}

// New has no changes yet.
func New(below logdir.FS) *Overlay {
	return &Overlay{FS: below, byPath: map[string]*Change{}, byFolder: map[string][]*Change{}, links: map[string][]string{}, renamed: map[string]bool{}}
}

// Len is the number of changes.
func (o *Overlay) Len() int { return len(o.byPath) + len(o.renames) }

// Changes lists the changes in the order in which each file was first touched.
func (o *Overlay) Changes() []*Change {
	return slices.DeleteFunc(slices.Clone(o.order), func(c *Change) bool { return o.byPath[c.Path] != c })
}

func (o *Overlay) set(c Change) error {
	if earlier := o.byPath[c.Path]; earlier != nil {
		*earlier = c
		return nil
	}
	if o.isLink(c.Path) {
		return fmt.Errorf("%s: is a symbolic link, which an undo could not put back; replace it with the file", c.Path)
	}
	folder := filepath.Dir(c.Path)
	o.order, o.byPath[c.Path], o.byFolder[folder] = append(o.order, &c), &c, append(o.byFolder[folder], &c)
	return nil
}

func (o *Overlay) isLink(path string) bool {
	folder := filepath.Dir(path)
	links, seen := o.links[folder]
	if !seen {
		entries, _ := o.FS.ReadDir(folder) // a folder that cannot be read fails the plan elsewhere
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink != 0 {
				links = append(links, entry.Name())
			}
		}
		o.links[folder] = links
	}
	return slices.Contains(links, filepath.Base(path))
}

// Remove removes a file, if it is there.
func (o *Overlay) Remove(path string) error {
	info, err := o.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s: is not a regular file, so an undo could not put it back; move it away", path)
	}
	return o.set(Change{Path: path, Removed: true})
}

// Put gives a file new content and attributes.
func (o *Overlay) Put(path string, content Content, attrs durable.Attrs) error {
	return o.set(Change{Path: path, Content: content, Attrs: attrs})
}

// Write gives a file new content. Its attributes are inherited, as they are on disk.
func (o *Overlay) Write(path string, content Content) error {
	attrs, err := durable.InheritedAttrs(o.FS, path)
	if errors.Is(err, fs.ErrNotExist) { // its folder is new too
		attrs, err = durable.InheritedAttrs(o, path)
	}
	if err != nil {
		return err
	}
	return o.Put(path, content, attrs)
}

// Copy gives a file the bytes and attributes that another has below, as a rename would.
func (o *Overlay) Copy(from, to string) error {
	size, attrs, err := o.below(from)
	if err != nil {
		return err
	}
	return o.Put(to, Range(FileAt{o.FS, from}, 0, size), attrs)
}

func (o *Overlay) below(path string) (size int64, attrs durable.Attrs, err error) {
	info, err := o.FS.Stat(path)
	if err != nil {
		return 0, attrs, err
	}
	attrs, err = durable.ReadAttrs(path, info)
	return info.Size(), attrs, err
}

// Edit keeps the modification time, which retention may go by.
func (o *Overlay) Edit(path string, edits []Edit) error {
	if c := o.byPath[path]; c != nil {
		c.Content = c.Content.Edited(edits)
		return nil
	}
	size, attrs, err := o.below(path)
	if err != nil {
		return err
	}
	return o.Put(path, Kept(size).Edited(edits), attrs)
}

// Forget drops the changes in a folder.
func (o *Overlay) Forget(folder string) {
	for _, c := range o.byFolder[folder] {
		delete(o.byPath, c.Path)
	}
	delete(o.byFolder, folder)
}
