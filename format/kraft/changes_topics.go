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

// setPartition and changePartition work in a scratch Partition, so that its lists are reused.
func setPartition(topics Topics, v schema.Value, p *Partition) error {
	topic, err := topicOf(topics, v)
	if err == nil {
		p.ELR, p.LastKnownELR = p.ELR[:0], p.LastKnownELR[:0]
		p.read(v)
		topic.set(p)
	}
	return err
}

func changePartition(topics Topics, v schema.Value, p *Partition) error {
	topic, err := topicOf(topics, v)
	if err != nil {
		return err
	}
	if number := int32(v.Field("partitionId").Int()); !topic.unpack(number, p) {
		return fmt.Errorf("topic %q has no partition %d", topic.Name, number)
	}
	leader, recoveryState := p.Leader, p.LeaderRecoveryState
	if p.read(v); p.Leader == sameLeader {
		p.Leader = leader
	} else {
		p.LeaderEpoch++
	}
	if p.LeaderRecoveryState == sameRecoveryState {
		p.LeaderRecoveryState = recoveryState
	}
	p.PartitionEpoch++
	topic.set(p)
	return nil
}

// read is [schema.Value.Store] without its allocations, for the two records that are nearly all of the metadata.
func (p *Partition) read(v schema.Value) {
	for name, field := range v.Fields() {
		switch name {
		case "partitionId":
			p.Number = int32(field.Int())
		case "leader":
			p.Leader = int32(field.Int())
		case "leaderEpoch":
			p.LeaderEpoch = int32(field.Int())
		case "partitionEpoch":
			p.PartitionEpoch = int32(field.Int())
		case "leaderRecoveryState":
			p.LeaderRecoveryState = int8(field.Int())
		case "replicas":
			readBrokers(&p.Replicas, field)
		case "isr":
			readBrokers(&p.ISR, field)
		case "addingReplicas":
			readBrokers(&p.AddingReplicas, field)
		case "removingReplicas":
			readBrokers(&p.RemovingReplicas, field)
		case "eligibleLeaderReplicas":
			readBrokers(&p.ELR, field)
		case "lastKnownElr":
			readBrokers(&p.LastKnownELR, field)
		case "directories":
			p.Directories = p.Directories[:0]
			for id := range field.Elements() {
				p.Directories = append(p.Directories, id.UUID())
			}
		}
	}
}

func readBrokers(into *[]int32, list schema.Value) {
	brokers := (*into)[:0]
	for broker := range list.Elements() {
		brokers = append(brokers, int32(broker.Int()))
	}
	*into = brokers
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
