package dump

import (
	"bytes"
	"fmt"
	"math"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// Search selects records: those that meet all that is set. Bounds are inclusive.
type Search struct {
	FromOffset, ToOffset *int64
	FromTime, ToTime     *int64 // epoch milliseconds
	// Keys selects records with any of these keys, which are numbers under a numeric KeyClass.
	Keys       []string
	ProducerID *int64
	// Committed selects what a read_committed consumer gets.
	Committed bool
}

// Active reports whether anything is set.
func (s Search) Active() bool {
	return s.FromOffset != nil || s.ToOffset != nil || s.FromTime != nil || s.ToTime != nil ||
		len(s.Keys) > 0 || s.ProducerID != nil || s.Committed
}

type filter struct {
	fromOffset, toOffset int64
	fromTime, toTime     int64
	keys                 [][]byte
	producerID           *int64
	committed            *committedReader
}

func (s Search) filter(keyClass render.Class) (filter, error) {
	or := func(bound *int64, otherwise int64) int64 {
		if bound == nil {
			return otherwise
		}
		return *bound
	}
	f := filter{
		fromOffset: or(s.FromOffset, 0), toOffset: or(s.ToOffset, math.MaxInt64),
		fromTime: or(s.FromTime, math.MinInt64), toTime: or(s.ToTime, math.MaxInt64), producerID: s.ProducerID,
	}
	if s.ToTime != nil {
		f.fromTime = max(f.fromTime, 0) // a record without a time is not before anything
	}
	if f.fromOffset > f.toOffset {
		return f, fmt.Errorf("the search starts at offset %d, after its end at %d", f.fromOffset, f.toOffset)
	}
	if f.fromTime > f.toTime {
		return f, fmt.Errorf("the search starts at %s, after its end at %s", text.Time(f.fromTime), text.Time(f.toTime))
	}
	for _, typed := range s.Keys {
		key, err := keyClass.Encode(typed)
		if err != nil {
			return f, fmt.Errorf("the key %w", err)
		}
		f.keys = append(f.keys, key)
	}
	return f, nil
}

// filterFor is nil without a search.
func (d *dumper) filterFor(f *file) *filter {
	if !d.Search.Active() {
		return nil
	}
	narrowed := d.search
	if d.Search.Committed {
		if d.reader == nil || !d.reader.covers(f) {
			d.leave()
			d.reader = newCommittedReader(d.fsys, f, d.Search.ProducerID)
		}
		narrowed.committed = d.reader
		narrowed.fromOffset = max(narrowed.fromOffset, d.reader.start)
		narrowed.toOffset = min(narrowed.toOffset, d.reader.end-1)
	}
	return &narrowed
}

// remarkOnSearch says that nothing was found, and why where that is plain.
func (d *dumper) remarkOnSearch() {
	s := d.Search
	if d.out.settled().flush(); !s.Active() || !d.searched || d.out.totals.Records > 0 || d.out.broken() {
		return
	}
	const day = 24 * 60 * 60 * 1000
	message := "the search found no record"
	switch {
	case (s.FromTime != nil || s.ToTime != nil) && d.untimed && !d.timed:
		message += ": these records have no timestamps, as before Kafka 0.10, so no time finds them"
	case s.FromTime != nil && s.ToTime != nil && *s.FromTime == *s.ToTime && *s.ToTime%day == 0:
		message += ": a date alone is its first millisecond; for that whole day, give the next one as --to-time"
	case len(s.Keys) > 0 && d.decoded:
		message += ": --key compares a key's stored bytes, not what a decoder makes of them; filter the output of --format json instead"
	}
	d.out.note(message)
}

// skips reports a folder's segment that the search rules out by its name.
func (d *dumper) skips(f *file) bool {
	if !f.listed || f.kind != logdir.Log {
		return false
	}
	within := d.filterFor(f)
	return within != nil && (f.base > within.toOffset || f.next != 0 && f.next <= within.fromOffset)
}

// mayMatch takes the batches of a file in order. A header gives no lower bound
// for its records' times, nor a wrapper's for their offsets.
func (f *filter) mayMatch(b batch.Batch) bool {
	switch {
	case b.LastOffset() < f.fromOffset,
		b.BaseOffset() > f.toOffset && !b.Wrapper(),
		b.MaxTimestamp() < f.fromTime,
		f.producerID != nil && b.ProducerID() != *f.producerID:
		return false
	case b.Control():
		return f.committed == nil && f.keys == nil
	}
	return f.committed == nil || !b.Transactional() || !f.committed.aborted(b.ProducerID(), b.BaseOffset())
}

func (f *filter) matches(r *batch.Record) bool {
	if r.Offset < f.fromOffset || r.Offset > f.toOffset || r.Timestamp < f.fromTime || r.Timestamp > f.toTime {
		return false
	}
	for _, key := range f.keys {
		if r.Key != nil && bytes.Equal(r.Key, key) {
			return true
		}
	}
	return f.keys == nil
}
