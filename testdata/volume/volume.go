//go:build linux

// Package volume gives tests a file system of their own, which really fills up or fails.
package volume

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// Mount mounts a tmpfs with options such as "size=8m" on a folder, and returns that. It skips the test without root.
func Mount(tb testing.TB, folder, options string) string {
	tb.Helper()
	err := errors.Join(os.MkdirAll(folder, 0o755), unix.Mount("tmpfs", folder, "tmpfs", 0, options))
	if errors.Is(err, unix.EPERM) {
		tb.Skip("this user cannot mount a small volume")
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := unix.Unmount(folder, unix.MNT_DETACH); err != nil {
			tb.Error(err)
		}
	})
	return folder
}

// Fill leaves no byte and no inode free on a volume of up to 16 MiB with a limit on nr_inodes.
func Fill(tb testing.TB, folder string) {
	tb.Helper()
	if err := os.WriteFile(filepath.Join(folder, "bytes"), make([]byte, 16<<20), 0o644); !errors.Is(err, unix.ENOSPC) {
		tb.Fatalf("the volume is not full: %v", err)
	}
	for n := 0; os.WriteFile(filepath.Join(folder, fmt.Sprint("inode", n)), nil, 0o644) == nil; {
		n++
	}
}
