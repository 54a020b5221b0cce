package quorum

import (
	"slices"
	"strings"

	"kafsck/format/kraft"
	"kafsck/verify/cluster"
)

const uncleanElectionKey = "unclean.leader.election.enable"

// forbidUncleanElections keeps the controller from electing whichever replica starts first.
func forbidUncleanElections(image *kraft.Image, nodes []*cluster.Node, said *remarks) {
	enabled := func(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }
	byDefault := slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return enabled(n.Config[uncleanElectionKey]) })
	for owner, settings := range image.Configs {
		byDefault = byDefault || owner.Type == kraft.BrokerResource && enabled(settings[uncleanElectionKey])
	}
	for topic := range image.Topics.All() {
		owner := kraft.Resource{Type: kraft.TopicResource, Name: topic.Name}
		if value, own := image.Configs[owner][uncleanElectionKey]; enabled(value) || !own && byDefault {
			image.SetConfig(owner, uncleanElectionKey, "false")
			said.forbadeUnclean = true
			said.noteOn(partitionKey{topic.Name, -1}, Changed, "gets %s=false, or a short replica could be elected", uncleanElectionKey)
		}
	}
	if slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.Config == nil }) {
		said.note(Assumed, "no server.properties has %s=true. If one does, remove that line before the start", uncleanElectionKey)
	}
}
