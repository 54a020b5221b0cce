//go:build kafka

package kafka

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

// loneClusterID is also that of the corpus, so that a lone broker starts on a copy of any set.
const loneClusterID = "c2FtcGxlLWNsdXN0ZXItMQ"

// quorum is what the nodes of one cluster share.
type quorum struct {
	release   Release
	clusterID string
	dynamic   bool
	voters    []voter
	brokers   int
}

type voter struct {
	id                   int
	address, directoryID string
}

func newLoneBroker(tb testing.TB, options Options, jvm []string) *Broker {
	tb.Helper()
	q := &quorum{release: options.Release, clusterID: loneClusterID}
	b := q.addBroker(tb, options, jvm)
	q.addVoter(b)
	return b
}

func (q *quorum) addBroker(tb testing.TB, options Options, jvm []string) *Broker {
	tb.Helper()
	address := freeAddress(tb) // first, so that it is reserved until the broker is dead
	b := newNode(tb, options, q, jvm)
	q.brokers++
	b.ID, b.Address = q.brokers, address
	return b
}

func (q *quorum) addVoter(b *Broker) {
	b.tb.Helper()
	b.controllerAddress = freeAddress(b.tb)
	q.voters = append(q.voters, voter{b.ID, b.controllerAddress, randomID()})
}

// setting returns the line of server.properties by which a node finds the controllers.
func (q *quorum) setting() string {
	if q.dynamic {
		return "controller.quorum.bootstrap.servers=" + q.list(func(v voter) string { return v.address })
	}
	return "controller.quorum.voters=" + q.list(func(v voter) string { return fmt.Sprint(v.id, "@", v.address) })
}

func (q *quorum) formatFlags(b *Broker) []string {
	if !q.dynamic || b.controllerAddress == "" {
		return nil
	}
	return []string{"--initial-controllers", q.list(func(v voter) string { return fmt.Sprint(v.id, "@", v.address, ":", v.directoryID) })}
}

func (q *quorum) list(text func(voter) string) string {
	var items []string
	for _, v := range q.voters {
		items = append(items, text(v))
	}
	return strings.Join(items, ",")
}

// randomID returns 16 bytes in Kafka's base64. The last letter holds only two bits.
func randomID() string { return rand.Text()[:21] + "A" }
