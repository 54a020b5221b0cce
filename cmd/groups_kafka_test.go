//go:build kafka

package cmd

import (
	"maps"
	"path/filepath"
	"testing"

	"kafsck/testdata/kafka"
)

const quotedGroup, spacedGroup = `a,"b" é🙂`, " #1 \\ two "

var committedByGroup = map[string]map[string]int64{
	"plain":     {"orders-0": 1, "orders-1": 2},
	quotedGroup: {"orders-0": 3},
	spacedGroup: {"orders-1": 4},
	"alone":     {"orders-0": 5, "orders-1": 0},
}

func commitGroups(client *kafka.Client) {
	client.Producer(kafka.ProducerOptions{}).SendToEach([]string{"orders-0", "orders-1"}, "a", "b", "c", "d", "e", "f")
	for group, offsets := range committedByGroup {
		client.CommitOffsets(group, offsets)
	}
}

// exportGroups returns the CSV of all groups, and that of one alone.
func exportGroups(t *testing.T, dir string) (all, alone string) {
	for _, o := range objects[groupOffsetJSON](t, kafsck(t, "groups", dir, "--format", "json").want(t, exitOK), "groupOffset") {
		// With only the data partition to read, the command can but name the place that Kafka chose.
		kafsck(t, "groups", filepath.Join(dir, "orders-0"), "--group", o.Group).want(t, exitFailed, filepath.Base(o.Path)+" among 7 partitions")
	}
	return kafsck(t, "groups", dir, "--format", "csv").want(t, exitOK).stdout,
		kafsck(t, "groups", dir, "--format", "csv", "--group", "alone").want(t, exitOK).stdout
}

// resetGroups moves every group to the end, and has Kafka's tool put them back from the CSV.
func resetGroups(t *testing.T, broker *kafka.Broker, all, alone string) {
	client := broker.Client()
	for group, offsets := range committedByGroup {
		for partition := range offsets {
			client.CommitOffsets(group, map[string]int64{partition: 6})
		}
	}
	reset := func(csv string, groups ...string) {
		file := putFile(t, filepath.Join(t.TempDir(), "offsets.csv"), []byte(csv))
		args := []string{"--bootstrap-server", broker.Address, "--reset-offsets", "--from-file", file, "--execute"}
		for _, group := range groups {
			args = append(args, "--group", group)
		}
		result := kafka.Run(t, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", args...)
		for _, group := range groups {
			if got, err := client.CommittedOffsets(group); err != nil || !maps.Equal(got, committedByGroup[group]) {
				t.Errorf("%q has %v, want %v: %v\n%s%+v", group, got, committedByGroup[group], err, csv, result)
			}
		}
	}
	t.Setenv("LC_ALL", "C.UTF-8") // Java reads its arguments by the locale
	reset(all, quotedGroup, spacedGroup)
	reset(all, "plain")
	reset(alone, "alone")
}
