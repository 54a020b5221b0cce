//go:build !linux

package rebuild

import (
	"fmt"
	"runtime"
)

func lock(string, bool) (release func(), err error) {
	return nil, fmt.Errorf("kafsck writes only on Linux: on %s it cannot both hold the broker's lock and make a rename durable. Reading, plans and --dry-run work here", runtime.GOOS)
}

func device(string) uint64 { return 0 }
