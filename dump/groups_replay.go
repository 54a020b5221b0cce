package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/schema"
	"kafsck/format/segment"
)

// mostDamageLines caps what is said of one partition of OffsetsTopic.
const mostDamageLines = 20

// storedCommit is a commit's value as it is stored. Most are overwritten, so only the last is taken apart.
type storedCommit struct {
	at    int64 // the record's own offset; -1 if there is no commit
	value []byte
}

// commitSlot holds what one group has committed for one partition.
type commitSlot struct {
	group     string
	key       []byte
	committed storedCommit
	pending   map[int64]storedCommit // by producer, until its transaction ends
	unknown   bool                   // a later commit is of a version that is not described
}

func (s *commitSlot) groupOffset(r *schema.Record, path string) GroupOffset {
	_ = r.Decode(schema.Offsets, s.key, s.committed.value) // it was decoded once before it was stored
	key, value := r.Key(), r.Value()
	o := GroupOffset{
		Group: s.group, Topic: key.Field("topic").Text(), Partition: int32(key.Field("partition").Int()),
		Offset: value.Field("offset").Int(), CommitTimestamp: value.Field("commitTimestamp").Int(),
		LeaderEpoch: -1, LogEndOffset: -1, Path: path,
	}
	if epoch := value.Field("leaderEpoch"); !epoch.IsNull() {
		o.LeaderEpoch = int32(epoch.Int())
	}
	if id := value.Field("topicId").Text(); strings.Trim(id, "A") != "" { // the zero id means none
		o.topicID = id
	}
	return o
}

// offsetsReplay loads one partition of OffsetsTopic by the group coordinator's rules.
type offsetsReplay struct {
	partition *logdir.Partition
	slots     map[string]*commitSlot  // by key, less its type: the two types of commit overwrite each other
	open      map[int64][]*commitSlot // what each producer's open transaction has committed to
	next      int64
	damage    []string
	err       error

	records batch.Decoder
	record  schema.Record
}

func replayOffsets(p *logdir.Partition, limit int64) *offsetsReplay {
	r := &offsetsReplay{partition: p, slots: map[string]*commitSlot{}, open: map[int64][]*commitSlot{}}
	r.records.Limit = limit
	listing, err := p.List()
	if r.err = err; listing != nil {
		for _, s := range segmentsWithSwaps(listing) {
			r.err = errors.Join(r.err, r.replaySegment(s))
		}
	}
	return r
}

// segmentsWithSwaps adds the cleaner's finished output, which after a crash can
// be the only copy. Each comes before the segments that it replaces.
func segmentsWithSwaps(listing *logdir.Listing) []logdir.Segment {
	var segments []logdir.Segment
	for _, name := range listing.Files {
		unfinished := func(n logdir.Name) bool { return n.Leftover == logdir.Cleaned && n.Offset <= name.Offset }
		if name.Kind == logdir.Log && name.Leftover == logdir.Swap && !slices.ContainsFunc(listing.Files, unfinished) {
			segments = append(segments, logdir.Segment{Base: name.Offset, Leftover: logdir.Swap})
		}
	}
	segments = append(segments, listing.Segments...)
	slices.SortStableFunc(segments, func(a, b logdir.Segment) int { return cmp.Compare(a.Base, b.Base) })
	return segments
}

func (r *offsetsReplay) noteDamage(path string, position int64, what string) {
	switch {
	case len(r.damage) < mostDamageLines:
		r.damage = append(r.damage, fmt.Sprintf("%s: position %d: %s", path, position, what))
	case len(r.damage) == mostDamageLines:
		r.damage = append(r.damage, r.partition.Path+": more damage follows")
	}
}

func (r *offsetsReplay) replaySegment(which logdir.Segment) (failed error) {
	file, err := r.partition.Open(which)
	if err != nil {
		return err
	}
	defer file.Close()
	s := file.Scan()
	defer s.Close()
	var bad segment.Stretch
	for s.Next() {
		if bad.Spans > 0 && !bad.Adjoins(&s.Span) {
			failed, bad = cmp.Or(failed, r.noteStretch(file, bad)), segment.Stretch{}
		}
		if s.Cause != segment.Good {
			bad.Add(&s.Span)
		}
		if !s.Readable() || s.Batch.LastOffset() < r.next {
			continue
		}
		if err := r.replayBatch(file.Path, s); err != nil && failed == nil {
			failed = fmt.Errorf("%s: position %d: %w", file.Path, s.Position, err)
		}
	}
	if s.Err() != nil {
		return fmt.Errorf("%s: %w", file.Path, s.Err())
	}
	if bad.Spans > 0 {
		return cmp.Or(failed, r.noteStretch(file, bad))
	}
	return failed
}

// noteStretch passes over preallocated space, and the batch that a running broker is writing.
func (r *offsetsReplay) noteStretch(file *logdir.OpenSegment, bad segment.Stretch) error {
	cause, err := bad.Cause(file.Segment)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	tail := file.NextBase == 0 && bad.End() == file.Size
	if unwritten := tail && (bad.Only(segment.Zeros) || cause == segment.Torn && r.partition.Dir.Running()); !unwritten {
		r.noteDamage(file.Path, bad.Position, fmt.Sprintf("%d invalid bytes (%v)", bad.Length, cause))
	}
	return nil
}

// replayBatch returns an error only where the batch could not be read, as opposed to being damaged.
func (r *offsetsReplay) replayBatch(path string, s *segment.Scanner) error {
	b, err := s.Whole(r.records.Limit)
	if err != nil {
		return err
	}
	r.next = b.LastOffset() + 1
	if b.Control() {
		if marker, ok := b.Marker(); ok {
			r.endTransaction(b.ProducerID(), marker.Commit)
		}
		return nil
	}
	err = r.records.Each(b, func(record *batch.Record) bool {
		if err := r.replayRecord(b, record); err != nil {
			r.noteDamage(path, s.Position, fmt.Sprintf("the record at offset %d is malformed: %v", record.Offset, err))
		}
		return true
	})
	if err != nil && !errors.Is(err, batch.ErrTooLarge) {
		r.noteDamage(path, s.Position, err.Error())
		return nil
	}
	return err
}

func (r *offsetsReplay) replayRecord(b batch.Batch, record *batch.Record) error {
	switch schema.Offsets.TypeOf(record.Key, nil) {
	case "OffsetCommitKey", "LegacyOffsetCommitKey", "":
	default: // about members and assignments; deleting a group writes a tombstone for each of its offsets
		return nil
	}
	if err := r.record.Decode(schema.Offsets, record.Key, record.Value); err != nil || r.record.Type() == "" {
		return err
	}
	switch slot := r.slot(record.Key); {
	case r.record.Unknown():
		slot.unknown = true
	case record.Value == nil:
		slot.committed.at, slot.pending, slot.unknown = -1, nil, false
	case b.Transactional():
		r.hold(slot, b.ProducerID(), record)
	default:
		slot.committed, slot.unknown = storedCommit{record.Offset, append(slot.committed.value[:0], record.Value...)}, false
	}
	return nil
}

// slot finds or makes the slot for the key that was just decoded.
func (r *offsetsReplay) slot(key []byte) *commitSlot {
	const typeSize = 2
	slot := r.slots[string(key[typeSize:])]
	if slot == nil {
		slot = &commitSlot{group: r.record.Key().Field("group").Text(), committed: storedCommit{at: -1}}
		r.slots[string(key[typeSize:])] = slot
		// The newer type's versions include the older type's only one.
		slot.key = append([]byte{0, 1}, key[typeSize:]...)
	}
	return slot
}

func (r *offsetsReplay) hold(slot *commitSlot, producer int64, record *batch.Record) {
	held, again := slot.pending[producer]
	if !again {
		r.open[producer] = append(r.open[producer], slot)
	}
	if slot.pending == nil {
		slot.pending = map[int64]storedCommit{}
	}
	slot.pending[producer] = storedCommit{record.Offset, append(held.value[:0], record.Value...)}
}

// endTransaction lets a commit count from where it stands in the log, not from
// its marker, so that the outcome is the same before and after compaction.
func (r *offsetsReplay) endTransaction(producer int64, commit bool) {
	for _, slot := range r.open[producer] {
		if held, ok := slot.pending[producer]; ok && commit && held.at > slot.committed.at {
			slot.committed = held
		}
		delete(slot.pending, producer)
	}
	delete(r.open, producer)
}

// startsWithGroupRecord reports whether a partition's first record is one of OffsetsTopic.
// What cannot be read is none.
func startsWithGroupRecord(p *logdir.Partition) bool {
	listing, _ := p.List()
	if listing == nil {
		return false
	}
	for _, which := range listing.Segments {
		if is, found := firstRecordIsGroups(p, which); found {
			return is
		}
	}
	return false
}

func firstRecordIsGroups(p *logdir.Partition, which logdir.Segment) (is, found bool) {
	file, err := p.Open(which)
	if err != nil {
		return false, false
	}
	defer file.Close()
	s := file.Scan()
	defer s.Close()
	var records batch.Decoder
	var decoded schema.Record
	for !found && s.Next() {
		if !s.Readable() || s.Batch.Control() {
			continue
		}
		if b, err := s.Whole(0); err == nil {
			_ = records.Each(b, func(r *batch.Record) bool {
				is, found = decoded.Decode(schema.Offsets, r.Key, r.Value) == nil && !decoded.Unknown(), true
				return false
			})
		}
	}
	return is, found
}
