package kraft

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// Load replays the newest readable snapshot of a metadata log, and then the log
// up to its end or its first damage. Pass it [logdir.Dir.Metadata]: nil gives an empty view.
//
// Damage is no error, and shows only in [View.Complete]. The error is for
// files that could not be read, and the view is usable beside it.
func Load(log *logdir.Partition) (*View, error) {
	if log == nil {
		return &View{}, nil
	}
	listing, err := log.List()
	if listing == nil {
		return &View{}, err
	}
	open := func(s logdir.Segment, indexes ...logdir.Kind) (*logdir.OpenSegment, error) {
		file, err := log.Open(s, indexes...)
		if err == nil {
			file.Evidence, file.Salvage = &segment.Evidence{LeftOpen: true}, true
		}
		return file, err
	}
	view, replayErr := Replay(Files{log, listing, listing.Segments, open}, math.MaxInt64)
	return view, errors.Join(err, replayErr)
}

// Files is a metadata log as the view of its node shows it.
type Files struct {
	Folder   *logdir.Partition
	Listing  *logdir.Listing
	Segments []logdir.Segment
	// Open gives a segment with the evidence by which its batches and its tail are judged.
	Open func(logdir.Segment, ...logdir.Kind) (*logdir.OpenSegment, error)
}

// Replay is [Load] on given files, and stops after the record at an offset. The view
// ends earlier where the files do not reach that far, or no longer reach back to it.
func Replay(from Files, lastOffset int64) (*View, error) {
	log, listing := from.Folder, from.Listing
	l := loader{log: log, open: from.Open, lastOffset: lastOffset, replayer: &replayer{image: NewImage()}}
	files := slices.DeleteFunc(slices.Clone(listing.Files), func(n logdir.Name) bool { return n.Leftover != "" })
	for _, name := range slices.Backward(files) {
		if name.Kind == logdir.KRaftSnapshot && name.Offset-1 <= lastOffset && l.loadSnapshot(name) {
			break
		}
	}
	whole := l.replayLog(from.Segments)

	// Each file is named after an offset that the log once reached.
	l.Complete = whole && l.EndOffset > 0 && !slices.ContainsFunc(files, func(n logdir.Name) bool { return n.Offset > l.EndOffset })
	if slices.Contains(listing.Others, PlanMarkFile) {
		mark, err := ReadPlanMark(log.Dir.FS, log.Path)
		l.Plan, l.err = mark, errors.Join(l.err, err)
	}
	return &View{image: l.image, provenance: l.Provenance, nodeID: nodeID(log.Dir)}, l.err
}

// nodeID is empty where meta.properties does not say, which only hides that broker's own settings.
func nodeID(dir *logdir.Dir) string {
	meta, err := dir.Meta()
	if err != nil {
		return ""
	}
	return strconv.Itoa(int(meta.NodeID))
}

type loader struct {
	*replayer
	log        *logdir.Partition
	open       func(logdir.Segment, ...logdir.Kind) (*logdir.OpenSegment, error)
	lastOffset int64
	records    batch.Decoder
	err        error
}

func (l *loader) noteError(path string, err error) {
	if err != nil {
		l.err = errors.Join(l.err, fmt.Errorf("%s: %w", path, err))
	}
}

// loadSnapshot starts the replay from a snapshot, if that is whole.
func (l *loader) loadSnapshot(name logdir.Name) bool {
	path := l.log.File(name)
	file, err := l.log.Dir.FS.Open(path)
	if err != nil {
		l.err = errors.Join(l.err, err)
		return false
	}
	defer file.Close()
	r, err := replaySnapshot(segment.Segment{Log: file, Size: file.Info().Size(), Salvage: true})
	if err != nil {
		if !errors.Is(err, errDamagedSnapshot) {
			l.noteError(path, err)
		}
		return false
	}
	r.EndOffset, r.Epoch, r.Snapshot = name.Offset, name.Epoch, name.String()
	l.replayer = r
	return true
}

// replayLog reports whether it reached the log's end.
func (l *loader) replayLog(segments []logdir.Segment) bool {
	for _, s := range segments {
		if covered := s.NextBase != 0 && s.NextBase <= l.EndOffset; !covered && !l.replaySegment(s) {
			return false
		}
	}
	return true
}

// replaySegment judges bad bytes by what follows: they cost nothing if the next
// good batch continues the view, as where the snapshot covers them.
func (l *loader) replaySegment(which logdir.Segment) bool {
	file, err := l.open(which)
	if err != nil {
		l.err = errors.Join(l.err, err)
		return false
	}
	defer file.Close()
	s := file.Scan()
	defer s.Close()

	var bad segment.Stretch
	for s.Next() {
		if !s.Readable() {
			bad.Add(&s.Span)
			continue
		}
		bad = segment.Stretch{}
		if s.Batch.BaseOffset() > l.EndOffset || s.Batch.LastOffset() >= l.EndOffset && !l.replayBatch(file.Path, s) {
			return false
		}
	}
	if l.noteError(file.Path, s.Err()); s.Err() != nil || bad.Length == 0 || bad.Only(segment.Duplicate) || which.NextBase != 0 {
		return s.Err() == nil
	}
	cause, err := bad.Cause(file.Segment)
	l.noteError(file.Path, err)
	return err == nil && bad.Tail(file.Segment, cause, l.EndOffset-1) != segment.NoTail
}

// replayBatch reports whether it got through the scanner's batch.
func (l *loader) replayBatch(path string, s *segment.Scanner) bool {
	if l.EndOffset == 0 {
		l.dropBootstrapRecords()
	}
	all, err := eachRecord(s, &l.records, func(r *batch.Record) bool {
		switch {
		case r.Offset < l.EndOffset:
			return true
		case r.Offset > l.lastOffset:
			return false
		case s.Batch.Control():
			l.replayControl(r)
		case !l.replay(r.Offset, r.Value):
			return false
		}
		l.EndOffset, l.Epoch, l.Timestamp = r.Offset+1, s.Batch.LeaderEpoch(), s.Batch.MaxTimestamp()
		return true
	})
	if l.noteError(path, err); all {
		l.EndOffset = s.Batch.LastOffset() + 1
	}
	return all
}

// dropBootstrapRecords keeps only the voters of snapshot 0. Formatting wrote the
// rest as a proposal: what the first leader made of its own is in the log.
func (l *loader) dropBootstrapRecords() {
	fresh := NewImage()
	fresh.KRaftVersion, fresh.Voters = l.image.KRaftVersion, l.image.Voters
	l.image = fresh
}
