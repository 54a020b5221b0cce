//go:build kafka

package clusters_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
	"kafsck/testdata/kafka"
)

var generate = flag.Bool("generate", false, "have real clusters write the sets and the sample anew")

var shapes = map[string]kafka.ClusterOptions{
	"4.4-static-killed":    {Release: kafka.V44},
	"4.4-dynamic-stopped":  {Release: kafka.V44, Dynamic: true, TwoDisks: true},
	"4.4-separate-killed":  {Release: kafka.V44, Dynamic: true, Separate: true},
	"3.9-dynamic-killed":   {Release: kafka.V39, Dynamic: true, TwoDisks: true},
	"3.9-separate-stopped": {Release: kafka.V39, Separate: true},
}

// Without these, a cluster would have to run for an hour to write its checkpoints and a snapshot.
var hurry = []string{
	"log.initial.task.delay.ms=100", "log.flush.offset.checkpoint.interval.ms=300", "log.flush.start.offset.checkpoint.interval.ms=300",
	"replica.high.watermark.checkpoint.interval.ms=300", "log.cleaner.backoff.ms=300", "metadata.log.max.record.bytes.between.snapshots=8192",
	"metadata.max.idle.interval.ms=2000",
}

func TestGenerateSets(t *testing.T) {
	if !*generate {
		t.Skip("needs -generate")
	}
	for name, options := range shapes {
		t.Run(name, func(t *testing.T) {
			options.Logins, options.Settings = true, append(hurry, "offsets.topic.num.partitions=2")
			cluster := kafka.NewCluster(t, options)
			third := cluster.Node(3)
			third.Settings = append(third.Settings, "log.cleaner.backoff.ms=3600000", fmt.Sprint("controlled.shutdown.enable=", options.Separate))
			set := clusters.Set{Release: string(options.Release), Dynamic: options.Dynamic, Killed: strings.HasSuffix(name, "killed")}
			run(t, cluster, &set)
			pack(t, cluster, set, name+".tar.gz")
		})
	}
}

// run fills the cluster, notes what it holds, and stops it.
func run(t *testing.T, cluster *kafka.Cluster, set *clusters.Set) {
	cluster.Start()
	client, shop := cluster.Client(), cluster.OpenShop()
	cluster.Stop(2)
	shop.Sell(2)
	cluster.Start(2)
	client.AwaitInSync(1, 2, 3)
	client.MakeLeader("orders-4", 2)
	shop.Sell(3)
	awaitLine(t, cluster.Dirs(1), "cleaner-offset-checkpoint", "prices 0 ")
	for id := 1; id <= 3; id++ {
		awaitLine(t, cluster.Dirs(id), "replication-offset-checkpoint", "orders 0 150\n")
	}
	set.Seen, set.Groups = client.AwaitInSync(1, 2, 3), map[string]map[string]int64{}
	for _, group := range []string{"billing", "shipping"} {
		offsets, err := client.CommittedOffsets(group)
		must(t, err)
		set.Groups[group] = offsets
	}
	if !set.Killed {
		cluster.Stop(1)
		shop.Sell(1) // node 1 is now behind, and out of every ISR
	}
	set.Ends = map[string]int64{}
	for name, r := range client.Ranges(slices.Concat(shop.Orders, shop.Payments, []string{"prices-0", "audit-0", "empty-0"})...) {
		set.Ends[name] = r.End
	}
	if set.Killed {
		cluster.Kill()
	}
	cluster.Stop()
}

// awaitLine waits until a checkpoint file on one of the disks holds the text.
func awaitLine(t *testing.T, dirs []string, file, text string) {
	t.Helper()
	holds := func(dir string) bool {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		return strings.Contains(string(content), text)
	}
	if !kafka.Await(kafka.Patience, func() bool { return slices.ContainsFunc(dirs, holds) }) {
		t.Fatalf("no %q in %s of %v", text, file, dirs)
	}
}

func pack(t *testing.T, cluster *kafka.Cluster, set clusters.Set, archive string) {
	root := t.TempDir()
	for _, b := range cluster.Nodes {
		home := fmt.Sprint("node", b.ID)
		settings, err := os.ReadFile(b.Properties())
		must(t, err)
		node := clusters.Node{
			ID: b.ID, Broker: b.Address != "", Controller: bytes.Contains(settings, []byte("CONTROLLER://")),
			Properties: filepath.Join("/cluster", home, "server.properties"),
		}
		for _, dir := range b.Dirs() {
			corpus.CopyDirTo(t, dir, filepath.Join(root, home, filepath.Base(dir)))
			node.Dirs = append(node.Dirs, filepath.Join("/cluster", home, filepath.Base(dir)))
		}
		settings = bytes.ReplaceAll(settings, []byte(filepath.Dir(b.Dir)), []byte(filepath.Dir(node.Properties)))
		must(t, os.WriteFile(filepath.Join(root, home, "server.properties"), settings, 0o644))
		set.Nodes = append(set.Nodes, node)
	}
	text, err := json.MarshalIndent(set, "", " ")
	must(t, errors.Join(err, os.WriteFile(filepath.Join(root, "set.json"), text, 0o644)))

	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	out := tar.NewWriter(zipped)
	must(t, errors.Join(out.AddFS(os.DirFS(root)), out.Close(), zipped.Close(), os.WriteFile(archive, packed.Bytes(), 0o644)))
}

func TestGenerateSample(t *testing.T) {
	if !*generate {
		t.Skip("needs -generate")
	}
	cluster := kafka.NewCluster(t, kafka.ClusterOptions{Settings: hurry})
	cluster.Start()
	client, partitions := cluster.Client(), kafka.Partitions("orders", 2)
	client.AwaitInSync(1, 2, 3)
	client.CreateTopic(kafka.Topic{Name: "orders", Partitions: 2, Replicas: []int{1, 2, 3}, Rotate: true, Settings: []string{"retention.ms=-1"}})
	producer := client.Producer(kafka.ProducerOptions{Idempotent: true})
	for batch := range 10 {
		var values []string
		for i := range 10 {
			values = append(values, fmt.Sprint("order-", 10*batch+i))
		}
		producer.SendToEach(partitions, values...)
	}
	for id := 1; id <= 3; id++ {
		awaitLine(t, cluster.Dirs(id), "replication-offset-checkpoint", "orders 0 100\n")
		awaitLine(t, cluster.Dirs(id), "replication-offset-checkpoint", "orders 1 100\n")
	}
	cluster.Kill()
	clusters.LoseTail(t, filepath.Join(cluster.Node(1).Dir, "orders-0"), 3)
	clusters.LoseTail(t, filepath.Join(cluster.Node(2).Dir, "orders-0"), 2)
	for _, b := range cluster.Nodes {
		target := fmt.Sprint("../sample-cluster/node", b.ID)
		must(t, os.RemoveAll(target))
		corpus.CopyDirTo(t, b.Dir, target)
		trimIndexes(t, target)
	}
}

// trimIndexes cuts off the zeros that a broker preallocates.
func trimIndexes(t *testing.T, dir string) {
	for suffix, entrySize := range map[string]int{".index": 8, ".timeindex": 12} {
		paths, _ := filepath.Glob(filepath.Join(dir, "*", "*"+suffix))
		for _, path := range paths {
			content, err := os.ReadFile(path)
			must(t, err)
			entries := (len(bytes.TrimRight(content, "\x00")) + entrySize - 1) / entrySize
			must(t, os.Truncate(path, int64(entries*entrySize)))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
