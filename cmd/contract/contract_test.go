//go:build linux

// Package contract tests what scripts rely on: commands, flags, exit codes, finding codes and JSON.
package contract

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/cmd"
)

var record = flag.String("record", "", "write the interface of this released `BINARY` to testdata/released, under the binary's name")

const (
	releasedDir = "../../testdata/released"
	processName = "kafsck-under-test"
)

// Started under processName, the test binary is kafsck.
func TestMain(m *testing.M) {
	if os.Args[0] == processName {
		os.Exit(cmd.Main(os.Args))
	}
	os.Exit(m.Run())
}

func TestInterface(t *testing.T) {
	all := slices.Concat(scenarios, rescueScenarios)
	if *record != "" {
		lines := slices.Sorted(maps.Keys(observe(t, *record, all).facts))
		must(t, os.WriteFile(filepath.Join(releasedDir, filepath.Base(*record)+".txt"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		return
	}
	self, err := os.Executable()
	must(t, err)
	today := observe(t, self, all).facts
	t.Run("keeps every release's", func(t *testing.T) { checkReleases(t, today) })
	t.Run("is documented", func(t *testing.T) { checkManual(t, today) })
}

func checkReleases(t *testing.T, today map[string]bool) {
	releases, err := filepath.Glob(filepath.Join(releasedDir, "*.txt"))
	if err != nil || len(releases) == 0 {
		t.Fatalf("no release is recorded in %s: %v", releasedDir, err)
	}
	for _, release := range releases {
		data, err := os.ReadFile(release)
		must(t, err)
		for line := range strings.Lines(string(data)) {
			if fact := strings.TrimSpace(line); !today[fact] {
				t.Errorf("%s had this, and it has gone or changed: %s", filepath.Base(release), fact)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
