package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/format/text"
)

// ErrEmpty reports a folder that holds nothing of Kafka's.
var ErrEmpty = errors.New("nothing of Kafka's is there: expected a log directory, a partition's folder or a segment's file")

var errNotKafkas = errors.New("is not named like a segment's file, with 20 digits and an extension such as .log; give its folder instead")

var errArchive = errors.New("is an archive: unpack it first, and give the folder")

var archiveExtensions = []string{".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz", ".zst", ".lz4", ".zip", ".7z"}

// remoteIndexCache is the one folder besides partitions that a broker tolerates.
const remoteIndexCache = "remote-log-index-cache"

// Resolve works out what each path is: a log directory, a partition's folder or
// a file of a segment. What is named twice, in any spelling, comes once. Each
// path that cannot be used gives an error, and the others are still returned.
//
// A broker's other files stand for their folder. What is not Kafka's is passed
// over where it lies among what is, as a shell's * brings it along.
func Resolve(fsys FS, paths ...string) (dirs []*Dir, errs []error) {
	r := resolver{fsys: fsys, dirs: map[string]*Dir{}, partitions: map[place]*Partition{}}
	failures := make([]error, len(paths))
	for i, path := range paths {
		failures[i] = r.add(path)
	}
	for i, err := range failures {
		if err != nil && !r.broughtAlong(paths[i], err) {
			errs = append(errs, err)
		}
	}
	for _, d := range r.ordered {
		slices.Sort(d.Foreign)
		slices.SortFunc(d.Partitions, func(a, b *Partition) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Name, b.Name))
		})
	}
	return r.ordered, errs
}

type resolver struct {
	fsys       FS
	ordered    []*Dir
	dirs       map[string]*Dir
	partitions map[place]*Partition
}

type place struct {
	dir  *Dir
	name string
}

func (r *resolver) broughtAlong(path string, err error) bool {
	parent, file := realPath(filepath.Dir(filepath.Clean(path))), errors.Is(err, errNotKafkas) || errors.Is(err, errArchive)
	if !file && !errors.Is(err, ErrEmpty) {
		return false
	}
	return slices.ContainsFunc(r.ordered, func(d *Dir) bool {
		return realPath(d.Path) == parent && (file || !d.Bare) ||
			file && slices.ContainsFunc(d.Partitions, func(p *Partition) bool { return p.Name == filepath.Base(parent) && realPath(p.Path) == parent })
	})
}

func (r *resolver) add(given string) error {
	info, err := r.fsys.Stat(given)
	if err != nil {
		return err
	}
	path := filepath.Clean(given)
	if cleaned, err := r.fsys.Stat(path); err != nil || !os.SameFile(info, cleaned) {
		path = realPath(given) // ".." came after a symbolic link
	}
	if !info.IsDir() {
		return r.addFile(path, info)
	}
	entries, err := r.fsys.ReadDir(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, belongsToPartition) && !exists(r.fsys, filepath.Join(path, MetaFile)) {
		p, _ := r.partitionAt(path)
		p.Only, p.entries = nil, make(chan []fs.DirEntry, 1)
		p.entries <- entries
		return nil
	}
	return r.addDir(path, entries)
}

func (r *resolver) addFile(path string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return notRegular(path, info.Mode())
	}
	if base := filepath.Base(path); slices.Contains(brokerFiles, base) || slices.Contains(partitionFiles, base) ||
		base == "bootstrap.checkpoint" && hasBrokerFiles(r.fsys, filepath.Dir(path)) {
		return r.add(filepath.Dir(path))
	}
	// A link is followed, unless it is how a partition holds this file.
	name, ok := ParseName(filepath.Base(path))
	_, folder := r.placeOf(filepath.Dir(path))
	if _, _, _, inPartition := parseFolder(folder); !ok || !inPartition {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			if targetName, numbered := ParseName(filepath.Base(target)); numbered {
				path, name, ok = target, targetName, true
			}
		}
	}
	if !ok && filepath.Ext(path) == ".properties" {
		return fmt.Errorf("%s: %w; a broker's settings go after --config", path, errNotKafkas)
	}
	if !ok && slices.Contains(archiveExtensions, strings.ToLower(filepath.Ext(path))) {
		return fmt.Errorf("%s: %w", path, errArchive)
	}
	if !ok {
		return fmt.Errorf("%s: %w", path, errNotKafkas)
	}
	if p, added := r.partitionAt(filepath.Dir(path)); added || p.Only != nil {
		p.Only = append(p.Only, name.Offset)
	}
	return nil
}

func (r *resolver) partitionAt(path string) (p *Partition, added bool) {
	parent, name := r.placeOf(path)
	return r.partition(r.dir(parent, !r.isLogDirOf(parent, name)), path, name)
}

// placeOf finds a folder's log directory: the one that it is linked into, or
// else the one that it really lies in. For ".", the shell's $PWD knows of the link.
func (r *resolver) placeOf(path string) (parent, name string) {
	parent, name = filepath.Dir(path), filepath.Base(path)
	if r.isLogDirOf(parent, name) {
		return parent, name
	}
	resolved := realPath(path)
	if abs, err := filepath.Abs(path); err == nil && realPath(abs) == resolved && r.isLogDirOf(filepath.Dir(abs), filepath.Base(abs)) {
		return filepath.Dir(abs), filepath.Base(abs)
	}
	if realPath(parent) != filepath.Dir(resolved) {
		parent = filepath.Dir(resolved)
	}
	return parent, filepath.Base(resolved)
}

func (r *resolver) isLogDirOf(parent, name string) bool {
	_, _, _, ok := parseFolder(name)
	return ok && hasBrokerFiles(r.fsys, parent)
}

func (r *resolver) addDir(path string, entries []fs.DirEntry) error {
	bare := !hasBrokerFiles(r.fsys, path)
	var partitions, foreign []string
	for _, entry := range entries {
		name := entry.Name()
		_, _, _, named := parseFolder(name)
		switch {
		case !r.isFolder(path, entry) || name == remoteIndexCache:
		case !bare && named, bare && r.holdsPartition(filepath.Join(path, name), named):
			partitions = append(partitions, name)
		default:
			foreign = append(foreign, name)
		}
	}
	if bare && len(partitions) == 0 {
		return r.explainEmpty(path, foreign)
	}
	d := r.dir(path, bare)
	d.Whole, d.Foreign = true, foreign
	for _, name := range partitions {
		p, _ := r.partition(d, filepath.Join(path, name), name)
		p.Only = nil
	}
	return nil
}

// explainEmpty names the nearest log directories below a path that is too short.
// The search is bounded, since the path may be a whole file system's.
func (r *resolver) explainEmpty(path string, names []string) error {
	const maxDepth, maxFolders = 8, 2000
	var level, below []string
	for _, name := range names {
		level = append(level, filepath.Join(path, name))
	}
	for depth, left := 0, maxFolders; depth < maxDepth && below == nil; depth++ {
		slices.Sort(level)
		var next []string
		for _, folder := range level[:min(len(level), left)] {
			if left--; hasBrokerFiles(r.fsys, folder) {
				below = append(below, text.QuotePath(folder))
			} else {
				next = append(next, r.foldersIn(folder)...)
			}
		}
		level = next
	}
	if below == nil {
		return fmt.Errorf("%s: %w", path, ErrEmpty)
	}
	return fmt.Errorf("%s: is not a log directory, but lies above one: give %s", path, strings.Join(below, " or "))
}

func (r *resolver) foldersIn(path string) (folders []string) {
	entries, _ := r.fsys.ReadDir(path) // it serves only a hint
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(path, entry.Name()))
		}
	}
	return folders
}

// isFolder takes a link that cannot be followed for a folder if it has a
// partition's name, so that reading it gives the error.
func (r *resolver) isFolder(parent string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := r.fsys.Stat(filepath.Join(parent, entry.Name()))
	_, _, _, named := parseFolder(entry.Name())
	return err == nil && info.IsDir() || err != nil && named
}

func (r *resolver) holdsPartition(path string, named bool) bool {
	entries, err := r.fsys.ReadDir(path)
	return err != nil && named || slices.ContainsFunc(entries, belongsToPartition)
}

func belongsToPartition(entry fs.DirEntry) bool {
	_, numbered := ParseName(entry.Name())
	return numbered || slices.Contains(partitionFiles, entry.Name())
}

func (r *resolver) dir(path string, bare bool) *Dir {
	key := fmt.Sprint(realPath(path), bare)
	if r.dirs[key] == nil {
		r.dirs[key] = &Dir{FS: r.fsys, Path: path, Bare: bare}
		r.ordered = append(r.ordered, r.dirs[key])
	}
	return r.dirs[key]
}

func (r *resolver) partition(d *Dir, path, name string) (p *Partition, added bool) {
	if p := r.partitions[place{d, name}]; p != nil {
		return p, false
	}
	p = d.newPartition(path, name)
	r.partitions[place{d, name}], d.Partitions = p, append(d.Partitions, p)
	return p, true
}

// realPath is absolute and free of links. It joins without cleaning, since
// ".." must be taken after the links before it.
func realPath(path string) string {
	if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = cwd + string(filepath.Separator) + path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
