// Package corpus gives tests private copies of log directories that real brokers wrote,
// and what Kafka says about them. README.md describes the sets.
package corpus

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

//go:embed *.tar.gz
var archives embed.FS

const archiveSuffix = ".tar.gz"

// Sets returns the names of all sets, such as "4.4-clean", in order.
func Sets() []string {
	names, _ := fs.Glob(archives, "*"+archiveSuffix) // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, archiveSuffix)
	}
	return names
}

// Unpack returns the root of a fresh copy of a whole set, which holds data/ and expected/.
// Modes and modification times are kept, and runs of zeros are holes.
func Unpack(tb testing.TB, set string) string {
	tb.Helper()
	root := tb.TempDir()
	Extract(tb, archives, set+archiveSuffix, root)
	return root
}

// LogDir returns a fresh copy of a set's log directory, with its own files and only the named
// partition folders, or all of them if none is named. Checkpoints still list every partition.
func LogDir(tb testing.TB, set string, partitions ...string) string {
	tb.Helper()
	return BrokerLogDir(tb, set, "data", partitions...)
}

// BrokerLogDir is LogDir for one broker of a cluster: "data", "data2" or "data3".
func BrokerLogDir(tb testing.TB, set, broker string, partitions ...string) string {
	tb.Helper()
	root := tb.TempDir()
	extract(tb, archives, set+archiveSuffix, root, func(name string, isDir bool) bool {
		parts := strings.Split(name, "/")
		own := len(parts) == 1 || len(parts) == 2 && !isDir
		return parts[0] == broker && (own || len(partitions) == 0 || slices.Contains(partitions, parts[1]))
	})
	for _, name := range append([]string{"."}, partitions...) {
		_, err := os.Stat(filepath.Join(root, broker, name))
		check(tb, err)
	}
	return filepath.Join(root, broker)
}

// Partition returns a fresh copy of one partition's folder. Its parent is a LogDir.
func Partition(tb testing.TB, set, partition string) string {
	tb.Helper()
	return filepath.Join(LogDir(tb, set, partition), partition)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
