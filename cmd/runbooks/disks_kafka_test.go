//go:build linux && kafka

package runbooks

import (
	"slices"
	"testing"

	"kafsck/testdata/kafka"
)

func TestKafkaStartsOnTheCopyOfADyingDisk(t *testing.T) {
	m := scene(t, dyingPage).follow(dyingPage)
	client := kafka.Start(t, kafka.Options{Dir: m.path("/mnt/new/kafka")}).Client()
	read := client.Read(kafka.Fetch{Partition: "orders-0"}, kafka.Fetch{Partition: "orders-1"})
	refilled, cut := read[0], read[1]
	if !refilled.Complete() || len(refilled.Records) != 1500 {
		t.Fatalf("orders-0 has %d records: %s", len(refilled.Records), refilled.Failure)
	}
	same := func(a, b kafka.Record) bool { return a.Offset == b.Offset && string(a.Value) == string(b.Value) }
	if want := slices.Delete(refilled.Records, 850, 880); !cut.Complete() || !slices.EqualFunc(cut.Records, want, same) {
		t.Errorf("orders-1 has %d records, and should lack only offsets 850 to 879: %s", len(cut.Records), cut.Failure)
	}
	client.Producer(kafka.ProducerOptions{}).Send("orders-1", kafka.Values("new")...)
}
