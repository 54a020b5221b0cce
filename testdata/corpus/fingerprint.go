package corpus

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Tree describes every file and folder below a directory, by relative name.
type Tree map[string]File

// File is what must stay the same for a file to count as unchanged.
// A folder has only a mode and an owner.
type File struct {
	SHA256   string
	Size     int64
	Mode     fs.FileMode
	UID, GID uint32
	Modified time.Time
}

// Fingerprint reads the state of dir.
func Fingerprint(tb testing.TB, dir string) Tree {
	tb.Helper()
	tree := Tree{}
	walk(tb, dir, func(name string, info fs.FileInfo) (err error) {
		owner := info.Sys().(*syscall.Stat_t)
		file := File{Mode: info.Mode(), UID: owner.Uid, GID: owner.Gid}
		if info.Mode().IsRegular() {
			file.Size, file.Modified = info.Size(), info.ModTime().UTC()
			file.SHA256, err = hashFile(filepath.Join(dir, name))
		}
		tree[name] = file
		return err
	})
	return tree
}

// AssertSame fails the test, naming each difference, unless dir is now as t describes it.
func (t Tree) AssertSame(tb testing.TB, dir string) {
	tb.Helper()
	if diff := cmp.Diff(t, Fingerprint(tb, dir)); diff != "" {
		tb.Errorf("%s changed (-before +after):\n%s", dir, diff)
	}
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}
