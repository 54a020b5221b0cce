package cmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
)

const nothingLost = "No record that a disk holds is lost"

// withoutSegment returns a cluster whose longest orders-0, on node 3, has lost one segment's files.
func withoutSegment(t *testing.T, baseOffset string) *recovery {
	r := newRecovery(t, "4.4-static-killed")
	clusters.LoseTail(t, r.folder(1, "orders-0"), 1)
	clusters.LoseTail(t, r.folder(2, "orders-0"), 1)
	files, _ := filepath.Glob(filepath.Join(r.folder(3, "orders-0"), "*00000"+baseOffset+".*"))
	for _, path := range files {
		r.check(os.Remove(path))
	}
	return r
}

func (r *recovery) runMend(planned result) {
	r.t.Helper()
	_, rest, _ := strings.Cut(planned.stdout, "kafsck repair ")
	arguments, _, _ := strings.Cut(rest, "\n")
	kafsck(r.t, append([]string{"repair", "--apply"}, strings.Fields(arguments)...)...).want(r.t, exitOK, "offsets 60 to 119")
}

func wantNoPromise(t *testing.T, planned result) {
	t.Helper()
	if strings.Contains(planned.stdout, nothingLost) {
		t.Errorf("it promises too much:\n%s", planned.stdout)
	}
}

func TestALostSegmentOfTheBestReplicaIsRepairedFirst(t *testing.T) {
	r := withoutSegment(t, "060")
	wantNoPromise(t, r.plan("--accept damage").want(t, exitOK, "The plan mends nothing"))
	r.runMend(r.plan("").want(t, exitFailed, "first run the repairs"))
	r.plan("").want(t, exitOK, nothingLost)
}

func TestWithoutMetadataAGapMayBeCompaction(t *testing.T) {
	r := withoutSegment(t, "060")
	r.loseMetadata()
	planned := r.plan("--accept metadata-loss --release 4.4").want(t, exitOK, "orders-0: its best replica, on node 3, has gaps")
	for id := 1; id <= 3; id++ {
		r.apply(id).want(t, exitOK)
	}
	r.runMend(planned)
	clusterVerify(t, r.Dirs()...).want(t, exitOK)
}

func TestAPlanNamesOlderRecordsThatItsLeaderLacks(t *testing.T) {
	wantNoPromise(t, withoutSegment(t, "000").plan("").want(t, exitOK, "will delete offsets 0 to 59, which its leader, node 3, lacks"))
}

func TestAPlanNamesForksThatKafkaWillNotTruncate(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	changeBatch(t, r.folder(3, metadataFolder), 123, forgeBatch)
	wantNoPromise(t, r.plan("").want(t, exitOK, "the metadata log of node 3 differs from that of node 1"))
	changeBatch(t, r.folder(3, "orders-0"), 145, forgeBatch)
	r.plan("").want(t, exitFailed, "orders-0: node 3 holds other records than node 1", "add --accept data-loss")
}

func TestAGuessThatServerPropertiesContradicts(t *testing.T) {
	r := newRecovery(t, "4.4-dynamic-stopped")
	r.loseMetadata()
	slices.Reverse(r.Nodes[0].Dirs)
	r.plan("--accept metadata-loss --release 4.4").want(t, exitOK)
	before := corpus.Fingerprint(t, r.Root)
	r.apply(1, "--config", r.Node(1).Properties).want(t, exitFailed, "is for a static quorum", "server.properties puts it in "+r.Dirs(1)[1])
	before.AssertSame(t, r.Root)

	for id := 1; id <= 3; id++ {
		r.apply(id).want(t, exitOK)
	}
	clusterVerify(t, inventoriesOf(t, r.Set)...).want(t, exitDamage, "is for a static quorum, but node 2 has no controller.quorum.voters")
}

func TestOldVotersDoNotCallLostNodesBack(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	r.plan("--lost-node 1,3 --accept data-loss", 2).want(t, exitOK)
	r.apply(2, "--config", r.Node(2).Properties).want(t, exitOK, "lines that it printed for server.properties")
	inventories := inventoriesOf(t, r.Set)
	stale := func(node int32) judged {
		return judged{Code: "plan-incomplete", Severity: "error", Broker: "loses-data", Nodes: []int32{node}}
	}
	wantClusterAlarms(t, []string{inventories[1]}, stale(2))
	wantClusterAlarms(t, inventories, stale(1), stale(2), stale(3))
}

func TestOnlyMetadataSnapshotsAreLeft(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	for id := 1; id <= 3; id++ {
		clusterVerify(t, r.Dirs()...).want(t, exitOK) // one log is left
		files, _ := filepath.Glob(filepath.Join(r.folder(id, metadataFolder), "00000000000000000000.*"))
		for _, path := range files {
			r.check(os.Remove(path))
		}
	}
	clusterVerify(t, inventoriesOf(t, r.Set)...).want(t, exitDamage, "metadata-lost", "after offset 99 are lost", "Next: kafsck cluster plan")
	r.plan("--accept metadata-loss").want(t, exitOK, "too few voters")
	r.applyAll()
}

func TestVotersThatCanBeMendedAreNotGivenUp(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	for _, dir := range r.Dirs(1, 2) {
		r.check(os.WriteFile(filepath.Join(dir, "replication-offset-checkpoint"), []byte("junk\n"), 0o600))
	}
	if verdict := clusterVerify(t, r.Dirs()...).want(t, exitDamage, "no-quorum", "First mend the errors"); strings.Contains(verdict.stdout, "--lost-node") {
		t.Error(verdict.stdout)
	}
}

func TestClusterCommandsAsTyped(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	t.Chdir(t.TempDir())
	r.plan("--lost-node 1, 3 --accept data-loss", 2).want(t, exitFailed, "a space has cut the list short")
	kafsck(t, "cluster", "collect", r.Dirs(1)[0], "--output", "-").want(t, exitFailed, "name a file")
	kafsck(t, "metadata", r.Dirs(1)[0], "--topic", "orders, payments").want(t, exitOK, "orders-5", "payments-2", "As of metadata offset 123,")
	kafsck(t, "metadata", r.Dirs(1)[0], "--topic", "").want(t, exitFailed, "names no topic")
	kafsck(t, "metadata", inventoriesOf(t, r.Set)[0]).want(t, exitFailed, "is an inventory")
	clusterVerify(t, r.Dirs()...).want(t, exitOK, " 123, epoch 2")
}
