package broker

import (
	"strconv"
	"strings"
	"time"

	"kafsck/format/index"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
)

// Settings answers for one partition from its node's metadata log and server.properties.
// The first question replays that log.
type Settings struct{ partition *Partition }

// Origin says where a setting's value comes from.
type Origin string

// The origins, as JSON spells them.
const (
	FromTopic   Origin = "topic"
	FromBroker  Origin = "broker" // a dynamic setting, or server.properties
	FromDefault Origin = "default"
)

func (s Settings) metadata() *kraft.View {
	view, _ := s.partition.Dir.Node.Metadata() // what it lacks is simply not known
	return view
}

// Known reports that the metadata log is complete and describes this folder's
// topic, and not another of the same name. Only then does a missing setting mean the default.
func (s Settings) Known() bool { return s.metadata().Complete() && s.sameTopic() }

func (s Settings) sameTopic() bool {
	topic, exists := s.metadata().Topic(s.partition.Topic)
	if !exists || s.partition.Retired() {
		return false
	}
	id, err := s.partition.StoredTopicID()
	return err != nil || id == topic.ID
}

// Get looks up a setting by its name for topics. The value is "" from FromDefault.
func (s Settings) Get(name string) (string, Origin) {
	switch setting, ok := s.metadata().Setting(s.partition.Topic, name); {
	case ok && setting.Inherited:
		return setting.Value, FromBroker
	case ok:
		return setting.Value, FromTopic
	}
	// A metadata log that was not read to its end may hide the topic's own value.
	if config := s.partition.Dir.Node.Config; config != nil && s.Known() {
		if value, ok := staticDefault(config, name); ok {
			return value, FromBroker
		}
	}
	return "", FromDefault
}

// staticDefault is what server.properties gives for a topic's setting.
func staticDefault(config *state.ServerProperties, name string) (string, bool) {
	switch name {
	case "cleanup.policy", "retention.bytes", "preallocate", "segment.bytes":
		return config.Setting("log." + name)
	case "retention.ms":
		return staticRetention(config)
	}
	return "", false
}

// staticRetention takes the finest unit that is set, as a broker does.
func staticRetention(config *state.ServerProperties) (string, bool) {
	for _, unit := range [...]struct {
		name   string
		length time.Duration
	}{{"ms", time.Millisecond}, {"minutes", time.Minute}, {"hours", time.Hour}} {
		if key := "log.retention." + unit.name; config.Sets(key) {
			value, _ := config.Setting(key)
			count, err := strconv.ParseInt(value, 10, 64)
			return strconv.FormatInt(max(count*unit.length.Milliseconds(), -1), 10), err == nil && (unit.name == "ms" || count == int64(int32(count)))
		}
	}
	return "", false
}

func (s Settings) value(name string) string {
	value, _ := s.Get(name)
	return value
}

// IndexInterval is index.interval.bytes. The metadata log has its own, fixed one.
func (s Settings) IndexInterval() (int64, Origin) {
	value, origin := s.Get("index.interval.bytes")
	if interval, err := strconv.ParseInt(value, 10, 32); err == nil {
		return interval, origin
	}
	if config := s.partition.Dir.Node.Config; config != nil && config.IndexInterval != nil && !s.partition.IsMetadata() {
		return *config.IndexInterval, FromBroker
	}
	return index.DefaultInterval, FromDefault
}

// Compacted reports whether the cleaner works on the partition, or once did, and whether that is known.
func (s Settings) Compacted() (compacted, known bool) {
	if cleaned := s.partition.Checkpointed(logdir.CleanerFile) > 0; cleaned || s.partition.IsMetadata() {
		return cleaned, true
	}
	policy, origin := s.Get("cleanup.policy")
	return strings.Contains(policy, "compact"), s.sameTopic() && (origin != FromDefault || s.metadata().Complete())
}

// NeverCompacted is true only where that is known.
func (s Settings) NeverCompacted() bool {
	compacted, known := s.Compacted()
	return known && !compacted
}

// Tiered reports whether the topic has, or had, remote storage, and whether that is known.
func (s Settings) Tiered() (tiered, known bool) {
	if s.partition.IsMetadata() {
		return false, true
	}
	tiered = strings.EqualFold(s.value("remote.storage.enable"), "true")
	return tiered, tiered || s.Known()
}

// mayPreallocate is false only where an active segment of that size is known
// not to be preallocated. A server.properties that was not seen may ask for it,
// which leaves a file of the segment size, and people choose round ones.
func (s Settings) mayPreallocate(size int64) bool {
	if s.partition.IsMetadata() {
		return false
	}
	round := size >= 1<<20 && (size%1024 == 0 || size%1000 == 0)
	spelled := strconv.FormatInt(size, 10)
	return round || !s.Known() || strings.EqualFold(s.value("preallocate"), "true") ||
		spelled == s.value("segment.bytes") || spelled == s.value("internal.segment.bytes")
}
