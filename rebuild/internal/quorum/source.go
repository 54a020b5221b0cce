package quorum

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/verify/cluster"
)

// source is the metadata that a plan starts from. The plan changes its image.
type source struct {
	image *kraft.Image
	kraft.Provenance
	// node is nil where no metadata is left.
	node        *cluster.Node
	description string
	// restarted holds the nodes that lost their metadata and began a new history.
	restarted map[int32]bool
}

// releaseFeatures holds the levels with which each release formats a new cluster. A later Kafka runs
// on them too, but not across 4.0: without its transaction.version, a transaction that it left open cannot commit.
var releaseFeatures = map[string]map[string]int16{
	"3.9": {kraft.MetadataVersion: 21},
	"4.0": {kraft.MetadataVersion: 25, "group.version": 1, "transaction.version": 2},
	"4.4": {kraft.MetadataVersion: 33, kraft.ELRVersion: 1, "group.version": 1, "share.version": 2, "streams.version": 1, "transaction.version": 2},
}

// Releases lists the releases of Kafka for which metadata can be made from nothing.
func Releases() []string { return slices.Sorted(maps.Keys(releaseFeatures)) }

func chooseSource(nodes []*cluster.Node, options *Options, said *remarks) (*source, error) {
	from, err := furthestCopy(nodes)
	if err == nil && from != nil {
		from, err = earlierHistory(from, nodes)
	}
	switch {
	case err != nil:
		return nil, err
	case from == nil || from.image.Features[kraft.MetadataVersion] == 0 && from.image.Topics.Len() == 0:
		return fromNothing(nodes, options, said)
	}
	if err := from.checkCarriesOver(said); err != nil {
		return nil, err
	}
	from.noteUnreadTail(nodes, said)
	from.noteForks(nodes, said)
	return from, nil
}

// furthestCopy is nil where no node has any metadata.
func furthestCopy(nodes []*cluster.Node) (*source, error) {
	n := cluster.BestMetadata(nodes)
	if n == nil {
		return nil, nil
	}
	image, err := n.Image()
	from := &source{image: image, Provenance: n.Metadata.Replayed, node: n}
	from.description = fmt.Sprintf("the copy of node %d, as of offset %d in epoch %d", n.ID, from.EndOffset-1, from.Epoch)
	return from, err
}

// earlierHistory looks behind a controller that started without its metadata. Its new log
// can reach furthest, and yet know nothing of the folders that it then renamed to -stray.
func earlierHistory(furthest *source, nodes []*cluster.Node) (*source, error) {
	unknownStrays := map[kraft.UUID]bool{}
	for r := range foldersOf(nodes...) {
		if id := topicIDOf(r); r.Suffix == logdir.StrayFolder && furthest.image.Topics.WithID(id) == nil {
			unknownStrays[id] = true
		}
	}
	restarted := map[int32]bool{}
	for from := furthest; from != nil && len(unknownStrays) > 0; {
		knowsStrays, sharesTopics := false, false
		for topic := range from.image.Topics.All() {
			knowsStrays, sharesTopics = knowsStrays || unknownStrays[topic.ID], sharesTopics || furthest.image.Topics.WithID(topic.ID) != nil
		}
		if knowsStrays && !sharesTopics {
			from.restarted = restarted
			return from, nil
		}
		restarted[from.node.ID] = true
		var err error
		if from, err = furthestCopy(slices.DeleteFunc(slices.Clone(nodes), func(n *cluster.Node) bool { return restarted[n.ID] })); err != nil {
			return nil, err
		}
	}
	return furthest, nil
}

// isRegistration reports a record that no plan needs, since the nodes register again.
func isRegistration(p kraft.Problem) bool {
	switch p.Type {
	case "RegisterBrokerRecord", "UnregisterBrokerRecord", "BrokerRegistrationChangeRecord", "FenceBrokerRecord", "UnfenceBrokerRecord",
		"RegisterControllerRecord", "UnregisterControllerRecord":
		return true
	}
	return false
}

// The states in which ZooKeeper still has a say.
const (
	migrating      = 1
	aboutToMigrate = 2
)

func (s *source) checkCarriesOver(said *remarks) error {
	var refusal error
	for _, p := range s.Skipped {
		if !isRegistration(p) {
			refusal = errors.Join(refusal, fmt.Errorf("the metadata of node %d has a record that this kafsck cannot carry over: %s", s.node.ID, p))
		}
	}
	for _, p := range s.Faults {
		if !isRegistration(p) {
			said.note(Assumed, "%s; it is taken to have changed nothing", p)
		}
	}
	if state := s.image.ZkMigrationState; state == migrating || state == aboutToMigrate {
		return errors.New("the cluster is migrating from ZooKeeper, which would not know of a new metadata log: roll the migration back instead")
	}
	return refusal
}

// noteUnreadTail asks for consent where some log goes on past the source, behind damage or a missing file.
func (s *source) noteUnreadTail(nodes []*cluster.Node, said *remarks) {
	for _, n := range nodes {
		if m := n.Metadata; m != nil && !s.restarted[n.ID] && !m.Replayed.Complete && m.HighestOffset > s.EndOffset && m.HighestEpoch >= s.Epoch {
			said.need(MetadataLoss)
			said.note(Lost, "the metadata log of node %d reaches offset %d, but no copy can be read past %d: later changes to settings, ACLs, quotas and users are lost",
				n.ID, m.HighestOffset-1, s.EndOffset-1)
			return
		}
	}
}

// noteForks passes over a fork between epochs, which is only an earlier leader's uncommitted tail.
func (s *source) noteForks(nodes []*cluster.Node, said *remarks) {
	chosen := metadataLogOf(s.node)
	for _, n := range nodes {
		if log := metadataLogOf(n); log != nil && chosen != nil && !s.restarted[n.ID] && forksWithinAnEpoch(log, chosen) {
			said.note(MaybeLost, "the metadata log of node %d differs from that of node %d from offset %d on, under the same epoch: what only it has is lost",
				n.ID, s.node.ID, cluster.Surplus(log, chosen).From)
		}
	}
}

func metadataLogOf(n *cluster.Node) *cluster.Replica {
	disk := n.MetadataDisk()
	if disk == nil {
		return nil
	}
	return disk.Replicas[slices.IndexFunc(disk.Replicas, func(r *cluster.Replica) bool { return r.Topic == logdir.MetadataTopic && r.Suffix == "" })]
}

// fromNothing starts from what a node was formatted with, since brokers may log in to each other with its SCRAM users.
func fromNothing(nodes []*cluster.Node, options *Options, said *remarks) (*source, error) {
	features := releaseFeatures[options.Release]
	if features == nil {
		return nil, fmt.Errorf("no node has a metadata log that can be read. If there is none anywhere, rebuild the topics from their folders: "+
			"add --accept %s, and --release with the latest of %s that is not later than your Kafka", MetadataLoss, strings.Join(Releases(), ", "))
	}
	image := kraft.NewImage()
	for _, n := range nodes {
		if formatted, err := kraft.ReadSnapshot(n.Bootstrap); err == nil && len(image.Voters) == 0 {
			image = formatted
		}
		if own, err := n.Image(); err == nil && own != nil && len(own.Voters) > 0 { // 3.9 keeps the first voters apart from the rest
			image.KRaftVersion, image.Voters = own.KRaftVersion, own.Voters
		}
	}
	if image.Features[kraft.MetadataVersion] <= features[kraft.MetadataVersion] {
		image.Features, said.assumedRelease = maps.Clone(features), options.Release
	}
	said.need(MetadataLoss)
	said.note(Lost, "these cannot come back: ACLs, quotas, SCRAM users, delegation tokens, settings of topics and brokers, and topics without a folder")
	return &source{image: image, description: "none is left; topics, ids and replicas come from the folders"}, nil
}
