package kraft

import (
	"bytes"
	"cmp"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/schema"
)

// replayer applies records to an image, and notes what it could not apply.
type replayer struct {
	image *Image
	Provenance
	inSnapshot bool
	pending    []pendingRecord // of the open transaction

	record    schema.Record
	partition Partition // scratch, since nearly all records are about partitions
}

type pendingRecord struct {
	offset int64
	value  []byte
}

const fromLaterRelease = "it comes from a later release of Kafka"

// describesTopics reports a type of record without which the topics of a [View] would be wrong.
func describesTopics(recordType string) bool {
	switch recordType {
	case "TopicRecord", "RemoveTopicRecord", "PartitionRecord", "PartitionChangeRecord", "ConfigRecord":
		return true
	}
	return false
}

// replay applies one metadata record, and reports false if the replay cannot go on.
func (r *replayer) replay(offset int64, value []byte) bool {
	switch recordType := schema.ClusterMetadata.TypeOf(nil, value); recordType {
	case "NoOpRecord":
	case "BeginTransactionRecord", "AbortTransactionRecord":
		r.OpenTransaction, r.pending = recordType == "BeginTransactionRecord", nil
	case "EndTransactionRecord":
		r.endTransaction()
	default:
		err := r.record.Decode(schema.ClusterMetadata, nil, value)
		if !r.readable(offset, err) {
			// A type from a later release can be passed over, but malformed bytes could have been anything.
			return !describesTopics(recordType) && (recordType != "" || err == nil)
		}
		if r.OpenTransaction {
			r.pending = append(r.pending, pendingRecord{offset, bytes.Clone(value)})
		} else {
			r.apply(offset)
		}
	}
	return true
}

// readable reports whether the decoded record has fields, and notes it unless it has them all.
func (r *replayer) readable(offset int64, err error) bool {
	if !r.record.Lossless() {
		cause := fromLaterRelease
		if err != nil {
			cause = err.Error()
		}
		r.Skipped = addProblem(r.Skipped, Problem{Offset: offset, InSnapshot: r.inSnapshot, Type: r.record.Type(), Cause: cause})
	}
	return !r.record.Value().IsNull()
}

func (r *replayer) endTransaction() {
	for _, p := range r.pending {
		if r.record.Decode(schema.ClusterMetadata, nil, p.value) == nil {
			r.apply(p.offset)
		}
	}
	r.OpenTransaction, r.pending = false, nil
}

func (r *replayer) apply(offset int64) {
	var fault error
	switch recordType, v := r.record.Type(), r.record.Value(); recordType {
	case "PartitionRecord":
		fault = setPartition(r.image.Topics, v, &r.partition)
	case "PartitionChangeRecord":
		fault = changePartition(r.image.Topics, v, &r.partition)
	default:
		fault = changes[recordType](r.image, v)
	}
	if fault != nil {
		r.Faults = addProblem(r.Faults, Problem{Offset: offset, InSnapshot: r.inSnapshot, Type: r.record.Type(), Cause: fault.Error()})
	}
}

// replayControl applies a record of a control batch, and returns its type. That is empty for malformed bytes.
func (r *replayer) replayControl(record *batch.Record) string {
	err := r.record.DecodeControl(record.Key, record.Value)
	if r.record.Type() == "LeaderChangeMessage" { // no part of the image, so nothing of it can be skipped
		r.LastVoters = nil
		for voter := range r.record.Value().Field("voters").Elements() {
			r.LastVoters = append(r.LastVoters, int32(voter.Field("voterId").Int()))
		}
		slices.Sort(r.LastVoters)
		return r.record.Type()
	}
	if !r.readable(record.Offset, err) && err != nil {
		return ""
	}
	switch v := r.record.Value(); r.record.Type() {
	case "KRaftVersionRecord":
		r.image.KRaftVersion = int16(v.Field("kRaftVersion").Int())
	case "VotersRecord":
		v.Field("voters").Store(&r.image.Voters)
	case "SnapshotHeaderRecord":
		r.Timestamp = v.Field("lastContainedLogTimestamp").Int()
	}
	return cmp.Or(r.record.Type(), "unknown")
}
