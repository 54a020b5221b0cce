//go:build kafka

package recovery

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/clusters"
	"kafsck/testdata/kafka"
)

var allBrokers = []int{1, 2, 3}

var states = []struct {
	name string
	run  func(*scene)
}{{"power cut", afterAPowerCut}, {"quorum lost", afterTheQuorumIsLost}, {"metadata lost", afterTheMetadataIsLost}}

var shapes = []struct {
	name    string
	options kafka.ClusterOptions
	always  []string // the states that need no KAFSCK_FULL
}{
	{"4.4 static", kafka.ClusterOptions{Release: kafka.V44}, []string{"power cut"}},
	{"4.4 dynamic on two disks", kafka.ClusterOptions{Release: kafka.V44, Dynamic: true, TwoDisks: true}, nil},
	{"4.4 dynamic and separate", kafka.ClusterOptions{Release: kafka.V44, Dynamic: true, Separate: true}, nil},
	{"4.0 static", kafka.ClusterOptions{Release: kafka.V40}, nil},
	{"3.9 static", kafka.ClusterOptions{Release: kafka.V39}, nil},
	{"3.9 static and separate", kafka.ClusterOptions{Release: kafka.V39, Separate: true}, nil},
	{"3.9 dynamic on two disks", kafka.ClusterOptions{Release: kafka.V39, Dynamic: true, TwoDisks: true}, []string{"quorum lost", "metadata lost"}},
}

func TestClustersComeBackWithEveryRecord(t *testing.T) {
	t.Parallel()
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			if shape.always == nil {
				onlyInFull(t)
			}
			s := newScene(t, shape.options, nil)
			for _, state := range states {
				if full || slices.Contains(shape.always, state.name) {
					s.try(state.name, state.run)
				}
			}
		})
	}
}

func afterAPowerCut(s *scene) {
	s.cutPower()
	kafsck(s.t, "cluster verify", s.Dirs()...).want(1, "orders-0")
	s.bringBack("", s.ids()...)
	s.wantKafkaReadsTheSnapshot(1)
	s.startBadly()
	s.wantAllAsBefore()
}

// wantAllAsBefore is for a cluster that has lost neither a broker nor its metadata. ids are its nodes, if not all.
func (s *scene) wantAllAsBefore(ids ...int) {
	served := s.wantServed(allBrokers)
	s.logSurvivors("with kafsck", served.records)
	s.wantSettingsHold(served.seen)
	s.wantLifeGoesOn(served, ids...)
}

// survivors returns the nodes that are left when a majority of the voters is gone, and the flags that say so.
// Broker 3, which alone holds audit-0, is gone too.
func (s *scene) survivors() (ids []int, flags string) {
	if s.options.Separate {
		return []int{1, 2, 102}, "--lost-node 3,101,103 --accept data-loss"
	}
	return []int{2}, "--lost-node 1,3 --accept data-loss"
}

func afterTheQuorumIsLost(s *scene) {
	ids, flags := s.survivors()
	s.bringBack(flags, ids...).want(0, "audit-0")
	s.Start(ids...)
	served := s.wantServed(slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return id > 3 }), "audit-0")
	s.logSurvivors("with kafsck", served.records)
	s.wantSettingsHold(served.seen)
	s.wantLifeGoesOn(served, ids...)
}

func (s *scene) metadataLossFlags() string {
	return "--accept metadata-loss --release " + string(s.options.Release[:3])
}

func afterTheMetadataIsLost(s *scene) {
	s.cutPower()
	s.loseMetadata()
	s.bringBack(s.metadataLossFlags(), s.ids()...)
	s.wantKafkaReadsTheSnapshot(1)
	s.startBadly()
	served := s.wantServed(allBrokers)
	s.logSurvivors("with kafsck", served.records)
	wantNothingExpires(s.t, served.seen)
	equal(s.t, "features", served.seen.Features, s.before.seen.Features)
	s.wantLifeGoesOn(served)
}

func wantNothingExpires(t *testing.T, seen clusters.Description) {
	for name, topic := range seen.Topics {
		if strings.HasPrefix(name, "__") {
			equal(t, "the policy of "+name, topic.Configs["cleanup.policy"], "compact")
		} else {
			equal(t, "the retention of "+name, topic.Configs["retention.ms"], "-1")
		}
	}
}

// This gives the manual's column for Kafka alone, and shows that each state needs a cure.
func TestKafkaAloneLosesRecords(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	for _, release := range []kafka.Release{kafka.V44, kafka.V39} {
		t.Run(string(release), func(t *testing.T) {
			s := newScene(t, kafka.ClusterOptions{Release: release}, nil)
			s.try("power cut", powerCutAlone)
			s.try("quorum lost", quorumLostAlone)
			s.try("metadata lost", metadataLostAlone)
		})
	}
}

func powerCutAlone(s *scene) {
	s.cutPower()
	s.startBadly()
	partitions := userPartitions(s.Client().AwaitInSync(allBrokers...))
	s.Client().Producer(kafka.ProducerOptions{}).SendToEach(partitions, "afterwards") // lifts each high watermark to the log's end
	if survivors, all := s.logSurvivors("Kafka alone", s.Client().ReadAll(false, partitions...)); survivors == all {
		s.t.Error("Kafka lost nothing")
	}
}

func quorumLostAlone(s *scene) {
	s.Launch(2)
	if kafka.Await(30*time.Second, func() bool { return strings.Contains(s.Node(2).Log(), "Kafka Server started") }) {
		s.t.Error("one voter of three came up")
	}
	s.logSurvivors("Kafka alone", nil)
	s.Kill()
	afterTheQuorumIsLost(s)
}

// The start renames every folder to -stray. kafsck must bring them back from there too.
func metadataLostAlone(s *scene) {
	s.loseMetadata()
	s.Start()
	equal(s.t, "topics", len(s.Client().Describe().Topics), 0)
	s.logSurvivors("Kafka alone", nil)
	s.Kill()
	if strays, _ := filepath.Glob(filepath.Join(s.Node(1).Dir, "orders-*-stray")); len(strays) == 0 {
		s.t.Error("no folder was renamed")
	}
	s.bringBack(s.metadataLossFlags(), s.ids()...).want(0, "deleted there by request may come back")
	s.startBadly()
	s.Client().AwaitInSync(allBrokers...)
	if !kafka.Await(kafka.Patience, func() bool { return s.Client().Range("orders-5").End > 15 }) {
		s.t.Fatal("orders-5 is empty")
	}
	s.Client().DeleteRecords("orders-5", 15) // the first start took its log start out of the checkpoint
	s.awaitLogStart()
	served := s.wantServed(allBrokers)
	s.logSurvivors("with kafsck, after that start", served.records)
	s.wantLifeGoesOn(served)
}
