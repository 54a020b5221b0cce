package dump

import (
	"fmt"
	"math"
	"slices"

	"kafsck/dump/internal/match"
	"kafsck/dump/internal/render"
	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// Search selects records: those that meet all that is set. Bounds are inclusive.
type Search struct {
	// Topics selects the partitions of any of these topics.
	Topics               []string
	FromOffset, ToOffset *int64
	FromTime, ToTime     *int64 // epoch milliseconds
	// Keys and KeyBytes select records with any of these keys. Keys are numbers under a numeric KeyClass.
	Keys     []string
	KeyBytes [][]byte
	// ValueContains selects values that hold each of these.
	ValueContains [][]byte
	// ValuePatterns selects values that match each of these RE2 expressions. In one
	// with a \xHH escape, that escape is a byte and a dot is any byte.
	ValuePatterns []string
	// Headers selects records that have each of these.
	Headers    []Header
	ProducerID *int64
	// Committed selects what a read_committed consumer gets.
	Committed bool
	// OpenAsAborted is Committed, but passes over open transactions where a consumer would wait.
	OpenAsAborted bool
}

// Header asks for a record header with that key, and with that value unless it is nil.
type Header struct {
	Key   string
	Value []byte
}

// Active reports whether anything is set.
func (s Search) Active() bool { return len(s.Topics) > 0 || s.selectsRecords() }

func (s Search) selectsRecords() bool {
	return s.FromOffset != nil || s.ToOffset != nil || s.FromTime != nil || s.ToTime != nil ||
		len(s.Keys) > 0 || s.ProducerID != nil || s.committed() || s.byContent()
}

func (s Search) committed() bool { return s.Committed || s.OpenAsAborted }

func (s Search) byContent() bool {
	return len(s.KeyBytes)+len(s.ValueContains)+len(s.ValuePatterns)+len(s.Headers) > 0
}

// query returns a usable query beside an error too.
func (s Search) query(keyClass render.Class) (*match.Query, error) {
	q := &match.Query{Keys: slices.Clone(s.KeyBytes), Values: s.ValueContains}
	for _, typed := range s.Keys {
		key, err := keyClass.Encode(typed)
		if err != nil {
			return q, fmt.Errorf("the key %w", err)
		}
		q.Keys = append(q.Keys, key)
	}
	for _, expression := range s.ValuePatterns {
		pattern, err := match.Compile(expression)
		if err != nil {
			return q, err
		}
		q.Patterns = append(q.Patterns, pattern)
	}
	for _, h := range s.Headers {
		q.Headers = append(q.Headers, match.Header{Key: []byte(h.Key), Value: h.Value})
	}
	return q, nil
}

// filter is the part of a search that batch headers, offsets and times decide.
type filter struct {
	fromOffset, toOffset int64
	fromTime, toTime     int64
	producerID           *int64
	dataOnly             bool // control records are left out

	// These belong to one partition.
	logStart  int64
	committed *committedReader
}

// newFilter returns nil where there is no search. Counts and raw values are those of a search for everything.
func newFilter(o Options, content *match.Query) (*filter, error) {
	s := o.Search
	if !s.Active() && !o.Count && o.Format != Raw {
		return nil, nil
	}
	f := &filter{
		fromOffset: valueOr(s.FromOffset, 0), toOffset: valueOr(s.ToOffset, math.MaxInt64),
		fromTime: valueOr(s.FromTime, math.MinInt64), toTime: valueOr(s.ToTime, math.MaxInt64),
		producerID: s.ProducerID, dataOnly: s.committed() || !content.Empty() || o.Format == Raw,
	}
	if s.ToTime != nil {
		f.fromTime = max(f.fromTime, 0) // a record without a time is not before anything
	}
	if f.fromOffset > f.toOffset {
		return nil, fmt.Errorf("the search starts at offset %d, after its end at %d", f.fromOffset, f.toOffset)
	}
	if f.fromTime > f.toTime {
		return nil, fmt.Errorf("the search starts at %s, after its end at %s", text.Time(f.fromTime), text.Time(f.toTime))
	}
	return f, nil
}

func valueOr(bound *int64, otherwise int64) int64 {
	if bound == nil {
		return otherwise
	}
	return *bound
}

// filterFor narrows the search to a log's partition. It is nil without a search, and for any other file.
func (d *dumper) filterFor(f *file) *filter {
	if d.search == nil || !f.holdsBatches() {
		return nil
	}
	narrowed := *d.search
	if f.segment {
		narrowed.logStart = f.folder.Start
	}
	if d.Search.committed() {
		if d.committed == nil || !d.committed.covers(f) {
			d.leavePartition()
			d.committed = newCommittedReader(d.fsys, f, d.Search)
		}
		narrowed.committed = d.committed
		narrowed.fromOffset = max(narrowed.fromOffset, d.committed.start)
		narrowed.toOffset = min(narrowed.toOffset, d.committed.end()-1)
	}
	return &narrowed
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
// for its records' times, and a wrapper's gives none for their offsets.
func (f *filter) mayMatch(b batch.Batch) bool {
	switch {
	case b.LastOffset() < f.fromOffset,
		b.BaseOffset() > f.toOffset && !b.Wrapper(),
		b.MaxTimestamp() < f.fromTime,
		f.producerID != nil && b.ProducerID() != *f.producerID:
		return false
	case b.Control():
		return !f.dataOnly
	}
	return f.committed == nil || !b.Transactional() || !f.committed.aborted(b.ProducerID(), b.BaseOffset())
}

func (f *filter) inRange(r *batch.Record) bool {
	return r.Offset >= f.fromOffset && r.Offset <= f.toOffset && r.Timestamp >= f.fromTime && r.Timestamp <= f.toTime
}
