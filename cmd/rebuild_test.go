package cmd

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
)

func removeIndexes(t *testing.T, dir string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*index"))
	for _, path := range paths {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
}

// assertRecovered compares every index with the one that Kafka's recovery wrote.
func assertRecovered(t *testing.T, root string) {
	t.Helper()
	folders, _ := filepath.Glob(filepath.Join(root, "expected", "recovered", "*"))
	if len(folders) == 0 {
		t.Fatal("nothing to compare with")
	}
	for _, folder := range folders {
		want, _ := filepath.Glob(filepath.Join(folder, "*index"))
		got, _ := filepath.Glob(filepath.Join(root, "data", filepath.Base(folder), "*index"))
		if len(got) != len(want) {
			t.Errorf("%s has %d indexes, Kafka wrote %d", folder, len(got), len(want))
			continue
		}
		for i := range want {
			kafkas, _ := os.ReadFile(want[i])
			if ours, _ := os.ReadFile(got[i]); !bytes.Equal(ours, kafkas) {
				t.Errorf("%s is\n%x, Kafka wrote\n%x", got[i], ours, kafkas)
			}
		}
	}
}

func TestRebuildWritesWhatKafkasRecoveryDoes(t *testing.T) {
	for _, set := range corpus.Sets() {
		for _, how := range []string{"all", "missing"} {
			t.Run(set+"/"+how, func(t *testing.T) {
				t.Parallel()
				root := corpus.Unpack(t, set)
				data := filepath.Join(root, "data")
				args := []string{"rebuild", "--index-interval-bytes", "4096", data, "--all"}
				if how == "missing" {
					removeIndexes(t, data)
					args = args[:4]
				}
				kafsck(t, args...).want(t, exitOK, "--index-interval-bytes")
				assertRecovered(t, root)

				after := corpus.Fingerprint(t, data)
				kafsck(t, args...).want(t, exitOK, "No index")
				kafsck(t, "verify", "--deep", data).want(t, exitOK)
				after.AssertSame(t, data)
			})
		}
	}
}

func TestRebuildLeavesHealthyDirectoriesAlone(t *testing.T) {
	skipIfShort(t)
	for _, set := range corpus.Sets() {
		data := corpus.LogDir(t, set)
		before := corpus.Fingerprint(t, data)
		kafsck(t, "rebuild", "--dry-run", "--all", data).want(t, exitOK)
		before.AssertSame(t, data)
		if strings.HasSuffix(set, "killed") {
			kafsck(t, "rebuild", data).want(t, exitOK, "index-untrimmed")
			continue
		}
		kafsck(t, "rebuild", data).want(t, exitOK, "No index")
		before.AssertSame(t, data)
	}
}

func TestRebuildUsesTheTopicsOwnInterval(t *testing.T) {
	data := corpus.LogDir(t, "4.4-clean", "interval-512-0", "__cluster_metadata-0")
	path := filepath.Join(data, "interval-512-0", "00000000000000000000.index")
	brokers, _ := os.ReadFile(path)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	kafsck(t, "rebuild", "--dry-run", data).want(t, exitDamage, "Would rewrite 1 index file")
	kafsck(t, "rebuild", filepath.Dir(path)).want(t, exitOK, "index.interval.bytes=512 (the topic's setting)")
	if ours, _ := os.ReadFile(path); !bytes.Equal(ours, brokers) {
		t.Errorf("got %x, the broker wrote %x", ours, brokers)
	}
}

func TestRebuildOfOneFileSeesTheTransactionsBeforeIt(t *testing.T) {
	for _, keepSnapshots := range []bool{true, false} {
		root := corpus.Unpack(t, "4.4-clean")
		partition := filepath.Join(root, "data", "txn-0")
		aborts, _ := filepath.Glob(filepath.Join(partition, "*.txnindex"))
		snapshots, _ := filepath.Glob(filepath.Join(partition, "*.snapshot"))
		if keepSnapshots {
			snapshots = nil
		}
		for _, path := range append(snapshots, aborts...) {
			os.Remove(path)
		}
		for _, path := range aborts {
			kafsck(t, "rebuild", strings.TrimSuffix(path, "txnindex")+"log").want(t, exitOK, "Rewrote 1 index file")
			want, _ := os.ReadFile(filepath.Join(root, "expected", "recovered", "txn-0", filepath.Base(path)))
			if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
				t.Errorf("%s is %x, want %x", path, got, want)
			}
		}
	}
}

func TestRebuildIndexesBothSidesOfDamageAndLeavesTheLog(t *testing.T) {
	data := corpus.CopyDir(t, "../testdata/sample")
	removeIndexes(t, data)
	before := corpus.Fingerprint(t, data)
	kafsck(t, "rebuild", data).want(t, exitDamage, "Damage is left", "kafsck repair")
	after := corpus.Fingerprint(t, data)
	for name, file := range before {
		if after[name] != file {
			t.Errorf("%s changed", name)
		}
	}
	for _, f := range objects[findingJSON](t, kafsck(t, "verify", "--format", "json", data), "finding") {
		if f.Severity == "note" {
			continue
		}
		if f.BadBytes == nil {
			t.Errorf("left: %+v", f)
			continue
		}
		entries, _ := os.ReadFile(strings.TrimSuffix(f.Path, "log") + "index")
		first, last := binary.BigEndian.Uint32(entries[4:]), binary.BigEndian.Uint32(entries[len(entries)-4:])
		if int64(first) >= f.Position || int64(last) < f.Position+f.Length {
			t.Errorf("%s: entries from %d to %d do not span the damage at %d", f.Path, first, last, f.Position)
		}
	}
}
