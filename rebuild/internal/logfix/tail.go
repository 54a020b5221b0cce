package logfix

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
)

// logEnd is where a log ends.
type logEnd struct {
	offset int64
	// last is the header of its last batch, or nil.
	last    batch.Batch
	damaged bool
}

// tail is the batches that a donor holds past a log's end, up to its own first damage there.
type tail struct {
	from *donor.Copy
	// segments holds a run for each of the donor's segments.
	segments []*run
	epochs   logdir.Epochs
	// continues is set where the donor has the log's last batch, or starts where an empty log does.
	continues bool
	next      int64
	stopped   bool
}

// AppendTail extends the log with the batches that a longer replica holds after its end.
// It comes after Plan, and does so only where the log is proved to be that replica's prefix.
func AppendTail(p *plan.Partition, options Options) error {
	if len(p.Log.Segments) == 0 || p.Only != nil || p.Topic == logdir.MetadataTopic || p.Suffix != "" {
		return nil
	}
	copies, err := options.Donors.CopiesOf(p)
	if err != nil || len(copies) == 0 {
		return err
	}
	l, err := loadDraft(p, options.MaxBatchBytes)
	if err != nil {
		return err
	}
	end, err := endOfLog(l)
	if err != nil || end.damaged || p.AnyUnsettled() {
		return err // the plan has said what is to be mended first
	}
	best, refusals, err := bestTail(l, end, copies)
	if best != nil && err == nil {
		return best.appendTo(l, end)
	}
	if len(refusals) > 0 {
		s := l.Add(plan.Leave, l.File(l.active().Name(logdir.Log)), "no donor can be used for the offsets from %d on", end.offset)
		for _, refusal := range refusals {
			s.Note("Refused: %s.", refusal)
		}
	}
	return err
}

func endOfLog(l *draftLog) (end logEnd, err error) {
	for _, which := range slices.Backward(l.view.Segments) {
		s, err := scanSegment(l, which, false, 0)
		if err != nil {
			return end, err
		}
		end = logEnd{offset: max(end.offset, s.nextOffset), last: s.last, damaged: end.damaged || s.unclosed != nil}
		if s.last != nil {
			break
		}
	}
	return end, nil
}

// bestTail chooses as an election would: by the last epoch, and then by the length.
func bestTail(l *draftLog, end logEnd, copies []*donor.Copy) (best *tail, refusals []string, err error) {
	for _, from := range copies {
		if from.Refusal != "" {
			refusals = append(refusals, from.Refusal)
			continue
		}
		t, err := tailOf(from, end, l.Log.Compacted)
		switch {
		case err != nil:
			return nil, nil, err
		case !t.continues && t.stopped:
			refusals = append(refusals, "nothing proves that "+from.Name+" continues this log, since it lacks the last batch")
		case len(t.segments) == 0:
		case best == nil || cmp.Or(cmp.Compare(t.epochs.At(t.next), best.epochs.At(best.next)), cmp.Compare(t.next, best.next)) > 0:
			best = t
		}
	}
	return best, refusals, nil
}

func tailOf(from *donor.Copy, end logEnd, compacted bool) (*tail, error) {
	t := &tail{from: from, next: end.offset, continues: end.last == nil && from.SameTopic}
	for _, s := range from.Segments {
		if t.stopped || s.NextBase > 0 && s.NextBase < end.offset && (end.last == nil || s.NextBase <= end.last.LastOffset()) {
			continue
		}
		file, batches := fileOf(from, s), &run{first: t.next}
		err := Scan(from.Log, s, func(span *segment.Scanner) error {
			if t.stopped = !t.accepts(span, end, compacted); t.stopped {
				return errEnough
			}
			if span.Cause == segment.Good && span.Batch.LastOffset() >= end.offset {
				t.add(batches, file, span)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// accepts is false at the first span that cannot be part of the tail, or come before it.
func (t *tail) accepts(span *segment.Scanner, end logEnd, compacted bool) bool {
	switch b := span.Batch; {
	case span.Cause != segment.Good:
		return !t.continues || end.last == nil && len(t.segments) == 0
	case b.LastOffset() < end.offset:
		t.continues = t.continues || end.last != nil && fingerprintOf(b) == fingerprintOf(end.last)
		return true
	default:
		first := span.FirstOffset(0)
		return t.continues && (first == t.next || first > t.next && compacted && end.last != nil)
	}
}

func (t *tail) add(batches *run, file overlay.FileAt, span *segment.Scanner) {
	if batches.content == nil {
		t.segments = append(t.segments, batches)
	}
	if epoch := span.Batch.LeaderEpoch(); epoch > t.epochs.At(t.next) {
		t.epochs = append(t.epochs, state.EpochStart{Epoch: epoch, StartOffset: t.next})
	}
	batches.add(file, &span.Span)
	t.next = batches.last + 1
}

// appendTo gives each run a segment of its own, so that nothing which is there has to be copied.
func (t *tail) appendTo(l *draftLog, end logEnd) error {
	attrs, err := l.attrsOf(l.File(l.active().Name(logdir.Log)))
	if err != nil {
		return err
	}
	l.MarkMoved(l.active().Base) // it is closed now, so its indexes must be complete
	for _, batches := range t.segments {
		path := l.File(logdir.Name{Offset: batches.first, Kind: logdir.Log})
		source, statErr := t.from.Log.Dir.FS.Stat(batches.content[0].From.(overlay.FileAt).Path)
		if statErr != nil || batches.last-batches.first > math.MaxInt32 {
			return errors.Join(err, statErr)
		}
		attrs.Modified = source.ModTime()
		l.Add(plan.AppendTail, path, "append %s (%s) from %s", text.Offsets(batches.first, batches.last), text.Size(batches.content.Size()), t.from.Name)
		l.MarkMoved(batches.first)
		err = errors.Join(err, l.Draft.Changes.Put(path, batches.content, attrs))
	}
	return errors.Join(err, t.appendEpochs(l, end))
}

// appendEpochs drops the epochs in which this replica has no record, since the tail takes their offsets.
// A file that does not read is derived from the batches later.
func (t *tail) appendEpochs(l *draftLog, end logEnd) error {
	stored, err := l.view.Epochs()
	if err != nil || len(t.epochs) == 0 || len(stored) == 0 && end.last != nil {
		return nil
	}
	epochs := slices.DeleteFunc(slices.Clone(stored), func(e state.EpochStart) bool { return e.StartOffset >= end.offset })
	for _, e := range t.epochs {
		if e.Epoch > epochs.At(end.offset) {
			epochs = append(epochs, e)
		}
	}
	if slices.Equal(epochs, stored) {
		return nil
	}
	return l.Draft.Rewrite(l.Add(plan.AppendTail, filepath.Join(l.Path, logdir.EpochsFile), "add the leader epochs of the appended batches"), state.FormatEpochs(epochs))
}
