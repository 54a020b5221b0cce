//go:build kafka

package recovery

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/clusters"
	"kafsck/testdata/kafka"
)

// holdings is what a cluster gives its clients.
type holdings struct {
	seen               clusters.Description
	records, committed map[string][]kafka.Record // by partition of a user's topic
	groups             map[string]map[string]int64
}

func readHoldings(t *testing.T, client *kafka.Client, seen clusters.Description) holdings {
	t.Helper()
	partitions := userPartitions(seen)
	h := holdings{seen, client.ReadAll(false, partitions...), client.ReadAll(true, partitions...), map[string]map[string]int64{}}
	for _, group := range []string{"billing", "shipping"} {
		var err error
		if !kafka.Await(kafka.Patience, func() bool { h.groups[group], err = client.CommittedOffsets(group); return err == nil }) {
			t.Fatal(err)
		}
	}
	return h
}

// userPartitions returns those that have a leader.
func userPartitions(seen clusters.Description) (names []string) {
	for name, p := range seen.Partitions() {
		if !strings.HasPrefix(name, "__") && p.Leader >= 0 {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

// scene is a cluster that held a shop when all its nodes died at once.
type scene struct {
	*kafka.Cluster
	t       *testing.T
	options kafka.ClusterOptions
	before  holdings
	// pending is the producer with an open transaction. It is nil after a restore.
	pending *kafka.Producer
	restore func()
}

// newScene calls more, if it is not nil, just before the end.
func newScene(t *testing.T, options kafka.ClusterOptions, more func(*scene)) *scene {
	options.Logins = true
	options.Settings = append(options.Settings, "metadata.log.max.record.bytes.between.snapshots=8192",
		"replica.high.watermark.checkpoint.interval.ms=500", "transaction.abort.timed.out.transaction.cleanup.interval.ms=86400000",
		"log.flush.start.offset.checkpoint.interval.ms=500", "log.initial.task.delay.ms=100",
		"log.cleaner.min.compaction.lag.ms=86400000") // or the cleaner would take records between two looks
	s := &scene{Cluster: kafka.NewCluster(t, options), t: t, options: options}
	s.Client() // so that it lasts as long as the scene
	explainFailure(t, s.Cluster)
	s.Start()
	s.pending = s.OpenShop().Pending
	s.before = readHoldings(t, s.Client(), s.awaitLastChanges())
	s.awaitLogStart()
	if more != nil {
		more(s)
	}
	s.Kill()
	s.restore = s.Save()
	return s
}

// awaitLastChanges waits until any node could be the one that survives, and returns a description that is not stale.
func (s *scene) awaitLastChanges() (seen clusters.Description) {
	lags := func(id int) bool {
		return !strings.Contains(kafsck(s.t, "metadata --topic orders", s.Dirs(id)[0]).stdout, "600000")
	}
	if !kafka.Await(kafka.Patience, func() bool {
		seen = s.Client().AwaitInSync(allBrokers...)
		return kafka.ShowsLastChanges(seen) && !slices.ContainsFunc(s.ids(), lags)
	}) {
		s.t.Fatal("the last changes have not reached every node")
	}
	return seen
}

// awaitLogStart waits for the checkpoint without which any crash brings the shop's deleted records back.
func (s *scene) awaitLogStart() {
	for _, id := range allBrokers {
		checkpoint := filepath.Join(clusters.Folder(s.t, s.Dirs(id), "orders-5"), "..", "log-start-offset-checkpoint")
		if !kafka.Await(kafka.Patience, func() bool {
			text, err := os.ReadFile(checkpoint)
			return err == nil && strings.Contains(string(text), "orders 5 15")
		}) {
			s.t.Fatal("orders-5 is not in", checkpoint)
		}
	}
}

// try runs a case from the moment of death. The cluster belongs to the scene's test, so a case is no subtest.
func (s *scene) try(name string, run func(*scene)) {
	began := time.Now()
	run(s)
	if s.t.Failed() {
		s.t.Fatal(name, "failed")
	}
	s.t.Logf("%s passed in %.0f s", name, time.Since(began).Seconds())
	s.restore()
	s.pending = nil
}

// cutPower leaves each replicated partition whole on one follower only.
func (s *scene) cutPower() {
	for name, p := range s.before.seen.Partitions() {
		followers := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int) bool { return id == p.Leader })
		for i, id := range p.Replicas {
			if len(followers) > 0 && id != followers[len(followers)-1] {
				clusters.LoseTail(s.t, clusters.Folder(s.t, s.Dirs(id), name), 1+i)
			}
		}
	}
}

func (s *scene) loseMetadata() {
	for _, node := range s.Nodes {
		must(s.t, os.RemoveAll(filepath.Join(node.Dir, "__cluster_metadata-0")))
	}
}

// ids returns those of all nodes.
func (s *scene) ids() (ids []int) {
	for _, node := range s.Nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

// collect returns the paths of new inventories. Static combined nodes are given as they are, without their server.properties.
func (s *scene) collect(ids ...int) (inventories []string) {
	if !s.options.Dynamic && !s.options.Separate {
		return s.Dirs(ids...)
	}
	dir := s.t.TempDir()
	for _, id := range ids {
		inventories = append(inventories, filepath.Join(dir, fmt.Sprint(id, ".inventory")))
		kafsck(s.t, "cluster collect --config", s.Node(id).Properties(), "--output", inventories[len(inventories)-1]).want(0)
	}
	return inventories
}

func (s *scene) plan(flags string, ids ...int) (file string, printed result) {
	file = filepath.Join(s.t.TempDir(), "plan")
	return file, kafsck(s.t, "cluster plan "+flags, append(s.collect(ids...), "--output", file)...)
}

func (s *scene) apply(plan string, ids ...int) {
	for _, id := range ids {
		kafsck(s.t, "cluster apply", append([]string{plan}, s.Dirs(id)...)...).want(0)
		kafsck(s.t, "verify --fail-on error", s.Dirs(id)...).want(0) // the start heals the indexes that a power cut lost
	}
}

var changedSetting = regexp.MustCompile(`on these nodes: (\S+)\n(.*)`)

// bringBack does what an operator does before the start: collect, plan, apply, change the settings that the plan prints, and verify.
func (s *scene) bringBack(flags string, ids ...int) result {
	plan, printed := s.plan(flags, ids...)
	printed.want(0)
	s.apply(plan, ids...)
	for _, line := range changedSetting.FindAllStringSubmatch(printed.stdout, -1) {
		for _, node := range s.Nodes {
			if slices.Contains(strings.Split(line[1], ","), fmt.Sprint(node.ID)) {
				node.Settings = append(node.Settings, line[2])
			}
		}
	}
	kafsck(s.t, "cluster verify", s.Dirs(ids...)...).want(0)
	return printed
}

// wantKafkaReadsTheSnapshot gives the one that a node has received to Kafka's dump tool.
func (s *scene) wantKafkaReadsTheSnapshot(id int) {
	s.t.Helper()
	files := s.snapshots(id)
	dump := kafka.Dump(s.t, s.t.TempDir(), "--cluster-metadata-decoder", "--files", strings.Join(files, ","))
	equal(s.t, "snapshots", len(files), 1)
	equal(s.t, "partitions in the dump", strings.Count(dump.Stdout, `"PARTITION_RECORD"`), len(s.before.seen.Partitions()))
	if dump.Exit != 0 || !strings.Contains(dump.Stdout, "SnapshotFooter") || strings.Contains(dump.Stdout, "isvalid: false") || strings.Contains(dump.Stdout, "Error at") {
		s.t.Error(dump.Stdout, dump.Stderr)
	}
}

// snapshots returns those of a node's metadata log, the oldest first.
func (s *scene) snapshots(id int) []string {
	files, err := filepath.Glob(filepath.Join(s.Node(id).Dir, "__cluster_metadata-0", "*.checkpoint"))
	must(s.t, err)
	return files
}

// startBadly starts broker 3 last, and alone where it can: then most partitions are up without their best replica.
func (s *scene) startBadly() {
	if s.options.Separate {
		s.Start(append(s.ids()[3:], 1)...)
	}
	s.Start(1, 2)
	s.Start(3)
}

// wantServed waits for the brokers, and demands what the cluster served before, but for the partitions that are gone.
func (s *scene) wantServed(brokers []int, gone ...string) holdings {
	s.t.Helper()
	seen := s.Client().AwaitInSync(brokers...)
	want, got := maps.Clone(s.before.records), holdings{}
	for _, partition := range gone {
		delete(want, partition)
	}
	// A high watermark takes a few fetches to reach the end of the log.
	kafka.Await(kafka.Patience, func() bool {
		got = readHoldings(s.t, s.Client(), seen)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(p string) bool { return len(got.records[p]) < len(want[p]) })
	})
	for partition := range want {
		equal(s.t, "records of "+partition, got.records[partition], want[partition])
		equal(s.t, "committed records of "+partition, got.committed[partition], s.before.committed[partition])
	}
	equal(s.t, "group offsets", got.groups, s.before.groups)
	for name, topic := range seen.Topics {
		equal(s.t, "the id of "+name, topic.ID, s.before.seen.Topics[name].ID)
	}
	return got
}

// wantSettingsHold compares all that only the metadata knows, and tries the users.
func (s *scene) wantSettingsHold(seen clusters.Description) {
	s.t.Helper()
	before := s.before.seen
	for name, topic := range seen.Topics {
		equal(s.t, "the overrides of "+name, topic.Configs, before.Topics[name].Configs)
	}
	for _, id := range []string{"", "2"} {
		equal(s.t, "the settings of broker "+id, seen.BrokerConfigs[id], before.BrokerConfigs[id])
	}
	equal(s.t, "features", seen.Features, before.Features)
	equal(s.t, "ACLs", seen.ACLs, before.ACLs)
	equal(s.t, "quotas", seen.Quotas, before.Quotas)
	equal(s.t, "SCRAM users", seen.ScramUsers, before.ScramUsers)
	for user, want := range map[string]string{"alice": "<nil>", "bob": "TopicAuthorizationException", "carol": "SaslAuthenticationException"} {
		if got := fmt.Sprint(s.Node(2).LookAs(user, kafka.Password, "orders")); !strings.Contains(got, want) {
			s.t.Errorf("%s got %s, want %s", user, got, want)
		}
	}
}

// wantLifeGoesOn ends the open transaction, commits another to every partition, and kills and starts the nodes once more.
func (s *scene) wantLifeGoesOn(served holdings, ids ...int) {
	s.t.Helper()
	client, partitions, brokers := s.Client(), userPartitions(served.seen), served.seen.BrokerIDs()
	committed := s.pending != nil
	if committed {
		s.pending.Commit()
	} else {
		client.Producer(kafka.ProducerOptions{TransactionalID: "pending"}) // its successor aborts it
	}
	producer := client.Producer(kafka.ProducerOptions{TransactionalID: "afterwards"})
	producer.Begin()
	producer.SendToEach(partitions, "afterwards")
	producer.Commit()
	client.AwaitMarkers(partitions...)
	now := readHoldings(s.t, client, client.AwaitInSync(brokers...))
	for _, partition := range partitions {
		want := slices.DeleteFunc(values(served.records[partition]), func(value string) bool {
			return strings.HasPrefix(value, "aborted") || strings.HasPrefix(value, "pending") && !committed
		})
		equal(s.t, "committed values of "+partition, values(now.committed[partition]), append(want, "afterwards"))
	}

	s.Kill()
	s.Start(ids...)
	again := *s
	again.before = now
	again.wantServed(brokers)
}

func values(records []kafka.Record) (texts []string) {
	for _, record := range records {
		texts = append(texts, string(record.Value))
	}
	return texts
}

// logSurvivors notes for the manual how many of the acknowledged records are served.
func (s *scene) logSurvivors(who string, served map[string][]kafka.Record) (survivors, all int) {
	for partition, records := range s.before.records {
		survivors, all = survivors+stillServed(records, served[partition]), all+len(records)
	}
	s.t.Logf("%s: %d of %d records", who, survivors, all)
	return survivors, all
}
