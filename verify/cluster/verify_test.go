package cluster

import (
	"fmt"
	"slices"
	"testing"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/verify"
)

// sample is the nodes of the sample cluster. Their replicas of orders-1 are whole, in the ISR, and end at 100.
type sample []*Node

func (s sample) replica(node int) *Replica {
	replicas := s[node-1].Disks[0].Replicas
	return replicas[slices.IndexFunc(replicas, func(r *Replica) bool { return r.Folder == "orders-1" })]
}

// shorten leaves no checkpoint above the new end.
func (s sample) shorten(node int) *Replica {
	const end = 90
	for id := 1; id <= 3; id++ {
		s.replica(id).HighWatermark = end
	}
	r := s.replica(node)
	r.EndOffset, r.KeptOffset, r.Epochs[0].LastOffset = end, end, end-1
	return r
}

// findings leaves out those about orders-0, which has lost tails.
func (s sample) findings(t *testing.T) (all []string) {
	for _, f := range must(Verify(t.Context(), s)).Findings {
		if f.About == nil || f.About.Topic != "orders" || f.About.Number != 0 {
			all = append(all, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Broker.Outcome, " ", f.Nodes, f.Offsets))
		}
	}
	return all
}

func TestEachStateGetsItsFindings(t *testing.T) {
	finding := func(severity verify.Severity, code verify.Code, rest string) string {
		return fmt.Sprint(severity, " ", code, " ", rest)
	}
	for name, c := range map[string]struct {
		change func(s sample) sample
		want   []string
	}{
		"whole": {func(s sample) sample { return s }, nil},
		"short after a crash": {func(s sample) sample { s.shorten(2); return s }, []string{
			finding(verify.Warning, verify.ElectionLosesRecords, "loses-data [2] [{90 100}]"),
		}},
		"short after a clean stop": {func(s sample) sample { s.shorten(2).Flushed = true; return s }, []string{
			finding(verify.Note, verify.ElectionLosesRecords, "ignores [2] [{90 100}]"),
		}},
		"short while running": {func(s sample) sample { s.shorten(2).Disk.Node.Running = true; return s }, []string{
			finding(verify.Warning, verify.NodeRunning, "ignores [2] []"),
		}},
		"cut by its own start": {func(s sample) sample { s.replica(1).KeptOffset, s.replica(1).Damage = 20, []Range{{20, 30}}; return s }, []string{
			finding(verify.Error, verify.ReplicaDamaged, "loses-data [1] [{20 30}]"),
			finding(verify.Error, verify.ElectionLosesRecords, "loses-data [1] [{20 100}]"),
		}},
		"gaps that overlap": {func(s sample) sample {
			s.replica(1).Gaps, s.replica(2).Gaps, s.replica(3).Gaps = []Range{{10, 30}}, []Range{{20, 30}}, []Range{{20, 30}}
			return s
		}, []string{
			finding(verify.Error, verify.ReplicaDamaged, "loses-data [1] [{10 20}]"),
			finding(verify.Error, verify.OffsetsLost, "loses-data [] [{20 30}]"),
		}},
		"gaps where a cleaner has been": {func(s sample) sample { s.replica(1).Gaps, s.replica(2).CleanedOffset = []Range{{10, 30}}, 50; return s }, nil},
		"committed past every end": {func(s sample) sample { s.replica(3).HighWatermark = 120; return s }, []string{
			finding(verify.Error, verify.OffsetsLost, "loses-data [] [{100 120}]"),
		}},
		"an old leader's tail": {func(s sample) sample {
			s.shorten(1).Epochs = []EpochRun{{0, 0, 79}, {1, 80, 89}}
			s.replica(2).Epochs, s.replica(3).Epochs = []EpochRun{{0, 0, 79}, {2, 80, 99}}, []EpochRun{{0, 0, 79}, {2, 80, 99}}
			s.replica(1).HighWatermark = 80
			return s
		}, []string{
			finding(verify.Warning, verify.ReplicasDiverge, "loses-data [1] [{80 90}]"),
			finding(verify.Error, verify.ElectionLosesRecords, "loses-data [1] [{80 100}]"),
		}},
		"another topic id": {func(s sample) sample { s.replica(3).TopicID, s.replica(3).Assigned = "other", false; return s }, []string{
			finding(verify.Error, verify.FolderUnassigned, "loses-data [3] [{0 100}]"),
			finding(verify.Warning, verify.ReplicaMissing, "heals [3] []"),
			finding(verify.Error, verify.ElectionLosesRecords, "loses-data [3] [{0 100}]"),
		}},
		"a topic deleted while the node was down": {func(s sample) sample {
			old := *s.replica(3)
			old.Topic, old.TopicID, old.Disk.Replicas = "old", "other", append(old.Disk.Replicas, &old)
			return s
		}, []string{finding(verify.Note, verify.FolderUnassigned, "heals [3] []")}},
		"one node of three": {func(s sample) sample { return s[:1] }, []string{
			finding(verify.Warning, verify.NodeUnseen, "ignores [2] []"),
			finding(verify.Warning, verify.NodeUnseen, "ignores [3] []"),
			finding(verify.Warning, verify.NoQuorum, "refuses-start [] []"),
		}},
		"two nodes that will not start": {func(s sample) sample {
			s[0].Disks[0].Errors = []Fault{{Code: verify.BadCheckpoint, Broker: "refuses-start"}}
			s[1].Disks[0].Errors = s[0].Disks[0].Errors
			return s
		}, []string{
			finding(verify.Error, verify.BadCheckpoint, "refuses-start [1] []"),
			finding(verify.Error, verify.BadCheckpoint, "refuses-start [2] []"),
			finding(verify.Error, verify.NoQuorum, "refuses-start [] []"),
		}},
		"an uncommitted tail of the metadata": {func(s sample) sample {
			s[0].metadataReplica().Epochs = []EpochRun{{0, 0, 30}}
			s[0].Metadata.Replayed.Epoch = 0
			return s
		}, []string{finding(verify.Note, verify.MetadataDiffers, "heals [1] []")}},
		"a plan on one node": {func(s sample) sample {
			s[0].Metadata.Replayed.Plan = &kraft.PlanMark{ID: "p", Offset: 9000, Epoch: 9, Nodes: []int32{1, 2}}
			s[0].Metadata.Replayed.EndOffset, s[0].Metadata.Replayed.Epoch = 9000, 9
			return s
		}, []string{
			finding(verify.Error, verify.PlanIncomplete, "loses-data [2] []"),
			finding(verify.Error, verify.PlanIncomplete, "loses-data [3] []"),
		}},
	} {
		nodes := must(Gather(t.Context(), logdir.Disk{}, []string{fixture(1), fixture(2), fixture(3)}, Options{}))
		if got := c.change(nodes).findings(t); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}
