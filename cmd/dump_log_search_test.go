package cmd

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/text"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

func foundOffsets(t *testing.T, exit int, args ...string) (offsets []int64) {
	t.Helper()
	for _, record := range objects[dumpedObject](t, dumpJSON(t, args...).want(t, exit), "record") {
		offsets = append(offsets, record.Offset)
	}
	return offsets
}

func wantFound(t *testing.T, want []int64, args ...string) {
	t.Helper()
	if got := foundOffsets(t, exitOK, args...); !slices.Equal(got, want) {
		t.Errorf("%q:\n got %v\nwant %v", args, got, want)
	}
}

func TestDumpLogSearchEqualsAFilteredDump(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, place := range []string{
		"4.4-clean/time-shuffled-0", "4.4-clean/time-append-0", "4.4-clean/compacted-0", "4.4-clean/txn-0", "4.4-killed/busy-lz4-0",
		"2.8-clean/mixed-magic-0", "0.10-clean/time-shuffled-0", "0.9-clean/compacted-0",
	} {
		set, partition, _ := strings.Cut(place, "/")
		dir := corpus.Partition(t, set, partition)
		all := objects[dumpedObject](t, dumpJSON(t, dir, "--print-data-log"), "record")
		check := func(keep func(dumpedObject) bool, flags ...any) {
			var want []int64
			for _, record := range all {
				if keep(record) {
					want = append(want, record.Offset)
				}
			}
			args := []string{dir}
			for _, flag := range flags {
				args = append(args, fmt.Sprint(flag))
			}
			wantFound(t, want, args...)
		}
		for range shortOr(1, 5) {
			at := random.IntN(len(all))
			a, b := all[at], all[min(at+random.IntN(100), len(all)-1)]
			since, until := max(min(a.Timestamp, b.Timestamp), 0), max(a.Timestamp, b.Timestamp, 0)
			check(func(r dumpedObject) bool { return r.Offset >= a.Offset && r.Offset <= b.Offset }, "--from-offset", a.Offset, "--to-offset", b.Offset)
			check(func(r dumpedObject) bool { return r.Timestamp >= since && r.Timestamp <= until }, "--from-time", since, "--to-time", text.Time(until))
			check(func(r dumpedObject) bool { return r.Timestamp >= since && r.Offset >= a.Offset }, "--from-time", since, "--from-offset", a.Offset)
			if key, ok := a.Key.(string); ok && !a.Control {
				check(func(r dumpedObject) bool { return r.Key == key }, "--key", key)
			}
		}
	}
}

func TestDumpLogSearchShowsRecordsInEveryFormat(t *testing.T) {
	path := forgedLog(t, forge.Log(
		forge.Batch{Timestamp: 1000, Records: []forge.Record{{Value: []byte("null key")}, {Key: []byte{}, Value: []byte("empty key")}}},
		forge.Batch{Offset: 2, Timestamp: 2000, Producer: &forge.Producer{ID: 9}, Records: []forge.Record{{Key: []byte{0, 0, 1, 0}, Value: []byte("wanted")}}}))
	for _, format := range []string{"text", "json", "table"} {
		r := kafsck(t, "dump-log", path, "--format", format, "--from-time", "1970-01-01 00:00:02")
		if r.want(t, exitOK, "wanted", "--from-time is 1970-01-01T00:00:02.000Z (2000)"); strings.Contains(r.stdout, "empty key") {
			t.Errorf("%s shows too much: %s", format, r.stdout)
		}
	}
	if r := kafsck(t, "dump-log", path, "--from-offset", "2", "--deep-iteration").want(t, exitOK, "| offset: 2"); strings.Contains(r.stdout, "wanted") {
		t.Error("--deep-iteration shows a value")
	}
	wantFound(t, []int64{1}, path, "--key", "")
	wantFound(t, []int64{2}, path, "--producer-id", "9")
	wantFound(t, []int64{2}, path, "--key", "1", "--key", "256", "--key-decoder-class", "IntegerDecoder")
	kafsck(t, "dump-log", path, "--from-offset", "5", "--to-offset", "4").want(t, exitFailed, "after its end")
	kafsck(t, "dump-log", path, "--to-time", "01/02/2026").want(t, exitFailed, "ambiguous")
}

// interleaved has, by offset: 0 aborted, 1 committed, 2 plain, 3 abort, 4 committed, 5 commit, 6 commit, 7 plain, 8 open, 9 plain.
func interleaved() []forge.Batch {
	data := func(offset, producer int64) forge.Batch {
		return forge.Batch{Offset: offset, Producer: &forge.Producer{ID: producer}, Transactional: producer > 0, Records: forge.Values("v")}
	}
	end := func(offset, producer int64, commit bool) forge.Batch {
		return forge.Marker(offset, 0, forge.Producer{ID: producer}, commit)
	}
	return []forge.Batch{
		data(0, 1), data(1, 2), data(2, 0), end(3, 1, false), data(4, 1), end(5, 2, true), end(6, 1, true), data(7, 0), data(8, 2), data(9, 0),
	}
}

func TestDumpLogCommittedGoesByMarkersAndCheckpoints(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "t-0")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	first := putFile(t, filepath.Join(dir, "00000000000000000000.log"), forge.Log(interleaved()[:3]...))
	putFile(t, filepath.Join(dir, "00000000000000000003.log"), forge.Log(interleaved()[3:]...))
	wantFound(t, []int64{1, 2, 4, 7}, dir, "--committed")
	wantFound(t, []int64{1, 2}, first, "--committed")
	wantFound(t, nil, dir, "--committed", "--from-offset", "9")
	dumpJSON(t, dir, "--committed").want(t, exitOK, "stops before offset 8, where a transaction of producer 2 is still open")

	putFile(t, filepath.Join(root, "replication-offset-checkpoint"), []byte("0\n1\nt 0 6\n"))
	wantFound(t, []int64{1, 2, 4, 7}, dir, "--committed")
	putFile(t, filepath.Join(root, ".kafka_cleanshutdown"), nil)
	wantFound(t, []int64{1, 2}, dir, "--committed")
	putFile(t, filepath.Join(root, "log-start-offset-checkpoint"), []byte("0\n1\nt 0 2\n"))
	wantFound(t, []int64{2}, dir, "--committed")
}

func TestDumpLogCommittedNeedsNoDerivedFiles(t *testing.T) {
	for _, place := range []string{"4.4-clean/txn-0", "4.4-clean/txn-compacted-0", "4.4-clean/txn-trimmed-0", "4.4-killed/txn-open-0"} {
		set, partition, _ := strings.Cut(place, "/")
		dir := corpus.Partition(t, set, partition)
		want := foundOffsets(t, exitOK, dir, "--committed")
		if len(want) == 0 || len(want) >= len(foundOffsets(t, exitOK, dir, "--deep-iteration")) {
			t.Fatalf("%s: %d records are committed", place, len(want))
		}
		wantFound(t, want[len(want)/2:], dir, "--committed", "--from-offset", fmt.Sprint(want[len(want)/2]))
		for _, pattern := range []string{"*.txnindex", "*.snapshot", "*index"} {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range paths {
				putFile(t, path, nil)
			}
			wantFound(t, want, dir, "--committed")
		}
	}
}

func TestDumpLogCommittedAsksTheTxnIndexForALostMarker(t *testing.T) {
	log := forge.Log(interleaved()...)
	path := forgedLog(t, flipped(log, forge.Walk(log)[3].End()-1, 1))
	entry := make([]byte, 34)
	entry[9], entry[25], entry[33] = 1, 3, 1 // producer 1 aborted offsets 0 to 3
	putFile(t, strings.TrimSuffix(path, ".log")+".txnindex", entry)
	if got := foundOffsets(t, exitDamage, path, "--committed"); !slices.Equal(got, []int64{1, 2, 4, 7}) {
		t.Errorf("got %v", got)
	}
	dumpJSON(t, path, "--committed", "--to-offset", "1").want(t, exitDamage, "may hide the end of a transaction")
}
