package kraft

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/schema"
)

// snapshotBatchSize is far below the 8 MiB that Kafka's reader accepts.
const snapshotBatchSize = 256 << 10

// WriteSnapshot writes the image as the content of an OFFSET-EPOCH.checkpoint, in
// Kafka's order. The timestamp is that of the last record that it stands for.
// Equal images give equal bytes.
func (m *Image) WriteSnapshot(out io.Writer, epoch int32, timestamp int64) error {
	w := &snapshotWriter{out: out, epoch: epoch, timestamp: timestamp}
	w.addControl("SnapshotHeaderRecord", struct{ LastContainedLogTimestamp int64 }{timestamp})
	if m.KRaftVersion != 0 {
		w.addControl("KRaftVersionRecord", struct{ KRaftVersion int16 }{m.KRaftVersion})
	}
	if len(m.Voters) > 0 {
		w.addControl("VotersRecord", struct{ Voters []Voter }{m.Voters})
	}
	w.flush(true)
	for _, write := range []func(*snapshotWriter, *Image){writeFeatures, writeNodes, writeTopics, writeConfigs, writeClients} {
		write(w, m)
	}
	w.flush(false)
	w.addControl("SnapshotFooterRecord", struct{}{})
	w.flush(true)
	return w.err
}

// snapshotWriter keeps its first error.
type snapshotWriter struct {
	out       io.Writer
	epoch     int32
	timestamp int64
	batch     batch.Builder
	offset    int64
	err       error
}

func (w *snapshotWriter) addControl(recordType string, record any) {
	key, value, err := schema.EncodeControl(recordType, 0, record)
	w.err = cmp.Or(w.err, err)
	w.batch.Add(key, value)
}

func (w *snapshotWriter) add(recordType string, version int, record any) {
	_, value, err := schema.ClusterMetadata.Encode(recordType, version, nil, record)
	w.err = cmp.Or(w.err, err)
	if w.batch.Add(nil, value); w.batch.Size() >= snapshotBatchSize {
		w.flush(false)
	}
}

func (w *snapshotWriter) flush(control bool) {
	if w.batch.Size() == 0 {
		return
	}
	b := w.batch.Finish(w.offset, w.epoch, w.timestamp, control)
	if w.offset = b.LastOffset() + 1; w.err == nil {
		_, w.err = w.out.Write(b)
	}
}

func addAll[Key cmp.Ordered, Record any](w *snapshotWriter, recordType string, records map[Key]Record) {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		w.add(recordType, 0, records[key])
	}
}

// writeFeatures starts with metadata.version, which tells Kafka how to take the rest.
func writeFeatures(w *snapshotWriter, m *Image) {
	if level := m.Features[MetadataVersion]; level != 0 {
		w.add("FeatureLevelRecord", 0, featureRecord{MetadataVersion, level})
	}
	for _, name := range slices.Sorted(maps.Keys(m.Features)) {
		if name != MetadataVersion {
			w.add("FeatureLevelRecord", 0, featureRecord{name, m.Features[name]})
		}
	}
	if m.ZkMigrationState != 0 {
		w.add("ZkMigrationStateRecord", 0, migrationRecord{m.ZkMigrationState})
	}
}

func writeNodes(w *snapshotWriter, m *Image) {
	for _, id := range slices.Sorted(maps.Keys(m.Brokers)) {
		w.add("RegisterBrokerRecord", brokerVersion(m.Features[MetadataVersion], m.Brokers[id]), m.Brokers[id])
	}
	addAll(w, "RegisterControllerRecord", m.Controllers)
}

// brokerVersion and partitionVersion are what metadata.version calls for, or
// later where the record holds more, as it can after a downgrade.
func brokerVersion(level int16, b Broker) int {
	switch {
	case level >= levelCordons || b.CordonedLogDirs != nil:
		return 4
	case level >= levelDirectories || len(b.LogDirs) > 0:
		return 3
	case level >= levelMigration || b.IsMigratingZkBroker:
		return 2
	}
	return 1
}

func partitionVersion(level int16, p Partition) int {
	switch {
	case level >= levelELR || p.ELR != nil || p.LastKnownELR != nil:
		return 2
	case level >= levelDirectories || p.Directories != nil:
		return 1
	}
	return 0
}

func writeTopics(w *snapshotWriter, m *Image) {
	level := m.Features[MetadataVersion]
	var record struct {
		TopicID UUID
		Partition
	}
	for topic := range m.Topics.All() {
		w.add("TopicRecord", 0, topic)
		for p := range topic.Partitions() {
			record.TopicID, record.Partition = topic.ID, p
			w.add("PartitionRecord", partitionVersion(level, p), &record)
		}
	}
}

// Resources returns the owners of dynamic settings, in order of type and name.
func (m *Image) Resources() []Resource {
	return slices.SortedFunc(maps.Keys(m.Configs), func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
}

func writeConfigs(w *snapshotWriter, m *Image) {
	for _, owner := range m.Resources() {
		for _, name := range slices.Sorted(maps.Keys(m.Configs[owner])) {
			w.add("ConfigRecord", 0, configRecord{owner.Name, owner.Type, name, new(m.Configs[owner][name])})
		}
	}
}

func writeClients(w *snapshotWriter, m *Image) {
	addAll(w, "ClientQuotaRecord", m.Quotas)
	if m.NextProducerID != 0 {
		w.add("ProducerIdsRecord", 0, producerIDsRecord{BrokerID: -1, BrokerEpoch: -1, NextProducerID: m.NextProducerID})
	}
	for _, id := range slices.SortedFunc(maps.Keys(m.ACLs), compareUUIDs) {
		w.add("AccessControlEntryRecord", 0, m.ACLs[id])
	}
	addAll(w, "UserScramCredentialRecord", m.Credentials)
	addAll(w, "DelegationTokenRecord", m.Tokens)
}
