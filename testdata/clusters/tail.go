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
	active, frames := activeSegment(tb, folder)
	var size int64
	if len(frames) > batches {
		size = frames[len(frames)-batches-1].End()
	}
	check(tb, os.Truncate(active+".log", size))
	indexes, _ := filepath.Glob(active + ".*index")
	for _, index := range indexes {
		check(tb, os.Truncate(index, 0))
	}
	return LogEnd(tb, folder)
}

// LogEnd returns the offset that follows the last batch of a partition's folder.
func LogEnd(tb testing.TB, folder string) int64 {
	tb.Helper()
	active, frames := activeSegment(tb, folder)
	if len(frames) > 0 {
		return frames[len(frames)-1].LastOffset + 1
	}
	base, err := strconv.ParseInt(filepath.Base(active), 10, 64)
	check(tb, err)
	return base
}

// activeSegment returns the last segment's path, without a suffix, and its batches.
func activeSegment(tb testing.TB, folder string) (string, []forge.Frame) {
	tb.Helper()
	logs, _ := filepath.Glob(filepath.Join(folder, "*.log"))
	if len(logs) == 0 {
		tb.Fatalf("no segment in %s", folder)
	}
	log, err := os.ReadFile(logs[len(logs)-1])
	check(tb, err)
	return strings.TrimSuffix(logs[len(logs)-1], ".log"), forge.Walk(log)
}
