//go:build kafka

package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/testdata/kafka"
	"kafsck/testdata/tiered"
)

// One tiered broker judges the repairs that rest on what a single folder cannot show.
func TestKafkaLosesAndRevivesNothingAfterARepair(t *testing.T) {
	set := tiered.Unpack(t)
	deleted := corpus.CopyDir(t, filepath.Join(set.Dir, "plain-0"))
	repairTieredFiles(t, set.Dir)
	broker := set.Start(t)
	wantRemoteRecordsServed(t, set, broker.Client())

	client := broker.Client()
	client.DeleteTopic(tiered.Plain)
	client.CreateTopic(kafka.Topic{Name: "short", Partitions: 3})
	writeFourTransactions(client, "short-0", "short-1", "short-2")
	client.CreateTopic(kafka.Topic{Name: tiered.Plain})
	broker.Stop()

	plain := filepath.Join(set.Dir, "plain-0")
	noError(t, errors.Join(os.RemoveAll(plain), os.Rename(deleted, plain)))
	kafsck(t, "repair", "--apply", plain).want(t, exitDamage, "needs --accept topic-id", "shows that this topic was deleted")
	appendLostTail(t, filepath.Join(set.Dir, "short-0"), 1)
	appendLostTail(t, filepath.Join(set.Dir, "short-1"), 0)
	for _, snapshot := range pathsUnder(t, set.Dir, "short-2/*.snapshot") {
		noError(t, os.Truncate(snapshot, 0))
	}
	kafsck(t, "repair", "--apply", filepath.Join(set.Dir, "short-2")).want(t, exitOK)

	broker.Restart()
	if got := client.Range("plain-0"); got.End != 0 {
		t.Errorf("the deleted topic's records are back: %+v", got)
	}
	for _, partition := range []string{"short-0", "short-1", "short-2"} {
		wantFourTransactions(t, client, partition)
	}
}

func pathsUnder(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	noError(t, err)
	return paths
}

func repairTieredFiles(t *testing.T, dir string) {
	for _, path := range []string{"archive-0/" + logdir.EpochsFile, logdir.LogStartFile} {
		overwriteAt(t, filepath.Join(dir, path), 0, make([]byte, 200))
	}
	noError(t, os.Remove(filepath.Join(dir, "archive-1", logdir.EpochsFile)))
	kafsck(t, "repair", "--apply", "--accept", "undelete", dir).want(t, exitOK, "__remote_log_metadata")
	noError(t, os.Remove(filepath.Join(dir, "trimmed-1", logdir.EpochsFile)))
	kafsck(t, "repair", "--apply", dir).want(t, exitOK)

	// This is all that the local batches give.
	noError(t, os.WriteFile(filepath.Join(dir, "archive-7", logdir.EpochsFile), []byte("0\n1\n6 900\n"), 0o644))
}

// wantRemoteRecordsServed waits until the broker has deleted what the epochs of archive-7 lack.
func wantRemoteRecordsServed(t *testing.T, set tiered.Set, client *kafka.Client) {
	if !kafka.Await(kafka.Patience, func() bool { return len(pathsUnder(t, set.Remote, "*/archive-7-*/*0100-*.log")) == 0 }) {
		t.Fatal("the broker keeps remote segments whose epochs it does not know")
	}
	for partition, start := range map[string]int64{"archive-0": 0, "archive-1": 0, "trimmed-0": tiered.TrimmedStart, "trimmed-1": tiered.TrimmedStart} {
		var got kafka.Reading
		// Remote reads fail until the broker has caught up with that partition's remote metadata.
		if !kafka.Await(kafka.Patience, func() bool { got = client.Read(kafka.Fetch{Partition: partition})[0]; return got.Complete() }) ||
			got.Start != start || int64(len(got.Records)) != tiered.Records-start {
			t.Errorf("%s serves %d records from offset %d. %s", partition, len(got.Records), got.Start, got.Failure)
		}
	}
}

// writeFourTransactions commits offset 0, aborts offset 2, commits offset 4, and leaves offset 6 open.
func writeFourTransactions(client *kafka.Client, partitions ...string) {
	producer := client.Producer(kafka.ProducerOptions{TransactionalID: "short"})
	for _, end := range []func(){producer.Commit, producer.Abort, producer.Commit, producer.Close} {
		client.AwaitMarkers(partitions...)
		producer.Begin()
		for _, partition := range partitions {
			producer.Send(partition, kafka.Values("value")...)
		}
		end()
	}
}

func wantFourTransactions(t *testing.T, client *kafka.Client, partition string) {
	got := client.Read(kafka.Fetch{Partition: partition, Committed: true})[0]
	if ends := client.Range(partition); ends.Stable != 6 || ends.End != 7 || !slices.Equal(got.Offsets(), []int64{0, 4}) {
		t.Errorf("%s has %+v, and serves %v", partition, ends, got.Offsets())
	}
}

// appendLostTail makes a partition a replica that has only its first batches, and extends that from the whole one.
func appendLostTail(t *testing.T, folder string, kept int) {
	whole, log := corpus.CopyDir(t, folder), filepath.Join(folder, "00000000000000000000.log")
	data, err := os.ReadFile(log)
	noError(t, err)
	noError(t, os.Truncate(log, forge.Walk(data)[kept].Position))
	for _, path := range slices.Concat(pathsUnder(t, folder, "*.snapshot"), pathsUnder(t, folder, "*index")) {
		noError(t, os.Remove(path))
	}
	for _, name := range []string{logdir.RecoveryPointFile, logdir.HighWatermarkFile} {
		path, line := filepath.Join(filepath.Dir(folder), name), strings.Replace(filepath.Base(folder), "-", " ", 1)
		data, err := os.ReadFile(path)
		noError(t, errors.Join(err, os.WriteFile(path, []byte(strings.Replace(string(data), line+" 7", fmt.Sprint(line, " ", kept), 1)), 0o644)))
	}
	kafsck(t, "repair", "--apply", "--append-tail", "--from", whole, folder).want(t, exitOK, "append offsets")
}
