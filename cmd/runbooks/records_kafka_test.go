//go:build linux && kafka

package runbooks

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
)

var orders = []string{"orders-0", "orders-1", "orders-2"}

// deadCluster is what a cluster held when it was killed.
type deadCluster struct {
	committed map[string][]kafka.Record   // by partition, as a consumer read them
	groups    map[string]map[string]int64 // offsets, by group and partition
}

// orderWriter sends binary records, and says in each one's first header what becomes of it.
type orderWriter struct {
	random *rand.Rand
	sent   int64
}

func (w *orderWriter) send(p *kafka.Producer, fate string, partitions ...string) {
	bytes := func() []byte {
		data := make([]byte, w.random.IntN(20))
		for i := range data {
			data[i] = byte(w.random.Uint32())
		}
		return [][]byte{data, data, data, data, nil, {}, []byte("text\n\"日\"")}[w.random.IntN(7)]
	}
	for _, partition := range partitions {
		records := make([]kafka.Record, 2+w.random.IntN(5))
		for i := range records {
			w.sent++
			headers := []kafka.Header{{Key: "fate", Value: []byte(fate)}, {Key: "é", Value: bytes()}, {Key: "é", Value: bytes()}}
			records[i] = kafka.Record{Timestamp: damage.TimeOf(w.sent ^ 5), Key: bytes(), Value: bytes(), Headers: headers[:1+i%3]}
		}
		p.Send(partition, records...)
	}
}

// killCluster leaves /mnt/broker1 with replicas that are behind, and /mnt/broker2 with
// whole ones, in which records stand behind a transaction that is still open.
func killCluster(t *testing.T, m *machine) deadCluster {
	cluster := kafka.NewCluster(t, kafka.ClusterOptions{Brokers: 2, Voters: 1, Settings: []string{"min.insync.replicas=1", "transaction.state.log.min.isr=1"}})
	cluster.Start()
	client, w := cluster.Client(), &orderWriter{random: rand.New(rand.NewPCG(1, 7))}
	client.CreateTopic(kafka.Topic{Name: "orders", Partitions: 3, Replicas: []int{1, 2}, Settings: []string{"retention.ms=-1", "internal.segment.bytes=2000"}}, kafka.Topic{Name: "other"})
	plain := client.Producer(kafka.ProducerOptions{Settings: []string{"compression.type=zstd"}})
	txn := client.Producer(kafka.ProducerOptions{TransactionalID: "shop"})
	plain.Send("other-0", kafka.Values("not an order")...)
	for range 3 {
		for _, fate := range []string{"aborted", "kept"} {
			txn.Begin()
			w.send(txn, fate, orders...)
			w.send(plain, "kept", orders...)
			map[string]func(){"aborted": txn.Abort, "kept": txn.Commit}[fate]()
		}
	}
	client.AwaitMarkers(orders...)
	txn.Begin()
	w.send(txn, "open", orders[:2]...)
	dead := deadCluster{groups: map[string]map[string]int64{
		"billing":  {"orders-0": 1, "orders-1": 23, "orders-2": client.Range("orders-2").End - 1},
		"shipping": {"orders-0": client.Range("orders-0").Stable, "orders-1": 0, "orders-2": 31, "other-0": 1},
	}}
	for group, offsets := range dead.groups {
		client.CommitOffsets(group, offsets)
	}
	cluster.Stop(2)
	w.send(plain, "kept", orders...)
	dead.committed = client.ReadAll(false, orders...)
	for partition, records := range dead.committed {
		dead.committed[partition] = slices.DeleteFunc(records, func(r kafka.Record) bool { return string(r.Headers[0].Value) != "kept" })
	}
	cluster.Kill()
	m.mount(cluster.Node(2).Dir, "/mnt/broker1")
	m.mount(cluster.Node(1).Dir, "/mnt/broker2")
	return dead
}

func TestKafkaTakesOverADeadClustersTopic(t *testing.T) {
	m := newMachine(t)
	dead := killCluster(t, m)
	broker := kafka.Start(t, kafka.Options{})
	client := m.connect(broker)
	save, _, _ := strings.Cut(strings.TrimPrefix(blocks(t, rescuePage, "console")[0], "$ "), "\n")
	m.run(save).want(0, "orders-0: left out", "orders-1: left out")
	m.step(rescuePage, "--create").want(0)
	replay := wantBadInputRefused(m, client)
	if sent := m.step(rescuePage, "Replay.java").want(0, "Sent "); strings.Contains(sent.output, "Warning") {
		t.Error(sent.output)
	}
	m.step(rescuePage, "--translate").want(0)

	rescued := client.ReadAll(true, orders...)
	if diff := cmp.Diff(dead.committed, rescued, cmpopts.IgnoreFields(kafka.Record{}, "Offset")); diff != "" || len(rescued[orders[0]]) < 20 {
		t.Fatalf("%d records, and (-old +new):\n%s", len(rescued[orders[0]]), diff)
	}
	for group, offsets := range dead.groups {
		for _, partition := range orders {
			next := slices.IndexFunc(dead.committed[partition], func(r kafka.Record) bool { return r.Offset >= offsets[partition] })
			wantCommitted(t, client, group, partition, rescued[partition][next].Offset)
		}
	}
	wantOddBytesKept(m, client, broker, replay)
	wantLinesSent(t, broker)

	lagging := extract(t, "ansible/inventory.yml", `(?m)^ +(--describe .*)$`)
	if got := m.run(`kafka-topics.sh --bootstrap-server "$BROKER" 2> /dev/null ` + lagging).want(0); got.output != "" {
		t.Errorf("the playbook would wait for ever on: %s", got.output)
	}
}

// wantBadInputRefused returns a command that runs Replay.java without compiling it again.
func wantBadInputRefused(m *machine, client *kafka.Client) (replay string) {
	m.run(`javac -proc:none -cp "$KAFKA_HOME/libs/*" -d classes Replay.java`).want(0)
	client.CreateTopic(kafka.Topic{Name: "narrow", Settings: []string{"retention.ms=-1"}})
	replay = ` | java -cp "classes:$KAFKA_HOME/libs/*" Replay "$BROKER" `
	const dump = "kafsck dump-log --format json "
	for input, reason := range map[string]string{
		"head -n 20 saved.jsonl":                            "cut off",
		"head -c -9 saved.jsonl":                            "cut off",
		"sed 4d saved.jsonl":                                "the summary counts",
		dump + "--committed --topic orders,other /mnt/*2":   "two topics, orders and other",
		dump + "--committed --topic orders /mnt/broker*":    "--best-replica",
		dump + "--print-data-log /mnt/broker2/" + orders[0]: "aborted transactions",
		dump + "/mnt/broker2/" + orders[0]:                  "not their records",
	} {
		m.run(input+replay+"orders").want(1, "Nothing was sent", reason)
	}
	m.run("cat saved.jsonl"+replay+"narrow").want(1, "needs 3 partitions")
	return replay
}

func wantOddBytesKept(m *machine, client *kafka.Client, broker *kafka.Broker, replay string) {
	odd := corpus.Partition(m.t, "4.4-clean", "odd-bytes-0")
	client.Producer(kafka.ProducerOptions{}).Send("narrow-0", kafka.Values("earlier")...)
	m.run("kafsck dump-log --committed --format json "+odd+replay+"narrow").want(0, "held other records")
	dump := func(args string) []string {
		const content = ` | jq -c 'select(.type == "record") | del(.topic, .offset)'`
		return strings.Split(m.run("kafsck dump-log --print-data-log --format json "+args+content).want(0).output, "\n")
	}
	if want, got := dump(odd), dump("--from-offset 1 "+filepath.Join(broker.Dir, "narrow-0")); len(want) < 20 || !slices.Equal(got, want) {
		m.t.Errorf("got\n%q\nwant\n%q", got, want)
	}
}

// wantLinesSent follows the page on its damaged disks, and sends those records through the console producer.
func wantLinesSent(t *testing.T, broker *kafka.Broker) {
	m := scene(t, rescuePage).follow(rescuePage)
	client := m.connect(broker)
	before := client.Ranges(orders...)
	m.step(rescuePage, "as-lines.jq").want(0)
	var got, want []string
	for partition, records := range client.ReadAll(false, orders...) {
		for _, r := range records[before[partition].End:] {
			got = append(got, fmt.Sprint(r.Key == nil, string(r.Value)))
		}
	}
	for offset := range 1500 {
		want = append(want, fmt.Sprint(true, fmt.Sprintf("%-140s", fmt.Sprint(offset, " order"))))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the console producer sent %d records, or other ones", len(got))
	}
}

func TestKafkaMovesAGroupPastAPoisonMessage(t *testing.T) {
	m, broker := newMachine(t), kafka.Start(t, kafka.Options{})
	must(t, os.MkdirAll(m.path("/var/lib"), 0o755))
	must(t, os.Symlink(broker.Dir, m.path("/var/lib/kafka")))
	client := m.connect(broker)
	client.CreateTopic(kafka.Topic{Name: "events", Partitions: 2, Settings: []string{"retention.ms=-1"}})
	producer := client.Producer(kafka.ProducerOptions{Settings: []string{"compression.type=lz4"}})
	for partition := range 2 {
		records := make([]kafka.Record, 100)
		for offset := range records {
			key, value := event(partition, offset)
			records[offset] = kafka.Record{Timestamp: damage.TimeOf(int64(offset)), Key: key, Value: value}
		}
		producer.Send(fmt.Sprint("events-", partition), records...)
	}
	client.CommitOffsets("billing", map[string]int64{"events-0": 7, "events-1": 42})

	m.follow(poisonPage).step(poisonPage, "--reset-offsets").want(0)
	if saved := read(t, m.path("poison.bin")); saved != poison {
		t.Errorf("saved %q", saved)
	}
	wantCommitted(t, client, "billing", "events-1", 43)
	wantCommitted(t, client, "billing", "events-0", 7)
}
