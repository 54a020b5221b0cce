//go:build kafka

package state_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/kafka"
)

func TestVariantsReadAsInKafka(t *testing.T) {
	dir := t.TempDir()
	var paths []string
	for name, k := range kinds {
		for i, text := range slices.Concat(k.accepted, k.rejected) {
			path := filepath.Join(dir, fmt.Sprintf("%d.%s", i, name))
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			paths = append(paths, path)
		}
	}
	if result := kafka.Run(t, kafka.Tool("ReadState.java"), paths...); result.Exit != 0 {
		t.Fatal(result.Stderr)
	}
	for _, path := range paths {
		data := readFile(t, path)
		ours, err := kinds[strings.TrimPrefix(filepath.Ext(path), ".")].parse(data)
		theirs, rejected := os.ReadFile(path + ".accepted")
		if rejected != nil {
			theirs = readFile(t, path+".rejected")
		}
		if (err == nil) != (rejected == nil) || err == nil && ours != string(theirs) {
			t.Errorf("%s %q:\nours:  %q, %v\nKafka: %q", filepath.Base(path), data, ours, err, theirs)
		}
	}
	t.Logf("compared %d files", len(paths))
}
