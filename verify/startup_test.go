package verify_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

const (
	metadataFolder = "__cluster_metadata-0"
	ownIdentity    = "version=1\nnode.id=1\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n"
	otherTopicID   = "version: 0\ntopic_id: b3RoZXItdG9waWMtaWQtMQ"
)

// loneNode is a stopped broker that is also the only controller.
type loneNode struct {
	t        *testing.T
	orders   *damage.Partition
	logDirs  []string
	settings []string
}

func newLoneNode(t *testing.T) *loneNode {
	p := healthyOrders(t, damage.Clean)
	return &loneNode{t: t, orders: p, logDirs: []string{p.Dir}}
}

func (n *loneNode) file(names ...string) string {
	return filepath.Join(append([]string{n.logDirs[0]}, names...)...)
}

func (n *loneNode) remove(patterns ...string) {
	for _, pattern := range patterns {
		for _, path := range glob(n.t, n.logDirs[0], pattern) {
			check(n.t, os.RemoveAll(path))
		}
	}
}

// addDisk returns a new log directory with that meta.properties, or an empty one.
func (n *loneNode) addDisk(identity string) string {
	dir := n.t.TempDir()
	if n.logDirs = append(n.logDirs, dir); identity != "" {
		write(n.t, filepath.Join(dir, logdir.MetaFile), []byte(identity))
	}
	return dir
}

// moveOrders puts the partition on a second disk.
func (n *loneNode) moveOrders() (dir string) {
	dir = n.addDisk(ownIdentity)
	check(n.t, os.Rename(n.orders.Path, filepath.Join(dir, n.orders.Name)))
	n.orders.Path = filepath.Join(dir, n.orders.Name)
	return dir
}

func (n *loneNode) copyOrders() (folder string) {
	folder = filepath.Join(n.addDisk(ownIdentity), n.orders.Name)
	check(n.t, os.CopyFS(folder, os.DirFS(n.orders.Path)))
	return folder
}

func (n *loneNode) separateMetadata() (dir string) {
	dir = n.t.TempDir()
	write(n.t, filepath.Join(dir, logdir.MetaFile), []byte(ownIdentity))
	check(n.t, os.Rename(n.file(metadataFolder), filepath.Join(dir, metadataFolder)))
	n.settings = append(n.settings, "metadata.log.dir="+dir)
	return dir
}

// metadataLog removes all that the metadata log could be rebuilt from, and returns its one segment.
func (n *loneNode) metadataLog() (path string, data []byte, batches []forge.Frame) {
	n.remove(metadataFolder+"/*[1-9].checkpoint", metadataFolder+"/*.snapshot", metadataFolder+"/*index")
	path = n.file(metadataFolder, "00000000000000000000.log")
	data = read(n.t, path)
	return path, data, forge.Walk(data)
}

// verify runs as 'kafsck verify --config --allow-empty' does.
func (n *loneNode) verify() *verify.Report {
	lines := []string{"node.id=1", "process.roles=broker,controller", "controller.quorum.voters=1@127.0.0.1:1", "log.dirs=" + strings.Join(n.logDirs, ",")}
	return runWithConfig(n.t, append(lines, n.settings...)...)
}

func runWithConfig(t *testing.T, lines ...string) *verify.Report {
	t.Helper()
	config, err := state.ParseServerProperties([]byte(strings.Join(lines, "\n")))
	check(t, err)
	options := verify.Options{Config: &config, OneBroker: true}
	var used []string
	for _, dir := range config.Dirs {
		if len(glob(t, dir, "*")) == 0 {
			options.EmptyDirs = append(options.EmptyDirs, dir)
		} else {
			used = append(used, dir)
		}
	}
	return run(t, options, used...)
}

// asSecondDisk leaves a healthy directory its users' partitions, under an id of its own.
func asSecondDisk(t *testing.T, dir string) {
	for _, internal := range glob(t, dir, "__*") {
		check(t, os.RemoveAll(internal))
	}
	write(t, filepath.Join(dir, logdir.MetaFile), []byte(ownIdentity))
}

// startCase is one state of a node, and what a start makes of it. TestStartsAgainstKafka asks a real broker.
type startCase struct {
	code    verify.Code // of the worst alarm, or "" if there is none
	outcome verify.Outcome
	// kafkaSays is in the broker's log.
	kafkaSays string
	arrange   func(n *loneNode)
}

var startCases = map[string]startCase{
	"metadata folder gone": {verify.MetadataLost, verify.LosesData, "marked stray", func(n *loneNode) { n.remove(metadataFolder) }},
	"metadata segments gone": {verify.MetadataLost, verify.LosesData, "marked stray", func(n *loneNode) {
		n.metadataLog()
		n.remove(metadataFolder + "/*.log")
	}},
	"metadata cut between batches": {verify.StrayPartition, verify.LosesData, "marked stray", func(n *loneNode) {
		path, data, batches := n.metadataLog()
		write(n.t, path, data[:batches[3].Position])
		write(n.t, n.file(metadataFolder, logdir.EpochsFile), []byte("0\n1\n1 0\n"))
	}},
	"metadata log emptied": {verify.MetadataLost, verify.LosesData, "marked stray", func(n *loneNode) {
		path, _, _ := n.metadataLog()
		write(n.t, path, nil)
	}},
	"first metadata segment gone": {verify.BadKRaftSnapshot, verify.RefusesStart, "Inconsistent snapshot state", func(n *loneNode) {
		path, data, batches := n.metadataLog()
		check(n.t, os.Remove(path))
		write(n.t, n.file(metadataFolder, fmt.Sprintf("%020d.log", batches[2].LastOffset+1)), data[batches[3].Position:])
	}},
	"a snapshot without its header": {verify.BadKRaftSnapshot, verify.RefusesStart, "First batch is not a control batch", func(n *loneNode) {
		path := slices.Max(glob(n.t, n.file(metadataFolder), "*.checkpoint"))
		data := read(n.t, path)
		write(n.t, path, data[forge.Walk(data)[1].Position:])
	}},
	"another cluster's disk": {verify.BadMetaProperties, verify.RefusesStart, "Invalid cluster.id", func(n *loneNode) {
		n.addDisk(strings.Replace(ownIdentity, "c2FtcGxl", "b3RoZXIt", 1))
	}},
	"middle metadata segment gone": {verify.MetadataGap, verify.RefusesStart, "Encountered fatal fault", func(n *loneNode) {
		path, data, batches := n.metadataLog()
		last := len(batches) * 2 / 3
		write(n.t, path, data[:batches[3].Position])
		write(n.t, n.file(metadataFolder, fmt.Sprintf("%020d.log", batches[last-1].LastOffset+1)), data[batches[last].Position:])
	}},
	"broker epoch contradicted": {verify.BadMetadataRecord, verify.RefusesStart, "Encountered fatal fault", func(n *loneNode) {
		path, data, batches := n.metadataLog()
		const registrationChange = 17
		change := append(binary.BigEndian.AppendUint64([]byte{1, registrationChange, 0, 0, 0, 0, 1}, 99999), 0)
		added := forge.Batch{Offset: batches[len(batches)-1].LastOffset + 1, Epoch: 2, Timestamp: 1000, Records: []forge.Record{{Value: change}}}
		write(n.t, path, append(data, added.Bytes()...))
	}},
	"metadata log with another topic id": {verify.BadTopicID, verify.RefusesStart, "InconsistentTopicIdException", func(n *loneNode) {
		write(n.t, n.file(metadataFolder, logdir.TopicIDFile), []byte(otherTopicID))
	}},
	"metadata log on the second disk": {verify.MetadataMisplaced, verify.RefusesStart, "Found unexpected metadata location", func(n *loneNode) {
		check(n.t, os.Rename(n.file(metadataFolder), filepath.Join(n.addDisk(ownIdentity), metadataFolder)))
	}},
	"another node's id": {verify.BadMetaProperties, verify.RefusesStart, "Stored node id", func(n *loneNode) {
		write(n.t, n.file(logdir.MetaFile), []byte(strings.Replace(ownIdentity, "node.id=1", "node.id=2", 1)))
		n.remove("__consumer_offsets-0", "__transaction_state-0", n.orders.Name)
	}},
	"one directory id twice": {verify.BadMetaProperties, verify.RefusesStart, "Duplicate directory ID", func(n *loneNode) {
		n.addDisk(string(read(n.t, n.file(logdir.MetaFile))))
	}},
	"a reserved directory id": {verify.BadMetaProperties, verify.RefusesStart, "directory ID", func(n *loneNode) {
		n.addDisk(ownIdentity + "directory.id=AAAAAAAAAAAAAAAAAAAAAQ\n")
	}},
	"an empty replacement disk": {verify.BadMetaProperties, verify.RefusesStart, "No `meta.properties` found", func(n *loneNode) { n.addDisk("") }},
	"metadata directory without meta.properties": {verify.BadMetaProperties, verify.RefusesStart, "No `meta.properties` found", func(n *loneNode) {
		check(n.t, os.Remove(filepath.Join(n.separateMetadata(), logdir.MetaFile)))
	}},
	"a ZooKeeper directory": {verify.WrongMode, verify.LosesData, "marked stray", func(n *loneNode) {
		n.remove(metadataFolder)
		write(n.t, n.file(logdir.MetaFile), []byte("version=0\nbroker.id=1\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n"))
	}},
	"migrated and without partition.metadata": {verify.WrongTopicID, verify.LosesData, "marked stray", func(n *loneNode) {
		write(n.t, n.file(logdir.MetaFile), []byte("version=0\nbroker.id=1\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n"))
		n.remove(n.orders.Name + "/" + logdir.TopicIDFile)
	}},
	"one directory spelled in two ways": {verify.DuplicateDirectory, verify.RefusesStart, "Duplicate directory ID", func(n *loneNode) {
		n.settings = append(n.settings, "metadata.log.dir="+n.logDirs[0]+"/")
	}},
	"migrated and without a cluster id": {verify.BadMetaProperties, verify.RefusesStart, "cluster ID not found", func(n *loneNode) {
		write(n.t, n.file(logdir.MetaFile), []byte("version=0\nbroker.id=1\n"))
	}},
	"a zeroed meta.properties on the second disk": {verify.BadMetaProperties, verify.RefusesStart, "node ID not found", func(n *loneNode) {
		n.addDisk(strings.Repeat("\x00", 90))
	}},
	"one partition twice": {verify.DuplicatePartition, verify.RefusesStart, "Duplicate log directories", func(n *loneNode) { n.copyOrders() }},
	"one partition under two names": {verify.DuplicatePartition, verify.RefusesStart, "Duplicate log directories", func(n *loneNode) {
		check(n.t, os.CopyFS(n.file("orders-00"), os.DirFS(n.orders.Path)))
	}},
	"bootstrap.checkpoint in the metadata folder": {verify.ForeignFile, verify.RefusesStart, "NumberFormatException", func(n *loneNode) {
		write(n.t, n.file(metadataFolder, "bootstrap.checkpoint"), nil)
	}},

	"lost+found beside the metadata log": {"", verify.Ignores, "", func(n *loneNode) {
		check(n.t, os.Mkdir(filepath.Join(n.separateMetadata(), "lost+found"), 0o755))
	}},
	"a stale copy on a returning disk": {verify.StrayPartition, verify.Heals, "marked stray", func(n *loneNode) {
		write(n.t, filepath.Join(n.copyOrders(), logdir.TopicIDFile), []byte(otherTopicID))
	}},
	"a bad checkpoint on the second disk": {verify.BadCheckpoint, verify.BlocksReaders, "Stopping serving replicas in dir", func(n *loneNode) {
		write(n.t, filepath.Join(n.moveOrders(), logdir.RecoveryPointFile), make([]byte, 40))
	}},
	"a malformed meta.properties on the second disk": {verify.BadMetaProperties, verify.BlocksReaders, "Error while reading meta.properties", func(n *loneNode) {
		write(n.t, filepath.Join(n.moveOrders(), logdir.MetaFile), []byte("version=1\nnode.id=one\n"))
	}},
	"a bad bootstrap.checkpoint on the second disk": {verify.BadKRaftSnapshot, verify.Ignores, "", func(n *loneNode) {
		write(n.t, filepath.Join(n.addDisk(ownIdentity), "bootstrap.checkpoint"), make([]byte, 200))
	}},
	"a zeroed topic id on the second disk": {verify.BadTopicID, verify.BlocksReaders, "Stopping serving replicas in dir", func(n *loneNode) {
		n.moveOrders()
		write(n.t, filepath.Join(n.orders.Path, logdir.TopicIDFile), make([]byte, 43))
	}},
	"a bad checkpoint on the metadata log's disk": {verify.BadCheckpoint, verify.RefusesStart, "Shutdown broker because", func(n *loneNode) {
		n.moveOrders()
		write(n.t, n.file(logdir.RecoveryPointFile), make([]byte, 40))
	}},
}

func TestStarts(t *testing.T) {
	for name, c := range startCases {
		t.Run(name, func(t *testing.T) {
			n := newLoneNode(t)
			c.arrange(n)
			report := n.verify()
			equal(t, "worst outcome", worstOf(report).Outcome, c.outcome)
			if c.code == "" {
				wantNoAlarm(t, "alarms", report)
			} else if !slices.ContainsFunc(withCode(report, c.code), func(f *verify.Finding) bool { return f.Broker.Outcome == c.outcome && f.Severity != verify.Note }) {
				t.Errorf("no alarm %s", c.code)
			}
			if t.Failed() {
				t.Log("\n" + describe(report.Findings))
			}
		})
	}
}

func TestWithoutConfigTheVerdictSaysWhatIsUnseen(t *testing.T) {
	n := newLoneNode(t)
	equal(t, "healthy", len(run(t, verify.Options{}, n.logDirs...).Findings), 0)
	n.remove(metadataFolder)
	report := run(t, verify.Options{}, n.logDirs...)
	wantNoAlarm(t, "alarms", report)
	wantFinding(t, only(t, report, verify.ConfigUnseen), verify.Note, verify.Ignores, verify.Ignores, "3 partitions to -stray", "--config")
}

func TestWithoutConfigTheFilesStillDecideSomeStarts(t *testing.T) {
	for _, name := range []string{"metadata segments gone", "migrated and without partition.metadata", "a stale copy on a returning disk", "a bad checkpoint on the second disk"} {
		n, c := newLoneNode(t), startCases[name]
		c.arrange(n)
		equal(t, name, worstOf(run(t, verify.Options{}, n.logDirs...)).Outcome, c.outcome)
	}
	n := newLoneNode(t)
	metadata := n.separateMetadata()
	check(t, os.Mkdir(filepath.Join(metadata, "lost+found"), 0o755))
	wantNoAlarm(t, "lost+found", run(t, verify.Options{}, metadata))
}

func TestLostAndFoundStopsOnlyANodeThatLoadsPartitions(t *testing.T) {
	for _, node := range clusters.Unpack(t, "4.4-separate-killed").Nodes {
		check(t, os.Mkdir(filepath.Join(node.Dirs[0], "lost+found"), 0o755))
		for _, report := range []*verify.Report{run(t, verify.Options{}, node.Dirs...), runWithConfig(t, configOf(t, node)...)} {
			equal(t, fmt.Sprint("node ", node.ID, " is stopped"), len(alarms(report)) > 0, node.Broker)
		}
	}
}

// Graylog keeps its journal with Kafka's old code, and without a broker.
func TestAGraylogJournalRaisesNoAlarm(t *testing.T) {
	journal := t.TempDir()
	check(t, os.Rename(corpus.Partition(t, "0.9-clean", "java-none-0"), filepath.Join(journal, "messagejournal-0")))
	for name, content := range map[string]string{
		logdir.LockFile: "", logdir.CleanShutdownFile: "", logdir.RecoveryPointFile: "0\n1\nmessagejournal 0 10\n", "graylog2-committed-read-offset": "9",
	} {
		write(t, filepath.Join(journal, name), []byte(content))
	}
	report := run(t, verify.Options{Deep: true}, journal)
	wantNoAlarm(t, "alarms", report)
	wantFinding(t, only(t, report, verify.ConfigUnseen), verify.Note, verify.Ignores, verify.Ignores, "KRaft node does not start")
}

func TestAnUnfinishedCopyIsToBeFinished(t *testing.T) {
	n := newLoneNode(t)
	check(t, os.Mkdir(n.file(logdir.UnfinishedCopy), 0o755))
	wantFinding(t, only(t, n.verify(), verify.ForeignFolder), verify.Error, verify.RefusesStart, verify.RefusesStart, "Do not remove it")
}

func TestAMetadataLogThatLostItsEnd(t *testing.T) {
	n := newLoneNode(t)
	n.remove(metadataFolder + "/*904-*.checkpoint")
	path := n.file(metadataFolder, "00000000000000000000.log")
	data := read(t, path)
	batches := forge.Walk(data)
	write(t, path, data[:batches[len(batches)-9].Position])
	wantFinding(t, only(t, n.verify(), verify.MetadataLost), verify.Error, verify.LosesData, verify.LosesData, "to 904", "topics, ACLs")
}

func TestALostMetadataLogIsJudgedByWhoElseHoldsIt(t *testing.T) {
	const combined = "process.roles=broker,controller"
	for name, c := range map[string]struct {
		settings []string
		outcome  verify.Outcome
		text     string
	}{
		"one of three voters":      {[]string{combined, "controller.quorum.voters=1@a:1, 2@b:1, 3@c:1"}, verify.Heals, "no say in an election"},
		"a broker":                 {[]string{"process.roles=broker", "controller.quorum.bootstrap.servers=a:1"}, verify.Heals, "will fetch it"},
		"the only dynamic voter":   {[]string{combined, "controller.quorum.bootstrap.servers=a:1"}, verify.RefusesStart, "no other controller to ask"},
		"one of two dynamic nodes": {[]string{combined, "controller.quorum.bootstrap.servers=a:1,b:1"}, verify.Heals, "will fetch it"},
	} {
		n := newLoneNode(t)
		n.remove(metadataFolder)
		f := only(t, runWithConfig(t, append(c.settings, "node.id=1", "log.dirs="+n.logDirs[0])...), verify.MetadataLost)
		equal(t, name, []any{f.Broker.Outcome, f.Severity != verify.Note, strings.Contains(f.Message+f.Fix, c.text)}, []any{c.outcome, true, true})
	}

	n := newLoneNode(t)
	n.metadataLog()
	n.remove(metadataFolder+"/*.log", metadataFolder+"/"+logdir.QuorumStateFile)
	report := run(t, verify.Options{}, n.logDirs...)
	wantFinding(t, only(t, report, verify.MetadataLost), verify.Warning, verify.Heals, verify.Heals, "If not, do not start")
	wantFinding(t, only(t, report, verify.ConfigUnseen), verify.Note, verify.Ignores, verify.Ignores, "nothing here names the voters")
}

func TestANodeThatWasOnlyFormattedRaisesNoAlarm(t *testing.T) {
	n := &loneNode{t: t}
	n.addDisk(ownIdentity)
	report := n.verify()
	wantNoAlarm(t, "the only controller", report)
	wantFinding(t, only(t, report, verify.MetadataLost), verify.Note, verify.Heals, verify.Heals, "if the cluster is new")
	n.settings = []string{"process.roles=broker", "controller.quorum.voters=2@a:1"}
	equal(t, "findings of a broker", len(n.verify().Findings), 0)
}

func TestADiskThatTheConfigNamesIsNotForgotten(t *testing.T) {
	n := newLoneNode(t)
	second := n.moveOrders()
	write(t, filepath.Join(n.orders.Path, logdir.TopicIDFile), []byte(otherTopicID))
	config, err := state.ParseServerProperties([]byte("process.roles=broker,controller\nlog.dirs=" + strings.Join(n.logDirs, ",")))
	check(t, err)
	options := verify.Options{Config: &config, ConfigPath: "server.properties"}
	wantFinding(t, only(t, run(t, options, n.logDirs[0]), verify.ConfigUnseen), verify.Note, verify.Ignores, verify.Ignores, second+", which was not read")
	equal(t, "fix", only(t, run(t, options, n.orders.Path), verify.WrongTopicID).Fix, "kafsck repair "+n.orders.Path+" --config server.properties")
	equal(t, "fix without it", only(t, run(t, verify.Options{}, n.orders.Path, n.file("__consumer_offsets-0")), verify.WrongTopicID).Fix,
		"kafsck repair "+n.orders.Path+" "+n.file(metadataFolder))
}

func TestZooKeeperBrokers(t *testing.T) {
	dir := corpus.LogDir(t, "2.8-clean")
	underZooKeeper := func(dir string) *verify.Report {
		return runWithConfig(t, "zookeeper.connect=127.0.0.1:1", "log.dirs="+dir)
	}
	wantNoAlarm(t, "healthy", underZooKeeper(dir))
	check(t, os.Remove(filepath.Join(dir, logdir.CleanShutdownFile)))
	wantFinding(t, only(t, run(t, verify.Options{}, dir), verify.ReplicasUnseen), verify.Note, verify.Ignores, verify.Ignores, "only ZooKeeper knows", "cluster verify")
	wantFinding(t, only(t, underZooKeeper(newLoneNode(t).logDirs[0]), verify.WrongMode), verify.Error, verify.RefusesStart, verify.RefusesStart)

	for number, id := range []string{"b3JkZXJzLXRvcGljLWlkMQ", "b3RoZXItdG9waWMtaWQtMQ", "b3JkZXJzLXRvcGljLWlkMQ"} {
		sibling := filepath.Join(dir, fmt.Sprint("mixed-", number))
		check(t, os.CopyFS(sibling, os.DirFS(filepath.Join(dir, "java-none-0"))))
		write(t, filepath.Join(sibling, logdir.TopicIDFile), state.FormatPartitionMetadata(id))
	}
	odd := only(t, run(t, verify.Options{}, dir), verify.WrongTopicID)
	wantFinding(t, odd, verify.Error, verify.BlocksReaders, verify.BlocksReaders, "2 other partitions")
	equal(t, "the odd one", odd.Partition.Name, "mixed-1")

	check(t, os.RemoveAll(odd.Partition.Path))
	check(t, os.Remove(filepath.Join(dir, logdir.MetaFile)))
	wantNoAlarm(t, "no meta.properties, with the configuration", underZooKeeper(dir))
	wantNoAlarm(t, "no meta.properties", run(t, verify.Options{}, dir))
}

func TestNodesOfRealClusters(t *testing.T) {
	for _, name := range clusters.Names() {
		set := clusters.Unpack(t, name)
		for _, node := range set.Nodes {
			what := fmt.Sprint(name, ", node ", node.ID)
			for _, report := range []*verify.Report{run(t, verify.Options{}, node.Dirs...), runWithConfig(t, configOf(t, node)...)} {
				wantNoAlarm(t, what, report)
				equal(t, what+": something is unseen", len(withCode(report, verify.ConfigUnseen)), 0)
				equal(t, what+": points to the cluster", len(withCode(report, verify.ReplicasUnseen)) == 1, set.Killed && node.Broker)
			}
			if len(node.Dirs) > 1 {
				only(t, run(t, verify.Options{}, node.Dirs[0]), verify.ConfigUnseen)
				only(t, run(t, verify.Options{}, node.Dirs[1]), verify.ConfigUnseen)
			}
		}
	}
}

// configOf is the node's server.properties, with its directories where they were unpacked.
func configOf(t *testing.T, node clusters.Node) []string {
	return []string{string(read(t, node.Properties)), "log.dirs=" + strings.Join(node.Dirs, ",")}
}

func TestAVoterThatWasFormattedAgain(t *testing.T) {
	set := clusters.Unpack(t, clusters.Names()[slices.IndexFunc(clusters.Names(), func(name string) bool { return strings.Contains(name, "dynamic") })])
	node := set.Nodes[slices.IndexFunc(set.Nodes, func(n clusters.Node) bool { return n.Controller })]
	path := filepath.Join(node.Dirs[0], logdir.MetaFile)
	identity, err := state.ParseMetaProperties(read(t, path))
	check(t, err)
	advice := "directory.id=" + identity.DirectoryID

	write(t, path, []byte(strings.Replace(string(read(t, path)), identity.DirectoryID, "b3RoZXItdG9waWMtaWQtMQ", 1)))
	wantFinding(t, only(t, run(t, verify.Options{}, node.Dirs...), verify.NotAVoter), verify.Warning, verify.Ignores, verify.Ignores, advice)
	check(t, os.Remove(path))
	wantFinding(t, only(t, run(t, verify.Options{}, node.Dirs[0]), verify.BadMetaProperties), verify.Error, verify.RefusesStart, verify.RefusesStart, ", or node.id=", advice)
	wantFinding(t, only(t, runWithConfig(t, configOf(t, node)...), verify.BadMetaProperties), verify.Error, verify.RefusesStart, verify.RefusesStart, "Do not format", advice)
}
