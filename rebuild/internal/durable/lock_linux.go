package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"kafsck/format/logdir"
)

// takeFile takes the broker's own lock, so that none can start meanwhile.
func (l *lock) takeFile() error {
	file, created, err := openLockFile(filepath.Join(l.folder.Name(), logdir.LockFile))
	if err != nil {
		return err
	}
	// Unlike F_SETLK, this lock outlasts the closing of other descriptors of the file.
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) || err == nil && unlinked(file) {
		return errors.Join(ErrLocked, file.Close())
	}
	if l.file, l.created = file, created; err != nil {
		l.releaseFile()
		return fmt.Errorf("this file system does not show whether a broker holds %s, so nothing is written: %w", logdir.LockFile, err)
	}
	giveToFolderOwner(file, l.folder.Name(), created)
	return nil
}

func openLockFile(path string) (file *os.File, created bool, err error) {
	const flags = os.O_RDWR | unix.O_NONBLOCK | unix.O_NOFOLLOW
	if file, err = os.OpenFile(path, flags|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
		return file, true, nil
	}
	if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(path, flags, 0)
	}
	if err != nil && (logdir.Disk{}).Locked(path) {
		err = ErrLocked
	}
	return file, false, err
}

// unlinked reports a lock file that its last holder removed while we were opening it.
func unlinked(file *os.File) bool {
	held, err := file.Stat()
	named, err2 := os.Stat(file.Name())
	return err != nil || err2 != nil || !os.SameFile(held, named)
}

// giveToFolderOwner is for the case that we are killed: a lock file that is left
// to root stops a broker. It also mends one that a killed run left so.
func giveToFolderOwner(file *os.File, folder string, created bool) {
	info, err := os.Stat(folder)
	own, err2 := file.Stat()
	if err != nil || err2 != nil {
		return
	}
	if attrs := AttrsOf(info); created || AttrsOf(own).UID == 0 && attrs.UID != 0 && own.Size() == 0 {
		if file.Chown(attrs.UID, attrs.GID) != nil {
			_ = file.Chown(-1, attrs.GID) // the best that a plain user can do
		}
		_ = file.Chmod(attrs.Mode & 0o666)
	}
}

// isOpenForWriting asks for a read lease, which the kernel refuses while any process, in any
// container, has the file open so. It is false where there are no leases, or the file is another user's.
func isOpenForWriting(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close() // which ends the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	var system unix.Statfs_t
	// NFS and SMB give the same answer whenever the server has not delegated the file.
	return errors.Is(err, unix.EAGAIN) && unix.Fstatfs(int(file.Fd()), &system) == nil && !slices.Contains(leaselessSystems, uint32(system.Type))
}

var leaselessSystems = []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}

func lockFolder(folder string) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	// Other errors mean a file system without such locks.
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, errors.Join(ErrLocked, file.Close())
	}
	return file, nil
}
