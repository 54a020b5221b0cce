//go:build kafka

package damage

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/corpus"
	"kafsck/testdata/kafka"
)

var generate = flag.Bool("generate", false, "have a broker write the healthy directories anew")

func TestGenerate(t *testing.T) {
	if !*generate {
		t.Skip("needs -generate")
	}
	t.Run(string(V44), func(t *testing.T) { generateFor(t, V44, kafka.V44, "internal.segment.bytes") })
	t.Run(string(V39), func(t *testing.T) { generateFor(t, V39, kafka.V39, "segment.bytes") })
}

func generateFor(t *testing.T, release Release, jars kafka.Release, segmentSize string) {
	broker := kafka.Start(t, kafka.Options{Release: jars, Settings: []string{
		"log.initial.task.delay.ms=100", "log.flush.offset.checkpoint.interval.ms=200", "log.flush.start.offset.checkpoint.interval.ms=200",
		"replica.high.watermark.checkpoint.interval.ms=200", "log.segment.delete.delay.ms=0", "log.retention.check.interval.ms=200",
		"metadata.max.idle.interval.ms=0", "metadata.log.max.record.bytes.between.snapshots=16384",
	}})
	client := broker.Client()
	const thirtyYears = "946080000000" // only a time near 1970 has expired
	settings := []string{segmentSize + "=63000", "segment.index.bytes=4096", "retention.ms=" + thirtyYears, "segment.ms=" + thirtyYears}
	client.CreateTopic(kafka.Topic{Name: Orders, Partitions: 180, Settings: settings},
		kafka.Topic{Name: Payments, Partitions: 24, Settings: settings}, kafka.Topic{Name: Trimmed, Partitions: 8, Settings: settings})

	producer := client.Producer(kafka.ProducerOptions{Idempotent: true})
	for offset := int64(0); offset < 1500; offset += 10 {
		if offset == 700 {
			broker.Restart()
		}
		producer.Send(Orders+"-0", records(offset, 10, "order")...)
		producer.Send(Trimmed+"-0", records(offset, 10, "order")...)
		client.CommitOffsets(fmt.Sprint("group-", offset), map[string]int64{Orders + "-0": offset})
	}
	client.DeleteRecords(Trimmed+"-0", trimmedStart)
	writePayments(client)
	time.Sleep(3 * time.Second) // for the checkpoints

	root := t.TempDir()
	keep(t, broker.Dir, filepath.Join(root, "crashed"))
	broker.Stop()
	keep(t, broker.Dir, filepath.Join(root, "clean"))
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	check(t, out.AddFS(os.DirFS(root)))
	check(t, out.Close())
	check(t, os.WriteFile(release.archive(), packed.Bytes(), 0o644))
}

func writePayments(client *kafka.Client) {
	producer := client.Producer(kafka.ProducerOptions{TransactionalID: "checkout"})
	for offset := int64(0); offset < 1000; offset += 10 {
		word, end := "payment", producer.Commit
		if offset%30 == 10 {
			word, end = abortedWord, producer.Abort
		}
		producer.Begin()
		producer.Send(Payments+"-0", records(offset, 9, word)...)
		end()
	}
	client.AwaitMarkers(Payments + "-0")
}

func records(first, count int64, word string) (all []kafka.Record) {
	for offset := first; offset < first+count; offset++ {
		all = append(all, kafka.Record{Timestamp: TimeOf(offset), Value: fmt.Appendf(nil, "%-140s", fmt.Sprint(offset, " ", word))})
	}
	return all
}

// keep copies a log directory with only partition 0 of each topic.
func keep(t *testing.T, from, to string) {
	corpus.CopyDirTo(t, from, to)
	entries, err := os.ReadDir(to)
	check(t, err)
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasSuffix(entry.Name(), "-0") {
			check(t, os.RemoveAll(filepath.Join(to, entry.Name())))
		}
	}
	for _, name := range checkpoints {
		editCheckpoint(t, filepath.Join(to, name), func(offsets map[string]string) {
			for key := range offsets {
				if !strings.HasSuffix(key, " 0") {
					delete(offsets, key)
				}
			}
		})
	}
}
