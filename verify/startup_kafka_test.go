//go:build kafka

package verify_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/testdata/kafka"
	"kafsck/testdata/tiered"
	"kafsck/verify"
)

// Each start takes seconds, so these stand for the others outside the full matrix.
var alwaysStarted = []string{
	"metadata folder gone", "middle metadata segment gone", "one partition twice", "an empty replacement disk", "a bad checkpoint on the second disk",
}

func TestStartsAgainstKafka(t *testing.T) {
	t.Parallel()
	for name, c := range startCases {
		if !full && !slices.Contains(alwaysStarted, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newLoneNode(t)
			c.arrange(n)
			broker, _ := kafka.TryStart(t, kafka.Options{Dir: n.logDirs[0], MoreDirs: n.logDirs[1:], Settings: n.settings})
			kafka.Await(time.Minute, func() bool {
				return !broker.Alive() || c.outcome != verify.RefusesStart && strings.Contains(broker.Log(), c.kafkaSays)
			})
			if got := outcomeOf(broker, n); got != c.outcome && max(got, c.outcome) > verify.Heals || !strings.Contains(broker.Log(), c.kafkaSays) {
				t.Errorf("Kafka: %s; want %s, and %q in its log:\n%.3000s", got, c.outcome, c.kafkaSays, broker.Complaints())
			}
		})
	}
}

func outcomeOf(broker *kafka.Broker, n *loneNode) verify.Outcome {
	switch {
	case !broker.Alive():
		return verify.RefusesStart
	case regexp.MustCompile("Stopping serving replicas in dir|Error while reading meta.properties").MatchString(broker.Log()):
		broker.Client().Range("__consumer_offsets-0") // the other disk is served
		return verify.BlocksReaders
	case len(n.orders.Intact(".log")) == 0:
		return verify.LosesData
	case broker.Client().Range(n.orders.Name).End != n.orders.End():
		return verify.ServesWrong
	}
	return verify.Ignores
}

func TestASoleVoterWithANewDirectoryIDAgainstKafka(t *testing.T) {
	onlyInFull(t)
	cluster := kafka.NewCluster(t, kafka.ClusterOptions{Brokers: 1, Voters: 1, Dynamic: true})
	cluster.Start()
	cluster.Stop()
	node := cluster.Node(1)
	path := filepath.Join(node.Dir, logdir.MetaFile)
	healthy := read(t, path)
	identity, err := state.ParseMetaProperties(healthy)
	check(t, err)
	advice := "directory.id=" + identity.DirectoryID

	write(t, path, []byte(strings.Replace(string(healthy), identity.DirectoryID, "b3RoZXItdG9waWMtaWQtMQ", 1)))
	wantFinding(t, only(t, run(t, verify.Options{}, node.Dir), verify.NotAVoter), verify.Error, verify.RefusesStart, verify.RefusesStart, advice)
	usual := node.Settings
	if node.Settings = slices.Concat(usual, []string{"initial.broker.registration.timeout.ms=20000"}); node.TryRestart() {
		t.Fatal("it started")
	}
	write(t, path, fmt.Appendf(nil, "version=1\ncluster.id=%s\nnode.id=1\n%s\n", identity.ClusterID, advice))
	node.Settings = usual
	node.Restart()
}

func TestATieredPartitionWithoutItsEpochsAgainstKafka(t *testing.T) {
	onlyInFull(t)
	set := tiered.Unpack(t)
	check(t, os.Remove(filepath.Join(set.Dir, "archive-0", logdir.EpochsFile)))
	equal(t, "forecast", run(t, verify.Options{}, set.Dir).LostRecords, tiered.LocalStart)
	broker := set.Start(t)
	remote := func(number int) int { return len(glob(t, set.Remote, fmt.Sprint("*/archive-", number, "-*/*.log"))) }
	if !kafka.Await(kafka.Patience, func() bool { return remote(0) == 0 }) || remote(1) == 0 {
		t.Errorf("%d remote segments are left, and %d of a healthy partition:\n%s", remote(0), remote(1), broker.Complaints())
	}
	equal(t, "the broker says why", strings.Contains(broker.Log(), "due to leader-epoch-cache truncation"), true)
}

func TestAnAbortedEmptyBatchAgainstKafka(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "aborted-0")
	check(t, os.Rename(folderWith(t, abortedEmptyBatch()), folder))
	built, _ := rebuiltAborts(t, folder)
	kafka.Recover(t, folder, 4096)
	equal(t, "entry", built.Content, read(t, filepath.Join(folder, built.Name.String())))
}
