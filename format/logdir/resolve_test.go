//go:build unix

package logdir_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"kafsck/format/logdir"
)

const firstLog = "00000000000000000005.log"

// enterLayout makes a log directory, one of whose partitions is a link to another disk, and its surroundings.
func enterLayout(t *testing.T) {
	t.Chdir(t.TempDir())
	var err error
	for _, file := range []string{
		"data/meta.properties", "data/a-10/" + firstLog, "data/a-2/" + firstLog, "data/backup/notes", "data/x.undo", "data/remote-log-index-cache/x",
		"disk/moved/" + firstLog, "copies/saved/" + firstLog, "copies/other/notes", "empty/lost+found/x",
		"data/old.tar.gz", "unpacked/var/lib/kafka/data/meta.properties", "unpacked/var/log/notes",
	} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
	}
	for link, target := range map[string]string{"data/b-0": "../disk/moved", "short": "data/a-2", "file": "data/a-2/" + firstLog, "loop": "loop"} {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func describeDirs(dirs []*logdir.Dir) string {
	var words []string
	for _, d := range dirs {
		words = append(words, fmt.Sprintf("%s whole=%t bare=%t %v:", filepath.Base(d.Path), d.Whole, d.Bare, d.Foreign))
		for _, p := range d.Partitions {
			words = append(words, fmt.Sprint(p.Name, p.Only))
		}
	}
	return strings.Join(words, " ")
}

func TestResolve(t *testing.T) {
	enterLayout(t)
	const whole, part = "data whole=true bare=false [backup]: a-2[] a-10[] b-0[]", "data whole=false bare=false []: "
	for paths, want := range map[string]string{
		"data/meta.properties": whole, "data/a-2 data/backup data/meta.properties data/x.undo": whole, "data/x.undo data/old.tar.gz data/a-2": part + "a-2[]",
		"data": whole, "data/ ./data file": whole, "file short/..": whole,
		"short data/a-2/": part + "a-2[]", "file": part + "a-2[5]", "file short": part + "a-2[]", "short file": part + "a-2[]",
		"data/b-0": part + "b-0[]", "data/b-0/" + firstLog: part + "b-0[5]",
		"copies": "copies whole=true bare=true [other]: saved[]", "copies/saved": "copies whole=false bare=true []: saved[]",
	} {
		if dirs, errs := logdir.Resolve(logdir.Disk{}, strings.Fields(paths)...); describeDirs(dirs) != want || errs != nil {
			t.Errorf("%s is %s, %v; want %s", paths, describeDirs(dirs), errs, want)
		}
	}
}

func TestResolveFromInsideALinkedPartition(t *testing.T) {
	enterLayout(t)
	t.Chdir(filepath.Join(os.Getenv("PWD"), "data/b-0"))
	for path, want := range map[string]string{".": "b-0[]", firstLog: "b-0[5]"} {
		if dirs, errs := logdir.Resolve(logdir.Disk{}, path); describeDirs(dirs) != "data whole=false bare=false []: "+want {
			t.Errorf("%s is %s, %v", path, describeDirs(dirs), errs)
		}
	}
}

func TestResolveGoesOnPastBadPaths(t *testing.T) {
	enterLayout(t)
	dirs, errs := logdir.Resolve(logdir.Disk{}, "empty", "absent", "loop", "copies/other/notes", "data")
	if len(dirs) != 1 || len(errs) != 4 {
		t.Fatalf("%s, %v", describeDirs(dirs), errs)
	}
	if !errors.Is(errs[0], logdir.ErrEmpty) || !errors.Is(errs[1], fs.ErrNotExist) || !errors.Is(errs[2], syscall.ELOOP) ||
		!strings.Contains(errs[3].Error(), "give its folder") {
		t.Error(errs)
	}
}

func TestAWrongPathGetsAHint(t *testing.T) {
	enterLayout(t)
	for path, hint := range map[string]string{"data/old.tar.gz": "unpack it first", "unpacked": "give unpacked/var/lib/kafka/data"} {
		if _, errs := logdir.Resolve(logdir.Disk{}, path); len(errs) != 1 || !strings.HasSuffix(strings.TrimSuffix(errs[0].Error(), ", and give the folder"), hint) {
			t.Errorf("%s: %v", path, errs)
		}
	}
}
