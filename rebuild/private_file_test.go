//go:build linux

package rebuild

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"kafsck/rebuild/internal/durable"
)

func TestAPrivateFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inventory")
	for _, left := range []string{path, durable.TempFor(path)} {
		if err := os.WriteFile(left, []byte("old"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := WritePrivateFile(cancelled, path, []byte("new")); err == nil {
		t.Error("a cancelled write succeeded")
	}
	if content, _ := os.ReadFile(path); string(content) != "old" {
		t.Errorf("a cancelled write left %q", content)
	}
	if err := WritePrivateFile(t.Context(), path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if string(content) != "new" || info.Mode() != 0o600 || len(entries) != 1 {
		t.Errorf("%q with mode %v, among %d files", content, info.Mode(), len(entries))
	}
	if err := WritePrivateFile(t.Context(), filepath.Dir(path), nil); err == nil {
		t.Error("a folder was replaced")
	}
}
