//go:build kafka

package kafka

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"
)

// Record is a record to send, or one that was read.
type Record struct {
	Offset     int64  // ignored in sending
	Timestamp  int64  // in sending, 0 means now
	Key, Value []byte // nil is null
	Headers    []Header
}

// Header is a record's header.
type Header struct {
	Key   string
	Value []byte
}

// Values returns one record without a key for each value.
func Values(values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i].Value = []byte(value)
	}
	return records
}

// ProducerOptions say what kind of producer to open. The zero value is a plain one.
type ProducerOptions struct {
	Idempotent      bool
	TransactionalID string
	Settings        []string // such as "compression.type=zstd"
}

// Producer is a Java producer. It keeps its id and sequences across restarts of the broker.
type Producer struct {
	client *Client
	name   string
}

// Producer opens a producer.
func (c *Client) Producer(options ProducerOptions) *Producer {
	c.tb.Helper()
	transactional := options.TransactionalID != ""
	settings := []string{
		fmt.Sprint("enable.idempotence=", options.Idempotent || transactional),
		"linger.ms=5000", "batch.size=200000", // so that only a flush ends a batch
		"retry.backoff.ms=20", "retry.backoff.max.ms=200", "request.timeout.ms=10000", "delivery.timeout.ms=20000", "max.block.ms=30000",
	}
	if strings.Contains(c.address, ",") { // in a cluster, a write outlasts a change of leader
		settings = append(settings, "delivery.timeout.ms=120000", "max.block.ms=120000")
	}
	if transactional {
		settings = append(settings, "transactional.id="+options.TransactionalID, "transaction.timeout.ms=900000")
	}
	p := &Producer{client: c, name: c.address + "/" + rand.Text()}
	c.do("open", fields{"producer": p.name, "config": config(append(settings, options.Settings...))}, nil)
	if transactional {
		p.do("init")
	}
	return p
}

// Send writes records as one batch, if they fit 200 KB, and returns the last one's offset.
func (p *Producer) Send(partition string, records ...Record) int64 {
	p.client.tb.Helper()
	last, err := p.TrySend(partition, records...)
	check(p.client.tb, err)
	return last
}

// TrySend is Send where the broker may refuse.
func (p *Producer) TrySend(partition string, records ...Record) (last int64, err error) {
	p.client.tb.Helper()
	rows := make([][]any, len(records))
	for i, r := range records {
		headers := []any{}
		for _, h := range r.Headers {
			headers = append(headers, []any{h.Key, h.Value})
		}
		rows[i] = []any{r.Key, r.Value, nil, headers}
		if r.Timestamp != 0 {
			rows[i][2] = r.Timestamp
		}
	}
	err = p.client.try("send", fields{"producer": p.name, "folder": partition, "records": rows}, &last)
	return last, err
}

// SendToEach writes the same values, each its own key, to every partition at once, and returns their last offsets.
func (p *Producer) SendToEach(partitions []string, values ...string) (last map[string]int64) {
	p.client.tb.Helper()
	p.client.do("sendToEach", fields{"producer": p.name, "folders": partitions, "values": values}, &last)
	return last
}

// Begin starts a transaction.
func (p *Producer) Begin() { p.client.tb.Helper(); p.do("begin") }

// Commit commits the transaction. Its markers reach the logs a moment later: see AwaitMarkers.
func (p *Producer) Commit() { p.client.tb.Helper(); p.do("commit") }

// Abort aborts the transaction. Its markers reach the logs a moment later: see AwaitMarkers.
func (p *Producer) Abort() { p.client.tb.Helper(); p.do("abort") }

// Close ends the producer at once. An open transaction stays open.
func (p *Producer) Close() { p.client.tb.Helper(); p.do("close") }

func (p *Producer) do(op string) {
	p.client.tb.Helper()
	p.client.do(op, fields{"producer": p.name}, nil)
}

// AwaitMarkers waits until the partitions have no open transaction.
func (c *Client) AwaitMarkers(partitions ...string) {
	c.tb.Helper()
	for _, partition := range partitions {
		settled := func() bool { r := c.Range(partition); return r.Stable == r.End }
		if !Await(30*time.Second, settled) {
			c.tb.Fatalf("%s has an open transaction: %+v", partition, c.Range(partition))
		}
	}
}

// Load describes writing in the background: in each round a few records to every partition.
// Keys repeat, so that a compacted topic has work.
type Load struct {
	Partitions []string
	Pause      time.Duration   // between rounds
	Producer   ProducerOptions // if transactional, a round is a transaction, and every third aborts
}

// StartLoad starts a load. stop ends it, also after the broker has died,
// and returns the highest acknowledged offset of each partition.
func (c *Client) StartLoad(load Load) (stop func() map[string]int64) {
	c.tb.Helper()
	p := c.Producer(load.Producer)
	c.do("startLoad", fields{
		"producer": p.name, "folders": load.Partitions,
		"pause": load.Pause.Milliseconds(), "transactional": load.Producer.TransactionalID != "",
	}, nil)
	return func() (acknowledged map[string]int64) {
		c.tb.Helper()
		c.do("stopLoad", fields{"producer": p.name}, &acknowledged)
		return acknowledged
	}
}
