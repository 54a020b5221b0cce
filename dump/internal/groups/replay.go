// Package groups reads consumer groups' committed offsets as the group
// coordinator does, and works out what they become in a rescued topic.
package groups

import (
	"cmp"
	"errors"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/schema"
	"kafsck/format/segment"
	"kafsck/format/text"
)

// mostDamageLines caps what is said of one partition.
const mostDamageLines = 20

// Replay is what one partition of __consumer_offsets says.
type Replay struct {
	Commits
	// Damage has a line for each place where records were lost.
	Damage []string

	log     *broker.Log
	next    int64 // the offset after the last good batch
	records batch.Decoder
}

// Load replays a log, and decodes no batch that is over the limit. The
// error is for what could not be read, and the Replay holds the rest.
func Load(log *broker.Log, limit int64) (r *Replay, failed error) {
	r = &Replay{Commits: newCommits(), log: log, records: batch.Decoder{Limit: limit}}
	for _, s := range log.Segments {
		r.next = max(r.next, s.Base)
		failed = errors.Join(failed, r.replaySegment(s))
	}
	if r.next < log.Acknowledged && !log.Dir.Running() && failed == nil {
		r.noteDamage("%s: the log ends early, and lacks %s, which it once held", log.Path, text.Offsets(r.next, log.Acknowledged-1))
	}
	return r, failed
}

func (r *Replay) replaySegment(s logdir.Segment) error {
	var failed error
	path := r.log.File(s.Name(logdir.Log))
	err := r.log.Scan(s, broker.Visitor{
		Batch: func(spans *segment.Scanner) error {
			if err := r.replayBatch(path, spans); err != nil && failed == nil {
				failed = fmt.Errorf("%s: position %d: %w", path, spans.Position, err)
			}
			return nil
		},
		Damage: func(d broker.Damage) error {
			r.noteDamage("%s: position %d: %d invalid bytes (%v)%s", d.Path, d.Position, d.Length, d.Cause, r.lostIn(d, s))
			return nil
		},
	})
	return cmp.Or(err, failed)
}

// lostIn names the offsets that are missing around damage.
func (r *Replay) lostIn(d broker.Damage, s logdir.Segment) string {
	next := d.NextGoodOffset
	if next < 0 {
		next = s.NextBase
	}
	switch {
	case d.Cause == segment.BadEpoch:
	case next > r.next:
		return " in place of " + text.Offsets(r.next, next-1)
	case next == 0:
		return fmt.Sprintf(" in place of any offsets from %d on", r.next)
	}
	return ""
}

func (r *Replay) noteDamage(format string, args ...any) {
	switch {
	case len(r.Damage) < mostDamageLines:
		r.Damage = append(r.Damage, fmt.Sprintf(format, args...))
	case len(r.Damage) == mostDamageLines:
		r.Damage = append(r.Damage, r.log.Path+": more damage follows")
	}
}

// replayBatch returns an error where the batch could not be read. Damage is no error.
func (r *Replay) replayBatch(path string, spans *segment.Scanner) error {
	if spans.Batch.LastOffset() < r.next {
		return nil
	}
	r.next = spans.Batch.LastOffset() + 1
	b, err := spans.Whole(r.records.Limit)
	if err != nil {
		return err
	}
	if b.Control() {
		if marker, ok := b.Marker(); ok {
			r.endTransaction(b.ProducerID(), marker.Commit)
		}
		return nil
	}
	err = r.records.Each(b, func(record *batch.Record) bool {
		if err := r.apply(b, record); err != nil {
			r.noteDamage("%s: position %d: the record at offset %d is malformed: %v", path, spans.Position, record.Offset, err)
		}
		return true
	})
	if err != nil && !errors.Is(err, batch.ErrTooLarge) {
		r.noteDamage("%s: position %d: %v", path, spans.Position, err)
		return nil
	}
	return err
}

// Recognize reports whether a log's first record is one of __consumer_offsets. What cannot be read is none.
func Recognize(log *broker.Log) (is bool) {
	var records batch.Decoder
	var decoded schema.Record
	errDecided := errors.New("the first record has been read")
	first := broker.Visitor{Batch: func(spans *segment.Scanner) (decided error) {
		if b, err := spans.Whole(0); err == nil && !b.Control() {
			_ = records.Each(b, func(r *batch.Record) bool {
				is, decided = decoded.Decode(schema.Offsets, r.Key, r.Value) == nil && !decoded.Unknown(), errDecided
				return false
			})
		}
		return decided
	}}
	for _, s := range log.Segments {
		if errors.Is(log.Scan(s, first), errDecided) {
			break
		}
	}
	return is
}
