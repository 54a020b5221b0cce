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

	"kafsck/testdata/corpus"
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

func TestKafkaMovesAStuckGroupPastTheDamage(t *testing.T) {
	const page = "stuck-consumer.md"
	m := scene(t, page)
	client := m.connect(kafka.Start(t, kafka.Options{Dir: m.path("/var/lib/kafka")}))
	client.CommitOffsets("billing", map[string]int64{"orders-0": 600})
	m.step(page, "--reset-offsets").want(0)
	wantCommitted(t, client, "billing", "orders-0", 649)
	reads := client.Read(kafka.Fetch{Partition: "orders-0", From: 630}, kafka.Fetch{Partition: "orders-0", From: 649})
	if reads[0].Complete() || !reads[1].Complete() || len(reads[1].Records) != 851 {
		t.Errorf("from 630: %q; from 649: %d records, %q", reads[0].Failure, len(reads[1].Records), reads[1].Failure)
	}
}

func TestKafkaAbortsAHangingTransaction(t *testing.T) {
	const page, partition = "hanging-transaction.md", "txn-open-0"
	m, broker := newMachine(t), kafka.Start(t, kafka.Options{})
	client := m.connect(broker)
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

	verify := "kafsck verify " + filepath.Join(broker.Dir, partition)
	m.run(verify).want(0, "if it hangs: "+blocks(t, page, "sh")[1])
	m.step(page, "find-hanging").want(0, "txn-open", "392")
	m.step(page, " abort ").want(0)
	client.AwaitMarkers(partition)
	if got := m.run(verify).want(0); strings.Contains(got.output, "open-transaction") {
		t.Error(got.output)
	}
}

func TestKafkaTakesTheSavedRecords(t *testing.T) {
	const page, topic = "only-the-disks.md", "orders-saved"
	m, broker := scene(t, page).follow(page), kafka.Start(t, kafka.Options{})
	client := m.connect(broker)
	m.step(page, "--create").want(0)
	m.step(page, "Replay.java").want(0, "Sent 1500 records")
	m.step(page, "--reset-offsets").want(0)
	wantCommitted(t, client, "group-700", topic+"-0", 700)
	m.step(page, "as-lines.jq").want(0)
	records := client.Read(kafka.Fetch{Partition: topic + "-0"})[0].Records
	if len(records) != 3000 {
		t.Fatalf("the two ways gave %d records", len(records))
	}
	for i, r := range records {
		old := int64(i % 1500)
		if r.Key != nil || string(r.Value) != fmt.Sprintf("%-140s", fmt.Sprint(old, " order")) || i < 1500 && r.Timestamp != damage.TimeOf(old) {
			t.Fatalf("record %d is %+v", i, r)
		}
	}

	// Binary data, nulls and headers: one way refuses them, and the other keeps them.
	odd := corpus.Partition(t, "4.4-clean", "odd-bytes-0")
	m.run("kafsck dump-log --committed --format json " + odd + " > saved.jsonl").want(0)
	m.step(page, "as-lines.jq").want(5, "is not one line of text")
	m.step(page, "Replay.java").want(0)
	dump := func(args string) []string {
		const content = ` | jq -c 'select(.type == "record") | del(.topic, .offset)'`
		return strings.Split(m.run("kafsck dump-log --print-data-log --format json "+args+content).want(0).output, "\n")
	}
	if want, got := dump(odd), dump("--from-offset 3000 "+filepath.Join(broker.Dir, topic+"-0")); len(want) < 20 || !slices.Equal(got, want) {
		t.Errorf("got\n%q\nwant\n%q", got, want)
	}

	lagging := extract(t, "ansible/inventory.yml", `(?m)^ +(--describe .*)$`)
	if got := m.run(`kafka-topics.sh --bootstrap-server "$BROKER" 2> /dev/null ` + lagging).want(0); got.output != "" {
		t.Errorf("the playbook would wait for ever on: %s", got.output)
	}
}

// Without the repair, the first of these stops the broker.
func TestKafkaLosesNothingAfterPrestart(t *testing.T) {
	m := host(t, spoiled(t, damage.Crashed, "epochs zeroed", "every .timeindex padded", ".index missing", "torn last batch"))
	m.runAsBroker(podCommand(t)).want(0)
	client := kafka.Start(t, kafka.Options{Dir: m.path(logDir)}).Client()
	for i, want := range []int{1500, 1500, 1500, 1490} {
		if got := client.Read(kafka.Fetch{Partition: fmt.Sprint("orders-", i)})[0]; !got.Complete() || len(got.Records) != want {
			t.Errorf("orders-%d has %d records, want %d: %s", i, len(got.Records), want, got.Failure)
		}
	}
}
