package cmd

import (
	"fmt"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
)

// answer is a question with all that was learnt for it.
type answer struct {
	question
	logdir.Location
	start, end int64 // the valid range, where the question is out of it
	bytesRead  int64
}

type locationJSON struct {
	Type string `json:"type"`
	partitionJSON
	Status         logdir.Status `json:"status"`
	Question       string        `json:"question"`
	Asked          int64         `json:"asked"`
	AskedTime      string        `json:"askedTime,omitempty"`
	Offset         *int64        `json:"offset,omitempty"`
	Timestamp      *int64        `json:"timestamp,omitempty"`
	Path           string        `json:"path,omitempty"`
	Position       *int64        `json:"position,omitempty"`
	Size           *int64        `json:"size,omitempty"`
	BaseOffset     *int64        `json:"baseOffset,omitempty"`
	LastOffset     *int64        `json:"lastOffset,omitempty"`
	Length         *int64        `json:"length,omitempty"`
	LastGoodOffset *int64        `json:"lastGoodOffset,omitempty"`
	NextGoodOffset *int64        `json:"nextGoodOffset,omitempty"`
	LogStartOffset *int64        `json:"logStartOffset,omitempty"`
	LogEndOffset   *int64        `json:"logEndOffset,omitempty"`
	Steps          []string      `json:"steps,omitempty"`
	BytesRead      *int64        `json:"bytesRead,omitempty"`
}

// unlessNone leaves Kafka's -1 out of JSON.
func unlessNone[N int32 | int64](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

func (l *locator) locationJSON(a *answer) locationJSON {
	object := locationJSON{
		Type: "location", partitionJSON: partitionOf(l.partition), Status: a.Status, Question: a.kind, Asked: a.value,
		Offset: &a.value, Timestamp: unlessNone(a.Timestamp), Path: a.Path, Position: unlessNone(a.Position),
		LastGoodOffset: unlessNone(a.LastGoodOffset), NextGoodOffset: unlessNone(a.NextGoodOffset),
	}
	switch a.kind {
	case askTime:
		object.Offset, object.AskedTime = unlessNone(a.Offset), text.Time(a.value)
	case askPosition:
		object.Offset = unlessNone(a.BaseOffset)
	}
	switch {
	case a.Batch != nil:
		object.Size, object.BaseOffset, object.LastOffset = &a.Length, &a.BaseOffset, new(a.Batch.LastOffset())
	case a.Status == logdir.Damaged:
		object.Length = &a.Length
	case a.Status == logdir.OutOfRange:
		object.LogStartOffset, object.LogEndOffset = &a.start, &a.end
	}
	if l.explain {
		object.Steps, object.BytesRead = l.steps(a), &a.bytesRead
	}
	return object
}

// unanswered keeps the objects in line with the questions. It returns the error.
func (l *locator) unanswered(kind string, asked *int64, err error) error {
	if l.format == formatJSON {
		l.printJSON(struct {
			Type string `json:"type"`
			partitionJSON
			Status   string `json:"status"`
			Question string `json:"question"`
			Asked    *int64 `json:"asked,omitempty"`
			Message  string `json:"message"`
		}{"location", partitionOf(l.partition), "failed", kind, asked, err.Error()})
	}
	return err
}

func (l *locator) printAnswer(a *answer) {
	asked := fmt.Sprintf("%s %d", a.kind, a.value)
	if a.kind == askTime {
		asked = fmt.Sprintf("time %s (%d)", text.Time(a.value), a.value)
	}
	switch a.Status {
	case logdir.Found:
		l.printFound(asked, a)
	case logdir.Gap:
		l.printGap(asked, a)
	case logdir.OutOfRange:
		l.printIn(red, "%s: out of range: %s", asked, l.outOfRange(a))
	case logdir.Damaged:
		l.printDamaged(asked, a)
	}
	if l.explain {
		for i, step := range l.steps(a) {
			l.printf("  %d. %s", i+1, step)
		}
		l.printf("  %s read", text.Count(a.bytesRead, "byte"))
	}
}

func (l *locator) printFound(asked string, a *answer) {
	switch {
	case a.kind == askTime:
		l.printIn(green, "%s: found offset %d, of %s, in %s at position %d", asked, a.Offset, text.Time(a.Timestamp), a.Path, a.Position)
	case a.kind == askPosition && a.value > a.Position:
		l.printIn(green, "%s: found in %s, %s into the batch at position %d", asked, a.Path, text.Count(a.value-a.Position, "byte"), a.Position)
	default:
		l.printIn(green, "%s: found in %s at position %d", asked, a.Path, a.Position)
	}
	l.printBatch(a)
}

func (l *locator) printGap(asked string, a *answer) {
	if a.Batch == nil {
		l.printIn(yellow, "%s: in a gap, and no batch follows; the log ends in %s at position %d", asked, a.Path, a.Position)
		return
	}
	l.printIn(yellow, "%s: in a gap; the next batch is in %s at position %d", asked, a.Path, a.Position)
	l.printBatch(a)
}

func (l *locator) printBatch(a *answer) {
	b := a.Batch
	line := fmt.Sprintf("batch of %s, %s", text.Offsets(a.BaseOffset, b.LastOffset()), text.Count(a.Length, "byte"))
	if b.LeaderEpoch() >= 0 {
		line += fmt.Sprintf(", leader epoch %d", b.LeaderEpoch())
	}
	if b.MaxTimestamp() >= 0 {
		line += ", latest time " + text.Time(b.MaxTimestamp())
	}
	if width := b.LastOffset() - a.BaseOffset + 1; !b.Wrapper() && int64(b.Count()) < width {
		line += fmt.Sprintf("; it has %s left of %s", text.Count(b.Count(), "record"), text.Number(width))
	}
	l.printf("  %s", line)
}

func (l *locator) printDamaged(asked string, a *answer) {
	verdict := "damaged"
	if a.kind == askTime {
		verdict = "damaged bytes may hold the answer"
	}
	l.printIn(red, "%s: %s: %s in %s at position %d, %s", asked, verdict, a.Cause, a.Path, a.Position, text.Count(a.Length, "byte"))
	before, after := "no good offset before", "none after"
	if a.LastGoodOffset >= 0 {
		before = fmt.Sprintf("last good offset %d", a.LastGoodOffset)
	}
	if a.NextGoodOffset >= 0 {
		after = fmt.Sprintf("next good offset %d", a.NextGoodOffset)
	}
	l.printf("  %s, %s", before, after)
	l.next = "kafsck verify " + text.QuotePath(l.partition.Path)
}

func (l *locator) outOfRange(a *answer) string {
	holder := "the log"
	if l.partition.Only != nil {
		holder = "this segment"
	}
	valid := fmt.Sprintf("%s is empty, and its next offset is %d", holder, a.end)
	if a.end > a.start {
		valid = fmt.Sprintf("%s holds %s", holder, text.Offsets(a.start, a.end-1))
	}
	switch a.kind {
	case askTime:
		return "no record is that late; " + valid
	case askPosition:
		return "the batches end before that byte; " + valid
	}
	return valid
}

// steps tells how an answer was reached.
func (l *locator) steps(a *answer) (steps []string) {
	segments := text.Count(len(l.search.Segments()), "segment")
	switch {
	case len(a.Steps) == 0 && a.Status != logdir.OutOfRange:
		return []string{"an earlier answer holds for this offset too"}
	case len(a.Steps) == 0:
		return []string{"the segments' names and sizes, the log start offset or earlier answers rule it out"}
	case a.kind == askOffset:
		steps = append(steps, fmt.Sprintf("segment: of %s, %s has the largest base offset at or below %d", segments, filepath.Base(a.Steps[0].Path), a.value))
	}
	for i, step := range a.Steps {
		if i > 0 || a.kind != askOffset {
			steps = append(steps, "segment: "+filepath.Base(step.Path))
		}
		if a.kind == askTime {
			entry := step.ByTime.Entry
			steps = append(steps, ".timeindex: "+describeHint(step.ByTime, fmt.Sprintf("%s at offset %d", text.Time(entry.Timestamp), entry.Offset)))
		}
		if entry := step.ByOffset.Entry; a.kind != askTime || step.ByOffset.Slot >= 0 {
			steps = append(steps, ".index: "+describeHint(step.ByOffset, fmt.Sprintf("offset %d at position %d", entry.Offset, entry.Position)))
		}
		steps = append(steps, fmt.Sprintf("scan: %s, from position %d to %d", text.Count(step.Spans, "batch"), step.From, step.To))
	}
	return steps
}

func describeHint(hint segment.Hint, entry string) string {
	switch {
	case hint.Wrong != nil:
		return fmt.Sprintf("not used: %v", hint.Wrong)
	case hint.NearDamage:
		return fmt.Sprintf("not used: bad bytes lie at or shortly before entry %d, %s", hint.Slot+1, entry)
	case hint.Slot < 0:
		return "no entry is low enough"
	}
	return fmt.Sprintf("binary search gives entry %d, %s", hint.Slot+1, entry)
}
