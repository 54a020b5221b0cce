package startup

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

const notWritable Code = "not-writable"

// User is who the broker is taken to be. The zero value is root, for whom nothing is checked.
type User struct{ uid, gid int }

const (
	mayRead   fs.FileMode = 4
	mayWrite  fs.FileMode = 2
	maySearch fs.FileMode = 1
)

// UserOf is the owner of the log directory. Where that is root, as of a new
// mount point, it is the owner of a file that the broker writes.
func UserOf(d *logdir.Dir) User {
	if d.Bare {
		return User{}
	}
	if user, _ := ownerOf(d, d.Path); user.uid != 0 {
		return user
	}
	user, exists := ownerOf(d, d.File(logdir.RecoveryPointFile))
	if !exists {
		user, _ = ownerOf(d, d.File(logdir.MetaFile))
	}
	return user
}

func ownerOf(d *logdir.Dir, path string) (user User, exists bool) {
	info, err := d.FS.Stat(path)
	if err != nil {
		return User{}, false
	}
	if uid, gid, known := logdir.Owner(info); known {
		user = User{uid, gid}
	}
	return user, true
}

// may takes the user to be in the group of a folder that its group may write,
// since the user's other groups and the folder's ACL are not known.
func (u User) may(info fs.FileInfo, needed fs.FileMode) bool {
	uid, gid, known := logdir.Owner(info)
	granted := info.Mode().Perm()
	switch {
	case uid == u.uid:
		granted >>= 6
	case gid == u.gid:
		granted >>= 3
	case info.IsDir():
		granted |= granted >> 3
	}
	return !known || granted&needed == needed
}

func (f *Faults) checkAccess(u User, d *logdir.Dir, path string, needed fs.FileMode) {
	info, err := d.FS.Stat(path)
	if err != nil || u.may(info, needed) {
		return
	}
	uid, _, _ := logdir.Owner(info)
	verb := "read"
	if needed&mayWrite != 0 {
		verb = "write"
	}
	fault := f.add(notWritable, d, path, "user %d, who owns the broker's files, cannot %s it: its owner is %d and its mode %s", u.uid, verb, uid, info.Mode().Perm())
	fault.Advice = fmt.Sprintf("chown -R %d:%d %s", u.uid, u.gid, text.QuotePath(d.Path))
	if info.Mode().Perm()>>6&needed != needed {
		fault.Advice += " && chmod -R u+rwX " + text.QuotePath(d.Path)
	}
}

func (f *Faults) checkOwnAccess(d *logdir.Dir) {
	u := UserOf(d)
	if u.uid == 0 {
		return
	}
	f.checkAccess(u, d, d.Path, mayRead|mayWrite|maySearch)
	f.checkAccess(u, d, d.File(logdir.LockFile), mayRead|mayWrite)
	for _, name := range []string{logdir.MetaFile, logdir.RecoveryPointFile, logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile} {
		f.checkAccess(u, d, d.File(name), mayRead)
	}
}

// CheckAccess follows the broker, which opens a segment's files for writing,
// and replaces the others by renaming.
func CheckAccess(u User, log *broker.Log) (faults Faults) {
	if u.uid == 0 {
		return nil
	}
	d := log.Dir.Dir
	faults.checkAccess(u, d, log.Path, mayRead|mayWrite|maySearch)
	for _, name := range log.Listing.Files {
		needed := mayRead
		if name.Kind != logdir.Snapshot && name.Kind != logdir.KRaftSnapshot && name.Leftover != logdir.Deleted {
			needed |= mayWrite
		}
		faults.checkAccess(u, d, log.File(name), needed)
	}
	for _, name := range log.Listing.Others {
		faults.checkAccess(u, d, filepath.Join(log.Path, name), mayRead)
	}
	return faults
}
