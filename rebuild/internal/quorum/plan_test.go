package quorum

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/testdata/clusters"
	"kafsck/verify/cluster"
)

// gathered reads a real cluster whose metadata was edited, and is the same on every node.
func gathered(t *testing.T, edit func(*kraft.Image)) []*cluster.Node {
	set := clusters.Unpack(t, "4.4-static-killed")
	for _, dir := range set.Dirs() {
		dirs, _ := logdir.Resolve(logdir.Disk{}, dir)
		image := must(kraft.Load(dirs[0].Metadata())).Image()
		edit(image)
		var snapshot bytes.Buffer
		check(t, image.WriteSnapshot(&snapshot, 9, 0))
		check(t, os.WriteFile(filepath.Join(metadataFolder(dir), "00000000000000009000-0000000009.checkpoint"), snapshot.Bytes(), 0o600))
	}
	return must(cluster.Gather(t.Context(), logdir.Disk{}, set.Dirs(), cluster.Options{}))
}

func replicaOn(n *cluster.Node, folder string) *cluster.Replica {
	replicas := n.Disks[0].Replicas
	return replicas[slices.IndexFunc(replicas, func(r *cluster.Replica) bool { return r.Folder == folder })]
}

func planned(plan *Plan, topic string, number int32) kraft.Partition {
	p, _ := must(kraft.ReadSnapshot(plan.snapshot)).Topics.Named(topic).Partition(number)
	return p
}

var withoutThird = Options{LostNodes: []int32{3}, Accept: []Consent{DataLoss}}

func TestRefusals(t *testing.T) {
	unchanged := func(*kraft.Image) {}
	for want, c := range map[string]struct {
		edit  func(*kraft.Image)
		nodes func([]*cluster.Node)
	}{
		"node 2 was running":       {unchanged, func(n []*cluster.Node) { n[1].Running = true }},
		"from a ZooKeeper cluster": {unchanged, func(n []*cluster.Node) { n[0].KRaft = false }},
		"migrating from ZooKeeper": {func(m *kraft.Image) { m.ZkMigrationState = migrating }, nil},
		"cannot carry over: the record at offset 7": {unchanged, func(n []*cluster.Node) {
			n[0].Metadata.Replayed.Skipped = []kraft.Problem{{Type: "RegisterBrokerRecord"}, {Offset: 7}}
		}},
		"audit-0 is tiered and has no replica left": {func(m *kraft.Image) {
			m.SetConfig(kraft.Resource{Type: kraft.TopicResource, Name: "audit"}, "remote.storage.enable", "true")
		}, nil},
		"has tiered storage": {unchanged, func(n []*cluster.Node) {
			r := replicaOn(n[0], "prices-0")
			r.Topic, r.TopicID, r.Assigned = remoteLogTopic, kraft.UUID{9}.String(), false
		}},
		"leader epoch 2147483647": {unchanged, func(n []*cluster.Node) { replicaOn(n[0], "prices-0").HighestEpoch = 1<<31 - 1 }},
		"numbered 2000000000":     {unchanged, func(n []*cluster.Node) { replicaOn(n[0], "prices-0").Partition = 2e9 }},
	} {
		nodes := gathered(t, c.edit)
		if c.nodes != nil {
			c.nodes(nodes)
		}
		if _, err := Make(nodes[:2], withoutThird); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "RegisterBroker") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAReassignmentGoesOnUnlessItLostANode(t *testing.T) {
	nodes := gathered(t, func(m *kraft.Image) {
		p, _ := m.Topics.Named("audit").Partition(0)
		p.Replicas, p.AddingReplicas, p.RemovingReplicas = []int32{1, 3}, []int32{1}, []int32{3}
		m.Topics.Named("audit").Set(p)
	})
	p := planned(must(Make(nodes, Options{})), "audit", 0)
	if !slices.Equal(slices.Concat(p.ISR, p.AddingReplicas, p.RemovingReplicas), []int32{3, 1, 3}) || p.Directories[0] != unassignedDirectory {
		t.Errorf("%+v", p)
	}
	p = planned(must(Make(nodes[1:], Options{LostNodes: []int32{1}})), "audit", 0)
	if !slices.Equal(slices.Concat(p.Replicas, p.AddingReplicas, p.RemovingReplicas), []int32{3}) {
		t.Errorf("%+v", p)
	}
}

func TestWhatNeedsConsent(t *testing.T) {
	nodes := gathered(t, func(*kraft.Image) {})
	first, again := must(Make(nodes, Options{})), must(Make(nodes, Options{}))
	if len(first.Needs) > 0 || first.ID != again.ID {
		t.Errorf("plans %s and %s need %v", first.ID, again.ID, first.Needs)
	}

	// Node 1 was elected with a short log, and wrote on.
	r := replicaOn(nodes[0], "payments-2")
	r.EndOffset, r.KeptOffset, r.HighWatermark, r.HighestEpoch, r.Digest = 6, 6, 6, 5000, nil
	r.Epochs = []cluster.EpochRun{{Epoch: 0, LastOffset: 3}, {Epoch: 5000, FirstOffset: 4, LastOffset: 5}}
	nodes[1].Metadata.Replayed.Complete, nodes[1].Metadata.HighestOffset = false, 9500
	plan := must(Make(nodes, Options{}))
	if p := planned(plan, "payments", 2); !slices.Equal(plan.Needs, []Consent{MetadataLoss, DataLoss}) || p.Leader != 1 || p.LeaderEpoch <= 5000 || plan.Offset <= 9500 {
		t.Errorf("needs %v, with %+v at %d", plan.Needs, p, plan.Offset)
	}
}

func TestParseVoter(t *testing.T) {
	for word, want := range map[string]string{
		" 1 ": "", "1@a.b:9093": "://a.b:9093", "1@ctrl://[::1]:1": "CTRL://[::1]:1", "1@a": "error", "1@a:0": "error", "x": "error", "1@:9": "error",
	} {
		v, err := ParseVoter(word)
		got := ""
		if err != nil {
			got = "error"
		} else if len(v.Endpoints) > 0 {
			got = v.Endpoints[0].Name + "://" + v.Endpoints[0].Address()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", word, got, want)
		}
	}
}
