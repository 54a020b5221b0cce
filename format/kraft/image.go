package kraft

import "kafsck/format/schema"

// What a ConfigRecord can be about.
const (
	topicResource  = 2
	brokerResource = 4
	allBrokers     = "" // the name of the brokers' shared defaults
)

type resource struct {
	kind int64
	name string
}

type topic struct {
	name, id string
	replicas map[int32][]int32
}

// image is the state that metadata records build.
type image struct {
	byName, byID map[string]*topic
	settings     map[resource]map[string]string

	record        schema.Record
	inTransaction bool
	pending       []change // of the open transaction
}

// change is the effect of one record. It keeps none of the record's bytes.
type change func(*image)

// changeReaders holds the record types that matter here. Others are not decoded.
var changeReaders = map[string]func(schema.Value) change{
	"TopicRecord":           addTopic,
	"RemoveTopicRecord":     removeTopic,
	"PartitionRecord":       setReplicas,
	"PartitionChangeRecord": setReplicas,
	"ConfigRecord":          setSetting,
}

func newImage() image {
	return image{byName: map[string]*topic{}, byID: map[string]*topic{}, settings: map[resource]map[string]string{}}
}

// replay applies one metadata record, and reports false if it matters but cannot be read.
func (m *image) replay(value []byte) bool {
	switch recordType := schema.ClusterMetadata.TypeOf(nil, value); recordType {
	case "BeginTransactionRecord":
		m.inTransaction, m.pending = true, nil
	case "AbortTransactionRecord":
		m.inTransaction, m.pending = false, nil
	case "EndTransactionRecord":
		for _, apply := range m.pending {
			apply(m)
		}
		m.inTransaction, m.pending = false, nil
	case "": // a type from a later release can be passed over, but malformed bytes could have been anything
		return m.record.Decode(schema.ClusterMetadata, nil, value) == nil
	default:
		if read := changeReaders[recordType]; read != nil {
			return m.replayChange(read, value)
		}
	}
	return true
}

func (m *image) replayChange(read func(schema.Value) change, value []byte) bool {
	if m.record.Decode(schema.ClusterMetadata, nil, value) != nil || m.record.Unknown() {
		return false
	}
	if apply := read(m.record.Value()); m.inTransaction {
		m.pending = append(m.pending, apply)
	} else {
		apply(m)
	}
	return true
}

func addTopic(v schema.Value) change {
	t := &topic{name: v.Field("name").Text(), id: v.Field("topicId").Text(), replicas: map[int32][]int32{}}
	return func(m *image) { m.byName[t.name], m.byID[t.id] = t, t }
}

// removeTopic also drops the topic's settings, for which Kafka writes no records.
func removeTopic(v schema.Value) change {
	id := v.Field("topicId").Text()
	return func(m *image) {
		if t := m.byID[id]; t != nil && m.byName[t.name] == t {
			delete(m.byName, t.name)
			delete(m.settings, resource{topicResource, t.name})
		}
		delete(m.byID, id)
	}
}

func setReplicas(v schema.Value) change {
	list := v.Field("replicas")
	if list.IsNull() { // a change of leader or ISR only
		return func(*image) {}
	}
	var replicas []int32
	for replica := range list.Elements() {
		replicas = append(replicas, int32(replica.Int()))
	}
	id, partition := v.Field("topicId").Text(), int32(v.Field("partitionId").Int())
	return func(m *image) {
		if t := m.byID[id]; t != nil {
			t.replicas[partition] = replicas
		}
	}
}

func setSetting(v schema.Value) change {
	owner := resource{v.Field("resourceType").Int(), v.Field("resourceName").Text()}
	name, value := v.Field("name").Text(), v.Field("value").Text()
	if v.Field("value").IsNull() {
		return func(m *image) { delete(m.settings[owner], name) }
	}
	return func(m *image) {
		if m.settings[owner] == nil {
			m.settings[owner] = map[string]string{}
		}
		m.settings[owner][name] = value
	}
}
