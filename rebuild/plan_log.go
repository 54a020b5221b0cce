package rebuild

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// maxRounds bounds the passes in which one mend makes the next one provable.
const maxRounds = 32

// logRepair plans the changes to a partition's .log files. It prefers, in this
// order: derive it, copy it from a replica, correct one bit, cut it out.
type logRepair struct {
	*partitionPlan
	segments []logdir.Segment
	clean    bool
	surveys  map[int64]*survey
	decoder  batch.Decoder

	// By segment base: which to survey, in which missing offsets count as holes, and which have offsets out of order.
	damaged, gapsIn, misnumbered map[int64]bool
	undecodable                  map[int64]bool // by last offset
	snapshots                    []snapshot
	epochs                       []state.EpochStart
	donors                       []*donor // nil until they are needed
	noCopyGiven                  bool     // there are donors, but none has this partition

	edits map[*survey][]overlay.Edit
}

type snapshot struct {
	offset    int64
	producers []state.Producer
}

func (p *partitionPlan) planLog() error {
	l := &logRepair{partitionPlan: p, segments: p.log.Segments, clean: p.partition.Dir.CleanShutdown(), epochs: p.log.Epochs}
	l.surveys, l.edits, l.decoder.Limit, p.resized = map[int64]*survey{}, map[*survey][]overlay.Edit{}, p.Read.MaxBatchBytes, map[int64]bool{}
	if len(l.segments) == 0 {
		return nil
	}
	if err := errors.Join(l.mendLoneEpochs(), l.dropOverlaps()); err != nil {
		return err
	}
	if l.markDamage(); len(l.damaged) == 0 {
		return nil
	}
	if err := l.readSnapshots(); err != nil {
		return err
	}
	for round := 0; ; round++ {
		holes, err := l.holes()
		if err != nil {
			return err
		}
		for _, improve := range []func([]*hole) error{l.mend, l.renumber, l.refill, l.flip} {
			if err == nil && len(l.edits) == 0 && round < maxRounds {
				err = improve(holes)
			}
		}
		last := len(l.edits) == 0
		if err == nil && last {
			err = l.cut(holes)
		}
		if err = cmp.Or(err, l.commit()); err != nil || last {
			return cmp.Or(err, l.removeEmptied())
		}
	}
}

// markDamage picks the segments to survey from the findings.
func (l *logRepair) markDamage() {
	l.damaged, l.gapsIn, l.misnumbered, l.undecodable = map[int64]bool{}, map[int64]bool{}, map[int64]bool{}, map[int64]bool{}
	for _, f := range l.findings {
		offset, suspect := offsetInName(f.Path), f.Bytes != nil
		base := l.segmentAt(offset).Base
		switch f.Code {
		case verify.CheckpointPastEnd:
			base, suspect = l.segments[len(l.segments)-1].Base, true
		case verify.OffsetGap:
			l.gapsIn[base], suspect = true, true
		case verify.OrphanIndex, verify.IndexUnsound, verify.TimeIndexUnsound, verify.TxnIndexUnsound:
			suspect = true // the segment may have lost its end, or a neighbour
		case verify.BadOffset:
			l.misnumbered[base], suspect = true, true
		case verify.BadRecords:
			l.undecodable[f.Bytes.NextGoodOffset-1] = true
		}
		if suspect && l.partition.Selects(base) {
			l.damaged[base] = true
		}
	}
}

// segmentAt is the segment that would hold an offset, or the first.
func (l *logRepair) segmentAt(offset int64) logdir.Segment {
	return l.segments[max(sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Base > offset })-1, 0)]
}

// readSnapshots keeps those that still read. Without transactions, only the end of the log needs one.
func (l *logRepair) readSnapshots() error {
	listing, err := l.drafted().List()
	if err != nil {
		return err
	}
	for _, name := range listing.Files {
		if name.Kind != logdir.Snapshot || name.Leftover != "" || !l.log.Transactional && name.Offset <= l.segments[len(l.segments)-1].Base {
			continue
		}
		data, err := logdir.ReadFile(l.changes, l.partition.File(name))
		if err != nil {
			return err
		}
		if producers, err := state.ParseProducerSnapshot(data); err == nil {
			l.snapshots = append(l.snapshots, snapshot{name.Offset, producers})
		}
	}
	return nil
}

func (l *logRepair) newestSnapshot() (offset int64) {
	if n := len(l.snapshots); n > 0 {
		offset = l.snapshots[n-1].offset
	}
	return offset
}

// replace notes an edit, which commit makes.
func (l *logRepair) replace(s *survey, position, length int64, with overlay.Content) {
	l.edits[s] = append(l.edits[s], overlay.Edit{At: position, Length: length, With: with})
	if with.Size() != length {
		l.resized[s.Base] = true
	}
}

func (l *logRepair) commit() (err error) {
	for _, segment := range l.segments {
		s := l.surveys[segment.Base]
		if l.edits[s] != nil {
			delete(l.surveys, s.Base)
		}
		if edits := l.edits[s]; len(edits) > 0 {
			slices.SortStableFunc(edits, func(a, b overlay.Edit) int { return cmp.Compare(a.At, b.At) })
			err = errors.Join(err, l.changes.Edit(s.path, edits))
		}
	}
	clear(l.edits)
	return err
}

// removeEmptied deletes the closed segments of which nothing is left. With its
// empty .timeindex, such a segment makes every later seek by time go wrong.
func (l *logRepair) removeEmptied() (err error) {
	for _, s := range l.segments[:len(l.segments)-1] {
		path := l.partition.File(s.Name(logdir.Log))
		if info, statErr := l.changes.Stat(path); statErr == nil && info.Size() == 0 && l.resized[s.Base] {
			l.step(removeFile, path, "delete the segment, of which nothing is left")
			err = errors.Join(err, l.removeSegment(l.changes, s.Base))
		}
	}
	return err
}

// epochAt is the leader epoch for a batch that is written into a hole.
func (l *logRepair) epochAt(h *hole, offset int64) int32 {
	epoch := int32(-1)
	if at := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].StartOffset > offset }); at > 0 {
		epoch = l.epochs[at-1].Epoch
	}
	if h.before != nil {
		epoch = max(epoch, h.before.LeaderEpoch())
	}
	if h.after != nil && (epoch < 0 || epoch > h.after.LeaderEpoch()) {
		epoch = h.after.LeaderEpoch()
	}
	return epoch
}
