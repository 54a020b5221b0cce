//go:build !linux

package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"kafsck/format/logdir"
)

const noFollow = 0

func lockFolder(string) (*os.File, error) {
	return nil, fmt.Errorf("kafsck writes only on Linux: on %s it cannot both hold the broker's lock and make a rename durable. Reading, plans and --dry-run work here", runtime.GOOS)
}

func (*lock) takeFile() error                  { return errors.ErrUnsupported }
func writeBehind(*os.File, int64, int64) error { return nil }
func readXattrs(string) (Xattrs, error)        { return nil, nil }
func setXattrs(*os.File, Xattrs) error         { return errors.ErrUnsupported }
func isOpenForWriting(string) bool             { return false }
func mayGiveAway() bool                        { return true }

// Device takes all paths for one file system.
func Device(logdir.FS, string) uint64 { return 0 }

// CanChangeInPlace is false, since nothing is changed here.
func CanChangeInPlace(fs.FileInfo) bool { return false }

// DataEnd takes no file for sparse.
func DataEnd(_ string, info fs.FileInfo) int64 { return info.Size() }
