//go:build kafka

package kafka

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// OpenTempDir is tb.TempDir, but other users can enter it.
func OpenTempDir(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	check(tb, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}

// Chown gives a tree to the user and group with that id.
func Chown(tb testing.TB, dir string, user int) {
	tb.Helper()
	check(tb, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, user, user))
	}))
}

// openClassPath copies the jars to where other users can read them.
func openClassPath(tb testing.TB, release Release) string {
	tb.Helper()
	dir := OpenTempDir(tb)
	check(tb, os.CopyFS(dir, os.DirFS(filepath.Dir(release.jars(tb)[0]))))
	return filepath.Join(dir, "*")
}
