//go:build kafka

package kafka_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/testdata/kafka"
)

const firstLog = "00000000000000000000.log"

func TestKafkaReadsForgedBatches(t *testing.T) {
	producer := forge.Producer{ID: 7, Epoch: 1}
	var batches []forge.Batch
	var next int64
	for _, codec := range forge.Codecs {
		batch := forge.Batch{Offset: next, Timestamp: 1000, Codec: codec, Producer: &producer, Transactional: true, Records: forge.Values("a", "b")}
		batches, next = append(batches, batch), batch.NextOffset()
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, firstLog), forge.Log(append(batches, forge.Marker(next, 1000, producer, false))...))

	dump := kafka.Dump(t, dir, "--files", firstLog, "--print-data-log")
	for text, want := range map[string]int{"isvalid: true": 6, "payload: b": 5, "endTxnMarker: ABORT": 1} {
		equal(t, text, strings.Count(dump.Stdout, text), want)
	}
	equal(t, "recovery", kafka.Recover(t, dir, 4096).Exit, 0)
	equal(t, "aborts", corpus.Fingerprint(t, dir)["00000000000000000000.txnindex"].Size, 34)
}

func TestOneBroker(t *testing.T) {
	broker := kafka.Start(t, kafka.Options{})
	client := broker.Client()
	indexed := kafka.Topic{Name: "t", Partitions: 4, Settings: []string{"index.interval.bytes=1"}} // a start reads from the last entry on
	client.CreateTopic(indexed, kafka.Topic{Name: "txn"}, kafka.Topic{Name: "busy"})
	producer := client.Producer(kafka.ProducerOptions{Idempotent: true})
	for i := range int64(3) {
		for _, partition := range []string{"t-0", "t-1", "t-2", "t-3"} {
			producer.Send(partition, kafka.Record{Timestamp: 1000 + i, Key: []byte("k")})
		}
	}
	equal(t, "records", client.Read(kafka.Fetch{Partition: "t-0", From: 2})[0].Records, []kafka.Record{{Offset: 2, Timestamp: 1002, Key: []byte("k")}})
	checkTransactions(t, client)
	checkOffsets(t, client)

	broker.Stop()
	damage(t, broker, "t-1", 30) // under the CRC
	damage(t, broker, "t-2", 10) // in the length
	broker.Restart()
	read := client.Read(kafka.Fetch{Partition: "t-0", Bytes: 1}, kafka.Fetch{Partition: "t-1"}, kafka.Fetch{Partition: "t-2"}, kafka.Fetch{Partition: "absent-0"})
	equal(t, "healthy", read[0].Offsets(), []int64{0, 1, 2})
	equal(t, "bad CRC", strings.Contains(read[1].Failure, "corrupt"), true)
	equal(t, "bad length", read[2].Stuck, true)
	equal(t, "no topic", read[3].Complete(), false)
	equal(t, "the producer goes on", producer.Send("t-0", kafka.Values("d")...), 3)

	stop := client.StartLoad(kafka.Load{Partitions: []string{"busy-0"}, Pause: time.Millisecond})
	kafka.Await(time.Minute, func() bool { return client.Range("busy-0").End > 100 })
	broker.Kill()
	acknowledged := stop()["busy-0"]
	end := kafka.Start(t, kafka.Options{Dir: corpus.CopyDir(t, broker.Dir)}).Client().Range("busy-0").End
	if acknowledged < 50 || end <= acknowledged {
		t.Errorf("acknowledged up to %d, and the copy ends at %d", acknowledged, end)
	}

	write(t, filepath.Join(broker.Dir, "recovery-point-offset-checkpoint"), []byte("garbage"))
	equal(t, "started on garbage", broker.TryRestart(), false)
	equal(t, "names the cause", strings.Contains(broker.Complaints(), "Malformed line"), true)
}

func checkTransactions(t *testing.T, client *kafka.Client) {
	producer := client.Producer(kafka.ProducerOptions{TransactionalID: "tx"})
	for _, end := range []func(){producer.Abort, producer.Commit} {
		producer.Begin()
		producer.Send("txn-0", kafka.Values("a")...)
		end()
	}
	client.AwaitMarkers("txn-0")
	read := client.Read(kafka.Fetch{Partition: "txn-0", Committed: true}, kafka.Fetch{Partition: "txn-0"})
	equal(t, "committed", read[0].Offsets(), []int64{2})
	equal(t, "uncommitted", read[1].Offsets(), []int64{0, 2})
}

func checkOffsets(t *testing.T, client *kafka.Client) {
	byTime, err := client.OffsetsForTimes("t-0", 1001, 2000)
	equal(t, "by time", []any{byTime, err}, []any{[]int64{1, -1}, nil})
	client.CommitOffsets("group", map[string]int64{"t-0": 2})
	committed, err := client.CommittedOffsets("group")
	equal(t, "group", []any{committed, err}, []any{map[string]int64{"t-0": 2}, nil})
	client.DeleteRecords("t-3", 1)
	equal(t, "range", client.Range("t-3"), kafka.Range{Start: 1, Stable: 3, End: 3})
}

func TestSecondBrokerAsAnotherUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	const user = 54321
	first := kafka.Start(t, kafka.Options{})
	second := first.Join(kafka.Options{User: user})
	client := first.Client()
	client.CreateTopic(kafka.Topic{Name: "t"})
	client.Producer(kafka.ProducerOptions{}).Send("t-0", kafka.Values("a", "b")...)
	client.Reassign("t-0", 1, 2)
	equal(t, "joined", client.AwaitISR("t-0", time.Minute, 1, 2), true)
	client.MakeLeader("t-0", second.ID)
	equal(t, "from the new leader", client.Read(kafka.Fetch{Partition: "t-0"})[0].Offsets(), []int64{0, 1})
	second.Stop()
	equal(t, "owner", corpus.Fingerprint(t, second.Dir)["t-0/"+firstLog].UID, user)
}

// damage flips a bit in the second batch of a partition.
func damage(t *testing.T, broker *kafka.Broker, partition string, at int64) {
	t.Helper()
	path := filepath.Join(broker.Dir, partition, firstLog)
	log, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	damaged := slices.Clone(log)
	damaged[forge.Walk(log)[1].Position+at] ^= 0x10
	write(t, path, damaged)
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
