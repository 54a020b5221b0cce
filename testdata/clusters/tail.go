package clusters

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"kafsck/testdata/forge"
)

// LoseTail does to a partition's folder what a power cut may do: the active segment loses its last batches, at most all,
// and its indexes were never written. The checkpoints, which are synced, stay. It returns the new log end.
func LoseTail(tb testing.TB, folder string, batches int) (end int64) {
	tb.Helper()
	logs, _ := filepath.Glob(filepath.Join(folder, "*.log"))
	if len(logs) == 0 {
		tb.Fatalf("no segment in %s", folder)
	}
	active := strings.TrimSuffix(logs[len(logs)-1], ".log")
	log, err := os.ReadFile(active + ".log")
	check(tb, err)
	end, err = strconv.ParseInt(filepath.Base(active), 10, 64)
	check(tb, err)
	var size int64
	if frames := forge.Walk(log); len(frames) > batches {
		last := frames[len(frames)-batches-1]
		size, end = last.End(), last.LastOffset+1
	}
	check(tb, os.Truncate(active+".log", size))
	indexes, _ := filepath.Glob(active + ".*index")
	for _, index := range indexes {
		check(tb, os.Truncate(index, 0))
	}
	return end
}
