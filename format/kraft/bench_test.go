package kraft

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"kafsck/format/logdir"
)

func BenchmarkLoad200kPartitions(b *testing.B) {
	m := NewImage()
	m.Features[MetadataVersion] = 33
	for t := range 2000 {
		topic := m.Topics.Add("topic-"+strconv.Itoa(t), UUID{1, byte(t), byte(t >> 8)})
		for n := range int32(100) {
			brokers := []int32{n, (n + 1) % 100, (n + 2) % 100}
			topic.Set(Partition{Number: n, Leader: n, Replicas: brokers, ISR: brokers, Directories: []UUID{{byte(n)}, {1}, {2}}})
		}
	}
	path := filepath.Join(b.TempDir(), folder)
	if err := os.Mkdir(path, 0o700); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(path, lastSnapshot), snapshotOf(m), 0o600); err != nil {
		b.Fatal(err)
	}
	dirs, _ := logdir.Resolve(logdir.Disk{}, path)
	b.ReportAllocs()
	for b.Loop() {
		if must(Load(dirs[0].Metadata())).Replicas("topic-7", 7) == nil {
			b.Fatal("the snapshot was not read")
		}
	}
}
