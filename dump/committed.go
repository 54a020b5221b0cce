package dump

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
	"kafsck/format/text"
)

// committedReader knows what a read_committed consumer gets of one partition.
//
// A transaction's outcome is in its marker, so a second scan runs ahead of the
// dump as far as the next marker that is needed. It keeps markers, never records.
type committedReader struct {
	fsys   logdir.FS
	logs   []*file
	folder *folder // nil for a log on its own

	// A consumer reads from start up to, and without, end.
	start, end int64
	why        string // for an end before the log's

	only    *int64 // the one producer that will be asked about, if there is one
	ahead   func() (txnEvent, bool)
	stop    func()
	asked   int64
	markers map[int64][]txnEvent // by producer, those at or after asked

	doubt   *finding // the first damage that may hide a marker
	doubtIn *file
	err     error
}

// txnEvent is a batch of a transaction.
type txnEvent struct {
	producer, offset int64
	marker, abort    bool
}

func newCommittedReader(fsys logdir.FS, f *file, only *int64) *committedReader {
	r := &committedReader{fsys: fsys, only: only, logs: []*file{f}, end: math.MaxInt64}
	if f.segment {
		r.folder, r.logs = f.folder, f.folder.files(logdir.Log)
		r.readCheckpoints()
	}
	for producer, first := range r.openTransactions() {
		if first < r.end {
			r.end, r.why = first, fmt.Sprintf("where a transaction of producer %d is still open", producer)
		}
	}
	return r
}

func (r *committedReader) covers(f *file) bool {
	return f == r.logs[0] || f.segment && f.folder == r.folder
}

func (r *committedReader) readCheckpoints() {
	var err error
	if r.start, err = r.folder.logStart(); err == nil && r.folder.served() {
		_, err = r.folder.Dir.Checkpoint(logdir.LogStartFile) // a malformed one may have lost the line
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.err = fmt.Errorf("%s: %w; records below the log start may be shown", r.folder.Dir.File(logdir.LogStartFile), err)
	}
	// After a crash the checkpoint is seconds old, and the high watermark is unknown.
	if mark := r.folder.checkpointed(logdir.HighWatermarkFile); mark >= 0 && r.folder.state.clean() {
		r.end = max(mark, r.start)
	}
}

// openTransactions gives each producer's first unstable offset at r.end. Like a
// broker, it replays the log from the newest producer snapshot that the log reaches.
func (r *committedReader) openTransactions() map[int64]int64 {
	limit := r.end
	for {
		from, open := r.newestSnapshot(limit)
		logEnd := r.eachEvent(from, func(e txnEvent) bool {
			if _, begun := open[e.producer]; e.offset >= r.end {
				return false
			} else if e.marker {
				delete(open, e.producer)
			} else if !begun {
				open[e.producer] = e.offset
			}
			return true
		})
		if logEnd > r.end {
			r.why = "the high watermark"
		}
		if logEnd >= from {
			return open
		}
		limit = logEnd
	}
}

// newestSnapshot passes over unreadable ones, which only makes the replay longer.
func (r *committedReader) newestSnapshot(limit int64) (offset int64, open map[int64]int64) {
	open = map[int64]int64{}
	if r.folder == nil {
		return 0, open
	}
	for _, name := range slices.Backward(r.folder.listing.Files) {
		if name.Kind != logdir.Snapshot || name.Leftover != "" || name.Offset > limit || name.Offset < r.logs[0].base {
			continue
		}
		data, _ := logdir.ReadFile(r.fsys, r.folder.File(name))
		producers, err := state.ParseProducerSnapshot(data)
		if err != nil {
			continue
		}
		for _, p := range producers {
			if p.CurrentTxnFirstOffset >= 0 {
				open[p.ID] = p.CurrentTxnFirstOffset
			}
		}
		return name.Offset, open
	}
	return 0, open
}

// aborted reports whether a producer's next marker after an offset is an abort.
func (r *committedReader) aborted(producer, offset int64) bool {
	if r.ahead == nil || offset < r.asked {
		r.lookAheadFrom(offset)
	}
	r.asked = offset
	markers := r.markers[producer]
	for len(markers) > 0 && markers[0].offset < offset {
		markers = markers[1:]
	}
	for r.markers[producer] = markers; len(r.markers[producer]) == 0; {
		e, ok := r.ahead()
		if !ok {
			return false // it is not open, or the dump would have ended before it
		}
		if e.offset > offset {
			r.markers[e.producer] = append(r.markers[e.producer], e)
		}
	}
	return r.markers[producer][0].abort
}

func (r *committedReader) lookAheadFrom(offset int64) {
	if r.stop != nil {
		r.stop()
	}
	r.markers = map[int64][]txnEvent{}
	r.ahead, r.stop = iter.Pull(func(yield func(txnEvent) bool) {
		r.eachEvent(offset, func(e txnEvent) bool { return !e.marker || r.only != nil && e.producer != *r.only || yield(e) })
	})
}

// eachEvent visits the transactions' batches from an offset on, and returns the offset that it reached.
func (r *committedReader) eachEvent(from int64, visit func(txnEvent) bool) (reached int64) {
	for _, f := range r.logs {
		if f.next != 0 && f.next <= from {
			continue
		}
		reached = max(reached, f.base)
		more, err := r.eachEventIn(f, from, &reached, visit)
		if err != nil {
			r.err = errors.Join(r.err, fmt.Errorf("the outcome of transactions is in doubt: %w", err))
		}
		if !more {
			break
		}
	}
	return reached
}

func (r *committedReader) eachEventIn(f *file, from int64, reached *int64, visit func(txnEvent) bool) (more bool, err error) {
	log, err := openLogOf(r.fsys, f)
	if err != nil {
		return true, err
	}
	defer log.close()
	s, _ := log.seek(from, 0)
	defer s.Close()
	var damage segment.Stretch
	for s.Next() {
		if !s.Readable() {
			damage.Add(&s.Span)
			continue
		}
		b := s.Batch
		if damage.Spans > 0 && !r.eachLostAbort(log, damage, max(*reached, from), b.BaseOffset(), visit) {
			return false, nil
		}
		*reached, damage = b.LastOffset()+1, segment.Stretch{}
		if !b.Transactional() || b.BaseOffset() < from {
			continue
		}
		marker, ok := b.Marker()
		if (ok || !b.Control()) && !visit(txnEvent{b.ProducerID(), b.BaseOffset(), ok, ok && !marker.Commit}) {
			return false, nil
		}
	}
	if s.Err() != nil {
		return true, fmt.Errorf("%s: %w", f.path, s.Err())
	}
	return r.eachLostAbort(log, damage, max(*reached, from), f.next, visit), nil
}

// eachLostAbort is the one use of .txnindex: for the markers that bad bytes may have held.
func (r *committedReader) eachLostAbort(log *openLog, damage segment.Stretch, from, to int64, visit func(txnEvent) bool) bool {
	if from >= to || damage.Only(segment.Duplicate) {
		return true
	}
	if r.doubt == nil {
		message := fmt.Sprintf("invalid bytes in place of %s may hide the end of a transaction", text.Offsets(from, to-1))
		cause, err := damage.Cause(log.Segment)
		r.err = errors.Join(r.err, err)
		r.doubtIn, r.doubt = log.file, &finding{Code: cause.Code(), Severity: severityWarning, Message: message}
	}
	content, err := r.fsys.Open(log.sibling(logdir.TxnIndex))
	if err != nil {
		return true
	}
	defer content.Close()
	for t, err := range index.AbortedTxns(content, content.Info().Size()) {
		if err == nil && t.LastOffset >= from && t.LastOffset < to && !visit(txnEvent{t.ProducerID, t.LastOffset, true, true}) {
			return false
		}
	}
	return true
}

// close says what the records alone do not show.
func (r *committedReader) close(d *dumper) {
	out := d.out
	if r.stop != nil {
		r.stop()
	}
	path := r.logs[0].path
	if r.folder != nil {
		path = r.folder.Path
	}
	if r.why != "" {
		out.note(fmt.Sprintf("%s: a read_committed consumer stops before offset %d, %s", path, r.end, r.why))
	}
	if r.doubt != nil {
		out.begin(r.doubtIn.path, d.styleFor(r.doubtIn))
		out.report(*r.doubt)
	}
	if r.err != nil {
		out.fail(r.err)
	}
}
