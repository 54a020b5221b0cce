//go:build linux && kafka

package runbooks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
)

var tools = map[string]string{
	"kafka-topics.sh":           "TopicCommand",
	"kafka-transactions.sh":     "TransactionsCommand",
	"kafka-console-producer.sh": "ConsoleProducer",
	"kafka-consumer-groups.sh":  "consumer.group.ConsumerGroupCommand",
}

// connect gives the machine Kafka's tools, the runbooks' files and a broker.
func (m *machine) connect(broker *kafka.Broker) *kafka.Client {
	jar, _, _ := strings.Cut(kafka.ClassPath(m.t), ":")
	for name, class := range tools {
		m.write("bin/"+name, "#!/bin/sh\nexec java -cp \"$KAFKA_HOME/libs/*\" org.apache.kafka.tools."+class+" \"$@\"\n")
	}
	must(m.t, os.CopyFS(m.root, os.DirFS(docs)))
	m.env = append(m.env, "BROKER="+broker.Address, "KAFKA_HOME="+filepath.Dir(filepath.Dir(jar)),
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
	return broker.Client()
}

// step runs the page's sh block that has these words.
func (m *machine) step(page, words string) result {
	m.t.Helper()
	scripts := blocks(m.t, page, "sh")
	at := slices.IndexFunc(scripts, func(script string) bool { return strings.Contains(script, words) })
	if at < 0 {
		m.t.Fatalf("%s has no step with %q", page, words)
	}
	return m.run(scripts[at])
}

func wantCommitted(t *testing.T, client *kafka.Client, group, partition string, want int64) {
	t.Helper()
	if got, err := client.CommittedOffsets(group); err != nil || got[partition] != want {
		t.Fatalf("%s has %v, want %d: %v", group, got, want, err)
	}
}

// One broker serves the three pages. Without prestart's repair, orders-1 would stop it.
func TestKafkaFollowsTheRunbooksForOneNode(t *testing.T) {
	dir := damage.Healthy(t, damage.Crashed)
	stuck := damage.Add(t, dir, damage.Orders, damage.Crashed)
	for _, kind := range []string{"epochs zeroed", "every .timeindex padded", ".index missing", "torn last batch"} {
		damage.Named(t, kind).Apply(damage.Add(t, dir, damage.Orders, damage.Crashed))
	}
	m := host(t, dir)
	m.run("sed -i 's/^orders 4 1500/orders 4 1490/' " + logDir + "/replication-offset-checkpoint").want(0) // the torn batch was not acknowledged
	m.runAsBroker(podCommand(t)).want(0)
	m.run(`chown -R "$(id -u):$(id -g)" ` + logDir).want(0) // the real broker runs as this user
	stuck.Path = filepath.Join(m.path(logDir), stuck.Name)
	damage.Named(t, "hole, closed").Apply(stuck)

	broker := kafka.Start(t, kafka.Options{Dir: m.path(logDir)})
	wantNothingLostAfterPrestart(t, m.connect(broker))
	moveAStuckGroupPastTheDamage(t, m, broker.Client())
	abortAHangingTransaction(t, m, broker)
}

func moveAStuckGroupPastTheDamage(t *testing.T, m *machine, client *kafka.Client) {
	const page = "stuck-consumer.md"
	client.CommitOffsets("billing", map[string]int64{"orders-0": 600})
	m.step(page, "--reset-offsets").want(0)
	wantCommitted(t, client, "billing", "orders-0", 649)
	reads := client.Read(kafka.Fetch{Partition: "orders-0", From: 630}, kafka.Fetch{Partition: "orders-0", From: 649})
	if reads[0].Complete() || !reads[1].Complete() || len(reads[1].Records) != 851 {
		t.Errorf("from 630: %q; from 649: %d records, %q", reads[0].Failure, len(reads[1].Records), reads[1].Failure)
	}
}

func abortAHangingTransaction(t *testing.T, m *machine, broker *kafka.Broker) {
	const page, partition = "hanging-transaction.md", "txn-open-0"
	client := broker.Client()
	client.CreateTopic(kafka.Topic{Name: "txn-open"})
	client.Producer(kafka.ProducerOptions{}).Send(partition, make([]kafka.Record, 392)...)
	producer := client.Producer(kafka.ProducerOptions{TransactionalID: "forgotten"})
	producer.Begin()
	producer.Send(partition, kafka.Record{Timestamp: time.Now().Add(-time.Hour).UnixMilli()})
	producer.Close()
	broker.Stop()
	must(t, os.RemoveAll(broker.Dir+"/__transaction_state-0")) // so that the coordinator forgets it
	broker.Restart()
	if got := client.Range(partition); got.Stable != 392 || got.End != 393 {
		t.Fatalf("nothing hangs: %+v", got)
	}

	verify := "kafsck verify " + filepath.Join(logDir, partition)
	m.run(verify).want(0, "if it hangs: "+blocks(t, page, "sh")[1])
	m.step(page, "find-hanging").want(0, "txn-open", "392")
	m.step(page, " abort ").want(0)
	client.AwaitMarkers(partition)
	if got := m.run(verify).want(0); strings.Contains(got.output, "open-transaction") {
		t.Error(got.output)
	}
}

func wantNothingLostAfterPrestart(t *testing.T, client *kafka.Client) {
	for i, want := range map[int]int{1: 1500, 2: 1500, 3: 1500, 4: 1490} {
		if got := client.Read(kafka.Fetch{Partition: fmt.Sprint("orders-", i)})[0]; !got.Complete() || len(got.Records) != want {
			t.Errorf("orders-%d has %d records, want %d: %s", i, len(got.Records), want, got.Failure)
		}
	}
}
