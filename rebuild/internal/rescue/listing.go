package rescue

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// item is a file or a folder, by its path within the directory.
type item struct {
	path           string
	folder         bool
	size, modified int64
}

func itemOf(path string, info fs.FileInfo) item {
	if info.IsDir() {
		return item{path: path, folder: true, modified: info.ModTime().UnixNano()}
	}
	return item{path: path, size: info.Size(), modified: info.ModTime().UnixNano()}
}

// listing is what is copied of a directory: itself first, and each folder's files before its folders.
type listing struct {
	items  []item
	byPath map[string]int
	// failures are about what the disk cannot give at all.
	failures []error
}

// list follows symbolic links, so that the copy does not lead back to the failing disk.
func list(fsys logdir.FS, dir string) (*listing, error) {
	info, err := fsys.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s: is not a folder", dir)
	}
	l := &listing{byPath: map[string]int{}}
	return l, l.addFolder(fsys, dir, ".", []fs.FileInfo{info})
}

func (l *listing) add(each item) {
	l.byPath[each.path], l.items = len(l.items), append(l.items, each)
}

// addFolder is given the folders on the way to this one, itself last.
func (l *listing) addFolder(fsys logdir.FS, dir, folder string, way []fs.FileInfo) error {
	l.add(itemOf(folder, way[len(way)-1]))
	entries, err := fsys.ReadDir(filepath.Join(dir, folder))
	if err = l.tolerate(err); err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	type subfolder struct {
		path string
		info fs.FileInfo
	}
	var folders []subfolder
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if isLeftBehind(path) {
			continue
		}
		switch info, err := fsys.Stat(filepath.Join(dir, path)); {
		case entry.Type()&fs.ModeSymlink != 0 && leadsNowhere(err):
			l.failures = append(l.failures, fmt.Errorf("%s: is a link that leads nowhere; is its disk mounted?", filepath.Join(dir, path)))
		case err != nil:
			if err = l.tolerate(err); err != nil {
				return err
			}
		case info.IsDir():
			if leadsBack := slices.ContainsFunc(way, func(above fs.FileInfo) bool { return os.SameFile(above, info) }); !leadsBack {
				folders = append(folders, subfolder{path, info})
			}
		case info.Mode().IsRegular():
			l.add(itemOf(path, info))
		}
	}
	for _, each := range folders {
		if err := l.addFolder(fsys, dir, each.path, append(way, each.info)); err != nil {
			return err
		}
	}
	return nil
}

func leadsNowhere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR)
}

func isLeftBehind(path string) bool {
	return slices.Contains([]string{logdir.LockFile, "lost+found", logdir.UnfinishedCopy, recordFile}, path) || logdir.IsTemp(filepath.Base(path))
}

// tolerate notes a failure of the disk, and returns any other error.
func (l *listing) tolerate(err error) error {
	if segment.IsMediaError(err) {
		l.failures = append(l.failures, err)
		return nil
	}
	return err
}

// digest covers the names, and the sizes and times of the files.
func (l *listing) digest() string {
	sum := sha256.New()
	for _, each := range l.items {
		if each.folder {
			each.modified = 0
		}
		fmt.Fprintf(sum, "%q %t %d %d\n", each.path, each.folder, each.size, each.modified)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// has reports whether the listing has an item of the same path, size and time.
func (l *listing) has(wanted item) bool {
	at, found := l.byPath[wanted.path]
	return found && l.items[at] == wanted
}

// covers reports whether every path of another listing is in this one, or may be.
func (l *listing) covers(other *listing) bool {
	return len(l.failures) > 0 || !slices.ContainsFunc(other.items, func(each item) bool {
		at, found := l.byPath[each.path]
		return !found || l.items[at].folder != each.folder
	})
}

func (l *listing) files() (count int) {
	for _, each := range l.items {
		if !each.folder {
			count++
		}
	}
	return count
}
