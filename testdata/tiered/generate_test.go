//go:build kafka

package tiered

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"kafsck/testdata/kafka"
)

var generate = flag.Bool("generate", false, "have a broker write tiered.zip anew")

func TestGenerate(t *testing.T) {
	if !*generate {
		t.Skip("needs -generate")
	}
	root := t.TempDir()
	set := setIn(root)
	broker := set.Start(t, "metadata.max.idle.interval.ms=0")
	client := broker.Client()
	partitions := createTopics(client)
	producer := client.Producer(kafka.ProducerOptions{Idempotent: true})
	for offset := 0; offset < Records; offset += 10 {
		if offset > 0 && offset%250 == 0 {
			broker.Restart()
		}
		for _, partition := range partitions {
			producer.Send(partition, batchAt(offset)...)
		}
	}
	awaitFiles(t, filepath.Join(set.Remote, "*", Copied+"*", "*800-*.log"), 1)
	awaitFiles(t, filepath.Join(set.Dir, "[at]*", "*.log"), 12)
	for number := range 4 {
		client.DeleteRecords(fmt.Sprint(Trimmed, "-", number), TrimmedStart)
	}
	awaitFiles(t, filepath.Join(set.Remote, "*", Trimmed+"*", "*0[012]00-*.log"), 0)
	time.Sleep(3 * time.Second) // for the records that say so
	broker.Stop()

	// The broker rebuilds the metadata log's indexes at each start, and leaves them 10 MB long.
	indexes, err := filepath.Glob(filepath.Join(set.Dir, "__cluster_metadata-0", "*index"))
	check(t, err)
	for _, path := range indexes {
		check(t, os.Truncate(path, 24<<10))
	}
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	check(t, out.AddFS(os.DirFS(root)))
	check(t, out.Close())
	check(t, os.WriteFile("tiered.zip", packed.Bytes(), 0o644))
}

func createTopics(client *kafka.Client) (partitions []string) {
	plain := []string{"internal.segment.bytes=2500", "segment.index.bytes=4096", "index.interval.bytes=500", "retention.ms=-1", "segment.ms=946080000000"}
	copied := append(slices.Clone(plain), "remote.storage.enable=true")
	moved := append(slices.Clone(copied), "local.retention.bytes=1")
	topics := []kafka.Topic{
		{Name: Archive, Partitions: 8, Settings: moved}, {Name: Trimmed, Partitions: 4, Settings: moved},
		{Name: Copied, Partitions: 1, Settings: copied}, {Name: Plain, Partitions: 1, Settings: plain},
	}
	client.CreateTopic(topics...)
	for _, topic := range topics {
		for number := range topic.Partitions {
			partitions = append(partitions, fmt.Sprint(topic.Name, "-", number))
		}
	}
	return partitions
}

// batchAt makes a batch of 241 bytes, so that ten fill a segment.
func batchAt(first int) (records []kafka.Record) {
	for offset := first; offset < first+10; offset++ {
		records = append(records, kafka.Record{Timestamp: 1_704_067_200_000 + int64(offset), Value: fmt.Appendf(nil, "record %04d", offset)})
	}
	return records
}

func awaitFiles(t *testing.T, pattern string, want int) {
	t.Helper()
	var paths []string
	if !kafka.Await(3*time.Minute, func() bool { paths, _ = filepath.Glob(pattern); return len(paths) == want }) {
		t.Fatalf("%s: %d files, want %d: %v", pattern, len(paths), want, paths)
	}
}
