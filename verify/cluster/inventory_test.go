package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/testdata/clusters"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current version; never that of a released one")

func fixture(node int) string {
	return fmt.Sprintf("../../testdata/inventory/v1/node%d.inventory", node)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func collect(tb testing.TB, paths ...string) *Node {
	dirs, _ := logdir.Resolve(logdir.Disk{}, paths...)
	return must(Collect(tb.Context(), dirs, Options{Jobs: 2}))
}

func readBytes(tb testing.TB, path string, content []byte) (*Node, error) {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		tb.Fatal(err)
	}
	return ReadInventory(logdir.Disk{}, path)
}

func TestVersion1StillOpensWhole(t *testing.T) {
	var paths []string
	for id := 1; id <= 3; id++ {
		if paths = append(paths, fixture(id)); *writeFixture {
			n := collect(t, fmt.Sprint("../../testdata/sample-cluster/node", id))
			n.Disks[0].Path = "/var/lib/kafka"
			must(readBytes(t, fixture(id), must(n.MarshalInventory())))
		}
	}
	nodes := must(Gather(t.Context(), logdir.Disk{}, paths, Options{}))
	var lost []Range
	for _, f := range must(Verify(t.Context(), nodes)).Findings {
		if f.Code == verify.ElectionLosesRecords && f.About.Topic == "orders" && f.About.Best.Path() == filepath.FromSlash("/var/lib/kafka/orders-0") {
			lost = f.Offsets
		}
	}
	if !slices.Equal(lost, []Range{{70, 100}}) {
		t.Errorf("an election would cost %v", lost)
	}

	// Digests of one release must still compare with those of the next, and no field may go unread.
	fresh := collect(t, "../../testdata/sample-cluster/node3")
	for i, r := range nodes[2].Disks[0].Replicas {
		if !bytes.Equal(r.Digest, fresh.Disks[0].Replicas[i].Digest) {
			t.Errorf("the digest of %s has changed", r.Folder)
		}
	}
	if again := must(nodes[2].MarshalInventory()); !bytes.Equal(unpacked(again), unpacked(must(os.ReadFile(fixture(3))))) {
		t.Error("it reads back as something else")
	}
}

func unpacked(inventory []byte) []byte {
	var all bytes.Buffer
	parts := must(split(inventory, len("kafsck-inventory 1\n")))
	must(0, decompress(slices.Concat(parts.lines, parts.snapshot), func(r io.Reader) error { _, err := all.ReadFrom(r); return err }))
	return all.Bytes()
}

func TestAnInventoryReadsBackAsItWasAndHoldsNoRecord(t *testing.T) {
	set := clusters.Unpack(t, "4.4-dynamic-stopped")
	written := collect(t, set.Dirs(3)...)
	content := must(written.MarshalInventory())
	read := must(readBytes(t, filepath.Join(t.TempDir(), "inventory"), content))
	if diff := cmp.Diff(written, read, cmpopts.IgnoreUnexported(Node{}), cmpopts.IgnoreFields(Node{}, "Inventory"), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if image := must(read.Image()); image.Topics.Len() != len(set.Seen.Topics) || len(read.Bootstrap) == 0 || len(read.Disks) != 2 {
		t.Errorf("%d topics, %d disks, and a bootstrap checkpoint of %d bytes", image.Topics.Len(), len(read.Disks), len(read.Bootstrap))
	}

	plain, values := unpacked(content), 0
	log := must(os.ReadFile(filepath.Join(clusters.Folder(t, set.Dirs(3), "orders-0"), "00000000000000000000.log")))
	for _, frame := range forge.Walk(log) {
		must(0, new(batch.Decoder).Each(frame.In(log), func(r *batch.Record) bool {
			if values++; len(r.Value) > 6 && bytes.Contains(plain, r.Value) || len(r.Key) > 6 && bytes.Contains(plain, r.Key) {
				t.Errorf("it holds the record at offset %d", r.Offset)
			}
			return true
		}))
	}
	if values == 0 {
		t.Error("no record was looked for")
	}
}

func TestAnyChangeToAnInventoryIsRefused(t *testing.T) {
	whole, path := must(os.ReadFile(fixture(1))), filepath.Join(t.TempDir(), "inventory")
	random := rand.New(rand.NewPCG(1, 4))
	for range 200 {
		at := random.IntN(len(whole)) >> (6 * random.IntN(2))
		flipped := slices.Clone(whole)
		flipped[at] ^= 1 << random.IntN(8)
		for name, content := range map[string][]byte{"flipped": flipped, "cut": whole[:at], "lengthened": slices.Insert(slices.Clone(whole), at, '\r')} {
			if _, err := readBytes(t, path, content); err == nil || !strings.HasPrefix(err.Error(), path) {
				t.Fatalf("%s at byte %d: %v", name, at, err)
			}
		}
	}
	if _, err := readBytes(t, path, bytes.Replace(whole, []byte(" 1\n"), []byte(" 2\n"), 1)); err == nil || !strings.Contains(err.Error(), "newer kafsck") {
		t.Errorf("version 2: %v", err)
	}
}

// sealed is an inventory with a good checksum around any lines.
func sealed(lines, snapshot []byte) []byte {
	packed := must(compress(func(w io.Writer) error { _, err := w.Write(lines); return err }))
	content := binary.BigEndian.AppendUint64([]byte("kafsck-inventory 1\n"), uint64(len(packed)))
	content = slices.Concat(content, packed, snapshot)
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

func TestAMalformedInventoryIsRefusedDespiteItsChecksum(t *testing.T) {
	const node = `{"nodeId":1,"disks":[{"path":"/data"}]}` + "\n"
	for lines, want := range map[string]string{
		"":                                     "describes no node",
		`{"disks":[null]}`:                     "line 1: a disk is null",
		node + `{"disk":1,"folder":"t-0"}`:     "line 2: the replica's disk",
		node + `{"folder":"../t-0"}`:           "line 2: the replica's disk, folder",
		node + `{"folder":"t","endOffset":-1}`: "offsets are impossible",
		node + "{":                             "line 2: unexpected end",
	} {
		if _, err := readBytes(t, filepath.Join(t.TempDir(), "inventory"), sealed([]byte(lines), nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", lines, err)
		}
	}
}

// FuzzInventory gets past the checksum, and judges whatever the reader accepts beside two real nodes.
func FuzzInventory(f *testing.F) {
	whole := must(os.ReadFile(fixture(3)))
	var lines bytes.Buffer
	must(0, must(ReadInventory(logdir.Disk{}, fixture(3))).writeLines(&lines))
	snapshot := must(split(whole, len("kafsck-inventory 1\n"))).snapshot
	f.Add(lines.Bytes(), snapshot)
	f.Add(lines.Bytes(), whole)
	f.Add(bytes.ReplaceAll(lines.Bytes(), []byte(`"digest":"`), []byte(`"gaps":[{"from":9,"to":2}],"digest":"////`)), []byte{})
	path := filepath.Join(f.TempDir(), "inventory")
	f.Fuzz(func(t *testing.T, lines, snapshot []byte) {
		_, _ = readBytes(t, path, lines)
		if _, err := readBytes(t, path, sealed(lines, snapshot)); err != nil {
			return
		}
		if nodes, err := Gather(t.Context(), logdir.Disk{}, []string{fixture(1), fixture(2), path}, Options{}); err == nil {
			if report, err := Verify(t.Context(), nodes); err == nil && len(report.Nodes) < 2 {
				t.Errorf("%d nodes were judged", len(report.Nodes))
			}
		}
	})
}
