// Package kraft replays the copy of the cluster's metadata that a KRaft node
// keeps in __cluster_metadata-0 into an [Image], and writes an image as a snapshot.
package kraft

import "strings"

// View is the cluster's metadata as of [View.EndOffset]. It is safe for
// concurrent use, and a nil View is an empty one.
//
// The files do not say how far the quorum had committed, so the last records
// may be ones that the node has not acted on, or will give up.
type View struct {
	image      *Image
	provenance Provenance
	nodeID     string // as a broker's settings name it; empty if unknown
}

// Image returns all of the metadata. It is the view's own, so a caller that changes it changes the view.
func (v *View) Image() *Image {
	if v == nil || v.image == nil {
		return NewImage()
	}
	return v.image
}

// Provenance says how far the view reaches, and what it lacks.
func (v *View) Provenance() Provenance {
	if v == nil {
		return Provenance{}
	}
	return v.provenance
}

// Topic is a topic that exists.
type Topic struct {
	ID         string // as partition.metadata spells it
	Partitions int
}

// Setting is the value of a topic's setting.
type Setting struct {
	Value     string
	Inherited bool // from a dynamic broker setting; otherwise the topic's own
}

// Complete reports whether the view holds all the metadata that the node had:
// there is some, and none of it was lost to damage, to a missing file, or to a
// record too new to read. A torn or zero tail, which a crash leaves, loses none.
// A view that is not complete is still true as of its EndOffset.
func (v *View) Complete() bool { return v.Provenance().Complete }

// EndOffset is the metadata offset that follows the last record replayed.
func (v *View) EndOffset() int64 { return v.Provenance().EndOffset }

func (v *View) topic(name string) *TopicImage {
	if v == nil || v.image == nil {
		return nil
	}
	return v.image.Topics.Named(name)
}

// Topic finds a topic by name.
func (v *View) Topic(name string) (Topic, bool) {
	t := v.topic(name)
	if t == nil {
		return Topic{}, false
	}
	return Topic{ID: t.ID.String(), Partitions: t.Len()}, true
}

// Replicas returns the brokers that a partition is assigned to, or nil if there
// is no such partition. During a reassignment they include both the ones being
// added and the ones being removed.
func (v *View) Replicas(topic string, partition int32) []int32 {
	p, _ := v.topic(topic).Partition(partition)
	return p.Replicas
}

// Compacted reports whether a topic's cleanup policy compacts it, if that is
// known. Without a policy it has Kafka's default, delete. The id may be empty.
func (v *View) Compacted(topic, id string) (compacted, known bool) {
	t, exists := v.Topic(topic)
	policy, set := v.Setting(topic, "cleanup.policy")
	return strings.Contains(policy.Value, "compact"), exists && (id == "" || id == t.ID) && (set || v.Complete())
}

// Setting looks up a setting by its name for topics, such as "index.interval.bytes".
// The topic's own comes first, then this broker's dynamic setting, then the dynamic
// default of all brokers. Where there is none the broker follows its
// server.properties, which no log directory records.
func (v *View) Setting(topic, name string) (Setting, bool) {
	if v.topic(topic) == nil {
		return Setting{}, false
	}
	if value, ok := v.image.Configs[Resource{TopicResource, topic}][name]; ok {
		return Setting{Value: strings.TrimSpace(value)}, true
	}
	for _, broker := range []string{v.nodeID, ""} {
		if value, ok := v.image.Configs[Resource{BrokerResource, broker}][brokerSynonym(name)]; ok {
			return Setting{Value: strings.TrimSpace(value), Inherited: true}, true
		}
	}
	return Setting{}, false
}

// brokerSynonym names the dynamic broker setting that is a topic setting's default, if there is one.
func brokerSynonym(name string) string {
	switch name {
	case "cleanup.policy", "index.interval.bytes", "preallocate", "segment.bytes", "retention.ms", "retention.bytes",
		"local.retention.ms", "local.retention.bytes", "message.timestamp.type":
		return "log." + name
	case "delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms":
		return "log.cleaner." + name
	case "compression.type", "min.insync.replicas", "unclean.leader.election.enable":
		return name
	case "segment.ms":
		return "log.roll.ms"
	case "segment.index.bytes":
		return "log.index.size.max.bytes"
	case "max.message.bytes":
		return "message.max.bytes"
	}
	return ""
}
