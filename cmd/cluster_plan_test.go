package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
)

const metadataFolder = "__cluster_metadata-0"

// recovery is a stopped cluster, and the place for its plan.
type recovery struct {
	clusters.Set
	t    *testing.T
	file string
}

func newRecovery(t *testing.T, set string) *recovery {
	return &recovery{clusters.Unpack(t, set), t, filepath.Join(t.TempDir(), "recovery.plan")}
}

func (r *recovery) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// plan runs cluster plan on some nodes, or on all, and checks that only success leaves a file.
func (r *recovery) plan(flags string, ids ...int) result {
	r.t.Helper()
	r.check(os.RemoveAll(r.file))
	planned := kafsck(r.t, slices.Concat([]string{"cluster", "plan", "--output", r.file}, strings.Fields(flags), r.Dirs(ids...))...)
	if info, err := os.Stat(r.file); (err == nil) != (planned.exit == exitOK) || err == nil && info.Mode().Perm() != 0o600 {
		r.t.Fatalf("exit %d, and the plan is %v, %v\n%s", planned.exit, info, err, planned.stderr)
	}
	return planned
}

func (r *recovery) apply(id int, flags ...string) result {
	r.t.Helper()
	return kafsck(r.t, slices.Concat([]string{"cluster", "apply", r.file}, flags, r.Dirs(id))...)
}

// applyAll applies the plan to some nodes, or to all. Each must then pass verify, and the cluster too.
func (r *recovery) applyAll(ids ...int) {
	r.t.Helper()
	for _, node := range r.Nodes {
		if len(ids) == 0 || slices.Contains(ids, node.ID) {
			r.apply(node.ID).want(r.t, exitOK, "has plan")
			kafsck(r.t, append([]string{"verify"}, node.Dirs...)...).want(r.t, exitOK)
		}
	}
	kafsck(r.t, append([]string{"cluster", "verify"}, r.Dirs(ids...)...)...).want(r.t, exitOK)
}

func (r *recovery) image(id int) *kraft.Image {
	r.t.Helper()
	dirs, _ := logdir.Resolve(logdir.Disk{}, r.Node(id).Dirs[0])
	view, err := kraft.Load(dirs[0].Metadata())
	r.check(err)
	return view.Image()
}

func (r *recovery) folder(id int, partition string) string {
	return clusters.Folder(r.t, r.Dirs(id), partition)
}

func (r *recovery) loseMetadata(ids ...int) {
	for _, dir := range r.Dirs(ids...) {
		r.check(os.RemoveAll(filepath.Join(dir, metadataFolder)))
	}
}

// stray renames a node's folders as a start without metadata does.
func (r *recovery) stray(id int) {
	for _, dir := range r.Dirs(id) {
		folders, _ := filepath.Glob(filepath.Join(dir, "*-[0-9]"))
		for _, folder := range folders {
			if filepath.Base(folder) != metadataFolder {
				r.check(os.Rename(folder, folder+".0123456789abcdef0123456789abcdef-stray"))
			}
		}
	}
}

// writeMetadata gives a node only a snapshot.
func (r *recovery) writeMetadata(id int, image *kraft.Image, offset int64, epoch int32) {
	r.loseMetadata(id)
	var snapshot strings.Builder
	folder := filepath.Join(r.Node(id).Dirs[0], metadataFolder)
	r.check(image.WriteSnapshot(&snapshot, epoch, 0))
	r.check(os.Mkdir(folder, 0o755))
	r.check(os.WriteFile(filepath.Join(folder, logdir.Name{Offset: offset, Epoch: epoch, Kind: logdir.KRaftSnapshot}.String()), []byte(snapshot.String()), 0o644))
}

func firstPartition(image *kraft.Image, topic string) kraft.Partition {
	p, _ := image.Topics.Named(topic).Partition(0)
	return p
}

func topicIDs(image *kraft.Image) map[string]string {
	ids := map[string]string{}
	for topic := range image.Topics.All() {
		ids[topic.Name] = fmt.Sprint(topic.ID, " with ", topic.Len())
	}
	return ids
}

func wantSame(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAfterAPowerCutTheBestReplicaLeads(t *testing.T) {
	skipIfShort(t)
	for set, leader := range map[string]int32{"4.4-static-killed": 3, "4.4-separate-killed": 3, "3.9-dynamic-killed": kraft.NoLeader} {
		t.Run(set, func(t *testing.T) {
			r := newRecovery(t, set)
			clusters.LoseTail(t, r.folder(1, "orders-0"), 2)
			clusters.LoseTail(t, r.folder(2, "orders-0"), 1)
			old, before := r.image(1), corpus.Fingerprint(t, r.Root)
			r.plan("").want(t, exitOK, "No record that a disk holds is lost", "node 3 leads")
			before.AssertSame(t, r.Root)
			r.applyAll()

			image := r.image(2)
			p, was := firstPartition(image, "orders"), firstPartition(old, "orders")
			if p.Leader != leader || !slices.Equal(p.ISR, []int32{3}) || p.LeaderEpoch <= was.LeaderEpoch || image.NextProducerID < old.NextProducerID {
				t.Errorf("%+v, was %+v", p, was)
			}
			carried := func(m *kraft.Image) []any {
				return []any{topicIDs(m), m.Features, m.Configs, m.ACLs, m.Quotas, m.Credentials, m.KRaftVersion, len(m.Voters), firstPartition(m, "orders").Directories}
			}
			wantSame(t, carried(old), carried(image))
		})
	}
}

func TestApplyOnceAndUndo(t *testing.T) {
	r := newRecovery(t, "4.4-dynamic-stopped")
	r.loseMetadata(2)
	r.stray(2)
	r.plan("").want(t, exitOK, "that Kafka had set aside")
	before, undo := corpus.Fingerprint(t, r.Root), filepath.Join(t.TempDir(), "undo")
	r.apply(2, "--backup", undo).want(t, exitOK, "kafsck undo")
	kafsck(t, append([]string{"cluster", "verify"}, r.Dirs()...)...).want(t, exitDamage, "plan-incomplete")
	kafsck(t, append([]string{"verify"}, r.Dirs(2)...)...).want(t, exitOK, "whether the other nodes have it too", "Start no node", "cannot be known from here")

	applied := corpus.Fingerprint(t, r.Root)
	again := objects[struct{ Changed, Complete bool }](t, r.apply(2, "--format=json").want(t, exitOK), "summary")
	wantSame(t, []struct{ Changed, Complete bool }{{false, true}}, again)
	applied.AssertSame(t, r.Root)

	kafsck(t, "undo", undo)
	before.AssertSame(t, r.Root)
}

func TestApplyRefuses(t *testing.T) {
	r := newRecovery(t, "4.4-dynamic-stopped")
	r.plan("--lost-node 3 --accept data-loss", 1, 2).want(t, exitOK)
	clusters.LoseTail(t, r.folder(2, "payments-0"), 1)
	before := corpus.Fingerprint(t, r.Root)
	apply := func(dirs ...string) result {
		return kafsck(t, append([]string{"cluster", "apply", r.file}, dirs...)...)
	}

	r.apply(2).want(t, exitFailed, "has changed since")
	r.apply(3).want(t, exitFailed, "must not come back")
	apply(r.Dirs(1)[0]).want(t, exitFailed, "needs them all")
	apply(r.Dirs(1, 2)...).want(t, exitFailed, "one node at a time")
	apply(r.folder(1, "orders-0")).want(t, exitFailed, "whole log directory")
	apply(corpus.LogDir(t, "4.4-clean", metadataFolder)).want(t, exitFailed, "another cluster")
	r.check(os.Truncate(r.file, 500))
	r.apply(1).want(t, exitFailed, "damaged or cut short")
	before.AssertSame(t, r.Root)
}

func TestLostNodesAreNamedNeverGuessed(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	r.plan("", 2).want(t, exitFailed, "--lost-node 1,3 --accept data-loss")
	r.plan("--lost-node 1 --accept data-loss", 2).want(t, exitFailed, "not given: node 3")
	r.plan("--lost-node 1,3", 2).want(t, exitFailed, "audit-0: has no replica left", "add --accept data-loss")
	r.plan("--lost-node 1,3,7 --accept data-loss", 2).want(t, exitFailed, "has no node 7")
	r.plan("--lost-node 1 --accept data-loss").want(t, exitFailed, "is also given")
	r.plan("--lost-node 1,3 --accept data-loss", 2).want(t, exitOK, "\ncontroller.quorum.voters=2@127.0.0.1:", "lost nodes 1,3 may have held", "from coming back")
	r.applyAll(2)
	for topic := range r.image(2).Topics.All() {
		for p := range topic.Partitions() {
			wantSame(t, []int32{2, 2, 2}, slices.Concat(p.Replicas, p.ISR, []int32{p.Leader}))
		}
	}
}

func TestADynamicQuorumKeepsItsSurvivors(t *testing.T) {
	r := newRecovery(t, "4.4-separate-killed")
	lost := "--accept data-loss --lost-node 101,103"
	r.plan(lost+",102", 1, 2, 3).want(t, exitFailed, "every voter is lost")
	r.plan(lost+",102 --voters 1@127.0.0.1:9093", 1, 2, 3).want(t, exitOK, "process.roles=broker,controller", "the copy of node", "too few voters")

	old := r.image(102)
	r.plan(lost, 1, 2, 3, 102).want(t, exitOK, "controller.quorum.bootstrap.servers=127.0.0.1:")
	r.applyAll(1, 2, 3, 102)
	wantSame(t, slices.DeleteFunc(old.Voters, func(v kraft.Voter) bool { return v.ID != 102 }), r.image(1).Voters)
}

func TestADiskThatWasNotGivenIsNotTakenForLost(t *testing.T) {
	r := newRecovery(t, "3.9-dynamic-killed")
	r.Nodes[0].Dirs = r.Nodes[0].Dirs[:1]
	_, advice, _ := strings.Cut(r.plan("").want(t, exitFailed, "node 1 has a log directory").stderr, " add ")
	flags, _, _ := strings.Cut(advice, "\n")
	r.plan(flags).want(t, exitOK, "a lost disk of node 1")
}

func TestWithoutMetadataTopicsComeFromTheFolders(t *testing.T) {
	for set, release := range map[string]string{"4.4-static-killed": "4.4", "3.9-separate-stopped": "3.9.1"} {
		t.Run(set, func(t *testing.T) {
			r := newRecovery(t, set)
			old := r.image(1)
			r.loseMetadata()
			r.stray(1)
			r.check(os.Remove(filepath.Join(r.folder(2, "orders-0"), logdir.TopicIDFile)))
			r.plan("").want(t, exitFailed, "--accept metadata-loss, and --release")
			r.plan("--release "+release).want(t, exitFailed, "add --accept metadata-loss")
			r.plan("--accept metadata-loss --release 4.1").want(t, exitFailed, "3.9 or 4.0 or 4.4")
			r.plan("--accept metadata-loss --release "+release).want(t, exitOK, "cannot come back: ACLs", "Restore settings", "later than "+release[:3])
			r.applyAll()

			image := r.image(1)
			wantSame(t, []any{topicIDs(old), old.Features}, []any{topicIDs(image), image.Features})
			wantSame(t, []int32{2, 3}, slices.Sorted(slices.Values(firstPartition(image, "empty").Replicas)))
			setting := func(topic, name string) string {
				return image.Configs[kraft.Resource{Type: kraft.TopicResource, Name: topic}][name]
			}
			wantSame(t, []string{"-1", "compact"}, []string{setting("payments", "retention.ms"), setting("__consumer_offsets", "cleanup.policy")})
			r.folder(1, "orders-0")
		})
	}
}

func TestWithoutMetadataADynamicQuorumNeedsAddresses(t *testing.T) {
	r := newRecovery(t, "4.4-dynamic-stopped")
	old := r.image(1)
	r.loseMetadata()
	r.plan("--accept metadata-loss --release 4.4").want(t, exitOK, "If it is dynamic, plan again with --voters")

	args := []string{"cluster", "plan", "--accept=metadata-loss", "--release=4.4", "--output", r.file}
	for _, node := range r.Nodes {
		args = append(args, fmt.Sprint(r.file, node.ID))
		kafsck(t, "cluster", "collect", "--config", node.Properties, "--output", args[len(args)-1]).want(t, exitOK)
	}
	kafsck(t, args...).want(t, exitOK)
	r.applyAll()
	slices.SortFunc(old.Voters, func(a, b kraft.Voter) int { return int(a.ID - b.ID) })
	wantSame(t, old.Voters, r.image(1).Voters)
}

func TestAnOldCopyGetsTheNewerFolders(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	old, early := r.image(1), r.image(1)
	early.Topics = kraft.NewImage().Topics
	early.Topics.Add("orders", old.Topics.Named("orders").ID).Set(firstPartition(old, "orders"))
	early.Topics.Add("prices", kraft.UUID{7}) // deleted and made again since
	early.SetConfig(kraft.Resource{Type: kraft.BrokerResource}, "unclean.leader.election.enable", "true")
	r.loseMetadata()
	r.writeMetadata(3, early, 40, 1)
	r.plan("").want(t, exitOK, "payments: is rebuilt from its folders", "orders: gets unclean.leader.election.enable=false", "too few voters")
	r.applyAll()
	wantSame(t, []any{topicIDs(old), old.ACLs}, []any{topicIDs(r.image(1)), r.image(1).ACLs})
}

func TestAControllerThatStartedWithoutMetadata(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	old, fresh := r.image(1), kraft.NewImage()
	fresh.Features = old.Features
	r.writeMetadata(1, fresh, 20, 50)
	r.stray(1)
	r.plan("").want(t, exitOK, "the copy of node")
	r.apply(1).want(t, exitOK)
	wantSame(t, []any{topicIDs(old), old.ACLs}, []any{topicIDs(r.image(1)), r.image(1).ACLs})

	r.writeMetadata(1, fresh, 20, 50)
	r.stray(1)
	r.plan("", 1).want(t, exitFailed, "To bring them back, add --accept metadata-loss")
	r.plan("--accept metadata-loss", 1).want(t, exitOK, "orders: is rebuilt")
}

func TestTwoIdsOfOneTopic(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	id := r.image(1).Topics.Named("prices").ID.String()
	served := r.folder(1, "prices-0")
	corpus.CopyDirTo(t, served, served+".0123456789abcdef0123456789abcdef-stray")
	r.check(os.WriteFile(filepath.Join(served, logdir.TopicIDFile), []byte("version: 0\ntopic_id: BwAAAAAAAAAAAAAAAAAAAA"), 0o644))
	r.plan("").want(t, exitFailed, "--keep-topic-id", id)
	r.plan("--keep-topic-id="+id).want(t, exitOK, "prices-0: the folder on node 1")
	r.applyAll()
	if content, _ := os.ReadFile(filepath.Join(served, logdir.TopicIDFile)); !strings.Contains(string(content), id) {
		t.Errorf("the served folder has %s", content)
	}
}

func TestADeletedTopicStaysDeleted(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	dirs, _ := logdir.Resolve(logdir.Disk{}, r.Node(1).Dirs[0])
	deleted, err := kraft.DeletedTopics(dirs[0].Metadata())
	r.check(err)
	folder := filepath.Join(dirs[0].Path, "doomed-0")
	corpus.CopyDirTo(t, r.folder(1, "prices-0"), folder)
	r.check(os.WriteFile(filepath.Join(folder, logdir.TopicIDFile), []byte("version: 0\ntopic_id: "+deleted[0].String()), 0o644))
	r.plan("--accept metadata-loss").want(t, exitOK, "doomed-0: the folder on node 1")
	r.applyAll()
	if r.image(1).Topics.Named("doomed") != nil {
		t.Error("it is back")
	}
}

func TestADamagedBestReplicaIsRepairedFirst(t *testing.T) {
	r := newRecovery(t, "4.4-static-killed")
	clusters.LoseTail(t, r.folder(1, "orders-2"), 1)
	clusters.LoseTail(t, r.folder(2, "orders-2"), 1)
	path := filepath.Join(r.folder(3, "orders-2"), "00000000000000000000.log")
	log, err := os.ReadFile(path)
	r.check(err)
	copy(log[100:], "spoilt")
	r.check(os.WriteFile(path, log, 0o644))

	printed := r.plan("").want(t, exitFailed, "first run the repairs").stdout
	_, mend, _ := strings.Cut(strings.Split(printed, "\n")[1], "kafsck ")
	r.plan("--accept damage").want(t, exitOK, "Repair first")
	kafsck(t, append(strings.Fields(mend), "--apply")...).want(t, exitOK)
	r.plan("").want(t, exitOK, "No record that a disk holds is lost")
}
