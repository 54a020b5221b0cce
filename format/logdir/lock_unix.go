//go:build unix

package logdir

import (
	"os"

	"golang.org/x/sys/unix"
)

// Locked implements FS. Java takes a POSIX record lock, which flock(2) does not see.
func (Disk) Locked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
