package verify

import (
	"io/fs"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/format/text"
)

// access is who the broker is taken to be: the owner of the log directory.
// Nothing is checked for root, which may write anything.
type access struct {
	uid, gid int
	applies  bool
}

const (
	mayRead   fs.FileMode = 4
	mayWrite  fs.FileMode = 2
	maySearch fs.FileMode = 1
)

func accessOf(dir *logdir.Dir) access {
	info, err := dir.FS.Stat(dir.Path)
	if err != nil || dir.Bare {
		return access{}
	}
	uid, gid, known := logdir.Owner(info)
	return access{uid, gid, known && uid != 0}
}

func (a access) allows(info fs.FileInfo, needed fs.FileMode) bool {
	uid, gid, known := logdir.Owner(info)
	granted := info.Mode().Perm()
	switch {
	case uid == a.uid:
		granted >>= 6
	case gid == a.gid:
		granted >>= 3
	}
	return !known || granted&needed == needed
}

func (d *directory) checkAccessTo(into *findings, path string, needed fs.FileMode) {
	info, err := d.dir.FS.Stat(path)
	if err != nil || d.access.allows(info, needed) {
		return
	}
	uid, _, _ := logdir.Owner(info)
	verb, mode := "read", "u+r"
	if needed&mayWrite != 0 {
		verb, mode = "write", "u+rwX"
	}
	into.add(NotWritable, path, "user %d, who owns the log directory, cannot %s it: its owner is %d and its mode %s", d.access.uid, verb, uid, info.Mode().Perm()).
		advise("chown %d:%d %[3]s && chmod %s %[3]s", d.access.uid, d.access.gid, text.QuotePath(path), mode)
}

func (d *directory) checkOwnAccess() {
	if !d.access.applies {
		return
	}
	d.checkAccessTo(&d.findings, d.dir.Path, mayRead|mayWrite|maySearch)
	d.checkAccessTo(&d.findings, d.dir.File(logdir.LockFile), mayRead|mayWrite)
	d.checkAccessTo(&d.findings, d.dir.File(logdir.MetaFile), mayRead)
	for _, name := range checkpointNames {
		d.checkAccessTo(&d.findings, d.dir.File(name), mayRead)
	}
}

// checkAccess follows the broker, which opens a segment's files for writing,
// and replaces the others by renaming.
func (p *partition) checkAccess() {
	if !p.access.applies {
		return
	}
	p.checkAccessTo(&p.findings, p.partition.Path, mayRead|mayWrite|maySearch)
	for _, name := range p.listing.Files {
		needed := mayRead
		if name.Kind != logdir.Snapshot && name.Kind != logdir.KRaftSnapshot && name.Leftover != logdir.Deleted {
			needed |= mayWrite
		}
		p.checkAccessTo(&p.findings, p.partition.File(name), needed)
	}
	for _, name := range p.listing.Others {
		p.checkAccessTo(&p.findings, filepath.Join(p.partition.Path, name), mayRead)
	}
}
