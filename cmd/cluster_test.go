package cmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

// judged is the part of a cluster's finding that a script acts on.
type judged struct {
	Code, Severity, Broker, Topic string
	Partition                     int32
	Nodes                         []int32
	Offsets                       []judgedOffsets
}

type judgedOffsets struct{ FirstOffset, LastOffset int64 }

func clusterVerify(t *testing.T, nodes ...string) result {
	t.Helper()
	return kafsck(t, append([]string{"cluster", "verify"}, nodes...)...)
}

func clusterAlarms(t *testing.T, nodes ...string) []judged {
	t.Helper()
	run := clusterVerify(t, append(nodes, "--format=json")...)
	alarms := slices.DeleteFunc(objects[judged](t, run, "finding"), func(f judged) bool { return f.Severity == "note" })
	run.want(t, map[bool]int{true: exitDamage}[len(alarms) > 0])
	return alarms
}

func wantClusterAlarms(t *testing.T, nodes []string, want ...judged) {
	t.Helper()
	if diff := cmp.Diff(append([]judged{}, want...), append([]judged{}, clusterAlarms(t, nodes...)...)); diff != "" {
		t.Errorf("(-want +got):\n%s\n%s", diff, clusterVerify(t, nodes...).stdout)
	}
}

func inventoriesOf(t *testing.T, set clusters.Set) (paths []string) {
	t.Helper()
	for _, node := range set.Nodes {
		paths = append(paths, filepath.Join(t.TempDir(), "inventory"))
		kafsck(t, append([]string{"cluster", "collect", "--config", node.Properties, "--output", paths[len(paths)-1]}, node.Dirs...)...).want(t, exitOK)
	}
	return paths
}

func removeTree(t *testing.T, path string) {
	t.Helper()
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
}

func replaceInFile(t *testing.T, path, old, replacement string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(content), old) {
		t.Fatalf("%s lacks %q (%v)", path, old, err)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(content), old, replacement, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
}

// setHighWatermarks makes sure of what a killed broker had checkpointed.
func setHighWatermarks(t *testing.T, set clusters.Set, partition string, offset int64) {
	t.Helper()
	for id := 1; id <= 3; id++ {
		path := filepath.Join(clusters.Folder(t, set.Dirs(id), partition), "../replication-offset-checkpoint")
		content, _ := os.ReadFile(path)
		name := strings.Replace(partition, "-", " ", 1)
		replaceInFile(t, path, regexp.MustCompile(name+` \d+\n`).FindString(string(content)), fmt.Sprintln(name, offset))
	}
}

// changeBatch changes the batch of a replica that holds an offset.
func changeBatch(t *testing.T, folder string, offset int64, change func(batch []byte)) (changed forge.Frame) {
	t.Helper()
	logs, _ := filepath.Glob(filepath.Join(folder, "*.log"))
	for _, path := range logs {
		rewriteLog(t, path, func(log []byte, frames []forge.Frame) []byte {
			if at := slices.IndexFunc(frames, func(f forge.Frame) bool { return f.BaseOffset <= offset && offset <= f.LastOffset }); at >= 0 {
				changed = frames[at]
				change(changed.In(log))
			}
			return log
		})
	}
	if changed.Size == 0 {
		t.Fatalf("%s lacks offset %d", folder, offset)
	}
	return changed
}

func spoilBatch(batch []byte) { clear(batch[len(batch)-20:]) }

func forgeBatch(batch []byte) {
	batch[len(batch)-3] ^= 1
	forge.Seal(batch)
}

func TestAWholeClusterGetsNoAlarm(t *testing.T) {
	skipIfShort(t)
	for _, name := range clusters.Names() {
		set := clusters.Unpack(t, name)
		before := corpus.Fingerprint(t, set.Root)
		inventories := inventoriesOf(t, set)
		clusterVerify(t, set.Dirs()...).want(t, exitOK, "safe to start", fmt.Sprintf("Compared %d partitions", len(set.Seen.Partitions())))
		wantClusterAlarms(t, slices.Concat(inventories[1:], set.Nodes[0].Dirs))
		before.AssertSame(t, set.Root)
	}
	root := corpus.Unpack(t, "4.4-cluster")
	wantClusterAlarms(t, []string{root + "/data", root + "/data2", root + "/data3"})
}

func TestALostTailIsAnErrorBelowTheHighWatermarkAndAWarningAbove(t *testing.T) {
	for _, name := range []string{"4.4-static-killed", "3.9-dynamic-killed"} {
		set := clusters.Unpack(t, name)
		end := set.Ends["orders-1"]
		cut := clusters.LoseTail(t, clusters.Folder(t, set.Dirs(2), "orders-1"), 1)
		setHighWatermarks(t, set, "orders-1", end)
		want := judged{"election-loses-records", "error", "loses-data", "orders", 1, []int32{2}, []judgedOffsets{{cut, end - 1}}}
		wantClusterAlarms(t, set.Dirs(), want)
		wantClusterAlarms(t, inventoriesOf(t, set), want)

		setHighWatermarks(t, set, "orders-1", cut)
		want.Severity = "warning"
		wantClusterAlarms(t, set.Dirs(), want)
	}
}

func TestTheSampleClusterNamesItsBestReplica(t *testing.T) {
	nodes, _ := filepath.Glob("../testdata/sample-cluster/node?")
	clusterVerify(t, nodes...).want(t, exitDamage, "node 3 has the best replica", "node 1, which would cost offsets 70 to 99", "Next: kafsck cluster plan")
	type partition struct {
		Topic           string
		Partition, Best int32
		Electable       []int32
	}
	partitions := objects[partition](t, clusterVerify(t, append(nodes, "--format=json")...), "partition")
	if !slices.ContainsFunc(partitions, func(p partition) bool { return cmp.Equal(p, partition{"orders", 0, 3, []int32{1, 2, 3}}) }) {
		t.Errorf("%+v", partitions)
	}
}

func TestAShortReplicaThatCannotLeadCostsNothing(t *testing.T) {
	set := clusters.Unpack(t, "4.4-dynamic-stopped")
	folder := clusters.Folder(t, set.Dirs(1), "orders-1")
	removeTree(t, filepath.Join(folder, "../.kafka_cleanshutdown"))
	clusters.LoseTail(t, folder, 1)
	logs, _ := filepath.Glob(folder + "/*.log")
	rewriteLog(t, logs[len(logs)-1], func(log []byte, _ []forge.Frame) []byte { return log[:max(len(log)-30, 0)] })
	removeTree(t, clusters.Folder(t, set.Dirs(1), "orders-2"))
	wantClusterAlarms(t, set.Dirs())
}

func TestClusterVerifyWeighsDamageAgainstTheOtherReplicas(t *testing.T) {
	set := clusters.Unpack(t, "4.4-static-killed")
	folder := func(id int, name string) string { return clusters.Folder(t, set.Dirs(id), name) }
	spoilt := changeBatch(t, folder(1, "orders-0"), 20, spoilBatch)
	var everywhere forge.Frame
	for id := 1; id <= 3; id++ {
		everywhere = changeBatch(t, folder(id, "orders-2"), 20, spoilBatch)
	}
	changeBatch(t, folder(3, "orders-3"), set.Ends["orders-3"]-1, forgeBatch)

	found := map[string]judged{}
	for _, f := range clusterAlarms(t, set.Dirs()...) {
		found[fmt.Sprint(f.Code, " ", f.Partition)] = f
	}
	for key, frame := range map[string]forge.Frame{"replica-damaged 0": spoilt, "offsets-lost 2": everywhere} {
		if f := found[key]; f.Severity != "error" || !slices.Equal(f.Offsets, []judgedOffsets{{frame.BaseOffset, frame.LastOffset}}) {
			t.Errorf("%s: %+v", key, f)
		}
	}
	if f := found["replicas-diverge 3"]; f.Severity != "error" || !slices.Equal(f.Nodes, []int32{3}) {
		t.Errorf("the fork: %+v", f)
	}
	clusterVerify(t, inventoriesOf(t, set)...).want(t, exitDamage, "# on node 1, with a copy of "+folder(2, "orders-0"))

	mend := []string{"repair", "--from", folder(2, "orders-0"), folder(1, "orders-0")}
	clusterVerify(t, set.Dirs()...).want(t, exitDamage, "fix: kafsck "+strings.Join(mend, " "))
	kafsck(t, append(mend, "--apply", "--backup", filepath.Join(t.TempDir(), "undo"))...).want(t, exitOK)
	if slices.ContainsFunc(clusterAlarms(t, set.Dirs()...), func(f judged) bool { return f.Partition == 0 }) {
		t.Error("the command did not mend it")
	}
}

func TestClusterVerifyFindsAForkUnderAnotherLeader(t *testing.T) {
	set := clusters.Unpack(t, "4.4-static-killed")
	folder, end := clusters.Folder(t, set.Dirs(3), "orders-1"), set.Ends["orders-1"]
	last := changeBatch(t, folder, end-1, func(batch []byte) { batch[15] = 99; forgeBatch(batch) })
	if err := os.WriteFile(folder+"/leader-epoch-checkpoint", fmt.Appendf(nil, "0\n1\n99 %d\n", last.BaseOffset), 0o600); err != nil {
		t.Fatal(err)
	}
	setHighWatermarks(t, set, "orders-1", end)
	tail := []judgedOffsets{{last.BaseOffset, end - 1}}
	wantClusterAlarms(t, set.Dirs(),
		judged{"replicas-diverge", "error", "loses-data", "orders", 1, []int32{1}, tail},
		judged{"replicas-diverge", "error", "loses-data", "orders", 1, []int32{2}, tail},
		judged{"election-loses-records", "error", "loses-data", "orders", 1, []int32{1, 2}, tail})

	// Without the checkpoint, nothing shows that the epoch is more than damage.
	removeTree(t, folder+"/leader-epoch-checkpoint")
	if slices.ContainsFunc(clusterAlarms(t, set.Dirs()...), func(f judged) bool { return f.Code == "election-loses-records" }) {
		t.Error("a lone epoch made the best replica")
	}
}

func TestClusterVerifyMatchesFoldersWithTheMetadata(t *testing.T) {
	set := clusters.Unpack(t, "4.4-static-killed")
	all := []judgedOffsets{{0, set.Ends["audit-0"] - 1}}
	audit := clusters.Folder(t, set.Dirs(3), "audit-0")
	if err := os.Rename(audit, filepath.Join(audit, "../unknown-0")); err != nil {
		t.Fatal(err)
	}
	removeTree(t, clusters.Folder(t, set.Dirs(2), "orders-0"))
	wantClusterAlarms(t, set.Dirs(),
		judged{"folder-unassigned", "error", "loses-data", "unknown", 0, []int32{3}, all},
		judged{"replica-missing", "error", "loses-data", "audit", 0, []int32{3}, nil},
		judged{"replica-missing", "warning", "heals", "orders", 0, []int32{2}, nil},
		judged{"election-loses-records", "error", "loses-data", "orders", 0, []int32{2}, []judgedOffsets{{0, set.Ends["orders-0"] - 1}}})
}

func TestClusterVerifyJudgesTheQuorum(t *testing.T) {
	codes := func(nodes ...string) (all []string) {
		for _, f := range clusterAlarms(t, nodes...) {
			all = append(all, fmt.Sprint(f.Severity, " ", f.Code, f.Nodes))
		}
		return all
	}
	want := func(got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	}
	set := clusters.Unpack(t, "3.9-dynamic-killed")
	want(codes(set.Dirs(1, 2)...), "warning node-unseen[3]")
	want(codes(set.Dirs(1)...), "warning node-unseen[2]", "warning node-unseen[3]", "warning no-quorum[]")
	want(codes(append(set.Dirs(1, 2), set.Dirs(3)[0])...), "warning node-unseen[3]")
	for id := 1; id <= 2; id++ {
		replaceInFile(t, set.Dirs(id)[0]+"/meta.properties", set.Seen.Voters[id-1].DirectoryID, fmt.Sprint("formatted-again-", id, "AAAAA"))
	}
	clusterVerify(t, set.Dirs()...).want(t, exitDamage, "error    no-quorum", "node 2 has no disk with its directory id")

	set = clusters.Unpack(t, "4.4-static-killed")
	log := func(id int) string { return clusters.Folder(t, set.Dirs(id), "__cluster_metadata-0") }
	removeTree(t, log(1))
	want(codes(set.Dirs()...), "warning metadata-differs[1]")
	changeBatch(t, log(2), set.Seen.MetadataEnd-1, func(batch []byte) { batch[40]++; forge.Seal(batch) })
	clusterVerify(t, set.Dirs()...).want(t, exitDamage, "error    metadata-differs", "under the same epoch")
	removeTree(t, log(2))
	want(codes(set.Dirs()...), "error metadata-lost[1]", "error metadata-lost[2]")
	removeTree(t, log(3))
	want(codes(set.Dirs()...), "error metadata-lost[]")
}

func TestAStaleVoterCountsOnlyWhereItCouldWin(t *testing.T) {
	set := clusters.Unpack(t, "4.4-dynamic-stopped")
	for end := set.Seen.MetadataEnd + 1; end > set.Seen.MetadataEnd; { // back to before its own stop
		end = clusters.LoseTail(t, clusters.Folder(t, set.Dirs(1), "__cluster_metadata-0"), 1)
	}
	wantClusterAlarms(t, set.Dirs())
	removeTree(t, clusters.Folder(t, set.Dirs(2), "__cluster_metadata-0"))
	if !slices.ContainsFunc(clusterAlarms(t, set.Dirs()...), func(f judged) bool {
		return f.Code == "election-loses-records" && f.Severity == "error" && slices.Contains(f.Nodes, 1)
	}) {
		t.Errorf("node 1 stopped first, and with node 2's vote its old ISR would prevail:\n%s", clusterVerify(t, set.Dirs()...).stdout)
	}
}

func TestUnderZooKeeperOnlyTheReplicasAreCompared(t *testing.T) {
	var nodes []string
	for id := range 2 {
		nodes = append(nodes, corpus.LogDir(t, "2.8-clean"))
		if err := os.WriteFile(nodes[id]+"/meta.properties", fmt.Appendf(nil, "version=0\nbroker.id=%d\ncluster.id=c\n", id), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	clusterVerify(t, nodes...).want(t, exitOK, "ZooKeeper", "The replicas agree")
	removeTree(t, nodes[1]+"/.kafka_cleanshutdown")
	clusters.LoseTail(t, nodes[1]+"/java-gzip-0", 1)
	if alarms := clusterAlarms(t, nodes...); len(alarms) != 1 || alarms[0].Topic != "java-gzip" || alarms[0].Broker != "loses-data" {
		t.Errorf("%+v", alarms)
	}
}

func TestClusterCommandsRefuseWhatTheyCannotJudge(t *testing.T) {
	set, other := clusters.Unpack(t, "4.4-static-killed"), clusters.Unpack(t, "3.9-dynamic-killed")
	first, second, output := set.Dirs(1)[0], set.Dirs(2)[0], filepath.Join(t.TempDir(), "inventory")
	kafsck(t, "cluster", "collect", first, "--output", output).want(t, exitOK, "node 1")
	kafsck(t, "cluster", "collect", first, "--output", output, "--format=json").want(t, exitOK, `"running":false`)
	if info, _ := os.Stat(output); info.Mode() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	for want, args := range map[string][]string{
		"did you mean verify":           {"verfy"},
		"no command given":              {},
		"no NODE given":                 {"verify"},
		"is from another cluster":       {"verify", other.Dirs(3)[0], first, second},
		"node 1 is given twice":         {"verify", first, second, output},
		"node 2 is given twice":         {"verify", second, second},
		"is no inventory":               {"verify", set.Node(1).Properties},
		"whole log directory":           {"verify", first + "/orders-0"},
		"no --output given":             {"collect", first},
		"an inventory is of one node":   {"collect", first, second, "--output", output},
		"it would lack a disk":          {"collect", first, first + "-typo", "--output", output},
		"lies inside the log directory": {"collect", first, "--output", first + "/orders-0/inventory"},
		"is not an earlier file":        {"collect", first, "--output", set.Node(1).Properties},
	} {
		kafsck(t, append([]string{"cluster"}, args...)...).want(t, exitFailed, want)
	}
}

func TestClusterVerifySaysNotToStartUntilAllHaveThePlan(t *testing.T) {
	set := clusters.Unpack(t, "4.4-static-killed")
	receive := func(id int, mark kraft.PlanMark) {
		log := clusters.Folder(t, set.Dirs(id), "__cluster_metadata-0")
		dirs, _ := logdir.Resolve(logdir.Disk{}, log)
		view, loadErr := kraft.Load(dirs[0].Partitions[0])
		var snapshot bytes.Buffer
		content, _ := json.Marshal(mark)
		if err := errors.Join(loadErr, view.Image().WriteSnapshot(&snapshot, mark.Epoch, 0), os.RemoveAll(log), os.Mkdir(log, 0o700),
			os.WriteFile(log+"/00000000000000009000-0000000050.checkpoint", snapshot.Bytes(), 0o600),
			os.WriteFile(filepath.Join(log, kraft.PlanMarkFile), content, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	mark := kraft.PlanMark{ID: "first", Offset: 9000, Epoch: 50, Nodes: []int32{1, 2, 3}, Voters: []int32{1, 2, 3}}
	receive(1, mark)
	receive(2, mark)
	wantClusterAlarms(t, inventoriesOf(t, set), judged{Code: "plan-incomplete", Severity: "error", Broker: "loses-data", Nodes: []int32{3}})
	clusterVerify(t, set.Dirs()...).want(t, exitDamage, "Do not start the cluster: the recovery plan is not in place")

	withoutThree := mark
	withoutThree.Nodes = []int32{1, 2}
	receive(1, withoutThree)
	clusterVerify(t, set.Dirs()...).want(t, exitDamage, "took node 3 for lost")
	receive(3, mark)
	wantClusterAlarms(t, set.Dirs())
	mark.ID = "second"
	receive(3, mark)
	clusterVerify(t, set.Dirs()...).want(t, exitDamage, "node 3 has received recovery plan second, and others first")
}
