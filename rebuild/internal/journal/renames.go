package journal

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/rebuild/internal/durable"
)

// folderNames maps some of a root's folders to their other names.
type folderNames map[rawPath]rawPath

// in translates the folder that a relative path begins with.
func (names folderNames) in(path rawPath) rawPath {
	folder, rest, _ := strings.Cut(string(path), string(filepath.Separator))
	if other, ok := names[rawPath(folder)]; ok {
		return rawPath(filepath.Join(string(other), rest))
	}
	return path
}

func (r *record) newNames() folderNames {
	names := folderNames{}
	for _, each := range r.Renames {
		names[each.From] = each.To
	}
	return names
}

func (r *record) oldNames() folderNames {
	names := folderNames{}
	for _, each := range r.Renames {
		names[each.To] = each.From
	}
	return names
}

// inspectRenames finds the folders that still have their old names. A new name
// that exists proves a rename, unless its former holder has not been renamed yet.
func (r *replay) inspectRenames() error {
	exists := func(name rawPath) bool { return r.Exists(filepath.Join(r.root, string(name))) }
	r.notRenamed = folderNames{}
	expected := map[rawPath]bool{}
	for _, each := range r.Renames {
		if exists(each.To) && !expected[each.To] {
			expected[each.From], expected[each.To] = false, true
		} else {
			expected[each.From], r.notRenamed[each.To] = true, each.From
		}
	}
	for name, want := range expected {
		if exists(name) != want {
			return fmt.Errorf("%s: the folder is not as kafsck left it: %w", filepath.Join(r.root, string(name)), errMovedOn)
		}
	}
	return nil
}

// renameFolders syncs before it uses a name again, since a disk may keep renames in any order.
func (r *replay) renameFolders() error {
	renames := slices.DeleteFunc(slices.Clone(r.Renames), func(each rename) bool { return (r.notRenamed[each.To] != "") == r.at.Undoing })
	if r.at.Undoing {
		slices.Reverse(renames)
	}
	for len(renames) > 0 {
		err := r.Do(func(b *durable.Batch) error {
			used := map[rawPath]bool{}
			for ; len(renames) > 0 && !used[renames[0].From] && !used[renames[0].To]; renames = renames[1:] {
				used[renames[0].From], used[renames[0].To] = true, true
				if err := r.renameFolder(b, renames[0]); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) renameFolder(b *durable.Batch, each rename) error {
	from, to := filepath.Join(r.root, string(each.From)), filepath.Join(r.root, string(each.To))
	if r.at.Undoing {
		from, to = to, from
	}
	if err := b.Rename(from, to); err != nil {
		return err
	}
	if delete(r.notRenamed, each.To); r.at.Undoing {
		r.notRenamed[each.To] = each.From
	}
	r.report(Restored{Path: to})
	return nil
}
