package durable

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// readXattrs returns nil on a file system that has none.
func readXattrs(path string) (Xattrs, error) {
	names, err := sized(func(into []byte) (int, error) { return unix.Listxattr(path, into) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	xattrs := Xattrs{}
	for name := range strings.SplitSeq(string(names), "\x00") {
		if err == nil && name != "" && CarriesOver(name) {
			xattrs[name], err = sized(func(into []byte) (int, error) { return unix.Getxattr(path, name, into) })
		}
	}
	if err != nil {
		return nil, &os.PathError{Op: "read the extended attributes of", Path: path, Err: err}
	}
	return xattrs, nil
}

// sized asks once for the size of a value, and once for the value.
func sized(get func(into []byte) (int, error)) ([]byte, error) {
	size, err := get(nil)
	if err != nil || size == 0 {
		return []byte{}, err
	}
	value := make([]byte, size)
	size, err = get(value)
	return value[:max(size, 0)], err
}

func setXattrs(file *os.File, xattrs Xattrs) error {
	fd := int(file.Fd())
	// A new file has inherited the default ACL of its folder, if that has one.
	if _, wanted := xattrs[accessACL]; !wanted {
		if err := unix.Fremovexattr(fd, accessACL); err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf("removing the inherited ACL: %w", err)
		}
	}
	// In this order user.* comes before the ACL, which may take away the right to set it.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(xattrs))) {
		// Setting an SELinux label needs a permission even where it changes nothing.
		if has, err := sized(func(into []byte) (int, error) { return unix.Fgetxattr(fd, name, into) }); err == nil && bytes.Equal(has, xattrs[name]) {
			continue
		}
		if err := unix.Fsetxattr(fd, name, xattrs[name], 0); err != nil {
			return fmt.Errorf("keeping the extended attribute %q: %w", name, err)
		}
	}
	return nil
}
