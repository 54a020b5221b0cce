package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"kafsck/format/logdir"
)

// Attrs is what a file has besides its bytes.
type Attrs struct {
	Mode fs.FileMode `json:"mode"`
	// UID and GID are left to the system where they are -1.
	UID int `json:"uid"`
	GID int `json:"gid"`
	// Modified is left to the system where it is zero, and Xattrs where it is nil.
	Modified time.Time `json:"modified,omitzero"`
	Xattrs   Xattrs    `json:"xattrs,omitzero"`
}

// Xattrs are extended attributes, by name. ACLs and SELinux labels are among them.
type Xattrs map[string][]byte

const (
	accessACL    = "system.posix_acl_access"
	selinuxLabel = "security.selinux"
)

// FolderModeBits are the bits of a folder's mode that are kept.
const FolderModeBits = fs.ModePerm | fs.ModeSetgid | fs.ModeSticky

// CarriesOver is false for the extended attributes that vouch for a file's bytes or grant privileges.
func CarriesOver(xattr string) bool {
	return xattr != "security.ima" && xattr != "security.evm" && xattr != "security.capability"
}

// OwnAttrs is for a file of kafsck's own, which belongs to whoever runs it.
func OwnAttrs(mode fs.FileMode) Attrs { return Attrs{Mode: mode, UID: -1, GID: -1} }

// AttrsOf leaves out the extended attributes of a file on disk. ReadAttrs has them too.
func AttrsOf(info fs.FileInfo) Attrs {
	if planned, ok := info.Sys().(Attrs); ok {
		return planned
	}
	uid, gid, _ := logdir.Owner(info)
	attrs := Attrs{Mode: info.Mode().Perm(), UID: uid, GID: gid, Modified: info.ModTime().UTC()}
	if info.IsDir() {
		attrs.Mode = info.Mode() & FolderModeBits
	}
	return attrs
}

// ReadAttrs returns all the attributes of the file that info describes.
func ReadAttrs(path string, info fs.FileInfo) (attrs Attrs, err error) {
	attrs = AttrsOf(info)
	if _, planned := info.Sys().(Attrs); !planned {
		attrs.Xattrs, err = readXattrs(path)
	}
	return attrs, err
}

// InheritedAttrs gives a new file the attributes of the one that it replaces, or
// else the access rights of its segment's .log, or else those of its folder.
func InheritedAttrs(fsys logdir.FS, path string) (attrs Attrs, err error) {
	models := []string{path}
	if name, ok := logdir.ParseName(filepath.Base(path)); ok {
		models = append(models, filepath.Join(filepath.Dir(path), logdir.Name{Offset: name.Offset, Kind: logdir.Log}.String()))
	}
	for _, model := range append(models, filepath.Dir(path)) {
		var info fs.FileInfo
		if info, err = fsys.Stat(model); err != nil {
			continue
		}
		attrs, err = ReadAttrs(model, info)
		switch attrs.Modified = (time.Time{}); {
		case info.IsDir():
			attrs.Mode, attrs.Xattrs = attrs.Mode&0o664, nil
		case model != path:
			attrs.Xattrs = maps.Clone(attrs.Xattrs)
			maps.DeleteFunc(attrs.Xattrs, func(name string, _ []byte) bool { return name != accessACL && name != selinuxLabel })
		}
		break
	}
	return attrs, err
}

// CheckOwner tells, before anything is written, what would become of a file's
// owner. It warns if that cannot be kept, and fails if the broker would be locked out.
func (w *Writer) CheckOwner(path string, attrs Attrs) error {
	keepsUser := attrs.UID < 0 || attrs.UID == os.Geteuid()
	keepsGroup := attrs.GID < 0 || attrs.GID == os.Getegid()
	if keepsUser && keepsGroup || mayGiveAway() {
		return nil
	}
	groups, _ := os.Getgroups() // without them, the check is only stricter
	if keepsGroup = keepsGroup || slices.Contains(groups, attrs.GID); keepsUser && keepsGroup {
		return nil
	}
	return w.loseOwner(path, attrs, keepsUser, keepsGroup)
}

// loseOwner takes the file's owner for the broker's user, and for a member of its group.
func (w *Writer) loseOwner(path string, attrs Attrs, keepsUser, keepsGroup bool) error {
	needed, granted := attrs.Mode>>6&7, attrs.Mode&7
	if keepsGroup {
		granted = attrs.Mode >> 3 & 7
	}
	if !keepsUser && needed&^granted != 0 {
		return fmt.Errorf("%s: belongs to %d:%d, which this user cannot keep, and with mode %03o the broker could then not use it; run kafsck as user %d or as root",
			path, attrs.UID, attrs.GID, attrs.Mode.Perm(), attrs.UID)
	}
	w.warnOnce("owner", fmt.Sprintf("this user cannot keep the owner %d:%d of files such as %s; their mode lets the broker use them all the same", attrs.UID, attrs.GID, path))
	return nil
}

func (w *Writer) warnOnce(topic, message string) {
	if w.OnWarning != nil && !slices.Contains(w.warnedOf, topic) {
		w.warnedOf = append(w.warnedOf, topic)
		w.OnWarning(message)
	}
}

// applyAttrs sets the mode after the ACL, since setting an ACL changes the mode.
func (w *Writer) applyAttrs(out Output, path string, attrs Attrs) error {
	err := w.applyOwner(out, path, attrs)
	if err == nil && attrs.Xattrs != nil {
		if err = out.SetXattrs(attrs.Xattrs); errors.Is(err, errors.ErrUnsupported) { // only a copy on another file system meets this
			w.warnOnce("xattrs", "this file system cannot keep the extended attributes, such as ACLs, of files such as "+path)
			err = nil
		}
	}
	if err == nil {
		err = out.Chmod(attrs.Mode)
	}
	if err == nil && !attrs.Modified.IsZero() {
		err = out.SetModified(attrs.Modified)
	}
	return err
}

func (w *Writer) applyOwner(out Output, path string, attrs Attrs) error {
	if attrs.UID < 0 && attrs.GID < 0 {
		return nil
	}
	if err := out.Chown(attrs.UID, attrs.GID); !mayNot(err) {
		return err
	}
	err := out.Chown(-1, attrs.GID)
	if err != nil && !mayNot(err) {
		return err
	}
	w.OwnersLost++
	return w.loseOwner(path, attrs, attrs.UID == os.Geteuid(), err == nil)
}

// mayNot also covers a user namespace that has no such owner.
func mayNot(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL)
}
