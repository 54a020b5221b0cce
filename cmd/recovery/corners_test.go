//go:build kafka

package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/kafka"
)

func TestAReassignmentUnderWayLosesNothing(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	for _, release := range []kafka.Release{kafka.V44, kafka.V39} {
		t.Run(string(release), func(t *testing.T) {
			s := newScene(t, kafka.ClusterOptions{Release: release}, func(c *scene) {
				c.Kill(1) // so that the move cannot finish
				c.Client().AwaitInSync(2, 3)
				c.Client().Reassign("audit-0", 1)
				c.Client().AwaitCluster("the move", func(seen clusters.Description) bool { return len(seen.Partitions()["audit-0"].Replicas) == 2 })
			})
			s.bringBack("", s.ids()...)
			s.startBadly()
			s.Client().AwaitCluster("the end of the move", func(seen clusters.Description) bool { return len(seen.Partitions()["audit-0"].Replicas) == 1 })
			served := s.wantServed(allBrokers)
			equal(t, "the replicas of audit-0", served.seen.Partitions()["audit-0"].Replicas, []int{1})
			s.wantLifeGoesOn(served)
		})
	}
}

func TestTieredTopicsKeepTheirRemoteRecords(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	options := kafka.ClusterOptions{Release: kafka.V44, RemoteDir: t.TempDir(), Settings: []string{
		"log.retention.check.interval.ms=300", "log.segment.delete.delay.ms=0",
	}}
	s := newScene(t, options, func(c *scene) {
		c.Client().Configure("orders", "remote.storage.enable=true", "local.retention.bytes=1")
		for id := 1; id <= 3; id++ {
			onlyTheLastIsLocal := func() bool {
				logs, _ := filepath.Glob(filepath.Join(c.Node(id).Dir, "orders-*", "*.log"))
				return len(logs) == 6
			}
			if !kafka.Await(kafka.Patience, onlyTheLastIsLocal) {
				t.Fatal("the segments stay on broker", id)
			}
		}
	})
	s.try("power cut", func(s *scene) {
		s.cutPower()
		s.bringBack("", s.ids()...)
		s.startBadly()
		s.wantLifeGoesOn(s.wantServed(allBrokers))
	})
	s.try("metadata lost", func(s *scene) {
		s.loseMetadata()
		_, printed := s.plan(s.metadataLossFlags(), s.ids()...)
		printed.want(2, "tiered")
	})
}

func TestNodesThatAreOutOfStep(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	for _, dynamic := range []bool{false, true} {
		t.Run(fmt.Sprint("dynamic=", dynamic), func(t *testing.T) {
			s := newScene(t, kafka.ClusterOptions{Release: kafka.V44, Dynamic: dynamic}, nil)
			s.try("only some nodes have the plan", afterHalfAPlan)
			s.try("a lost node comes back", afterALostNodeIsFound)
		})
	}
}

// A node is started before it has the plan, and the operator plans again. The second plan builds on the first.
func afterHalfAPlan(s *scene) {
	s.cutPower()
	plan, printed := s.plan("", s.ids()...)
	printed.want(0)
	s.apply(plan, 1)
	kafsck(s.t, "cluster verify", s.Dirs()...).want(1, "plan-incomplete")

	s.Launch(2)
	if !kafka.Await(kafka.Patience, func() bool { return strings.Contains(s.Node(2).Log(), "Completed transition to") }) {
		s.t.Fatal("node 2 did not open its metadata log")
	}
	kafsck(s.t, "cluster apply", plan, s.Node(2).Dir).want(3) // though it has not taken the lock
	kafsck(s.t, "cluster verify", s.Dirs()...).want(1, "node 2 was running")
	s.Kill()
	s.bringBack("", s.ids()...)
	s.startBadly()
	s.wantAllAsBefore()
}

// Its old disk is refused. With an empty one it joins, and takes replicas again.
func afterALostNodeIsFound(s *scene) {
	ids, flags := s.survivors()
	s.bringBack(flags, ids...)
	s.Start(ids...)
	s.wantServed(ids, "audit-0")
	s.Stop()
	kafsck(s.t, "cluster verify", s.Dirs(1, 2)...).want(1, "plan-incomplete", "took node 1 for lost")

	s.Replace(1)
	s.Node(1).Settings = s.Node(2).Settings
	s.Start(1, 2)
	client := s.Client()
	for partition := range client.AwaitInSync(1, 2).Partitions() {
		if partition != "audit-0" {
			client.Reassign(partition, 2, 1)
		}
	}
	client.AwaitCluster("two replicas", func(seen clusters.Description) bool { return len(seen.Partitions()["orders-0"].ISR) == 2 })
	client.MakeLeader("orders-0", 1)
	s.wantLifeGoesOn(s.wantServed([]int{1, 2}, "audit-0"), 1, 2)
}

func TestEveryControllerIsLost(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	for _, options := range []kafka.ClusterOptions{{Release: kafka.V44, Dynamic: true}, {Release: kafka.V39}} {
		t.Run(string(options.Release), func(t *testing.T) {
			options.Separate, options.Voters = true, 1
			s := newScene(t, options, nil)
			s.try("a broker becomes the controller", afterAPromotion)
			s.try("the controller has a new disk", afterANewControllerDisk)
		})
	}
}

func afterAPromotion(s *scene) {
	properties, err := os.ReadFile(s.Node(101).Properties())
	must(s.t, err)
	freeAddress := regexp.MustCompile(`CONTROLLER://(.*)`).FindStringSubmatch(string(properties))[1]
	s.bringBack("--lost-node 101 --accept data-loss --voters 1@"+freeAddress, allBrokers...)
	s.Start(allBrokers...)
	s.wantAllAsBefore(allBrokers...)
}

// The brokers are stopped cleanly first, and their copies of the metadata are all that is left.
func afterANewControllerDisk(s *scene) {
	s.Start()
	s.Client().AwaitInSync(allBrokers...)
	s.Stop()
	s.Reformat(101)
	s.bringBack("", s.ids()...)
	s.startBadly()
	s.wantAllAsBefore()
}

func TestAnEarlierReleaseAndALostDisk(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	s := newScene(t, kafka.ClusterOptions{Release: kafka.V44, TwoDisks: true}, nil)
	s.try("metadata lost, and planned for an earlier release", func(s *scene) {
		s.cutPower()
		s.loseMetadata()
		s.bringBack("--accept metadata-loss --release 4.0", s.ids()...)
		s.startBadly()
		s.wantLifeGoesOn(s.wantServed(allBrokers))
	})
	s.try("a disk is lost", func(s *scene) {
		s.Node(2).MoreDirs = nil
		_, refusal := s.plan("", s.ids()...)
		s.bringBack(regexp.MustCompile(`--lost-disk \S+ --accept data-loss`).FindString(refusal.want(2).stderr), s.ids()...)
		s.startBadly()
		s.wantAllAsBefore()
	})
}

func TestAnOldSnapshotGetsTheNewerFolders(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	var name string
	var snapshot []byte
	s := newScene(t, kafka.ClusterOptions{Release: kafka.V44, Dynamic: true}, func(s *scene) {
		name, snapshot = s.backUpMetadata()
		client := s.Client()
		client.CreateTopic(kafka.Topic{Name: "newer", Partitions: 3, Replicas: allBrokers, Rotate: true})
		client.MakeLeader("orders-0", 3)
		producer := client.Producer(kafka.ProducerOptions{Idempotent: true})
		for _, value := range []string{"after", "the", "backup"} {
			producer.SendToEach(append(kafka.Partitions("newer", 3), "orders-0"), value)
		}
		s.before = readHoldings(t, client, client.AwaitInSync(allBrokers...))
	})
	s.cutPower()
	s.loseMetadata()
	must(t, os.Mkdir(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, snapshot, 0o644))
	s.bringBack("", s.ids()...).want(0, "newer: is rebuilt")
	s.startBadly()
	served := s.wantServed(allBrokers)
	equal(t, "the retention of newer", served.seen.Topics["newer"].Configs["retention.ms"], "-1")
	s.before.seen.Topics["newer"] = served.seen.Topics["newer"]
	s.wantSettingsHold(served.seen)
	s.wantLifeGoesOn(served)
}

// backUpMetadata changes a setting until node 1 has a snapshot of the whole shop, and returns that file.
func (s *scene) backUpMetadata() (name string, snapshot []byte) {
	for limit, offset := 5000, int64(0); offset <= s.before.seen.MetadataEnd; limit++ {
		s.Client().ConfigureBrokers("1", fmt.Sprint("max.connections=", limit))
		files := s.snapshots(1)
		name = files[len(files)-1]
		offset, _ = strconv.ParseInt(filepath.Base(name)[:20], 10, 64) // Kafka's names begin with twenty digits
	}
	snapshot, err := os.ReadFile(name)
	must(s.t, err)
	return name, snapshot
}
