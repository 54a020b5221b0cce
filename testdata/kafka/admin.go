//go:build kafka

package kafka

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// Client is Kafka's Java client. It outlives restarts of its broker. Methods that return
// no error fail the test on one. Settings are "key=value" strings.
type Client struct {
	tb      testing.TB
	address string
}

// Client returns the client that finds the cluster through b.
func (b *Broker) Client() *Client {
	if b.client == nil {
		b.client = newClient(b.tb, b.Address)
	}
	return b.client
}

func newClient(tb testing.TB, address string) *Client {
	c := &Client{tb: tb, address: address}
	tb.Cleanup(c.disconnect)
	return c
}

func (c *Client) disconnect() { c.do("disconnect", nil, nil) }

// Topic describes a topic to create.
type Topic struct {
	Name       string
	Partitions int      // default 1
	Replicas   []int    // broker ids, the leader first; default broker 1
	Rotate     bool     // each partition's leader is the next of Replicas
	Settings   []string // "internal.segment.bytes" allows segments under 1 MiB
}

// CreateTopic creates topics and waits until their leaders answer.
func (c *Client) CreateTopic(topics ...Topic) {
	c.tb.Helper()
	var specs []fields
	for _, t := range topics {
		if t.Replicas == nil {
			t.Replicas = []int{1}
		}
		specs = append(specs, fields{"topic": t.Name, "partitions": max(1, t.Partitions), "replicas": t.Replicas, "rotate": t.Rotate, "config": config(t.Settings)})
	}
	c.do("createTopics", fields{"topics": specs}, nil)
}

// Configure changes a topic's settings. Brokers apply them a moment later.
func (c *Client) Configure(topic string, settings ...string) {
	c.tb.Helper()
	c.do("configure", fields{"type": "TOPIC", "name": topic, "config": config(settings)}, nil)
}

// DeleteTopic deletes a topic.
func (c *Client) DeleteTopic(topic string) {
	c.tb.Helper()
	c.do("deleteTopic", fields{"topic": topic}, nil)
}

// DeleteRecords moves a partition's log start up to offset.
func (c *Client) DeleteRecords(partition string, offset int64) {
	c.tb.Helper()
	c.do("deleteRecords", fields{"folder": partition, "offset": offset}, nil)
}

// Reassign starts moving a partition to those brokers.
func (c *Client) Reassign(partition string, replicas ...int) {
	c.tb.Helper()
	c.do("reassign", fields{"folder": partition, "replicas": replicas}, nil)
}

// Replicas is who holds a partition.
type Replicas struct {
	Leader int   // -1 if none
	ISR    []int // in order of id
}

// Replicas returns a partition's leader and in-sync replicas.
func (c *Client) Replicas(partition string) (replicas Replicas) {
	c.tb.Helper()
	c.do("replicas", fields{"folder": partition}, &replicas)
	return replicas
}

// AwaitISR reports whether the in-sync replicas become exactly those brokers within the wait.
func (c *Client) AwaitISR(partition string, wait time.Duration, brokers ...int) bool {
	c.tb.Helper()
	want := slices.Sorted(slices.Values(brokers))
	return Await(wait, func() bool { return slices.Equal(c.Replicas(partition).ISR, want) })
}

// MakeLeader hands a partition to an in-sync replica, and waits until it leads.
func (c *Client) MakeLeader(partition string, broker int) {
	c.tb.Helper()
	c.do("prefer", fields{"folder": partition, "broker": broker}, nil)
	elected := Await(30*time.Second, func() bool {
		c.do("elect", fields{"folder": partition}, nil)
		return c.Replicas(partition).Leader == broker
	})
	if !elected {
		c.tb.Fatalf("broker %d did not become leader of %s: %+v", broker, partition, c.Replicas(partition))
	}
}

// ElectUnclean lets any live replica lead a partition that has no leader.
func (c *Client) ElectUnclean(partition string) {
	c.tb.Helper()
	c.do("electUnclean", fields{"folder": partition}, nil)
}

// CommitOffsets commits offsets, by partition, for a group without members.
func (c *Client) CommitOffsets(group string, offsets map[string]int64) {
	c.tb.Helper()
	c.do("commitOffsets", fields{"group": group, "offsets": offsets}, nil)
}

// CommittedOffsets returns a group's offsets by partition. It fails if the coordinator does not load.
func (c *Client) CommittedOffsets(group string) (offsets map[string]int64, err error) {
	c.tb.Helper()
	err = c.try("committedOffsets", fields{"group": group}, &offsets)
	return offsets, err
}

// Await polls until ready is true, and reports whether that came within the wait.
func Await(wait time.Duration, ready func() bool) bool {
	for deadline := time.Now().Add(wait); !ready(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func config(settings []string) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	return values
}
