package quorum

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func storedPlan() []byte { return must(os.ReadFile("../../../testdata/plan/v1/recovery.plan")) }

func readBytes(data []byte) (*File, error) { return read(bytes.NewReader(data), int64(len(data))) }

func withChecksum(body []byte) []byte {
	sum := sha256.Sum256(body)
	return slices.Concat(body, sum[:])
}

func TestAnyChangeToAPlanIsRefused(t *testing.T) {
	plan := storedPlan()
	for at := range plan {
		changed := slices.Clone(plan)
		changed[at] ^= 1 << (at % 8)
		for _, data := range [][]byte{changed, plan[:at]} {
			if _, err := readBytes(data); err == nil {
				t.Fatalf("a change at byte %d passed", at)
			}
		}
	}
}

func TestAPlanWithAGoodChecksumIsStillJudged(t *testing.T) {
	body := storedPlan()
	body = body[:len(body)-sha256.Size]
	for _, c := range []struct{ old, changed, want string }{
		{`"to":"orders-0"`, `"to":"../orders-0"`, "inside the node"},
		{`"to":"orders-0"`, `"to":".."`, "inside the node"},
		{`"to":"orders-0"`, `"to":"__cluster_metadata-0"`, "inside the node"},
		{`"from":"orders-0"`, `"from":"/var/lib/other-0"`, "inside the node"},
		{`"folder":"`, `"folder":"a-0/../../`, "inside the node"},
		{`"metadata":true`, `"metadata":false`, "0 disks for the metadata log"},
		{`"metadata":true`, `"metadata":true,"erase":true`, "unknown field"},
		{`"epoch":`, `"epoch":-`, "above 0"},
		{"metadata.version", "metadata.VERSION", "snapshot is damaged"},
		{"kafsck-plan 1", "kafsck-plan 2", "use a newer kafsck"},
		{"kafsck-plan 1", "kafsck-inventory 1", "is no plan"},
	} {
		_, err := readBytes(withChecksum(bytes.Replace(body, []byte(c.old), []byte(c.changed), 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.changed, err, c.want)
		}
	}
}

func FuzzPlan(f *testing.F) {
	plan := storedPlan()
	f.Add(plan[:len(plan)-sha256.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		plan, err := readBytes(withChecksum(body))
		if err != nil {
			return
		}
		for _, node := range plan.Nodes {
			for _, disk := range node.Disks {
				for _, rename := range slices.Concat(disk.SetAside, disk.Restore) {
					if filepath.Dir(filepath.Join("/node", rename.From)) != "/node" || filepath.Dir(filepath.Join("/node", rename.To)) != "/node" {
						t.Errorf("%+v leaves the node", rename)
					}
				}
			}
		}
	})
}
