package quorum

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/verify/cluster"
)

// partitionKey names a partition, or with number -1 a topic.
type partitionKey struct {
	topic  string
	number int32
}

// maxMissingPartitions bounds the empty partitions that one folder's number can call for.
const maxMissingPartitions = 100_000

// unassignedDirectory lets the broker choose a disk, and report it.
var unassignedDirectory = kraft.UUID{15: 1}

// election gives each partition its replicas and its leader.
type election struct {
	image *kraft.Image
	*members
	disks *diskSteps
	said  *remarks
}

func electLeaders(topics []topicFolders, image *kraft.Image, m *members, disks *diskSteps, said *remarks) (leaders []Leader, refusal error) {
	e := &election{image, m, disks, said}
	for _, topic := range topics {
		byNumber, count := map[int32][]*cluster.Replica{}, int64(topic.Len())
		for _, r := range topic.folders {
			byNumber[r.Partition], count = append(byNumber[r.Partition], r), max(count, int64(r.Partition)+1)
		}
		if count > int64(topic.Len()+len(byNumber)+maxMissingPartitions) {
			return nil, fmt.Errorf("topic %s has a folder numbered %d, far above all its others: move that folder away", topic.Name, count-1)
		}
		for number := range int32(count) {
			leader, err := e.elect(topic.TopicImage, number, byNumber[number])
			if leaders = append(leaders, leader); refusal == nil {
				refusal = err
			}
		}
	}
	return leaders, refusal
}

func (e *election) elect(topic *kraft.TopicImage, number int32, folders []*cluster.Replica) (Leader, error) {
	key := partitionKey{topic.Name, number}
	old, listed := topic.Partition(number)
	replicas := candidates(folders, old, listed, number)
	best := cluster.Best(replicas)
	p := kraft.Partition{Number: number, LeaderEpoch: old.LeaderEpoch, PartitionEpoch: old.PartitionEpoch + 1}
	for _, r := range folders {
		p.LeaderEpoch = max(p.LeaderEpoch, r.HighestEpoch)
	}
	if p.LeaderEpoch > math.MaxInt32-2*epochMargin {
		return Leader{}, fmt.Errorf("%s-%d has leader epoch %d, which no cluster reaches: run 'kafsck repair' on its replicas", topic.Name, number, p.LeaderEpoch)
	}
	p.LeaderEpoch += epochMargin
	p.Replicas = assign(slices.DeleteFunc(slices.Clone(old.Replicas), e.isLost), replicas, best, listed)

	leader := Leader{Topic: topic.Name, Partition: number}
	if best != nil {
		e.noteDamage(key, best, replicas, listed)
		e.noteOlderRecords(key, best, replicas, listed)
		noteLosses(key, best, replicas, old, e.members, e.said)
	} else if err := e.startEmpty(key, &p, old, listed); err != nil {
		return leader, err
	} else {
		best = emptyReplica(key, e.given[p.Replicas[0]])
		if !holdsFolder(best) { // one of another topic id is set aside, and the broker makes the new one
			replicas = []*cluster.Replica{best}
		}
	}
	leader.Node, leader.EndOffset = nodeOf(best), best.EndOffset
	// With eligible leader replicas, a broker that registers anew leaves the ISR, and only a named leader is
	// elected again. Without them, a follower that starts first never fetches from a named one.
	if p.Leader, p.ISR = kraft.NoLeader, []int32{leader.Node}; e.image.Features[kraft.ELRVersion] > 0 {
		p.Leader = leader.Node
	}
	e.carryReassignment(key, &p, old)
	e.placeReplicas(&p, topic.ID, replicas, best)
	topic.Set(p)
	leader.Replicas = p.Replicas
	return leader, nil
}

func nodeOf(r *cluster.Replica) int32 { return r.Disk.Node.ID }

// candidates returns one folder for each node, in the order that breaks ties: the
// old leader and then the assignment, or else in turn, so that the leaders are spread.
func candidates(folders []*cluster.Replica, old kraft.Partition, listed bool, number int32) (replicas []*cluster.Replica) {
	for _, r := range folders {
		switch at := slices.IndexFunc(replicas, func(other *cluster.Replica) bool { return nodeOf(other) == nodeOf(r) }); {
		case listed && r.Suffix != "" && !slices.Contains(old.Replicas, nodeOf(r)): // left behind by a reassignment
		case at < 0:
			replicas = append(replicas, r)
		default:
			replicas[at] = betterOnOneNode(replicas[at], r)
		}
	}
	if !listed && len(replicas) > 0 {
		turn := int(number) % len(replicas)
		return slices.Concat(replicas[turn:], replicas[:turn])
	}
	order := append([]int32{old.Leader}, old.Replicas...)
	for _, r := range replicas {
		order = append(order, nodeOf(r))
	}
	slices.SortFunc(replicas, func(a, b *cluster.Replica) int {
		return slices.Index(order, nodeOf(a)) - slices.Index(order, nodeOf(b))
	})
	return replicas
}

// betterOnOneNode prefers the served folder, unless a -stray one holds more. A -future folder only trails it.
func betterOnOneNode(a, b *cluster.Replica) *cluster.Replica {
	if b.Suffix == "" {
		a, b = b, a
	}
	if a.Suffix == "" && b.Suffix == logdir.FutureFolder {
		return a
	}
	return cluster.Best([]*cluster.Replica{a, b})
}

// assign adds a node outside the old assignment only if it has the best replica, as when the metadata is behind a reassignment.
func assign(surviving []int32, replicas []*cluster.Replica, best *cluster.Replica, listed bool) []int32 {
	for _, r := range replicas {
		if (!listed || r == best) && !slices.Contains(surviving, nodeOf(r)) {
			surviving = append(surviving, nodeOf(r))
		}
	}
	return surviving
}

// startEmpty gives a partition without any folder a broker, so that its topic can be written again.
func (e *election) startEmpty(key partitionKey, p *kraft.Partition, old kraft.Partition, listed bool) error {
	tiered := e.image.Configs[kraft.Resource{Type: kraft.TopicResource, Name: key.topic}]["remote.storage.enable"]
	switch {
	case strings.EqualFold(strings.TrimSpace(tiered), "true"):
		return fmt.Errorf("%s-%d is tiered and has no replica left: an empty leader would delete its remote records. Restore one of its folders first", key.topic, key.number)
	case len(p.Replicas) == 0 && len(e.brokers) == 0:
		return errors.New("no broker is left to hold the partitions")
	case len(p.Replicas) == 0:
		p.Replicas = []int32{e.brokers[int(key.number)%len(e.brokers)]}
	}
	was := "it was on " + nodesNamed(old.Replicas)
	if !listed {
		was = "a node or a disk may not have been given"
		e.said.need(DataLoss)
	}
	e.said.noteOn(key, Lost, "has no replica left (%s), and starts empty on node %d", was, p.Replicas[0])
	return nil
}

// emptyReplica is a folder that the plan will make, on the disk that is surest to hold partitions.
func emptyReplica(key partitionKey, n *cluster.Node) *cluster.Replica {
	home, _ := metadataDisk(n)
	disk := n.Disks[max(slices.IndexFunc(n.Disks, func(d *cluster.Disk) bool { return d != home }), 0)]
	r := &cluster.Replica{Topic: key.topic, Partition: key.number, Disk: disk}
	r.Folder = servedName(r)
	return r
}

func holdsFolder(r *cluster.Replica) bool {
	return slices.ContainsFunc(r.Disk.Replicas, func(other *cluster.Replica) bool { return other.Folder == r.Folder })
}

// carryReassignment lets a reassignment go on, unless its replicas have changed. Then they all stay.
func (e *election) carryReassignment(key partitionKey, p *kraft.Partition, old kraft.Partition) {
	if len(old.AddingReplicas)+len(old.RemovingReplicas) == 0 {
		return
	}
	if slices.Equal(p.Replicas, old.Replicas) {
		p.AddingReplicas, p.RemovingReplicas = old.AddingReplicas, old.RemovingReplicas
		return
	}
	e.said.endedReassignment = true
	e.said.noteOn(key, Changed, "its reassignment ends, and it stays on %s", nodesNamed(p.Replicas))
}

func (e *election) placeReplicas(p *kraft.Partition, topicID kraft.UUID, replicas []*cluster.Replica, best *cluster.Replica) {
	for _, id := range p.Replicas {
		directory := unassignedDirectory
		if at := slices.IndexFunc(replicas, func(r *cluster.Replica) bool { return nodeOf(r) == id }); at >= 0 {
			e.disks.serve(replicas[at], topicID, best)
			if own := directoryIDOf(replicas[at].Disk); own != (kraft.UUID{}) {
				directory = own
			}
		}
		if e.image.AssignsDirectories() {
			p.Directories = append(p.Directories, directory)
		}
	}
}
