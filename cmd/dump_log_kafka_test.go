//go:build kafka

package cmd

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/testdata/kafka"
)

// dumpWithKafka runs Kafka's tool once for each case. The exit code is 1 where it threw.
func dumpWithKafka(t *testing.T, cases [][]string) (results []result) {
	t.Helper()
	dir := t.TempDir()
	var lines []string
	for _, args := range cases {
		lines = append(lines, strings.Join(args, "\t"))
	}
	putFile(t, filepath.Join(dir, "cases"), []byte(strings.Join(lines, "\n")))
	if r := kafka.Run(t, kafka.Tool("DumpMany.java"), dir); r.Exit != 0 {
		t.Fatal(r.Stderr)
	}
	for n := range cases {
		r := result{stdout: string(mustRead(t, fmt.Sprintf("%s/%d.out", dir, n)))}
		if thrown, err := os.ReadFile(fmt.Sprintf("%s/%d.threw", dir, n)); err == nil {
			r.stderr, r.exit = string(thrown), 1
		}
		results = append(results, r)
	}
	return results
}

func wantKafkasDump(t *testing.T, exit int, cases [][]string) {
	t.Helper()
	for i, theirs := range dumpWithKafka(t, cases) {
		ours := kafsck(t, append([]string{"dump-log"}, cases[i]...)...)
		if theirs.exit != 0 || ours.exit != exit {
			t.Errorf("%q: we exit %d: %s; Kafka: %s", cases[i], ours.exit, ours.stderr, theirs.stderr)
		}
		sameText(t, cases[i], ours.stdout, theirs.stdout)
	}
}

func TestDumpLogPrintsDamageAsKafkaDoes(t *testing.T) {
	var cases [][]string
	sound := soundTxnDir(t)
	for _, d := range dumpDamages {
		if d.kafkaGetsThrough {
			path, _ := d.damagedCopy(t, sound)
			for _, flags := range [][]string{nil, {"--print-data-log"}, {"--verify-index-only"}, {"--max-bytes", "1000000"}} {
				cases = append(cases, append([]string{"--files", path}, flags...))
			}
		}
	}
	wantKafkasDump(t, exitDamage, cases)
}

func TestDumpLogTakesFlagsAndNamesAsKafkaDoes(t *testing.T) {
	const api = "org.apache.kafka.tools.api."
	record := forge.Record{Key: []byte{0xff, 0, 0, 1, 2}, Value: []byte("\xed\xa0\x80 eight \xf0\x9f"), Headers: []forge.Header{{Key: "\xe6\x97"}, {}}}
	large := forge.Record{Value: []byte(strings.Repeat("\xf0\x9f\x99\x80\x80\xed\xa0\x80\xe6\x97日", 100_000))}
	log := forge.Log(forge.Batch{Offset: 7, Producer: &forge.Producer{Sequence: 1<<31 - 1}, Records: []forge.Record{record, large, {}}})
	path := putFile(t, t.TempDir()+"//7.copy.log", log)
	wantKafkasDump(t, exitOK, [][]string{
		{"-files", path + "," + path + ",", "-deep-iteration", "--deep-iteration"},
		{"--files=" + path, "--value-decoder-class", "--skip-record-metadata"},
		{"--files", path, "--key-decoder-class", api + "IntegerDecoder", "--value-decoder-class=" + api + "LongDecoder"},
	})
}

// Where Kafka neither throws nor gives up, the text must be the same.
func TestDumpLogAgreesWithKafkaOnFlippedBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var cases [][]string
	dir := t.TempDir()
	for _, place := range []string{"4.4-clean/txn-0", "4.4-clean/compacted-0", "2.8-clean/mixed-magic-0", "0.10-clean/odd-bytes-0", "0.9-clean/compacted-0"} {
		set, partition, _ := strings.Cut(place, "/")
		logs, _ := filepath.Glob(filepath.Join(corpus.Partition(t, set, partition), "*.log"))
		log := mustRead(t, logs[0])
		frames := forge.Walk(log)
		for i := range 300 {
			f := frames[random.IntN(len(frames))]
			at := f.Position + random.Int64N(min(f.Size, 100))
			bit := random.IntN(8)
			name := fmt.Sprintf("%s.case-%d.batch-%d.byte-%d.bit-%d.log", filepath.Base(logs[0]), len(cases), f.Position, at-f.Position, bit)
			path := putFile(t, filepath.Join(dir, name), flipped(slices.Clone(log), at, 1<<bit))
			args := []string{"--files", path}
			// Kafka also prints from an old message whose key and value do not add up to its length.
			if i%2 == 1 && (f.Magic == 2 || at-f.Position < 18) {
				args = append(args, "--print-data-log")
			}
			cases = append(cases, args)
		}
	}
	compared := 0
	for i, theirs := range dumpWithKafka(t, cases) {
		ours := kafsck(t, append([]string{"dump-log"}, cases[i]...)...)
		if theirs.exit == 0 && !strings.Contains(theirs.stdout, " invalid bytes at the end") {
			sameText(t, cases[i], ours.stdout, theirs.stdout)
			compared++
		} else if ours.exit != exitDamage {
			t.Errorf("%q: we exit %d, but Kafka gave up: %s", cases[i], ours.exit, theirs.stderr)
		}
	}
	if compared < len(cases)/2 {
		t.Errorf("only %d of %d cases were compared", compared, len(cases))
	}
}

// The two checks share a broker, since starting one takes most of the time.
func TestKafkaAgreesOnCommittedRecordsAndOffsets(t *testing.T) {
	broker := kafka.Start(t, kafka.Options{Settings: []string{"offsets.topic.num.partitions=7"}})
	checkRecords := committedRecordsCheck(t, broker)
	commitGroups(broker.Client())
	broker.Stop()
	checkRecords()
	all, alone := exportGroups(t, broker.Dir)

	broker.Restart()
	checkRecords()
	resetGroups(t, broker, all, alone)
	broker.Kill()
	checkRecords()
	if killed, _ := exportGroups(t, broker.Dir); killed != all {
		t.Errorf("after a kill:\n%swant\n%s", killed, all)
	}
}

// committedRecordsCheck writes transactions, and returns a check that --committed gives what a consumer got of them.
func committedRecordsCheck(t *testing.T, broker *kafka.Broker) (check func()) {
	client := broker.Client()
	names := []string{"whole-0", "trimmed-0", "open-0"}
	topics := []kafka.Topic{{Name: "orders", Partitions: 2}}
	for _, name := range names {
		topics = append(topics, kafka.Topic{Name: strings.TrimSuffix(name, "-0"), Settings: []string{"internal.segment.bytes=1000"}})
	}
	client.CreateTopic(topics...)
	writeTransactions(client, names)
	client.DeleteRecords("trimmed-0", 27)

	var want [][]int64
	for _, name := range names {
		reading := client.Read(kafka.Fetch{Partition: name, From: -1, Committed: true})[0]
		if !reading.Complete() || len(reading.Records) < 2 {
			t.Fatalf("%s: the consumer got %+v", name, reading)
		}
		want = append(want, reading.Offsets())
	}
	return func() {
		kafsck(t, "dump-log", broker.Dir, "--print-data-log").want(t, exitOK)
		for i, name := range names {
			dir, half := filepath.Join(broker.Dir, name), len(want[i])/2
			wantFound(t, want[i], dir, "--committed")
			wantFound(t, want[i][half:], dir, "--committed", "--from-offset", fmt.Sprint(want[i][half]))
		}
	}
}

// writeTransactions interleaves commits and aborts over several segments, and leaves one open in the last partition.
func writeTransactions(client *kafka.Client, partitions []string) {
	plain := client.Producer(kafka.ProducerOptions{})
	a, b := client.Producer(kafka.ProducerOptions{TransactionalID: "a"}), client.Producer(kafka.ProducerOptions{TransactionalID: "b"})
	for range 6 {
		a.Begin()
		b.Begin()
		for _, p := range []*kafka.Producer{a, b, plain, a, b} {
			for _, partition := range partitions {
				p.Send(partition, kafka.Values("one", "two")...)
			}
		}
		a.Abort()
		b.Commit()
		a, b = b, a
	}
	client.AwaitMarkers(partitions...)
	a.Begin()
	a.Send(partitions[len(partitions)-1], kafka.Values("open")...)
	plain.Send(partitions[len(partitions)-1], kafka.Values("held back")...)
}
