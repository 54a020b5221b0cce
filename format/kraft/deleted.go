package kraft

import (
	"errors"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/schema"
)

// DeletedTopics returns the ids of the topics whose deletion a metadata log
// still shows, in order. It reads past damage, and below the snapshots. An id
// that it lacks may have been deleted before the log's start, or after its end.
func DeletedTopics(log *logdir.Partition) (ids []UUID, err error) {
	if log == nil {
		return nil, nil
	}
	listing, err := log.List()
	if listing == nil {
		return nil, err
	}
	var record schema.Record
	visit := func(r *batch.Record) bool {
		if schema.ClusterMetadata.TypeOf(nil, r.Value) == "RemoveTopicRecord" && record.Decode(schema.ClusterMetadata, nil, r.Value) == nil {
			ids = append(ids, record.Value().Field("topicId").UUID())
		}
		return true
	}
	for _, which := range listing.Segments {
		err = errors.Join(err, eachDataRecord(log, which, visit))
	}
	return ids, err
}

func eachDataRecord(log *logdir.Partition, which logdir.Segment, visit func(*batch.Record) bool) error {
	file, err := log.Open(which)
	if err != nil {
		return err
	}
	defer file.Close()
	s := file.Scan()
	defer s.Close()
	var records batch.Decoder
	for s.Next() {
		if s.Readable() && !s.Batch.Control() {
			if _, err := eachRecord(s, &records, visit); err != nil {
				return err
			}
		}
	}
	return s.Err()
}
