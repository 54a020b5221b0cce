package cmd

import (
	"os"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
)

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// sameText names the first line that differs.
func sameText(t *testing.T, what any, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines := strings.Split(got+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%.400v: line %d:\n got %.600q\nwant %.600q", what, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

func TestDumpLogPrintsWhatKafkaPrinted(t *testing.T) {
	for _, set := range corpus.Sets() {
		t.Run(set, func(t *testing.T) {
			root := corpus.Unpack(t, set)
			t.Chdir(root)
			for _, dump := range corpus.Dumps(t, root) {
				r, want := kafsck(t, append([]string{"dump-log"}, dump.Args...)...), string(mustRead(t, dump.Stdout))
				if dump.Exit != 0 { // Kafka threw at preallocated zeros, and we go on
					r.stdout = r.stdout[:min(len(r.stdout), len(want))]
				}
				sameText(t, dump.Args, r.stdout, want)
				if r.exit != 0 || strings.Count(r.stderr, "\n") != strings.Count(r.stderr, "Ignoring unknown file") {
					t.Errorf("%.400v: exit %d: %s", dump.Args, r.exit, r.stderr)
				}
			}
		})
	}
}
