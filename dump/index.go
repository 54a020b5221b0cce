package dump

import (
	"errors"
	"fmt"
	"io/fs"
	"math"

	"kafsck/dump/internal/render"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/state"
)

var (
	offsetEntries = &render.Layout{Type: "indexEntry", Columns: []render.Column{{Name: "offset"}, {Name: "position"}}}
	timeEntries   = &render.Layout{Type: "timeIndexEntry", Columns: []render.Column{{Name: "timestamp", Time: true}, {Name: "offset"}}}
	abortEntries  = &render.Layout{Type: "abortedTransaction", Columns: []render.Column{
		{Name: "version"}, {Name: "producerId"}, {Name: "firstOffset"}, {Name: "lastOffset"}, {Name: "lastStableOffset"},
	}}
	producerEntries = &render.Layout{Type: "producer", Columns: []render.Column{
		{Name: "producerId"}, {Name: "producerEpoch"}, {Name: "coordinatorEpoch"},
		{Name: "currentTxnFirstOffset", Optional: true}, {Name: "lastTimestamp", Time: true},
		{Name: "firstSequence"}, {Name: "lastSequence"}, {Name: "lastOffset"}, {Name: "offsetDelta"}, {Name: "timestamp", Time: true},
	}}
)

func newIndex(content logdir.File, kind logdir.Kind, base int64) *index.File {
	if kind == logdir.OffsetIndex {
		return index.NewOffsets(content, content.Info().Size(), base)
	}
	return index.NewTimes(content, content.Info().Size(), base)
}

// entryDump is the dump of a file that holds entries, not batches.
type entryDump struct {
	fsys logdir.FS
	out  *sink
	file *file
}

// head gives a table its heading, if it gets a row.
func (d entryDump) head(layout *render.Layout) { d.out.head(func() { d.out.EntryHeading(layout) }) }

func (d entryDump) index(sanityCheck, verifyOnly bool) error {
	f := d.file
	content, err := d.fsys.Open(f.path)
	if err != nil {
		return err
	}
	defer content.Close()
	entries := newIndex(content, f.kind, f.base)
	fault := sanityFault(f, entries)
	switch {
	case f.kind == logdir.OffsetIndex && entries.Slots() == 0:
		d.out.Line(f.path + " is empty.")
	case sanityCheck:
		if fault == nil && entries.Err() == nil {
			d.out.Line(f.path + " passed sanity check.")
		}
	case !verifyOnly:
		d.printIndex(entries)
	}
	code := codeUnsound
	if entries.Padded() && !entries.Ragged() && f.closed() {
		code, fault = codeUntrimmed, fmt.Errorf("it ends in zeros from entry %d on, though its segment is closed", entries.Len()+1)
	}
	// A broker does not rely on the indexes that it was still writing.
	unfinished := f.beingWritten() || entries.Padded() && !f.stoppedCleanly()
	if fault == nil && !sanityCheck && !unfinished {
		fault, err = d.compareWithLog(entries, verifyOnly)
	}
	if entries.Err() != nil {
		return fmt.Errorf("%s: %w", f.path, entries.Err())
	}
	if code == codeUntrimmed && f.kind == logdir.OffsetIndex { // as in verify: lookups still come out right
		d.out.report(finding{Code: code, Severity: severityWarning, Message: fault.Error() + rebuildAdvice})
	} else if fault != nil {
		d.reportIndex(code, fault)
	}
	return err
}

const rebuildAdvice = "; 'kafsck rebuild' writes it anew"

func (d entryDump) reportIndex(code string, fault error) {
	d.out.report(finding{Code: code, Severity: severityError, Message: fault.Error() + rebuildAdvice})
}

// sanityFault is Kafka's own check, except that it overlooks an active segment's preallocated zeros.
func sanityFault(f *file, entries *index.File) error {
	count := entries.Slots()
	if !f.closed() {
		count = entries.Len()
	}
	if entries.Ragged() {
		return fmt.Errorf("it has invalid bytes at its end, inside entry %d", entries.Slots()+1)
	}
	if count == 0 {
		return nil
	}
	switch first, last := entries.At(0), entries.At(count-1); {
	case last.Offset < f.base:
		return fmt.Errorf("its last offset, %d, is below the segment's base", last.Offset)
	case last.Timestamp < first.Timestamp:
		return fmt.Errorf("its last timestamp, %d in entry %d, is below its first, %d", last.Timestamp, count, first.Timestamp)
	}
	return nil
}

func (d entryDump) printIndex(entries *index.File) {
	f, p, layout, count := d.file, d.out, timeEntries, entries.Len()
	if f.kind == logdir.OffsetIndex {
		layout = offsetEntries
	}
	if p.Format == render.Text && count == 0 && (layout == timeEntries || d.logHasBytes()) {
		count = min(entries.Slots(), 1) // Kafka prints the first slot even if it is padding
	}
	d.head(layout)
	for i := range count {
		switch e := entries.At(i); {
		case entries.Err() != nil, p.Format == render.Text && i > 0 && e.Offset == f.base: // Kafka takes that for padding
			return
		case layout == offsetEntries:
			p.Entry(layout, e.Offset, e.Position)
		default:
			p.Entry(layout, e.Timestamp, e.Offset)
		}
	}
}

func (d entryDump) logHasBytes() bool {
	info, err := d.fsys.Stat(d.file.sibling(logdir.Log))
	return err == nil && info.Size() > 0
}

// compareWithLog returns the index's first fault, and apart from it an error in reading.
func (d entryDump) compareWithLog(entries *index.File, required bool) (fault, err error) {
	f := d.file
	log, err := openLogOf(d.fsys, f)
	if errors.Is(err, fs.ErrNotExist) && !required {
		d.out.note("%s: is not checked, since there is no %s", f.path, f.sibling(logdir.Log))
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer log.close()
	checker := index.NewChecker(f.base, entries, nil)
	if f.kind == logdir.TimeIndex {
		checker = index.NewChecker(f.base, nil, entries)
	}
	s := log.Scan()
	defer s.Close()
	for s.Next() {
		if s.Readable() {
			checker.Batch(s.Position, s.Batch.LastOffset(), s.Batch.MaxTimestamp())
		} else {
			checker.Damage(s.Position, s.Length)
		}
	}
	if s.Err() != nil {
		return nil, fmt.Errorf("%s: %w", f.sibling(logdir.Log), s.Err())
	}
	return errors.Join(checker.Finish(f.closed() || f.stoppedCleanly() && entries.Len() > 0)), nil
}

func (d entryDump) abortedTxns() error {
	f := d.file
	content, err := d.fsys.Open(f.path)
	if err != nil {
		return err
	}
	defer content.Close()
	d.head(abortEntries)
	var fault error
	previous := f.base - 1
	for t, err := range index.AbortedTxns(content, content.Info().Size()) {
		if errors.Is(err, index.ErrRagged) {
			d.reportIndex(codeUnsound, fmt.Errorf("invalid bytes: %w", err))
			break
		} else if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		d.out.Entry(abortEntries, int64(t.Version), t.ProducerID, t.FirstOffset, t.LastOffset, t.LastStableOffset)
		if fault == nil && (t.Version != 0 || t.FirstOffset > t.LastOffset || t.LastOffset <= previous) {
			fault = fmt.Errorf("the entry for offsets %d to %d has an unknown version or is out of order", t.FirstOffset, t.LastOffset)
		}
		previous = t.LastOffset
	}
	if fault != nil {
		d.reportIndex(codeUnsound, fault)
	}
	return nil
}

func (d entryDump) producers() error {
	producers, err := logdir.ReadState(d.fsys, d.file.path, state.ReadProducerSnapshot)
	if fault, malformed := errors.AsType[*state.Error](err); malformed {
		d.out.report(finding{Code: codeBadSnapshot, Severity: severityWarning, Message: "the snapshot is corrupt: " + fault.Error()})
		return nil
	} else if err != nil {
		return err
	}
	d.head(producerEntries)
	for _, e := range producers {
		first := e.LastSequence - e.OffsetDelta
		if e.LastSequence < e.OffsetDelta {
			first += math.MinInt32 // sequences wrap from 2^31-1 to 0
		}
		values := []int64{
			e.ID, int64(e.Epoch), int64(e.CoordinatorEpoch), e.CurrentTxnFirstOffset, e.Timestamp,
			int64(first), int64(e.LastSequence), e.LastOffset, int64(e.OffsetDelta), e.Timestamp,
		}
		if e.LastOffset < 0 { // it has written no batch
			values = values[:5]
		}
		d.out.Entry(producerEntries, values...)
	}
	return nil
}
