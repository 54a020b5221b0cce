package logfix

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"kafsck/format/batch"
	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
)

// draftLog is a partition's log while it is mended.
type draftLog struct {
	*plan.Partition
	view      *broker.Log
	decoder   batch.Decoder
	snapshots []txn.Snapshot
	// mayReadAhead lets a long scan use a second core.
	mayReadAhead bool
	// undecodable holds the last offsets of the batches that pass their CRC, but whose records do not decode.
	undecodable map[int64]bool
	// keepsDoubtful is set once the batches in doubt are taken for the log's own.
	keepsDoubtful bool

	// By segment base: the latest scan, and the edits that commit will make.
	scans map[int64]*segmentScan
	edits map[int64][]overlay.Edit
}

func loadDraft(p *plan.Partition, maxBatchBytes int64) (*draftLog, error) {
	l := &draftLog{Partition: p, undecodable: map[int64]bool{}, scans: map[int64]*segmentScan{}, edits: map[int64][]overlay.Edit{}}
	l.decoder.Limit = maxBatchBytes
	return l, l.reload()
}

func (l *draftLog) reload() (err error) {
	if l.view, err = l.View().Load(); l.view != nil {
		l.view.KeepDoubtful = l.keepsDoubtful
	}
	return err
}

// errEnough ends a scan early, and is no failure.
var errEnough = errors.New("enough")

// Scan visits a segment's spans.
func Scan(log *broker.Log, s logdir.Segment, visit func(*segment.Scanner) error) error {
	open, err := log.Open(s)
	if err != nil {
		return err
	}
	defer open.Close()
	return visitSpans(open.Path, open.Scan(), visit)
}

// visitSpans also closes the scanner.
func visitSpans(path string, spans *segment.Scanner, visit func(*segment.Scanner) error) (err error) {
	defer spans.Close()
	for err == nil && spans.Next() {
		err = visit(spans)
	}
	if err = cmp.Or(err, spans.Err()); err != nil && !errors.Is(err, errEnough) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// segmentAt is the segment that would hold an offset, or the first.
func (l *draftLog) segmentAt(offset int64) logdir.Segment {
	segments := l.view.Segments
	return segments[max(sort.Search(len(segments), func(i int) bool { return segments[i].Base > offset })-1, 0)]
}

func (l *draftLog) active() logdir.Segment { return l.view.Segments[len(l.view.Segments)-1] }

func (l *draftLog) cleanShutdown() bool { return l.view.Dir.CleanShutdown() }

func (l *draftLog) hasPeers() bool { return len(l.Log.Replicas) > 1 }

func (l *draftLog) file(path string) overlay.FileAt {
	return overlay.FileAt{FS: l.Draft.Changes, Path: path}
}

// attrsOf is for a new segment, which gets those of a neighbour.
func (l *draftLog) attrsOf(path string) (durable.Attrs, error) {
	info, err := l.Draft.Changes.Stat(path)
	if err != nil {
		return durable.Attrs{}, err
	}
	return durable.ReadAttrs(path, info)
}

// readSnapshots keeps those that still read. Without transactions, only the end of the log needs one.
func (l *draftLog) readSnapshots() error {
	for _, name := range l.view.Listing.Files {
		if name.Kind != logdir.Snapshot || name.Leftover != "" || !l.Log.Transactional && name.Offset <= l.active().Base {
			continue
		}
		data, err := logdir.ReadFile(l.Draft.Changes, l.File(name))
		if err != nil {
			return err
		}
		if producers, err := state.ParseProducerSnapshot(data); err == nil {
			l.snapshots = append(l.snapshots, txn.Snapshot{Offset: name.Offset, Producers: producers})
		}
	}
	return nil
}

func (l *draftLog) newestSnapshot() (newest txn.Snapshot) {
	if n := len(l.snapshots); n > 0 {
		newest = l.snapshots[n-1]
	}
	return newest
}

// replace notes an edit, which commit makes.
func (l *draftLog) replace(s *segmentScan, position, length int64, with overlay.Content) {
	l.edits[s.Base] = append(l.edits[s.Base], overlay.Edit{At: position, Length: length, With: with})
	if with.Size() != length {
		l.MarkMoved(s.Base)
	}
}

// rescan has a segment scanned again after the next commit, though it is not edited.
func (l *draftLog) rescan(s *segmentScan) {
	if _, edited := l.edits[s.Base]; !edited {
		l.edits[s.Base] = nil
	}
}

func (l *draftLog) edited() bool { return len(l.edits) > 0 }

func (l *draftLog) commit() (err error) {
	if !l.edited() {
		return nil
	}
	for _, s := range l.view.Segments {
		edits, edited := l.edits[s.Base]
		if edited {
			delete(l.scans, s.Base)
		}
		if len(edits) > 0 {
			slices.SortStableFunc(edits, func(a, b overlay.Edit) int { return cmp.Compare(a.At, b.At) })
			err = errors.Join(err, l.Draft.Changes.Edit(l.File(s.Name(logdir.Log)), edits))
		}
	}
	clear(l.edits)
	return errors.Join(err, l.reload())
}

// removeEmptied deletes the closed segments of which nothing is left. With its
// empty .timeindex, such a segment makes every later seek by time go wrong.
func (l *draftLog) removeEmptied() (err error) {
	for _, s := range l.view.Segments[:len(l.view.Segments)-1] {
		path := l.File(s.Name(logdir.Log))
		if !l.Moved(s.Base) {
			continue
		}
		if info, statErr := l.Draft.Changes.Stat(path); statErr == nil && info.Size() == 0 {
			l.Add(plan.RemoveFile, path, "delete the segment, of which nothing is left")
			err = errors.Join(err, l.RemoveSegment(l.Draft.Changes, s.Base))
		}
	}
	return err
}

// epochAt is the leader epoch for a batch that is written into a range.
func (l *draftLog) epochAt(r *damagedRange, offset int64) int32 {
	epoch := logdir.Epochs(l.Log.Epochs).At(offset)
	if stored, err := l.view.Epochs(); err == nil && r.after == nil {
		epoch = max(epoch, stored.At(offset)) // epochs past the log's end are not among those that the batches confirm
	}
	if r.before != nil {
		epoch = max(epoch, r.before.LeaderEpoch())
	}
	if r.after != nil && (epoch < 0 || epoch > r.after.LeaderEpoch()) {
		epoch = r.after.LeaderEpoch()
	}
	return epoch
}
