package kraft

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
)

// NoLeader is the leader of a partition that has none.
const NoLeader = -1

// Partition is a partition's state. Empty lists are nil.
type Partition struct {
	Number                      int32 `schema:"partitionId"`
	Leader                      int32
	LeaderEpoch, PartitionEpoch int32
	// LeaderRecoveryState is 1 from an unclean election until the leader has recovered.
	LeaderRecoveryState int8
	// Replicas includes those that a reassignment is adding and removing.
	Replicas, ISR                    []int32
	AddingReplicas, RemovingReplicas []int32
	ELR                              []int32 `schema:"eligibleLeaderReplicas"`
	LastKnownELR                     []int32
	// Directories has the log directory of each replica, or nothing before Kafka 3.7.
	Directories []UUID
}

func (p *Partition) brokerLists() [6]*[]int32 {
	return [...]*[]int32{&p.Replicas, &p.ISR, &p.AddingReplicas, &p.RemovingReplicas, &p.ELR, &p.LastKnownELR}
}

// Topics is the topics of an [Image].
type Topics struct {
	byName      map[string]*TopicImage
	byID        map[UUID]*TopicImage
	directories *directoryTable
}

// Len is the number of topics.
func (t Topics) Len() int { return len(t.byName) }

// Named returns the topic of that name, or nil.
func (t Topics) Named(name string) *TopicImage { return t.byName[name] }

// WithID returns the topic with that id, or nil.
func (t Topics) WithID(id UUID) *TopicImage { return t.byID[id] }

// All yields the topics in order of name.
func (t Topics) All() iter.Seq[*TopicImage] {
	return func(yield func(*TopicImage) bool) {
		for _, name := range slices.Sorted(maps.Keys(t.byName)) {
			if !yield(t.byName[name]) {
				return
			}
		}
	}
}

// Add makes a topic without partitions, in place of any with the same name or id.
func (t Topics) Add(name string, id UUID) *TopicImage {
	t.remove(t.byName[name])
	t.remove(t.byID[id])
	topic := &TopicImage{Name: name, ID: id, packed: map[int32]string{}, directories: t.directories}
	t.byName[name], t.byID[id] = topic, topic
	return topic
}

func (t Topics) remove(topic *TopicImage) {
	if topic != nil {
		delete(t.byName, topic.Name)
		delete(t.byID, topic.ID)
	}
}

// TopicImage is a topic and its partitions. A nil one has none.
type TopicImage struct {
	Name string
	ID   UUID `schema:"topicId"`
	// A partition is kept as a run of varints, in a tenth of the room that a Partition takes.
	packed      map[int32]string
	directories *directoryTable
}

// Len is the number of partitions.
func (t *TopicImage) Len() int {
	if t == nil {
		return 0
	}
	return len(t.packed)
}

// Partition returns a copy of a partition's state.
func (t *TopicImage) Partition(number int32) (p Partition, exists bool) {
	exists = t != nil && t.unpack(number, &p)
	return p, exists
}

// Partitions yields a copy of each partition's state, in order.
func (t *TopicImage) Partitions() iter.Seq[Partition] {
	return func(yield func(Partition) bool) {
		if t == nil {
			return
		}
		for _, number := range slices.Sorted(maps.Keys(t.packed)) {
			if p, _ := t.Partition(number); !yield(p) {
				return
			}
		}
	}
}

// Set adds or replaces a partition.
func (t *TopicImage) Set(p Partition) { t.set(&p) }

func (t *TopicImage) set(p *Partition) {
	packed := make([]byte, 0, 64)
	put := func(n int32) { packed = binary.AppendUvarint(packed, uint64(uint32(n))) }
	for _, n := range [...]int32{p.Leader, p.LeaderEpoch, p.PartitionEpoch, int32(p.LeaderRecoveryState)} {
		put(n)
	}
	for _, list := range p.brokerLists() {
		put(int32(len(*list)))
		for _, broker := range *list {
			put(broker)
		}
	}
	for _, id := range p.Directories {
		put(t.directories.number(id))
	}
	t.packed[p.Number] = string(packed)
}

// unpack reuses the lists that p has.
func (t *TopicImage) unpack(number int32, p *Partition) bool {
	text, exists := t.packed[number]
	if !exists {
		return false
	}
	packed := []byte(text)
	next := func() int32 {
		n, size := binary.Uvarint(packed)
		packed = packed[size:]
		return int32(n)
	}
	p.Number, p.Leader, p.LeaderEpoch, p.PartitionEpoch, p.LeaderRecoveryState = number, next(), next(), next(), int8(next())
	for _, list := range p.brokerLists() {
		count := int(next())
		*list = slices.Grow((*list)[:0], count)
		for range count {
			*list = append(*list, next())
		}
	}
	for p.Directories = p.Directories[:0]; len(packed) > 0; {
		p.Directories = append(p.Directories, t.directories.ids[next()])
	}
	return true
}

// directoryTable numbers the few log directories that the many replicas name.
type directoryTable struct {
	ids     []UUID
	numbers map[UUID]int32
}

func (d *directoryTable) number(id UUID) int32 {
	n, known := d.numbers[id]
	if !known {
		if d.numbers == nil {
			d.numbers = map[UUID]int32{}
		}
		n = int32(len(d.ids))
		d.ids, d.numbers[id] = append(d.ids, id), n
	}
	return n
}
