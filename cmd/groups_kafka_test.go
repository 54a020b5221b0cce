//go:build kafka

package cmd

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/kafka"
)

func TestKafkaResetsGroupsFromTheCSV(t *testing.T) {
	committed := map[string]map[string]int64{
		"plain":       {"orders-0": 1, "orders-1": 2},
		`a,"b" é🙂`:    {"orders-0": 3},
		" #1 \\ two ": {"orders-1": 4},
		"alone":       {"orders-0": 5, "orders-1": 0},
	}
	start := func() (*kafka.Broker, *kafka.Client) {
		broker := kafka.Start(t, kafka.Options{Settings: []string{"offsets.topic.num.partitions=7"}})
		client := broker.Client()
		client.CreateTopic(kafka.Topic{Name: "orders", Partitions: 2})
		producer := client.Producer(kafka.ProducerOptions{})
		for _, partition := range []string{"orders-0", "orders-1"} {
			producer.Send(partition, kafka.Values("a", "b", "c", "d", "e", "f")...)
		}
		return broker, client
	}

	dead, client := start()
	for group, offsets := range committed {
		client.CommitOffsets(group, offsets)
	}
	dead.Kill()
	for _, o := range objects[groupOffsetJSON](t, kafsck(t, "groups", dead.Dir, "--format", "json").want(t, exitOK), "groupOffset") {
		// With only the data partition to read, the command can but name the place that Kafka chose.
		kafsck(t, "groups", filepath.Join(dead.Dir, "orders-0"), "--group", o.Group).want(t, exitFailed, filepath.Base(o.Path)+" among 7 partitions")
	}

	fresh, client := start()
	reset := func(csv string, groups ...string) {
		file := filepath.Join(t.TempDir(), "offsets.csv")
		if err := os.WriteFile(file, []byte(csv), 0o600); err != nil {
			t.Fatal(err)
		}
		args := []string{"--bootstrap-server", fresh.Address, "--reset-offsets", "--from-file", file, "--execute"}
		for _, group := range groups {
			args = append(args, "--group", group)
		}
		result := kafka.Run(t, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", args...)
		for _, group := range groups {
			if got, err := client.CommittedOffsets(group); err != nil || !maps.Equal(got, committed[group]) {
				t.Errorf("%q has %v, want %v: %v\n%s%+v", group, got, committed[group], err, csv, result)
			}
		}
	}
	t.Setenv("LC_ALL", "C.UTF-8") // Java reads its arguments by the locale
	all := kafsck(t, "groups", dead.Dir, "--format", "csv").want(t, exitOK).stdout
	reset(all, `a,"b" é🙂`, " #1 \\ two ")
	reset(all, "plain")
	reset(kafsck(t, "groups", dead.Dir, "--format", "csv", "--group", "alone").want(t, exitOK).stdout, "alone")
}
