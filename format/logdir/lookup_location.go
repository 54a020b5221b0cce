package logdir

import (
	"errors"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

// Status is the kind of answer that a lookup got.
type Status string

// The statuses.
const (
	Found      Status = "found"
	Gap        Status = "gap" // no batch has the offset; the answer is the next one
	OutOfRange Status = "out-of-range"
	Damaged    Status = "damaged" // the answer is, or may be, in bad bytes
)

// Location is the answer to a lookup. Numbers that do not apply are -1.
type Location struct {
	Status Status
	// Path, Position and Length are those of the batch, or of the bad bytes. A
	// Gap that no batch follows has the end of the log, and no length.
	Path             string
	Position, Length int64
	// Batch is a copy of the good batch's header, or nil.
	Batch batch.Batch
	// BaseOffset is the batch's first offset, also in a wrapper.
	BaseOffset int64
	// Offset and Timestamp are those of the record that a lookup by time found.
	Offset, Timestamp int64
	// Cause, LastGoodOffset and NextGoodOffset describe bad bytes.
	Cause                          segment.Cause
	LastGoodOffset, NextGoodOffset int64
	// Steps has one for each segment that was read.
	Steps []Step
}

// Step is the work that a lookup did in one segment.
type Step struct {
	Path             string
	ByOffset, ByTime segment.Hint
	// The scan went from one position to another, over so many spans.
	From, To int64
	Spans    int
}

func newLocation(status Status) Location {
	return Location{Status: status, Position: -1, Length: -1, BaseOffset: -1, Offset: -1, Timestamp: -1, LastGoodOffset: -1, NextGoodOffset: -1}
}

func spanLocation(status Status, v *visited, c *segment.Cursor) Location {
	l := newLocation(status)
	l.Path, l.Position, l.Length, l.Cause = v.files.Path, c.Position, c.Length, c.Cause
	return l
}

// widen turns the one bad span of an answer into its whole stretch.
func (s *Search) widen(l *Location, segment int) error {
	v, err := s.visit(segment)
	if err != nil {
		return err
	}
	stretch, err := v.seeker.StretchAt(l.Position)
	if err == nil && stretch.Spans > 0 {
		l.Position, l.Length = stretch.Position, stretch.Length
		l.Cause, err = stretch.Cause(v.seeker.Segment)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", l.Path, err)
	}
	return nil
}

// batchLocation describes the readable batch under a cursor.
func (s *Search) batchLocation(v *visited, c *segment.Cursor) (l Location, err error) {
	l = spanLocation(Found, v, c)
	l.Batch = append(l.Batch, c.Batch[:min(len(c.Batch), batch.HeaderSize)]...)
	l.BaseOffset, err = s.firstOffset(v, c)
	return l, err
}

// firstOffset decodes a wrapper, whose header has only its last offset. That
// has to do for one that does not decode.
func (s *Search) firstOffset(v *visited, c *segment.Cursor) (int64, error) {
	first := c.Batch.BaseOffset()
	if !c.Batch.Wrapper() {
		return first, nil
	}
	_, err := s.records(v, c, func(r *batch.Record) bool {
		first = r.Offset
		return false
	})
	return first, err
}

// records visits the records of the batch under a cursor. A malformed batch is no error.
func (s *Search) records(v *visited, c *segment.Cursor, visit func(*batch.Record) bool) (malformed bool, err error) {
	whole, err := c.Whole(s.finder.MaxBatchBytes)
	if err == nil {
		if err = s.decoder.Each(whole, visit); !errors.Is(err, batch.ErrTooLarge) {
			return err != nil, nil
		}
	}
	return false, fmt.Errorf("%s: the batch at byte %d: %w", v.files.Path, c.Position, err)
}

// scan calls visit for each span until it returns false, and closes the cursor.
func (s *Search) scan(v *visited, c *segment.Cursor, visit func() (bool, error)) (step Step, err error) {
	step = Step{Path: v.files.Path, ByOffset: c.ByOffset, ByTime: c.ByTime, From: c.End()}
	for more := true; more && err == nil && c.Next(); step.Spans++ {
		more, err = visit()
	}
	step.To = c.End()
	if failed := s.finish(v, c); failed != nil {
		err = failed
	}
	return step, err
}

// harmless reports a span that is only the unwritten end of a log in use.
func (v *visited) harmless(c *segment.Cursor, lastGood int64) bool {
	var span segment.Stretch
	span.Add(&c.Span)
	return span.Tail(v.seeker.Segment, c.Cause, lastGood) == segment.HarmlessTail
}

// loses reports bad bytes that may have been records. A doubled batch was none,
// and neither were zeros after the last offset that the log is known to have had.
func (v *visited) loses(c *segment.Cursor, lastGood int64) bool {
	padding := c.Cause == segment.Zeros && v.NextBase == 0 && c.End() == v.seeker.Size && lastGood+1 >= v.seeker.End
	return !c.Readable() && c.Cause != segment.Duplicate && !padding && !v.harmless(c, lastGood)
}
