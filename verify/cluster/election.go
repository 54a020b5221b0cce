package cluster

import (
	"slices"
	"strings"

	"kafsck/format/kraft"
)

const uncleanElectionKey = "unclean.leader.election.enable"

// electable returns the nodes that could come to lead a partition once the whole cluster starts.
//
// The new controller fences each old registration in turn, and so passes the lead
// from one member of the ISR to the next. Which one it stays with is chance: Kafka
// never compares their logs. With eligible leader replicas, a broker that registers
// after a crash is struck from the ISR and the ELR, and only once both are empty
// does the last known leader get the lead back.
func (m *members) electable(p kraft.Partition, brokers map[int32]kraft.Broker, unclean bool) []int32 {
	if unclean {
		return p.Replicas
	}
	clean := func(id int32) bool { return m.byID[id] != nil && m.byID[id].stoppedCleanly(brokers[id].Epoch) }
	struck := func(id int32) bool { return m.byID[id] != nil && !clean(id) }
	if slices.ContainsFunc(p.ELR, clean) {
		return slices.DeleteFunc(slices.Concat(p.ISR, p.ELR), struck)
	}
	candidates := slices.Concat(p.ISR, slices.DeleteFunc(slices.Clone(p.ELR), func(id int32) bool { return struck(id) && brokers[id].Fenced }))
	if len(p.ISR) == 0 && len(p.LastKnownELR) == 1 && slices.Contains(p.Replicas, p.LastKnownELR[0]) {
		return append(candidates, p.LastKnownELR[0])
	}
	return candidates
}

// electsUncleanly goes by the topic, then the default of all brokers, then any server.properties that was given.
func (m *members) electsUncleanly(image *kraft.Image, topic string) bool {
	isTrue := func(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }
	if value, set := setting(image, topic, uncleanElectionKey, uncleanElectionKey); set {
		return isTrue(value)
	}
	return slices.ContainsFunc(m.nodes, func(n *Node) bool { return isTrue(n.Config[uncleanElectionKey]) })
}

// setting is a topic's own, or else the dynamic default of all brokers.
func setting(image *kraft.Image, topic, topicKey, brokerKey string) (value string, set bool) {
	if value, set = image.Configs[kraft.Resource{Type: kraft.TopicResource, Name: topic}][topicKey]; set {
		return value, true
	}
	value, set = image.Configs[kraft.Resource{Type: kraft.BrokerResource}][brokerKey]
	return value, set
}
