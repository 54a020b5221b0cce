package report

import (
	"fmt"
	"path/filepath"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
)

// The kinds of question, which are also the flags' names.
const (
	AskOffset   = "offset"
	AskTime     = "time"
	AskPosition = "position"
)

// Locate prints the answers about one partition.
type Locate struct {
	Out           *term.Console
	JSON, Explain bool
	Partition     *logdir.Partition
	Segments      int

	sawDamage bool
}

// Answer is a question with all that was learnt for it.
type Answer struct {
	Kind  string
	Asked int64
	logdir.Location
	Start, End int64 // the valid range, where the question is out of it
	BytesRead  int64
}

// Print prints one answer.
func (l *Locate) Print(a *Answer) {
	if l.JSON {
		l.Out.PrintJSON(l.locationJSON(a))
	} else {
		l.printAnswer(a)
	}
}

// PrintNext names the command that explains any damage which the text has shown.
func (l *Locate) PrintNext() {
	if l.sawDamage {
		l.Out.Printf("Next: kafsck verify %s", text.QuotePath(l.Partition.Path))
	}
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

func (l *Locate) locationJSON(a *Answer) locationJSON {
	object := locationJSON{
		Type: "location", partitionJSON: partitionOf(l.Partition), Status: a.Status, Question: a.Kind, Asked: a.Asked,
		Offset: &a.Asked, Timestamp: unlessNone(a.Timestamp), Path: a.Path, Position: unlessNone(a.Position),
		LastGoodOffset: unlessNone(a.LastGoodOffset), NextGoodOffset: unlessNone(a.NextGoodOffset),
	}
	switch a.Kind {
	case AskTime:
		object.Offset, object.AskedTime = unlessNone(a.Offset), text.Time(a.Asked)
	case AskPosition:
		object.Offset = unlessNone(a.BaseOffset)
	}
	switch {
	case a.Batch != nil:
		object.Size, object.BaseOffset, object.LastOffset = &a.Length, &a.BaseOffset, new(a.Batch.LastOffset())
	case a.Status == logdir.Damaged:
		object.Length = &a.Length
	case a.Status == logdir.OutOfRange:
		object.LogStartOffset, object.LogEndOffset = &a.Start, &a.End
	}
	if l.Explain {
		object.Steps, object.BytesRead = l.steps(a), &a.BytesRead
	}
	return object
}

// Unanswered keeps the objects in line with the questions. It returns the error.
func (l *Locate) Unanswered(kind string, asked *int64, err error) error {
	if l.JSON {
		l.Out.PrintJSON(struct {
			Type string `json:"type"`
			partitionJSON
			Status   string `json:"status"`
			Question string `json:"question"`
			Asked    *int64 `json:"asked,omitempty"`
			Message  string `json:"message"`
		}{"location", partitionOf(l.Partition), "failed", kind, asked, err.Error()})
	}
	return err
}

func (l *Locate) printAnswer(a *Answer) {
	asked := fmt.Sprintf("%s %d", a.Kind, a.Asked)
	if a.Kind == AskTime {
		asked = fmt.Sprintf("time %s (%d)", text.Time(a.Asked), a.Asked)
	}
	switch a.Status {
	case logdir.Found:
		l.printFound(asked, a)
	case logdir.Gap:
		l.printGap(asked, a)
	case logdir.OutOfRange:
		l.Out.PrintIn(term.Red, "%s: out of range: %s", asked, l.outOfRange(a))
	case logdir.Damaged:
		l.printDamaged(asked, a)
	}
	if l.Explain {
		for i, step := range l.steps(a) {
			l.Out.Printf("  %d. %s", i+1, step)
		}
		l.Out.Printf("  %s read", text.Count(a.BytesRead, "byte"))
	}
}

func (l *Locate) printFound(asked string, a *Answer) {
	switch {
	case a.Kind == AskTime:
		l.Out.PrintIn(term.Green, "%s: found offset %d, of %s, in %s at position %d", asked, a.Offset, text.Time(a.Timestamp), a.Path, a.Position)
	case a.Kind == AskPosition && a.Asked > a.Position:
		l.Out.PrintIn(term.Green, "%s: found in %s, %s into the batch at position %d", asked, a.Path, text.Count(a.Asked-a.Position, "byte"), a.Position)
	default:
		l.Out.PrintIn(term.Green, "%s: found in %s at position %d", asked, a.Path, a.Position)
	}
	l.printBatch(a)
}

func (l *Locate) printGap(asked string, a *Answer) {
	if a.Batch == nil {
		l.Out.PrintIn(term.Yellow, "%s: in a gap, and no batch follows; the log ends in %s at position %d", asked, a.Path, a.Position)
		return
	}
	l.Out.PrintIn(term.Yellow, "%s: in a gap; the next batch is in %s at position %d", asked, a.Path, a.Position)
	l.printBatch(a)
}

func (l *Locate) printBatch(a *Answer) {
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
	l.Out.Printf("  %s", line)
}

func (l *Locate) printDamaged(asked string, a *Answer) {
	verdict := "damaged"
	if a.Kind == AskTime {
		verdict = "damaged bytes may hold the answer"
	}
	l.Out.PrintIn(term.Red, "%s: %s: %s in %s at position %d, %s", asked, verdict, a.Cause, a.Path, a.Position, text.Count(a.Length, "byte"))
	before, after := "no good offset before", "none after"
	if a.LastGoodOffset >= 0 {
		before = fmt.Sprintf("last good offset %d", a.LastGoodOffset)
	}
	if a.NextGoodOffset >= 0 {
		after = fmt.Sprintf("next good offset %d", a.NextGoodOffset)
	}
	l.Out.Printf("  %s, %s%s", before, after, lostOffsets(a.Location))
	l.sawDamage = true
}

// lostOffsets is a clause about bad bytes, or empty if no offset is missing beside them.
func lostOffsets(l logdir.Location) string {
	first := l.LastGoodOffset + 1
	if name, _ := logdir.ParseName(filepath.Base(l.Path)); first < name.Offset {
		first = name.Offset
	}
	switch {
	case l.NextGoodOffset < 0:
		return fmt.Sprintf("; lost: any offsets from %d on", first)
	case l.NextGoodOffset > first:
		return "; lost: " + text.Offsets(first, l.NextGoodOffset-1)
	}
	return ""
}

func (l *Locate) outOfRange(a *Answer) string {
	holder := "the log"
	if l.Partition.Only != nil {
		holder = "this segment"
	}
	valid := fmt.Sprintf("%s is empty, and its next offset is %d", holder, a.End)
	if a.End > a.Start {
		valid = fmt.Sprintf("%s holds %s", holder, text.Offsets(a.Start, a.End-1))
	}
	switch a.Kind {
	case AskTime:
		return "no record is that late; " + valid
	case AskPosition:
		return "the batches end before that byte; " + valid
	}
	return valid
}

// steps tells how an answer was reached.
func (l *Locate) steps(a *Answer) (steps []string) {
	segments := text.Count(l.Segments, "segment")
	switch {
	case len(a.Steps) == 0 && a.Status != logdir.OutOfRange:
		return []string{"an earlier answer holds for this offset too"}
	case len(a.Steps) == 0:
		return []string{"the segments' names and sizes, the log start offset or earlier answers rule it out"}
	case a.Kind == AskOffset:
		steps = append(steps, fmt.Sprintf("segment: of %s, %s has the largest base offset at or below %d", segments, filepath.Base(a.Steps[0].Path), a.Asked))
	}
	for i, step := range a.Steps {
		if i > 0 || a.Kind != AskOffset {
			steps = append(steps, "segment: "+filepath.Base(step.Path))
		}
		if a.Kind == AskTime {
			entry := step.ByTime.Entry
			steps = append(steps, ".timeindex: "+describeHint(step.ByTime, fmt.Sprintf("%s at offset %d", text.Time(entry.Timestamp), entry.Offset)))
		}
		if entry := step.ByOffset.Entry; a.Kind != AskTime || step.ByOffset.Slot >= 0 {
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
