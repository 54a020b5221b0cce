//go:build linux

package rebuild_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

func copyOff(t *testing.T, disk logdir.FS, from string, options rebuild.RepairOptions) (to string, o outcome) {
	dirs, errs := logdir.Resolve(disk, from)
	must(t, errors.Join(errs...))
	to = filepath.Join(t.TempDir(), "new")
	result, err := rebuild.RepairCopy(t.Context(), dirs[0], to, options, nil)
	must(t, err)
	must(t, errors.Join(result.Left.Failures...))
	if o = (outcome{result, alarmsIn(result.Left)}); strings.Contains(o.String(), "--copy-to") {
		t.Errorf("a copy is told to copy:%s", o)
	}
	return to, o
}

func TestACopyLacksExactlyTheBatchesOnBadSectors(t *testing.T) {
	from := damage.Healthy(t, damage.Clean)
	p := damage.Add(t, from, damage.Orders, damage.Clean)
	batches, before := batchesIn(t, p.Path), corpus.Fingerprint(t, from)
	replica := corpus.CopyDir(t, from)
	for seed := range uint64(12 / stride(4)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			disk := &badsectors.FS{}
			untouched := spoilSectors(t, rand.New(rand.NewPCG(seed, 61)), disk, p.Path, batches)
			to, o := copyOff(t, disk, from, rebuild.RepairOptions{Accept: []rebuild.Risk{rebuild.DataLoss}})
			folder := filepath.Join(to, p.Name)
			o.mended(t, to).survived(t, folder, batches, untouched)
			if got, want := countData(batchesIn(t, folder)), countData(untouched); got != want {
				t.Errorf("%d batches of records are left, want %d:%s", got, want, o)
			}
			to, o = copyOff(t, disk, from, rebuild.RepairOptions{Donors: dirsAt(t, replica)})
			o.mended(t, to).sameFiles(t, p.Path, filepath.Join(to, p.Name), "*.log")
		})
	}
	before.AssertSame(t, from)
}

// The filler in a bad sector's place must never pass for a file's content.
func TestABadSectorInAnyOtherFileOfACopyIsMendedOrNamed(t *testing.T) {
	from := damage.Healthy(t, damage.Clean)
	p := damage.Add(t, from, damage.Payments, damage.Clean)
	// A broker asks only whether the first is there, and writes the others anew at each start.
	tried := map[string]bool{".kafka_cleanshutdown": true, logdir.MetadataTopic + "-0/.index": true, logdir.MetadataTopic + "-0/.timeindex": true}
	for _, path := range slices.Concat(filesIn(t, from, "*.*"), filesIn(t, from, "*-checkpoint"), filesIn(t, p.Path, "*"), filesIn(t, from, logdir.MetadataTopic+"-0/*")) {
		name, _ := filepath.Rel(from, path)
		kind := filepath.Join(filepath.Dir(name), strings.TrimLeft(filepath.Base(name), "0123456789-"))
		if tried[kind] || strings.HasSuffix(name, ".log") || len(bytesOf(t, path)) == 0 {
			continue
		}
		tried[kind] = true
		t.Run(name, func(t *testing.T) {
			disk := &badsectors.FS{}
			must(t, disk.Spoil(path, 0, 512))
			to, o := copyOff(t, disk, from, rebuild.RepairOptions{})
			copied := filepath.Join(to, name)
			o.sameFiles(t, p.Path, filepath.Join(to, p.Name), "*.log")
			stillFilled := len(filesIn(t, to, name)) > 0 && strings.HasPrefix(string(bytesOf(t, copied)), "\xff\xff\xff\xff")
			if stillFilled && !strings.Contains(o.String(), filepath.Base(name)) {
				t.Errorf("the file is unreadable, and nothing says so:%s", o)
			}
		})
	}
}
