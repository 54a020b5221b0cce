package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/testdata/forge"
)

// files maps a path inside a log directory to its content.
type files map[string]string

const identity = "version=1\nnode.id=1\ncluster.id=MkU3OEVBNTcwNTJENDM2Qk\n"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes a killed broker's directory.
func (f files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, logdir.MetaFile), []byte(identity), 0o600))
	for name, content := range f {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// at names a file of partition t-0.
func at(base int64, extension string) string { return fmt.Sprintf("t-0/%020d%s", base, extension) }

// batches has one record for each epoch given, from an offset on.
func batches(from int64, epochs ...int32) string {
	var log strings.Builder
	for i, epoch := range epochs {
		log.Write(forge.Batch{Offset: from + int64(i), Epoch: epoch, Timestamp: 1000, Records: forge.Values("a value")}.Bytes())
	}
	return log.String()
}

func open(t *testing.T, fsys logdir.FS, options broker.Options, paths ...string) []*broker.Dir {
	t.Helper()
	dirs, errs := logdir.Resolve(fsys, paths...)
	if errs != nil {
		t.Fatal(errs)
	}
	return broker.Open(dirs, options)
}

func loadFolder(t *testing.T, fsys logdir.FS, folder string) *broker.Log {
	t.Helper()
	d := open(t, fsys, broker.Options{}, folder)[0]
	log, err := d.Partition(d.Partitions[0]).Load()
	check(t, err)
	return log
}

func (f files) load(t *testing.T) *broker.Log {
	t.Helper()
	return loadFolder(t, logdir.Disk{}, filepath.Join(f.write(t), "t-0"))
}

func damageIn(t *testing.T, log *broker.Log) (all []broker.Damage) {
	t.Helper()
	for _, s := range log.Segments {
		check(t, log.Scan(s, broker.Visitor{Damage: func(d broker.Damage) error {
			all = append(all, d)
			return nil
		}}))
	}
	return all
}
