package kraft

import (
	"fmt"

	"kafsck/format/schema"
)

// What a PartitionChangeRecord holds for a field that it leaves alone. For a list, that is null.
const (
	sameLeader        = -2
	sameRecoveryState = -1
)

// brokerListFields names the lists of [Partition.brokerLists].
var brokerListFields = [...]string{"replicas", "isr", "addingReplicas", "removingReplicas", "eligibleLeaderReplicas", "lastKnownElr"}

func addTopic(m *Image, v schema.Value) error {
	m.Topics.Add(v.Field("name").Text(), v.Field("topicId").UUID())
	return nil
}

func topicOf(topics Topics, v schema.Value) (*TopicImage, error) {
	id := UUID(v.Field("topicId").UUID())
	if topic := topics.WithID(id); topic != nil {
		return topic, nil
	}
	return nil, fmt.Errorf("there is no topic with id %s", id)
}

// removeTopic also drops the topic's settings, for which Kafka writes no records.
func removeTopic(m *Image, v schema.Value) error {
	topic, err := topicOf(m.Topics, v)
	if err == nil {
		m.Topics.remove(topic)
		delete(m.Configs, Resource{TopicResource, topic.Name})
	}
	return err
}

// setPartition and changePartition fill a scratch Partition by hand: [schema.Value.Store] would allocate its lists.
func setPartition(topics Topics, v schema.Value, p *Partition) error {
	topic, err := topicOf(topics, v)
	if err != nil {
		return err
	}
	p.Number, p.Leader = int32(v.Field("partitionId").Int()), int32(v.Field("leader").Int())
	p.LeaderEpoch, p.PartitionEpoch = int32(v.Field("leaderEpoch").Int()), int32(v.Field("partitionEpoch").Int())
	p.LeaderRecoveryState = int8(v.Field("leaderRecoveryState").Int())
	p.ELR, p.LastKnownELR = p.ELR[:0], p.LastKnownELR[:0]
	readLists(v, p)
	topic.Set(*p)
	return nil
}

func changePartition(topics Topics, v schema.Value, p *Partition) error {
	topic, err := topicOf(topics, v)
	if err != nil {
		return err
	}
	if number := int32(v.Field("partitionId").Int()); !topic.unpack(number, p) {
		return fmt.Errorf("topic %q has no partition %d", topic.Name, number)
	}
	if leader := int32(v.Field("leader").Int()); leader != sameLeader {
		p.Leader, p.LeaderEpoch = leader, p.LeaderEpoch+1
	}
	if state := int8(v.Field("leaderRecoveryState").Int()); state != sameRecoveryState {
		p.LeaderRecoveryState = state
	}
	p.PartitionEpoch++
	readLists(v, p)
	topic.Set(*p)
	return nil
}

// readLists replaces those of p's lists that are not null in the record.
func readLists(v schema.Value, p *Partition) {
	for i, list := range p.brokerLists() {
		if field := v.Field(brokerListFields[i]); !field.IsNull() {
			*list = (*list)[:0]
			for broker := range field.Elements() {
				*list = append(*list, int32(broker.Int()))
			}
		}
	}
	if field := v.Field("directories"); !field.IsNull() {
		p.Directories = p.Directories[:0]
		for id := range field.Elements() {
			p.Directories = append(p.Directories, id.UUID())
		}
	}
}

// clearELR empties the eligible leaders of one topic, or of all where it names none.
func clearELR(m *Image, v schema.Value) error {
	name := v.Field("topicName").Text()
	if name == "" {
		for _, topic := range m.Topics.byName {
			clearTopicELR(topic)
		}
		return nil
	}
	topic := m.Topics.Named(name)
	if topic == nil {
		return fmt.Errorf("there is no topic %q", name)
	}
	clearTopicELR(topic)
	return nil
}

func clearTopicELR(topic *TopicImage) {
	var p Partition
	for number := range topic.packed {
		if topic.unpack(number, &p); len(p.ELR)+len(p.LastKnownELR) > 0 {
			p.ELR, p.LastKnownELR, p.PartitionEpoch = nil, nil, p.PartitionEpoch+1
			topic.Set(p)
		}
	}
}
