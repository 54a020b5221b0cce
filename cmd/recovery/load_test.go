//go:build kafka

package recovery

import (
	"fmt"
	"slices"
	"testing"

	"kafsck/testdata/kafka"
)

// Here the nodes die in the middle of writes and transactions, so the replicas differ even before they lose their tails.
func TestAPowerCutUnderLoad(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	for _, release := range []kafka.Release{kafka.V44, kafka.V39} {
		t.Run(string(release), func(t *testing.T) {
			busy := kafka.Partitions("busy", 6)
			var stop func() map[string]int64
			s := newScene(t, kafka.ClusterOptions{Release: release}, func(s *scene) {
				client := s.Client()
				client.CreateTopic(kafka.Topic{Name: "busy", Partitions: len(busy), Replicas: allBrokers, Rotate: true})
				s.before.seen = client.AwaitInSync(allBrokers...)
				stop = client.StartLoad(kafka.Load{Partitions: busy, Producer: kafka.ProducerOptions{TransactionalID: "busy"}})
				if !kafka.Await(kafka.Patience, func() bool { return client.Range("busy-0").Stable > 200 }) {
					t.Fatal("the load writes nothing")
				}
			})
			acknowledged := stop()
			s.cutPower()
			s.bringBack("", s.ids()...)
			s.startBadly()
			s.wantServed(allBrokers)

			client := s.Client()
			client.Producer(kafka.ProducerOptions{TransactionalID: "busy"}) // ends the last transaction
			client.Producer(kafka.ProducerOptions{}).SendToEach(busy, "afterwards")
			client.AwaitMarkers(busy...)
			all, committed := client.ReadAll(false, busy...), client.ReadAll(true, busy...)
			for _, partition := range busy {
				wantWholeTransactions(t, all[partition], committed[partition], acknowledged[partition])
				equal(t, "the transactions of "+partition, rounds(committed[partition]), rounds(committed[busy[0]]))
			}
		})
	}
}

// wantWholeTransactions lets only the last round go either way. The load aborts every third.
func wantWholeTransactions(t *testing.T, all, committed []kafka.Record, acknowledged int64) {
	t.Helper()
	if !slices.ContainsFunc(all, func(r kafka.Record) bool { return r.Offset == acknowledged && roundOf(r) > 0 }) {
		t.Errorf("acknowledged offset %d is not served", acknowledged)
	}
	written := rounds(all)
	last := slices.Max(written)
	equal(t, "rounds", len(written), last)
	lastAborted := !slices.Contains(rounds(committed), last)
	equal(t, "committed records", committed, slices.DeleteFunc(all, func(r kafka.Record) bool {
		round := roundOf(r)
		return round > 0 && (round%3 == 0 || round == last && lastAborted)
	}))
}

// roundOf is 0 for a record that is not the load's.
func roundOf(r kafka.Record) (round int) {
	if _, err := fmt.Sscanf(string(r.Value), "round %d", &round); err != nil {
		return 0
	}
	return round
}

func rounds(records []kafka.Record) (numbers []int) {
	for _, r := range records {
		if round := roundOf(r); round > 0 {
			numbers = append(numbers, round)
		}
	}
	return slices.Compact(numbers)
}
