package replica_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/forge"
	"kafsck/verify/replica"
)

func BenchmarkCompareSmallBatches(b *testing.B) {
	const batches = 300_000
	var log []byte
	records := forge.Values(strings.Repeat("v", 121))
	for offset := range int64(batches) {
		log = append(log, forge.Batch{Offset: offset, Records: records}.Bytes()...)
	}
	dir := b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "00000000000000000000.log"), log, 0o600); err != nil {
		b.Fatal(err)
	}
	folder := func() replica.Source {
		dirs, _ := logdir.Resolve(logdir.Disk{}, dir)
		return replica.Folder(dirs[0].Partitions[0], new(logdir.Finder), 1)
	}
	b.SetBytes(2 * int64(len(log)))
	for b.Loop() {
		if report, err := replica.Compare(b.Context(), folder(), folder()); err != nil || report.Common != batches {
			b.Fatal(report, err)
		}
	}
}
