//go:build kafka && linux

package cmd

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/testdata/kafka"
	"kafsck/testdata/volume"
)

func kibValues(from, count int) (records []kafka.Record) {
	for n := from; n < from+count; n++ {
		records = append(records, kafka.Record{Key: fmt.Append(nil, "key", n%300), Value: fmt.Appendf(nil, "%01000d", n)})
	}
	return records
}

func latestByKey(reading kafka.Reading) map[string]string {
	values := map[string]string{}
	for _, r := range reading.Records {
		values[string(r.Key)] = string(r.Value)
	}
	return values
}

func TestABrokerThatFilledItsVolumeStartsAfterATrim(t *testing.T) {
	const small = "internal.segment.bytes=65536"
	dir := filepath.Join(volume.Mount(t, t.TempDir(), "size=12m"), "kafka")
	broker := kafka.Start(t, kafka.Options{Dir: dir, Settings: []string{"log.segment.delete.delay.ms=3600000"}})
	client := broker.Client()
	client.CreateTopic(kafka.Topic{Name: "keys", Settings: []string{small, "cleanup.policy=compact"}}, kafka.Topic{Name: "paid", Settings: []string{small}},
		kafka.Topic{Name: "doomed"}, kafka.Topic{Name: "clicks", Settings: []string{"internal.segment.bytes=262144"}})
	plain, payer := client.Producer(kafka.ProducerOptions{}), client.Producer(kafka.ProducerOptions{TransactionalID: "payer"})
	for round := range 20 {
		plain.Send("keys-0", kibValues(round*20, 20)...)
		plain.Send("doomed-0", kibValues(0, 10)...)
		payer.Begin()
		payer.Send("paid-0", kibValues(round*25, 25)...)
		map[bool]func(){true: payer.Abort, false: payer.Commit}[round%3 == 0]()
	}
	client.AwaitMarkers("paid-0")
	client.DeleteTopic("doomed")
	before := client.Read(kafka.Fetch{Partition: "keys-0"}, kafka.Fetch{Partition: "paid-0", Committed: true})

	hasty := client.Producer(kafka.ProducerOptions{Settings: []string{"retries=0", "enable.idempotence=false", "max.block.ms=5000"}})
	acknowledged := int64(-1)
	for {
		last, err := hasty.TrySend("clicks-0", kibValues(int(acknowledged)+1, 100)...)
		if err != nil {
			break
		}
		acknowledged = last
	}
	if !kafka.Await(kafka.Patience, func() bool { return !broker.Alive() }) || broker.TryRestart() {
		t.Fatalf("the broker lives on a full disk, after %d records", acknowledged)
	}

	kafsck(t, "verify", dir).want(t, exitDamage, "disk-full", "kafsck trim")
	kafsck(t, "trim", "--apply", "--free", "50%", "--accept", "data-loss", dir).want(t, exitOK, "doomed-0", "Kept keys-0: it is compacted")
	kafsck(t, "repair", "--apply", dir).want(t, exitOK) // the write that met the full disk is torn
	starts := map[string]int64{}
	for _, p := range objects[struct {
		Topic          string
		LogStartOffset int64
	}](t, kafsck(t, "list", "--format=json", dir).want(t, exitOK), "partition") {
		starts[p.Topic] = p.LogStartOffset
	}

	broker.Restart()
	after := broker.Client().Read(kafka.Fetch{Partition: "keys-0"}, kafka.Fetch{Partition: "paid-0", Committed: true}, kafka.Fetch{Partition: "clicks-0"})
	if keys := latestByKey(after[0]); len(keys) != 300 || !maps.Equal(keys, latestByKey(before[0])) {
		t.Errorf("the compacted topic has %d keys, or other values", len(keys))
	}
	committed := slices.DeleteFunc(before[1].Records, func(r kafka.Record) bool { return r.Offset < starts["paid"] })
	if diff := cmp.Diff(committed, after[1].Records); diff != "" || starts["paid"] == 0 || len(committed) == 0 || after[1].Start != starts["paid"] {
		t.Errorf("from offset %d, a read_committed consumer sees other records:\n%.2000s", starts["paid"], diff)
	}
	clicks := after[2]
	if !clicks.Complete() || clicks.Start != starts["clicks"] || clicks.Start == 0 || clicks.End <= acknowledged || int64(len(clicks.Records)) != clicks.End-clicks.Start {
		t.Errorf("clicks has %d records from %d to %d; the log start should be %d, and %d was acknowledged", len(clicks.Records), clicks.Start, clicks.End, starts["clicks"], acknowledged)
	}
}
