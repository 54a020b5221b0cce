//go:build kafka

package kafka

import (
	"fmt"
	"slices"

	"kafsck/testdata/clusters"
)

// Shop is a little of everything that a cluster holds, as testdata/clusters/README.md lists it.
type Shop struct {
	// Orders and Payments are the partitions of those topics. All are on brokers 1, 2 and 3.
	Orders, Payments []string
	// Pending has a transaction open in payments-0 and payments-1.
	Pending *Producer

	client *Client
	clerk  *Producer
	round  int
}

// Password is that of every user of a Shop.
const Password = "example-only"

// OpenShop fills a running cluster of three brokers with Logins.
func (c *Cluster) OpenShop() *Shop {
	c.tb.Helper()
	s := &Shop{client: c.Client(), Orders: Partitions("orders", 6), Payments: Partitions("payments", 3)}
	s.client.AwaitInSync(1, 2, 3)
	s.createTopics(c.Nodes[0].quorum.release)
	s.addUsers()
	s.clerk = s.client.Producer(ProducerOptions{Idempotent: true})
	s.Sell(5)
	s.client.MakeLeader("orders-0", 2)
	s.client.MakeLeader("orders-1", 3)
	s.Sell(5)
	s.pay()
	s.client.DeleteRecords("orders-5", 15)
	s.client.CommitOffsets("billing", map[string]int64{"orders-0": 40, "orders-1": 70, "payments-0": 3})
	s.client.CommitOffsets("shipping", map[string]int64{"orders-2": 100})
	s.changeMinds()
	return s
}

// Partitions returns the names of a topic's partitions.
func Partitions(topic string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(topic, "-", i))
	}
	return names
}

func (s *Shop) createTopics(release Release) {
	small := "internal.segment.bytes=2048"
	if release == V39 || release == V40 {
		small = "segment.bytes=2048"
	}
	all := []int{1, 2, 3}
	s.client.CreateTopic(
		Topic{Name: "orders", Partitions: len(s.Orders), Replicas: all, Rotate: true, Settings: []string{small, "retention.ms=-1", "max.message.bytes=500000"}},
		Topic{Name: "payments", Partitions: len(s.Payments), Replicas: all, Rotate: true},
		Topic{Name: "prices", Replicas: all, Settings: []string{small, "cleanup.policy=compact", "min.cleanable.dirty.ratio=0.01"}},
		Topic{Name: "audit", Replicas: []int{3}, Settings: []string{"min.insync.replicas=1"}},
		Topic{Name: "empty", Replicas: []int{2, 3}},
		Topic{Name: "doomed", Replicas: all, Settings: []string{"retention.ms=86400000"}},
	)
}

func (s *Shop) addUsers() {
	for _, user := range []string{"alice", "bob", "carol"} {
		s.client.SetPassword(user, Password)
	}
	s.client.Allow("alice", "orders")
	s.client.Allow("bob", "orders")
	s.client.SetQuota("alice", "producer_byte_rate", 5e6)
	s.client.ConfigureBrokers("", "log.cleaner.delete.retention.ms=172800000")
	s.client.ConfigureBrokers("2", "max.connections=5000")
}

// Sell writes rounds of ten records to each partition of orders, and to prices, whose keys repeat.
func (s *Shop) Sell(rounds int) {
	for range rounds {
		s.clerk.SendToEach(s.Orders, s.values("order", 10)...)
		s.clerk.SendToEach([]string{"prices-0"}, "apples", "beans", "cheese", "dates", "eggs", "figs", "grapes", "honey", fmt.Sprint("offer-", s.round))
	}
}

func (s *Shop) values(word string, count int) (values []string) {
	s.round++
	for i := range count {
		values = append(values, fmt.Sprintf("%s-%d-%d", word, s.round, i))
	}
	return values
}

func (s *Shop) pay() {
	s.clerk.SendToEach([]string{"audit-0", "doomed-0"}, s.values("entry", 10)...)
	till := s.client.Producer(ProducerOptions{TransactionalID: "till"})
	for _, word := range []string{"committed", "aborted", "committed", "aborted", "committed"} {
		till.Begin()
		till.SendToEach(s.Payments, s.values(word, 3)...)
		if word == "committed" {
			till.Commit()
		} else {
			till.Abort()
		}
	}
	s.client.AwaitMarkers(s.Payments...)
	s.Pending = s.client.Producer(ProducerOptions{TransactionalID: "pending"})
	s.Pending.Begin()
	s.Pending.SendToEach(s.Payments[:2], s.values("pending", 3)...)
}

// changeMinds leaves records in the metadata log that undo earlier ones.
func (s *Shop) changeMinds() {
	s.client.DeleteTopic("doomed")
	s.client.Revoke("bob", "orders")
	s.client.SetPassword("carol", "")
	s.client.Configure("orders", "max.message.bytes=600000")
	s.client.AwaitCluster("the last change", ShowsLastChanges)
}

// ShowsLastChanges tells a shop's current description from a stale one. Each part of one comes from any broker, which may lag.
func ShowsLastChanges(seen clusters.Description) bool {
	revoked := !slices.ContainsFunc(seen.ACLs, func(acl clusters.ACL) bool { return acl.Principal == "User:bob" })
	_, doomed := seen.Topics["doomed"]
	return revoked && !doomed && len(seen.ScramUsers) == 2 && seen.Topics["orders"].Configs["max.message.bytes"] == "600000"
}
