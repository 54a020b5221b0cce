package rebuild

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// WritePrivateFile puts a file with mode 0600 in place, whole or not at all. It
// replaces only a regular file, so that a slip cannot cost a device such as /dev/stdout.
func WritePrivateFile(ctx context.Context, path string, content []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s: exists, and is not a regular file", path)
	}
	w := durable.NewWriter(ctx, logdir.Disk{}, nil)
	if err := w.Delete(durable.TempFor(path)); err != nil {
		return err
	}
	return w.Replace(path, durable.Attrs{Mode: 0o600, UID: -1, GID: -1}, bytes.NewReader(content))
}
