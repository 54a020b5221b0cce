//go:build !unix

package logdir

// Locked implements FS. Windows cannot test a lock without taking it, so a
// running broker looks like a killed one.
func (Disk) Locked(string) bool { return false }
