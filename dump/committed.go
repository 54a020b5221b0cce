package dump

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"kafsck/dump/internal/render"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
)

// committedReader knows what a read_committed consumer gets of one partition.
//
// A transaction's outcome is in its marker, so a second scan runs ahead of the
// dump as far as the next marker that is needed. It keeps markers, never records.
type committedReader struct {
	txnScan
	folder *folder // nil for a log on its own
	search Search

	start, highWatermark int64
	pastHighWatermark    bool // the log goes on after it
	// lastStable is where the oldest open transaction begins, or else the high watermark.
	lastStable   int64
	openProducer int64

	nextMarker func() (txnEvent, bool)
	stop       func()
	asked      int64                // the latest offset that aborted was given
	markers    map[int64][]txnEvent // by producer, those at or after asked
}

func newCommittedReader(fsys logdir.FS, f *file, search Search) *committedReader {
	r := &committedReader{txnScan: txnScan{fsys: fsys, logs: []*file{f}}, search: search, highWatermark: math.MaxInt64}
	if f.segment {
		r.folder, r.logs = f.folder, f.folder.files(logdir.Log)
		r.readCheckpoints()
	}
	r.lastStable = r.highWatermark
	for producer, first := range r.openTransactions() {
		if first < r.lastStable {
			r.lastStable, r.openProducer = first, producer
		}
	}
	return r
}

func (r *committedReader) covers(f *file) bool {
	return f == r.logs[0] || f.segment && f.folder == r.folder
}

// end is the first offset that is not read.
func (r *committedReader) end() int64 {
	if r.search.OpenAsAborted {
		return r.highWatermark
	}
	return r.lastStable
}

func (r *committedReader) readCheckpoints() {
	r.start = r.folder.committedStart()
	r.highWatermark = max(r.folder.committedEnd(), r.start)
	if err := r.folder.Dir.Offsets(logdir.LogStartFile).Err; err != nil && !r.folder.Retired() {
		r.err = fmt.Errorf("%s: %w; records below the log start may be shown", r.folder.Dir.File(logdir.LogStartFile), err)
	}
}

// openTransactions gives each producer's first unstable offset at the high watermark. Like
// a broker, it replays the log from the newest producer snapshot that the log reaches.
func (r *committedReader) openTransactions() map[int64]int64 {
	for limit := r.highWatermark; ; {
		from, open := r.newestSnapshot(limit)
		logEnd := r.each(from, func(e txnEvent) bool {
			switch _, begun := open[e.producer]; {
			case e.offset >= r.highWatermark:
				return false
			case e.isMarker():
				delete(open, e.producer)
			case e.kind == txnData && !begun:
				open[e.producer] = e.offset
			}
			return true
		})
		if r.pastHighWatermark = logEnd > r.highWatermark; logEnd >= from {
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
	for _, name := range slices.Backward(r.folder.Listing.Files) {
		if name.Kind != logdir.Snapshot || name.Leftover != "" || name.Offset > limit || name.Offset < r.logs[0].base {
			continue
		}
		producers, err := logdir.ReadState(r.fsys, r.folder.File(name), state.ReadOpenTransactions)
		if err != nil {
			continue
		}
		for _, p := range producers {
			open[p.ID] = p.CurrentTxnFirstOffset
		}
		return name.Offset, open
	}
	return 0, open
}

// aborted reports whether a producer's next marker after an offset is an abort.
func (r *committedReader) aborted(producer, offset int64) bool {
	if r.nextMarker == nil || offset < r.asked {
		r.lookAheadFrom(offset)
	}
	r.asked = offset
	markers := r.markers[producer]
	for len(markers) > 0 && markers[0].offset < offset {
		markers = markers[1:]
	}
	for r.markers[producer] = markers; len(r.markers[producer]) == 0; {
		e, ok := r.nextMarker()
		if !ok {
			return r.search.OpenAsAborted && offset >= r.lastStable
		}
		if e.offset > offset {
			r.markers[e.producer] = append(r.markers[e.producer], e)
		}
	}
	return r.markers[producer][0].kind == abortMarker
}

func (r *committedReader) lookAheadFrom(offset int64) {
	if r.stop != nil {
		r.stop()
	}
	r.markers = map[int64][]txnEvent{}
	r.nextMarker, r.stop = iter.Pull(func(yield func(txnEvent) bool) {
		r.each(offset, func(e txnEvent) bool {
			return !e.isMarker() || e.producer != valueOr(r.search.ProducerID, e.producer) || yield(e)
		})
	})
}

// heldBack counts the records from the first open transaction up to the high watermark, and those after that.
type heldBack struct {
	Committed    int64 `json:"heldBack,omitempty"`
	Open         int64 `json:"inOpenTransactions,omitempty"`
	Unreplicated int64 `json:"aboveHighWatermark,omitempty"`
}

func (h *heldBack) add(other heldBack) {
	h.Committed += other.Committed
	h.Open += other.Open
	h.Unreplicated += other.Unreplicated
}

func (r *committedReader) countHeldBack() (count heldBack) {
	undecided := map[int64]int64{} // records, by producer
	r.each(max(r.lastStable, r.start), func(e txnEvent) bool {
		switch {
		case e.isMarker():
			if e.kind == commitMarker {
				count.Committed += undecided[e.producer]
			}
			delete(undecided, e.producer)
		case e.offset >= r.highWatermark:
		case e.kind == txnData:
			undecided[e.producer] += int64(e.records)
		default:
			count.Committed += int64(e.records)
		}
		return true
	})
	for _, records := range undecided {
		count.Open += records
	}
	return count
}

// finish says what the records alone do not show of a search that ends at an offset.
func (r *committedReader) finish(out *sink, toOffset int64, styleFor func(*file) *render.Style) (left heldBack) {
	if r.stop != nil {
		r.stop()
	}
	path := r.logs[0].path
	if r.folder != nil {
		path = r.folder.Path
	}
	if r.lastStable < r.highWatermark && r.lastStable <= toOffset && !out.stopped() {
		left = r.remarkOnOpen(out, path)
	}
	if r.pastHighWatermark && r.highWatermark <= toOffset && !out.stopped() {
		left.Unreplicated = r.remarkOnHighWatermark(out, path)
	}
	if r.doubt != nil {
		out.begin(r.doubtIn.path, styleFor(r.doubtIn), nil)
		out.report(*r.doubt)
	}
	if r.err != nil {
		out.fail(r.err)
	}
	return left
}

// remarkOnHighWatermark counts what lies above it. A follower's lags, so producers may have been told that these were safe.
func (r *committedReader) remarkOnHighWatermark(out *sink, path string) (records int64) {
	r.each(r.highWatermark, func(e txnEvent) bool {
		if !e.isMarker() {
			records += int64(e.records)
		}
		return true
	})
	if records > 0 {
		out.note("%s: a read_committed consumer stops before offset %d, the high watermark. Above it: %s, which --from-offset %[2]d shows without --committed or --open-as-aborted",
			path, r.highWatermark, text.Count(records, "record"))
	}
	return records
}

func (r *committedReader) remarkOnOpen(out *sink, path string) heldBack {
	left := r.countHeldBack()
	open := text.Count(left.Open, "record")
	if r.search.OpenAsAborted {
		if left.Open > 0 {
			out.note("%s: left out %s of open transactions, from offset %d on", path, open, r.lastStable)
		}
		return heldBack{Open: left.Open}
	}
	out.note("%s: a read_committed consumer stops before offset %d, where a transaction of producer %d is still open. "+
		"Behind it: %s, which --open-as-aborted adds, and %s of open transactions",
		path, r.lastStable, r.openProducer, text.Count(left.Committed, "committed record"), open)
	return left
}
