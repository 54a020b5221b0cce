//go:build kafka

package kafka

import (
	"slices"
	"time"

	"kafsck/testdata/clusters"
)

// Describe returns what an admin client sees of the whole cluster.
func (c *Client) Describe() (seen clusters.Description) {
	c.tb.Helper()
	return c.AwaitCluster("an answer", func(clusters.Description) bool { return true })
}

// AwaitCluster describes the cluster until ready is true, and fails the test if that does not come.
func (c *Client) AwaitCluster(what string, ready func(clusters.Description) bool) (seen clusters.Description) {
	c.tb.Helper()
	var err error
	came := Await(Patience, func() bool {
		seen = clusters.Description{}
		if err = c.try("describeCluster", nil, &seen); err == nil && ready(seen) {
			return true
		}
		time.Sleep(200 * time.Millisecond)
		return false
	})
	if !came {
		c.tb.Fatalf("waited %v for %s: %v\n%+v", Patience, what, err, seen)
	}
	return seen
}

// AwaitInSync waits until exactly those brokers are live, and every partition has a leader
// and all its replicas on them in sync.
func (c *Client) AwaitInSync(brokers ...int) clusters.Description {
	c.tb.Helper()
	brokers = slices.Sorted(slices.Values(brokers))
	return c.AwaitCluster("replicas in sync", func(seen clusters.Description) bool {
		for _, p := range seen.Partitions() {
			live := slices.DeleteFunc(slices.Sorted(slices.Values(p.Replicas)), func(id int) bool { return !slices.Contains(brokers, id) })
			if len(live) > 0 && (p.Leader < 0 || !slices.Equal(p.ISR, live)) {
				return false
			}
		}
		return slices.Equal(seen.BrokerIDs(), brokers)
	})
}

// Allow lets a user read a topic. It needs ClusterOptions.Logins.
func (c *Client) Allow(user, topic string) {
	c.tb.Helper()
	c.do("allow", fields{"user": user, "topic": topic}, nil)
}

// Revoke takes back an Allow.
func (c *Client) Revoke(user, topic string) {
	c.tb.Helper()
	c.do("revoke", fields{"user": user, "topic": topic}, nil)
}

// SetQuota sets a quota of a user, such as "producer_byte_rate".
func (c *Client) SetQuota(user, key string, value float64) {
	c.tb.Helper()
	c.do("setQuota", fields{"user": user, "key": key, "value": value}, nil)
}

// SetPassword gives a user a SCRAM-SHA-256 credential. The empty password deletes it.
func (c *Client) SetPassword(user, password string) {
	c.tb.Helper()
	c.do("setPassword", fields{"user": user, "password": password}, nil)
}

// ConfigureBrokers changes the dynamic settings of the broker with that id, or with "" those of all.
func (c *Client) ConfigureBrokers(id string, settings ...string) {
	c.tb.Helper()
	c.do("configure", fields{"type": "BROKER", "name": id, "config": config(settings)}, nil)
}

// LookAs logs in to b and describes a topic. The error names a SaslAuthenticationException
// for a wrong password, and a TopicAuthorizationException where no ACL allows it.
func (b *Broker) LookAs(user, password, topic string) error {
	b.tb.Helper()
	return b.Client().try("lookAs", fields{"login": b.loginAddress, "user": user, "password": password, "topic": topic}, nil)
}
