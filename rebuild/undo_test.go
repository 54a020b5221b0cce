//go:build linux

package rebuild

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/faultydisk"
	"kafsck/testdata/corpus"
)

const journalHead = "kafsck-undo 2\n"

// repairedWreck returns the directory, and its files before the repair.
func repairedWreck(t testing.TB) (dir string, before corpus.Tree) {
	dir = wreck(t)
	before = filesIn(t, dir, true)
	_, err := repairOn(t, faultydisk.Quick(t), dir)
	check(t, err)
	return dir, before
}

// resealed changes the manifest of an undo file, and makes its checksum fit.
func resealed(file []byte, from, to string) []byte {
	length := binary.BigEndian.Uint64(file[len(journalHead):])
	rest := file[len(journalHead)+8 : len(file)-sha256.Size]
	manifest := bytes.Replace(rest[:length], []byte(from), []byte(to), 1)
	return sealed(slices.Concat(binary.BigEndian.AppendUint64([]byte(journalHead), uint64(len(manifest))), manifest, rest[length:]))
}

func sealed(body []byte) []byte {
	sum := sha256.Sum256(body)
	return append(body, sum[:]...)
}

func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	return err
}

func TestUndoRefusesAndChangesNothing(t *testing.T) {
	repaired, _ := repairedWreck(t)
	good := read(t, undoFileIn(repaired))
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	withFile := func(data []byte) func(string) error {
		return func(dir string) error { return os.WriteFile(undoFileIn(dir), data, 0o600) }
	}
	epochs := `"orders-0/` + logdir.EpochsFile + `"`
	for name, c := range map[string]struct {
		change func(dir string) error
		want   string
	}{
		"a flipped bit":      {withFile(flipped), "damaged"},
		"cut short":          {withFile(good[:len(good)-1]), "damaged"},
		"empty":              {withFile(nil), "not an undo file"},
		"a newer version":    {withFile(bytes.Replace(good, []byte("undo 2"), []byte("undo 3"), 1)), "newer kafsck"},
		"a path that climbs": {withFile(resealed(good, epochs, `"../`+logdir.EpochsFile+`"`)), "outside its directory"},
		"an encoded climb":   {withFile(resealed(good, epochs, `"orders-0%2F..%2F..%2F`+logdir.EpochsFile+`"`)), "outside its directory"},
		"an absolute path":   {withFile(resealed(good, epochs, `"/`+logdir.EpochsFile+`"`)), "outside its directory"},
		"a file not Kafka's": {withFile(resealed(good, epochs, `"orders-0/run.sh"`)), "no repair changes"},
		"a setuid mode":      {withFile(resealed(good, `"mode":4`, `"mode":83894`)), "impossible"},
		"an extent too long": {withFile(resealed(good, `"from":"data","at":`, `"from":"data","at":9999`)), "outside its source"},
		"another directory":  {func(dir string) error { return appendTo(filepath.Join(dir, logdir.MetaFile), []byte("node.id=9\n")) }, "meant for another directory"},
		"a later write": {func(dir string) error {
			return appendTo(filepath.Join(dir, "orders-0", numbered(1250, ".log")), []byte{1})
		}, "broker has written"},
		"a changed segment": {func(dir string) error {
			return appendTo(filepath.Join(dir, "orders-0", numbered(420, ".log")), []byte{1})
		}, "neither as the repair"},
		"a new segment": {func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "orders-0", numbered(1500, ".log")), nil, 0o644)
		}, "broker has written"},
		"a partition removed": {func(dir string) error { return os.RemoveAll(filepath.Join(dir, "orders-0")) }, "broker has written"},
	} {
		dir := corpus.CopyDir(t, repaired)
		check(t, c.change(dir))
		before := filesIn(t, dir, true)
		if err := undoOn(t, faultydisk.Quick(t), dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		assertFiles(t, name, before, dir, true)
	}
}

func TestUndoFindsItsDirectory(t *testing.T) {
	original, before := repairedWreck(t)
	after := filesIn(t, original, true)

	copied := corpus.CopyDir(t, original)
	check(t, undoOn(t, faultydisk.Quick(t), copied), undoOn(t, faultydisk.Quick(t), copied))
	assertFiles(t, "a copy, undone twice", before, copied, true)
	assertFiles(t, "the original of that copy", after, original, true)

	elsewhere, moved := t.TempDir(), filepath.Join(t.TempDir(), "moved")
	check(t, os.Rename(undoFileIn(original), undoFileIn(elsewhere)), os.Rename(original, moved))
	if err := undoOn(t, faultydisk.Quick(t), elsewhere); err == nil || !strings.Contains(err.Error(), "--dir") {
		t.Errorf("without its directory: %v", err)
	}
	copied = corpus.CopyDir(t, moved)
	_, err := Undo(t.Context(), logdir.Disk{}, undoFileIn(elsewhere), UndoOptions{Dir: copied, disk: faultydisk.Quick(t)})
	check(t, err, os.Rename(moved, original), undoOn(t, faultydisk.Quick(t), elsewhere))
	assertFiles(t, "with Dir", before, copied, true)
	assertFiles(t, "at the recorded path", before, original, true)
}

func TestOneUndoFileCoversSeveralDirectories(t *testing.T) {
	elsewhere := t.TempDir()
	loose := filepath.Join(t.TempDir(), "a copy\n\xff")
	corpus.CopyDirTo(t, "../testdata/sample/orders-0", loose)
	dirs := []string{wreck(t), loose}
	before := []corpus.Tree{filesIn(t, dirs[0], true), filesIn(t, dirs[1], true)}
	options := RepairOptions{Apply: true, Accept: everyRisk, Backup: undoFileIn(elsewhere)}
	// The first is done and the second under way when the machine stops.
	counted := faultydisk.Quick(t)
	options.disk = counted
	_, err := Repair(t.Context(), resolve(t, dirs...), options)
	check(t, err, undoOn(t, faultydisk.Quick(t), elsewhere), os.Remove(options.Backup))
	options.disk = faultydisk.New(t, faultydisk.Killed, counted.Ops()-12)
	if _, err = Repair(t.Context(), resolve(t, dirs...), options); !errors.Is(err, faultydisk.ErrDead) {
		t.Fatal(err)
	}

	options.disk = faultydisk.Quick(t)
	result, err := Repair(t.Context(), resolve(t, dirs...), options)
	if check(t, err); len(errorCodes(t, dirs[0]))+len(errorCodes(t, dirs[1])) > 0 || result.UndoFile != options.Backup {
		t.Fatalf("not finished: %+v", result)
	}
	check(t, undoOn(t, faultydisk.Quick(t), elsewhere))
	for i, dir := range dirs {
		assertFiles(t, dir, before[i], dir, true)
	}
}

func temporaryFilesIn(dirs ...string) (found []string) {
	for _, dir := range dirs {
		for _, pattern := range []string{".kafsck-*", "*/.kafsck-*"} {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			found = append(found, paths...)
		}
	}
	return found
}

func TestAfterAKillUndoClearsTemporaryFilesAwayOrSaysWhatDoes(t *testing.T) {
	original, advised := tornTails(t), 0
	for _, elsewhere := range []bool{false, true} {
		for at := 0; ; at += 3 {
			dir := corpus.CopyDir(t, original)
			folder := map[bool]string{false: dir, true: t.TempDir()}[elsewhere]
			options := RepairOptions{Apply: true, Backup: undoFileIn(folder), disk: faultydisk.New(t, faultydisk.Killed, at)}
			if _, err := Repair(t.Context(), resolve(t, dir), options); err == nil {
				break
			}
			_, err := Undo(t.Context(), logdir.Disk{}, dir, UndoOptions{})
			refuses(t, err, "run")
			if err := undoOn(t, faultydisk.Quick(t), folder); err != nil {
				refuses(t, err, "run that command again")
				options.disk, advised = faultydisk.Quick(t), advised+1
				_, err = Repair(t.Context(), resolve(t, dir), options)
				check(t, err)
			}
			wantEqual(t, fmt.Sprint("left after a kill at operation ", at), temporaryFilesIn(dir, folder), []string{})
		}
	}
	if advised == 0 {
		t.Error("no kill came before the undo file")
	}
}
