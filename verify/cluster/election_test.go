package cluster

import (
	"slices"
	"testing"

	"kafsck/format/kraft"
)

func TestWhoKafkaCouldElect(t *testing.T) {
	const registered = 7
	stopped := func(id int32, clean bool, epoch int64) *Node {
		return &Node{ID: id, Disks: []*Disk{{CleanShutdown: clean, BrokerEpoch: epoch}}}
	}
	// Nodes 1 and 2 crashed, 3 stopped cleanly, 4 did so before it registered again, and 5 is unseen.
	m := newMembers([]*Node{stopped(1, false, -1), stopped(2, false, -1), stopped(3, true, registered), stopped(4, true, registered-1)}, nil)
	brokers := map[int32]kraft.Broker{1: {Epoch: registered}}
	for id := int32(2); id <= 5; id++ {
		brokers[id] = kraft.Broker{Epoch: registered, Fenced: true}
	}
	type ids = []int32
	for name, c := range map[string]struct {
		isr, elr, lastKnown, want ids
		unclean                   bool
	}{
		"any member of the ISR":                     {isr: ids{1, 2, 3}, want: ids{1, 2, 3}},
		"no crashed and fenced member of the ELR":   {isr: ids{1}, elr: ids{2, 4}, want: ids{1}},
		"a member of the ELR that is not fenced":    {isr: ids{2}, elr: ids{1}, want: ids{2, 1}},
		"a clean member of the ELR outlasts others": {isr: ids{1}, elr: ids{2, 3, 5}, lastKnown: ids{2}, want: ids{3, 5}},
		"the last known leader":                     {elr: ids{2, 4, 5}, lastKnown: ids{2}, want: ids{5, 2}},
		"anyone in an unclean election":             {isr: ids{1}, unclean: true, want: ids{1, 2, 3, 4, 5}},
	} {
		p := kraft.Partition{Replicas: ids{1, 2, 3, 4, 5}, ISR: c.isr, ELR: c.elr, LastKnownELR: c.lastKnown}
		if got := m.electable(p, brokers, c.unclean); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
