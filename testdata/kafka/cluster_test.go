//go:build kafka

package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/kafka"
)

func TestClusterOfTheOlderRelease(t *testing.T) {
	cluster := kafka.NewCluster(t, kafka.ClusterOptions{
		Release: kafka.V39, Brokers: 2, Voters: 1, Dynamic: true, TwoDisks: true, Logins: true,
	})
	cluster.Start()
	client := cluster.Client()
	client.CreateTopic(kafka.Topic{Name: "t", Partitions: 2, Replicas: []int{1, 2}, Rotate: true, Settings: []string{"retention.ms=5000000"}})
	client.Producer(kafka.ProducerOptions{}).SendToEach([]string{"t-0", "t-1"}, "a", "b")
	equal(t, "records", len(client.ReadAll(false, "t-0", "t-1")["t-1"]), 2)

	client.SetPassword("ann", "example")
	client.Allow("ann", "t")
	client.SetQuota("ann", "producer_byte_rate", 1e6)
	seen := client.AwaitCluster("the quota", func(seen clusters.Description) bool { return len(seen.Quotas) > 0 })
	equal(t, "release", seen.Features, map[string]int{"metadata.version": 21, "kraft.version": 1})
	equal(t, "overrides", seen.Topics["t"].Configs, map[string]string{"retention.ms": "5000000"})
	equal(t, "rotated", seen.Topics["t"].Partitions[1].Replicas, []int{2, 1})

	allowed := func() bool { return cluster.Node(1).LookAs("ann", "example", "t") == nil }
	equal(t, "allowed", kafka.Await(kafka.Patience, allowed), true)
	equal(t, "no ACL", strings.Contains(fmt.Sprint(cluster.Node(1).LookAs("ann", "example", "other")), "TopicAuthorization"), true)
	equal(t, "wrong password", strings.Contains(fmt.Sprint(cluster.Node(1).LookAs("ann", "wrong", "t")), "SaslAuthentication"), true)
}
