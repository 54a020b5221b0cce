//go:build kafka

package cmd

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/corpus"
	"kafsck/testdata/kafka"
)

func TestDiffBesideKafka(t *testing.T) {
	broker := kafka.Start(t, kafka.Options{Settings: []string{"log.cleaner.backoff.ms=100"}})
	raisesNoAlarmBesideABusyBroker(t, broker)
	wantCompacted := compactTransactions(t, broker)
	findsWhereAnUncleanElectionForkedTheLog(t, broker)
	broker.Stop()
	wantCompacted()
}

func findsWhereAnUncleanElectionForkedTheLog(t *testing.T, controller *kafka.Broker) {
	first, second := controller.Join(kafka.Options{}), controller.Join(kafka.Options{})
	a, b := filepath.Join(first.Dir, "t-0"), filepath.Join(second.Dir, "t-0")
	client := controller.Client()
	awaitISR := func(brokers ...int) {
		t.Helper()
		if !client.AwaitISR("t-0", time.Minute, brokers...) {
			t.Fatalf("the in-sync replicas are not %v: %+v", brokers, client.Replicas("t-0"))
		}
	}
	send := func(values ...string) {
		producer := client.Producer(kafka.ProducerOptions{})
		producer.Send("t-0", kafka.Values(values...)...)
		producer.Close()
	}
	client.CreateTopic(kafka.Topic{Name: "t", Replicas: []int{first.ID, second.ID}})
	awaitISR(first.ID, second.ID)
	send("a", "b", "c", "d", "e")

	second.Stop()
	awaitISR(first.ID)
	send("only", "in", "A")
	wantDiff(t, a, b, exitOK, diffed{Verdict: "lagging", BetterLeader: "A", RecordsOnlyInA: 3})

	first.Stop()
	second.Restart()
	client.ElectUnclean("t-0")
	awaitISR(second.ID)
	send("in", "B")
	epochAt5 := func(dir string) int32 {
		return objects[struct{ PartitionLeaderEpoch int32 }](t, result{stdout: listingOf(t, dir)}, "batch")[1].PartitionLeaderEpoch
	}
	wantDiff(t, a, b, exitDamage, diffed{
		Verdict: "divergent", Difference: "content", FirstDivergentOffset: 5, LeaderEpochA: epochAt5(a), LeaderEpochB: epochAt5(b),
		RecordsOnlyInA: 3, RecordsOnlyInB: 2, BetterLeader: "B",
	})
	kafsck(t, "diff", a, b).want(t, exitDamage, "those below 8 were committed")

	// Kafka agrees on the place: the old leader comes back, cuts its log there, and catches up.
	first.Restart()
	awaitISR(first.ID, second.ID)
	wantDiff(t, a, b, exitOK, diffed{Verdict: "equal"})
	if !strings.Contains(first.Log(), "Truncating to offset 5") {
		t.Errorf("the broker did not truncate to offset 5:\n%s", first.Complaints())
	}
}

// compactTransactions returns the comparison of the log with what it was, for when the broker has stopped.
func compactTransactions(t *testing.T, broker *kafka.Broker) (wantCompacted func()) {
	client := broker.Client()
	client.CreateTopic(kafka.Topic{Name: "keyed", Settings: []string{"internal.segment.bytes=1000", "min.cleanable.dirty.ratio=0"}})
	producer := client.Producer(kafka.ProducerOptions{TransactionalID: "tx"})
	for i := range 30 {
		producer.Begin()
		producer.Send("keyed-0", kafka.Record{Key: []byte("same"), Value: []byte("v")}, kafka.Record{Key: []byte{byte(i / 2)}}, kafka.Record{Key: []byte{byte(i % 7), 0}, Value: []byte("v")})
		map[bool]func(){true: producer.Abort, false: producer.Commit}[i%3 == 0]()
	}
	client.AwaitMarkers("keyed-0")
	dir := filepath.Join(broker.Dir, "keyed-0")
	before := corpus.CopyDir(t, dir)

	client.Configure("keyed", "cleanup.policy=compact")
	if !kafka.Await(time.Minute, func() bool {
		return strings.Contains(kafsck(t, "dump-log", "--format=json", dir).stdout, "deleteHorizonMs")
	}) {
		t.Fatal("the cleaner did not run")
	}
	records := func(dir string) (n int64) {
		for _, b := range objects[struct {
			Count   int64
			Control bool
		}](t, result{stdout: listingOf(t, dir)}, "batch") {
			if !b.Control {
				n += b.Count
			}
		}
		return n
	}
	return func() {
		wantDiff(t, before, dir, exitOK, diffed{Verdict: "compacted", RecordsOnlyInA: records(before) - records(dir)})
	}
}

func raisesNoAlarmBesideABusyBroker(t *testing.T, broker *kafka.Broker) {
	client := broker.Client()
	indexed := []string{"index.interval.bytes=1", "segment.bytes=8388608"}
	client.CreateTopic(kafka.Topic{Name: "plain", Settings: indexed}, kafka.Topic{Name: "padded", Settings: append(indexed, "preallocate=true")})
	stop := client.StartLoad(kafka.Load{Partitions: []string{"plain-0", "padded-0"}})
	defer stop()
	kafka.Await(time.Minute, func() bool { return client.Range("padded-0").End > 100 })
	for range 100 {
		for _, name := range []string{"plain-0", "padded-0"} {
			dir := filepath.Join(broker.Dir, name)
			stderr := kafsck(t, "list", dir).want(t, exitOK).stderr + kafsck(t, "diff", dir, dir).want(t, exitOK).stderr +
				kafsck(t, "locate", dir, "--time=2100-01-01", "--offset=1000000000").want(t, exitDamage, "no record is that late", "1000000000: out of range").stderr
			if stderr != "kafsck: warning: A and B are the same folder\n" {
				t.Fatal(stderr)
			}
		}
	}
}
