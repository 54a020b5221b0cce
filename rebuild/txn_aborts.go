package rebuild

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// oldAborts is the .txnindex files before the repair, with those whose .log is gone.
type oldAborts struct {
	byProducer map[int64][]index.AbortedTxn
	// By segment base: whether the file is there and sound, and the offset of its last abort.
	trusted map[int64]bool
	reach   map[int64]int64
}

// after finds a producer's first abort after an offset.
func (a oldAborts) after(producer, offset int64) (index.AbortedTxn, bool) {
	entries := a.byProducer[producer]
	if at := sort.Search(len(entries), func(i int) bool { return entries[i].LastOffset > offset }); at < len(entries) {
		return entries[at], true
	}
	return index.AbortedTxn{}, false
}

func (l *logRepair) oldAborts() (oldAborts, error) {
	aborts := oldAborts{map[int64][]index.AbortedTxn{}, map[int64]bool{}, map[int64]int64{}}
	listing, err := l.drafted().List()
	if err != nil {
		return aborts, err
	}
	for _, name := range listing.Files {
		if name.Kind == logdir.TxnIndex && name.Leftover == "" {
			err = errors.Join(err, aborts.read(overlay.FileAt{FS: l.changes, Path: l.partition.File(name)}, name.Offset))
		}
	}
	for _, f := range l.found(verify.TxnIndexUnsound) {
		aborts.trusted[offsetInName(f.Path)] = false
	}
	for _, entries := range aborts.byProducer {
		slices.SortFunc(entries, func(a, b index.AbortedTxn) int { return cmp.Compare(a.LastOffset, b.LastOffset) })
	}
	return aborts, err
}

// read takes a file's entries up to the first that is damaged, or only a rebuild's guess.
func (a oldAborts) read(file overlay.FileAt, base int64) error {
	info, err := file.FS.Stat(file.Path)
	if err != nil {
		return err
	}
	for e, err := range index.AbortedTxns(file, info.Size()) {
		if err != nil && !errors.Is(err, index.ErrRagged) {
			return err
		}
		if err != nil || e.Version != 0 || e.LastOffset < base || e.FirstOffset > e.LastOffset || e.LastStableOffset == index.Guessed {
			return nil
		}
		a.byProducer[e.ProducerID], a.reach[base] = append(a.byProducer[e.ProducerID], e), e.LastOffset
	}
	a.trusted[base] = info.Size() > 0
	return nil
}

// listsAll reports that an abort in the hole would be listed. Only then does
// the lack of an entry mean a commit.
func (l *logRepair) listsAll(a oldAborts, h *hole) bool {
	switch {
	case !a.trusted[h.in.Base]:
		return false
	case a.reach[h.in.Base] >= h.last:
		return true
	case !l.clean && !l.wasFlushed(h.in):
		return false // a crash can take the file's last entries
	case h.end() < h.in.size, h.length > 0 && (h.in.NextBase == 0 || h.first == h.last):
		return true
	}
	// The offsets may have been those of a lost segment, whose list is gone with it,
	// or a broker may have cut the segment and listed the rest anew.
	return h.in.timesReach == h.last || h.known()
}

// wasFlushed takes a copy's closed segments for flushed, as it has no recovery point.
func (l *logRepair) wasFlushed(s *survey) bool {
	recoveryPoint, _ := new(logdir.Finder).Checkpointed(l.partition, logdir.RecoveryPointFile) // without one, nothing is known to be
	return s.NextBase > 0 && (l.partition.Dir.Bare || s.NextBase <= recoveryPoint)
}
