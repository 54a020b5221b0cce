//go:build !linux

package durable

import (
	"fmt"
	"os"
	"runtime"
)

func Lock(string, bool) (release func(), err error) {
	return nil, fmt.Errorf("kafsck writes only on Linux: on %s it cannot both hold the broker's lock and make a rename durable. Reading, plans and --dry-run work here", runtime.GOOS)
}

func writeBehind(*os.File, int64, int64) error { return nil }

func Device(string) uint64 { return 0 }
