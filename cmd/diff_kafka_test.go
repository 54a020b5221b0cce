//go:build kafka

package cmd

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/kafka"
)

func TestDiffFindsWhereAnUncleanElectionForkedTheLog(t *testing.T) {
	controller := kafka.Start(t, kafka.Options{})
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
