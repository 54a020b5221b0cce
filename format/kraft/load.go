package kraft

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/schema"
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
	l := loader{log: log, view: &View{image: newImage()}, err: err}
	files := slices.DeleteFunc(slices.Clone(listing.Files), func(n logdir.Name) bool { return n.Leftover != "" })
	for _, name := range slices.Backward(files) {
		if name.Kind == logdir.KRaftSnapshot && l.loadSnapshot(name) {
			break
		}
	}
	whole := l.replayLog(listing.Segments)

	v := l.view
	v.nodeID = nodeID(log.Dir)
	// Each file is named after an offset that the log once reached.
	v.complete = whole && v.end > 0 && !slices.ContainsFunc(files, func(n logdir.Name) bool { return n.Offset > v.end })
	return v, l.err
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
	log     *logdir.Partition
	view    *View
	records batch.Decoder
	err     error
}

func (l *loader) noteError(path string, err error) {
	if err != nil {
		l.err = errors.Join(l.err, fmt.Errorf("%s: %w", path, err))
	}
}

// eachRecord visits the records of the scanner's batch, and reports whether it got through all.
func (l *loader) eachRecord(path string, s *segment.Scanner, visit func(*batch.Record) bool) bool {
	whole, err := s.Whole(0)
	if err != nil {
		l.noteError(path, err)
		return false
	}
	ok := true
	err = l.records.Each(whole, func(r *batch.Record) bool {
		ok = visit(r)
		return ok
	})
	return ok && err == nil
}

// loadSnapshot makes a snapshot the view, if it is whole from its header to its footer.
func (l *loader) loadSnapshot(name logdir.Name) bool {
	path := l.log.File(name)
	file, err := l.log.Dir.FS.Open(path)
	if err != nil {
		l.err = errors.Join(l.err, err)
		return false
	}
	defer file.Close()
	s := segment.Segment{Log: file, Size: file.Info().Size()}.Scan()
	defer s.Close()

	m, next, last := newImage(), int64(0), ""
	var control schema.Record
	visit := func(r *batch.Record) bool {
		if r.Offset != next {
			return false
		}
		next, last = next+1, ""
		if !s.Batch.Control() {
			return m.replay(r.Value)
		}
		err := control.DecodeControl(r.Key, r.Value)
		last = control.Type()
		return err == nil
	}
	for s.Next() {
		if !s.Readable() || !l.eachRecord(path, s, visit) {
			return false
		}
	}
	if l.noteError(path, s.Err()); s.Err() != nil || last != "SnapshotFooterRecord" {
		return false
	}
	*l.view = View{image: m, end: name.Offset}
	return true
}

// replayLog reports whether it reached the log's end.
func (l *loader) replayLog(segments []logdir.Segment) bool {
	for _, s := range segments {
		if covered := s.NextBase != 0 && s.NextBase <= l.view.end; !covered && !l.replaySegment(s) {
			return false
		}
	}
	return true
}

// replaySegment judges bad bytes by what follows: they cost nothing if the next
// good batch continues the view, as where the snapshot covers them.
func (l *loader) replaySegment(which logdir.Segment) bool {
	file, err := l.log.Open(which)
	if err != nil {
		l.err = errors.Join(l.err, err)
		return false
	}
	defer file.Close()
	s := file.Scan()
	defer s.Close()

	v, endsDamaged := l.view, false
	visit := func(r *batch.Record) bool {
		if r.Offset >= v.end && !v.replay(r.Value) {
			return false
		}
		v.end = max(v.end, r.Offset+1)
		return true
	}
	for s.Next() {
		if !s.Readable() {
			endsDamaged = endsDamaged || s.Cause != segment.Torn && s.Cause != segment.Zeros && s.Cause != segment.Duplicate
			continue
		}
		endsDamaged = false
		switch {
		case s.Batch.BaseOffset() > v.end:
			return false
		case s.Batch.LastOffset() < v.end:
		case s.Batch.Control() || l.eachRecord(file.Path, s, visit):
			v.end = s.Batch.LastOffset() + 1
		default:
			return false
		}
	}
	l.noteError(file.Path, s.Err())
	return s.Err() == nil && (!endsDamaged || which.NextBase != 0)
}
