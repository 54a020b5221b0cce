package verify

import (
	"iter"
	"slices"
	"sync"

	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/startup"
)

// directory is the check of one log directory.
type directory struct {
	*broker.Dir
	findings
	node *nodeFacts
	user startup.User
	// askedWhole outlasts a recheck of some of its partitions.
	askedWhole bool
	// arguments follow a folder in a fix.
	arguments  string
	partitions []*partition
}

func newDirectory(r *run, dir *broker.Dir) *directory {
	asked := sameDir(r.asked, dir.Dir)
	return &directory{
		Dir: dir, findings: findings{dir: dir.Dir, running: dir.Running()},
		node: factsOf(dir.Node), user: startup.UserOf(dir.Dir), askedWhole: asked.Whole, arguments: nodeArguments(asked, r.ConfigPath),
	}
}

// nodeFacts is what the checks of many partitions ask of their node.
type nodeFacts struct {
	mode startup.Mode
	// hasForgotten reports a partition of which the cluster's only metadata log shows no trace.
	hasForgotten func(topic kraft.UUID, partition int32) bool
}

func factsOf(n *broker.Node) *nodeFacts {
	soleVoter := sync.OnceValue(func() bool { return startup.SoleVoter(n) })
	deleted := sync.OnceValue(func() []kraft.UUID {
		ids, _ := kraft.DeletedTopics(n.MetadataLog()) // the log's own check reports the error
		return ids
	})
	return &nodeFacts{mode: startup.ModeOf(n), hasForgotten: func(topic kraft.UUID, partition int32) bool {
		metadata, _ := n.Metadata()
		_, known := metadata.Image().Topics.WithID(topic).Partition(partition)
		return !known && soleVoter() && !slices.Contains(deleted(), topic)
	}}
}

// node is the checked directories of one node.
type node struct {
	*broker.Node
	mode startup.Mode
	dirs []*directory
}

func nodesOf(dirs []*directory) (nodes []*node) {
	for _, d := range dirs {
		at := slices.IndexFunc(nodes, func(n *node) bool { return n.Node == d.Node })
		if at < 0 {
			nodes, at = append(nodes, &node{Node: d.Node, mode: d.node.mode}), len(nodes)
		}
		nodes[at].dirs = append(nodes[at].dirs, d)
	}
	return nodes
}

// served yields the partitions that the broker loads to serve.
func (n *node) served() iter.Seq2[*directory, *partition] {
	return func(yield func(*directory, *partition) bool) {
		for _, d := range n.dirs {
			for _, p := range d.partitions {
				if suffix := p.partition.Suffix; !d.Bare && (suffix == "" || suffix == logdir.FutureFolder) && !yield(d, p) {
					return
				}
			}
		}
	}
}

// check comes after the partitions. It checks the directories' own files, and what spans them.
func (n *node) check(r *run) {
	if slices.ContainsFunc(n.dirs, func(d *directory) bool { return d.Whole }) {
		n.checkStartup(r)
		if !n.checkPlanAwaitsStart() {
			n.checkReplicasSeen()
		}
	}
	checkDuplicates(n)
	checkSiblingIDs(n)
	for _, d := range n.dirs {
		if d.Whole && !d.Bare {
			checkCheckpointFiles(d)
		}
		if d.Whole || !d.Bare {
			checkUnfinished(&d.findings, d.Path)
		}
		for _, f := range d.all {
			f.concludeAlone(ownArguments(f, d))
		}
	}
	n.forecastFailedDisks()
}

// ownArguments are those of a fix for a directory's own file. Space is made on one disk alone.
func ownArguments(f *Finding, d *directory) string {
	if f.Code == DiskFull {
		return text.QuotePath(d.Path)
	}
	return text.QuotePath(d.Path) + d.arguments
}

func (n *node) checkStartup(r *run) {
	amongKRaft := slices.ContainsFunc(r.asked, func(d *broker.Dir) bool { return d.Identity != nil && startup.ModeOf(d.Node) == startup.KRaft })
	for _, fault := range startup.Check(n.Node, amongKRaft, r.EmptyDirs) {
		// A recheck leaves out the faults of the node's other directories.
		if at := slices.IndexFunc(n.dirs, func(d *directory) bool { return d.dir == fault.Dir }); at >= 0 {
			n.dirs[at].addFaults(fault)
		}
	}
	if n.Node == r.asked[0].Node {
		for _, path := range r.EmptyDirs {
			n.dirs[0].addFaults(startup.CheckEmptyDir(n.Node, path)...)
		}
	}
}

// checkPlanAwaitsStart reports a recovery plan that no quorum has gone on from. It is safe only once every node has it.
func (n *node) checkPlanAwaitsStart() bool {
	metadata, _ := n.Metadata() // checkStartup reports the error
	replayed, d := metadata.Provenance(), n.dirs[0]
	if replayed.Plan == nil || replayed.EndOffset > replayed.Plan.Offset || len(replayed.Plan.Nodes) < 2 || d.Running() {
		return false
	}
	d.add(ReplicasUnseen, d.Path, "the node has recovery plan %s, and cannot show whether the other nodes have it too", replayed.Plan.ID).
		Fix = "Start no node until 'kafsck cluster verify' passes on all of them."
	return true
}

// checkReplicasSeen says what one crashed node cannot show. If its whole cluster
// lost power, Kafka may elect a short replica, and the longer ones then cut their logs.
func (n *node) checkReplicasSeen() {
	var crashed *directory
	replicated := 0
	for d, p := range n.served() {
		if d.CleanShutdown() || d.Running() || !d.Whole || p.partition.Topic == logdir.MetadataTopic {
			continue
		}
		if crashed = d; len(p.log.Replicas) > 1 {
			replicated++
		}
	}
	const unknown = "this node alone cannot show whether a replica elsewhere holds records that it has lost, or which one Kafka will elect"
	switch {
	case replicated > 0:
		crashed.add(ReplicasUnseen, crashed.Path, "the node did not stop cleanly, and has %s with other replicas; %s", text.Count(replicated, "partition"), unknown)
	case crashed != nil && n.mode == startup.ZooKeeper:
		crashed.add(ReplicasUnseen, crashed.Path, "the broker did not stop cleanly, and only ZooKeeper knows its partitions' replicas; %s", unknown)
	}
}

// forecastFailedDisks corrects the forecast where a broker goes on without a log directory that fails.
func (n *node) forecastFailedDisks() {
	var failed []*broker.Dir
	var causes []*Finding
	for _, d := range n.dirs {
		before := len(causes)
		causes = appendFailingDisk(causes, d.all)
		for _, p := range d.partitions {
			causes = appendFailingDisk(causes, p.all)
		}
		if len(causes) > before {
			failed = append(failed, d.Dir)
		}
	}
	if len(failed) == 0 || !startup.Survives(n.Node, failed) {
		return
	}
	for _, f := range causes {
		f.Broker.Outcome, f.BrokerAfterCrash.Outcome = BlocksReaders, BlocksReaders
		f.Message += "; the broker will take this log directory offline, and go on with its others"
	}
}

func appendFailingDisk(causes, all []*Finding) []*Finding {
	for _, f := range all {
		if f.failsDisk {
			causes = append(causes, f)
		}
	}
	return causes
}
