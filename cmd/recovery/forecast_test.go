//go:build kafka

package recovery

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/kafka"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed of the random power cuts")

// outage is a way for a cluster to go down.
type outage struct {
	name    string
	options kafka.ClusterOptions
	// Broker 3 may have gone some time before the others, who wrote on without it.
	thirdKilled, thirdStopped bool
}

var outages = []outage{
	{name: "4.4 one killed earlier", thirdKilled: true},
	{name: "4.4 all at once", options: kafka.ClusterOptions{Dynamic: true}},
	{name: "4.4 separate with one stopped earlier", options: kafka.ClusterOptions{Separate: true, Voters: 1}, thirdStopped: true},
	{name: "3.9 all at once", options: kafka.ClusterOptions{Release: kafka.V39}},
	{name: "3.9 separate with one killed earlier", options: kafka.ClusterOptions{Release: kafka.V39, Separate: true, Voters: 1}, thirdKilled: true},
}

var trialTopics = []kafka.Topic{
	{Name: "three", Partitions: 36, Replicas: []int{1, 2, 3}, Rotate: true},
	{Name: "unclean", Partitions: 12, Replicas: []int{1, 2, 3}, Rotate: true, Settings: []string{"unclean.leader.election.enable=true"}},
	{Name: "two", Partitions: 8, Replicas: []int{2, 3}, Rotate: true, Settings: []string{"min.insync.replicas=1"}},
	{Name: "strict", Partitions: 4, Replicas: []int{1, 3}, Rotate: true}, // takes no write without broker 3
}

// score counts partitions.
type score struct {
	Tried, Lost, Missed int
	Spared              int // named, and its replicas differed, but Kafka lost nothing in this order
	FalseAlarms         int // named, though no order could lose anything that a disk knew of
	Traceless           int // every replica lost the same records, above every checkpoint
}

func TestWhateverKafkaLosesWasNamed(t *testing.T) {
	t.Parallel()
	var total score
	seed := *firstSeed
	for i, outage := range outages {
		t.Run(outage.name, func(t *testing.T) {
			runs := 2
			if !full {
				runs = 1
			}
			if i > 0 {
				onlyInFull(t)
			}
			trial := newTrial(t, outage)
			for range runs {
				trial.run(seed, &total)
				seed++
			}
			if full {
				trial.runWithAPlan(seed - 1)
			}
		})
	}
	t.Logf("%+v", total)
	if total.Lost == 0 {
		t.Error("Kafka lost nothing, so nothing was tried")
	}
}

type trial struct {
	outage
	t          *testing.T
	cluster    *kafka.Cluster
	restore    func()
	partitions []string
	replicas   map[string]clusters.Partition
	written    map[string][]kafka.Record
}

func newTrial(t *testing.T, o outage) *trial {
	o.options.Settings = []string{"replica.high.watermark.checkpoint.interval.ms=3600000"} // cut writes that file
	cluster := kafka.NewCluster(t, o.options)
	explainFailure(t, cluster)
	cluster.Start()
	client, tr := cluster.Client(), &trial{outage: o, t: t, cluster: cluster}
	client.AwaitInSync(1, 2, 3)
	client.CreateTopic(trialTopics...)
	for _, topic := range trialTopics {
		tr.partitions = append(tr.partitions, kafka.Partitions(topic.Name, topic.Partitions)...)
	}
	producer := client.Producer(kafka.ProducerOptions{Idempotent: true})
	write := func(partitions []string, word string) {
		for round := range 4 {
			producer.SendToEach(partitions, fmt.Sprint(word, round, "a"), fmt.Sprint(word, round, "b"))
		}
	}
	write(tr.partitions, "early")
	tr.written = client.ReadAll(false, tr.partitions...) // below its minimum of replicas, a new leader does not tell where its log ends
	if o.thirdKilled {
		cluster.Kill(3)
	}
	if o.thirdStopped {
		cluster.Stop(3)
	}
	if o.thirdKilled || o.thirdStopped {
		client.AwaitInSync(1, 2)
	}
	writable := slices.DeleteFunc(slices.Clone(tr.partitions), func(p string) bool { return strings.HasPrefix(p, "strict") })
	write(writable, "late")
	maps.Copy(tr.written, client.ReadAll(false, writable...))
	tr.replicas = client.Describe().Partitions()
	cluster.Kill()
	tr.restore = cluster.Save()
	return tr
}

// remains is what a power cut left of one partition, over all its replicas.
type remains struct {
	ends       []int64
	checkpoint int64 // the highest
}

func (tr *trial) run(seed uint64, total *score) {
	random := rand.New(rand.NewPCG(seed, 0))
	tr.restore()
	left := tr.cut(random)
	named := tr.named()
	order := random.Perm(3)
	served := tr.start(order[0]+1, order[1]+1, order[2]+1)
	for _, partition := range tr.partitions {
		r, written := left[partition], tr.written[partition]
		known := max(slices.Max(r.ends), r.checkpoint) // offsets have no gaps, so this counts records too
		total.Tried++
		switch lost := stillServed(written[:known], served[partition]) < int(known); {
		case lost && !named[partition]:
			total.Missed++
			tr.t.Errorf("seed %d, order %v: Kafka lost records of %s, which was not named: %+v, %+v", seed, order, partition, tr.replicas[partition], r)
			fallthrough
		case lost:
			total.Lost++
		case named[partition] && slices.Min(r.ends) == known:
			total.FalseAlarms++
			tr.t.Errorf("seed %d: a false alarm for %s: %+v", seed, partition, r)
		case named[partition]:
			total.Spared++
		case int(known) < len(written):
			total.Traceless++
		}
	}
}

// runWithAPlan repeats a run. With the plan applied, Kafka must serve all that any disk holds.
func (tr *trial) runWithAPlan(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	tr.restore()
	left, plan := tr.cut(random), filepath.Join(tr.t.TempDir(), "plan")
	kafsck(tr.t, "cluster plan --output", append([]string{plan}, tr.cluster.Dirs()...)...).want(0)
	for _, node := range tr.cluster.Nodes {
		kafsck(tr.t, "cluster apply", plan, node.Dir).want(0)
	}
	order := random.Perm(3)
	served := tr.start(order[0]+1, order[1]+1, order[2]+1)
	for _, partition := range tr.partitions {
		held := slices.Max(left[partition].ends)
		equal(tr.t, fmt.Sprint("seed ", seed, " with a plan: records of ", partition), stillServed(tr.written[partition][:held], served[partition]), int(held))
	}
}

// cut has a third of the replicas lose a tail, and gives each broker a high watermark checkpoint that may be seconds old.
func (tr *trial) cut(random *rand.Rand) map[string]remains {
	left := map[string]remains{}
	for id := 1; id <= 3; id++ {
		dir, clean := tr.cluster.Node(id).Dir, id == 3 && tr.thirdStopped
		var lines []string
		for _, partition := range tr.partitions {
			if !slices.Contains(tr.replicas[partition].Replicas, id) {
				continue
			}
			folder, r := filepath.Join(dir, partition), left[partition]
			end := clusters.LogEnd(tr.t, folder)
			checkpoint := end
			if !clean {
				checkpoint = max(0, end-2*random.Int64N(6))
				if random.IntN(3) == 0 {
					end = clusters.LoseTail(tr.t, folder, 1+random.IntN(8))
				}
			}
			left[partition] = remains{append(r.ends, end), max(r.checkpoint, checkpoint)}
			lines = append(lines, fmt.Sprintln(strings.Replace(partition, "-", " ", 1), checkpoint))
		}
		text := fmt.Sprintf("0\n%d\n%s", len(lines), strings.Join(lines, ""))
		must(tr.t, os.WriteFile(filepath.Join(dir, "replication-offset-checkpoint"), []byte(text), 0o644))
	}
	return left
}

// named returns the partitions whose records "cluster verify" says are at risk.
func (tr *trial) named() map[string]bool {
	named := map[string]bool{}
	for line := range strings.Lines(kafsck(tr.t, "cluster verify --format json", tr.cluster.Dirs()...).want(1).stdout) {
		var finding struct {
			Type, Topic, Broker string
			Partition           int
		}
		must(tr.t, json.Unmarshal([]byte(line), &finding))
		if finding.Type == "finding" && finding.Broker == "loses-data" {
			named[fmt.Sprint(finding.Topic, "-", finding.Partition)] = true
		}
	}
	return named
}

// start starts the brokers in that order, and returns what the cluster serves once it is whole.
func (tr *trial) start(first, second, third int) map[string][]kafka.Record {
	if tr.options.Separate {
		tr.cluster.Start(101, first)
	}
	tr.cluster.Start(first, second)
	tr.cluster.Start(third)
	client := tr.cluster.Client()
	client.AwaitInSync(1, 2, 3)
	client.Producer(kafka.ProducerOptions{}).SendToEach(tr.partitions, "afterwards") // lifts each high watermark to the log's end
	return client.ReadAll(false, tr.partitions...)
}
