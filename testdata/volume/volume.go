//go:build linux

// Package volume gives tests a file system of their own, which really fills up or fails.
package volume

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	tb.Cleanup(func() { unmount(tb, folder) })
	return folder
}

// MountExt4 mounts 16 MiB, of which 5% are reserved for root. It skips the test without root, loop devices or mkfs.ext4.
func MountExt4(tb testing.TB, folder string) string {
	tb.Helper()
	const script = `truncate -s 16M "$0" && mkfs.ext4 -q -b 4096 -m 5 -N 700 -O ^has_journal "$0" && mount -o loop "$0" "$1"`
	if output, err := exec.CommandContext(tb.Context(), "sh", "-c", script, filepath.Join(tb.TempDir(), "image"), folder).CombinedOutput(); err != nil {
		tb.Skipf("this user cannot mount an ext4 volume: %s", output)
	}
	tb.Cleanup(func() { unmount(tb, folder) })
	return folder
}

func unmount(tb testing.TB, folder string) {
	if err := unix.Unmount(folder, unix.MNT_DETACH); err != nil {
		tb.Error(err)
	}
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
