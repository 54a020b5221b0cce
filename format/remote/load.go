package remote

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/schema"
	"kafsck/format/state"
)

// Load reads every partition of MetadataTopic in the directories, selected or not.
// They may belong to several brokers. Damage is no error, and shows only in
// [Catalog.Intact]. The error is for files that could not be read, and the catalog is usable beside it.
func Load(dirs ...*logdir.Dir) (c *Catalog, err error) {
	c = &Catalog{partitions: map[partitionID]*partition{}}
	for _, d := range dirs {
		entries, listErr := d.FS.ReadDir(d.Path)
		err = errors.Join(err, listErr)
		for _, entry := range entries {
			number, named := strings.CutPrefix(entry.Name(), MetadataTopic+"-")
			if _, bad := strconv.ParseUint(number, 10, 31); named && bad == nil {
				err = errors.Join(err, c.read(&logdir.Partition{Dir: d, Path: d.File(entry.Name()), Name: entry.Name()}))
			}
		}
	}
	return c, err
}

// replay is the reading of one partition of MetadataTopic.
type replay struct {
	catalog   *Catalog
	batches   batch.Decoder
	record    schema.Record
	described map[*partition]bool
	damaged   bool
}

func (c *Catalog) read(log *logdir.Partition) error {
	listing, err := log.List()
	if listing == nil {
		return err
	}
	r := &replay{catalog: c, described: map[*partition]bool{}}
	for _, s := range listing.Segments {
		err = errors.Join(err, r.readSegment(log, s))
	}
	for p := range r.described {
		p.damaged = p.damaged || r.damaged || err != nil
	}
	return err
}

func (r *replay) readSegment(log *logdir.Partition, s logdir.Segment) error {
	file, err := log.Open(s)
	if err != nil {
		return err
	}
	defer file.Close()
	spans := file.Scan()
	defer spans.Close()
	// Bad bytes at the very end leave the log no worse than a follower's that is behind.
	endsDamaged := false
	for err == nil && spans.Next() {
		r.damaged = r.damaged || endsDamaged && spans.Readable()
		if endsDamaged = !spans.Readable(); endsDamaged || spans.Batch.Control() {
			continue
		}
		var whole batch.Batch
		if whole, err = spans.Whole(0); err == nil && r.batches.Each(whole, r.apply) != nil {
			r.damaged = true
		}
	}
	r.damaged = r.damaged || endsDamaged && s.NextBase != 0
	if err = cmp.Or(err, spans.Err()); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	return nil
}

func (r *replay) apply(record *batch.Record) bool {
	if record.Value == nil {
		return true // a tombstone follows the record of a finished deletion
	}
	if r.record.Decode(schema.RemoteLogMetadata, nil, record.Value) != nil || r.record.Unknown() {
		r.damaged = true
		return true
	}
	switch v := r.record.Value(); r.record.Type() {
	case "RemoteLogSegmentMetadataRecord":
		s := r.advance(v)
		s.StartOffset, s.LastOffset, s.Epochs = v.Field("startOffset").Int(), v.Field("endOffset").Int(), epochsIn(v)
	case "RemoteLogSegmentMetadataUpdateRecord":
		r.advance(v)
	case "RemotePartitionDeleteMetadataRecord":
		r.partition(v.Field("topicIdPartition")).deleted = true
	}
	return true
}

func (r *replay) partition(name schema.Value) *partition {
	id := partitionID{name.Field("id").Text(), int32(name.Field("partition").Int())}
	p := r.catalog.partitions[id]
	if p == nil {
		p = &partition{segments: map[string]*Segment{}}
		r.catalog.partitions[id] = p
	}
	r.described[p] = true
	return p
}

// advance moves the segment that a record names on to the record's state.
func (r *replay) advance(record schema.Value) *Segment {
	name := record.Field("remoteLogSegmentId")
	p, id := r.partition(name.Field("topicIdPartition")), name.Field("id").Text()
	if p.segments[id] == nil {
		p.segments[id] = &Segment{}
	}
	s := p.segments[id]
	s.state = max(s.state, segmentState(record.Field("remoteLogSegmentState").Int()))
	return s
}

func epochsIn(record schema.Value) (epochs []state.EpochStart) {
	for e := range record.Field("segmentLeaderEpochs").Elements() {
		epochs = append(epochs, state.EpochStart{Epoch: int32(e.Field("leaderEpoch").Int()), StartOffset: e.Field("offset").Int()})
	}
	slices.SortFunc(epochs, func(a, b state.EpochStart) int { return cmp.Compare(a.Epoch, b.Epoch) })
	return epochs
}
