package rebuild

import (
	"errors"
	"slices"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/verify"
)

// oldAborts is the .txnindex files before the repair, with those whose .log is gone.
type oldAborts struct {
	entries []index.AbortedTxn
	trusted map[int64]bool // by segment base
}

// after finds a producer's first abort after an offset.
func (a oldAborts) after(producer, offset int64) (index.AbortedTxn, bool) {
	for _, e := range a.entries {
		if e.ProducerID == producer && e.LastOffset > offset {
			return e, true
		}
	}
	return index.AbortedTxn{}, false
}

func (l *logRepair) oldAborts() (oldAborts, error) {
	aborts := oldAborts{trusted: map[int64]bool{}}
	listing, err := l.drafted().List()
	if err != nil {
		return aborts, err
	}
	for _, name := range listing.Files {
		if name.Kind != logdir.TxnIndex || name.Leftover != "" {
			continue
		}
		path := l.partition.File(name)
		info, err := l.changes.Stat(path)
		if err != nil {
			return aborts, err
		}
		trusted := info.Size() > 0 && !slices.ContainsFunc(l.found(verify.TxnIndexUnsound), func(f *verify.Finding) bool { return f.Path == path })
		for e, err := range index.AbortedTxns(fileAt{l.changes, path}, info.Size()) {
			if err != nil && !errors.Is(err, index.ErrRagged) {
				return aborts, err
			}
			if err != nil || e.Version != 0 || e.LastOffset < name.Offset || e.FirstOffset > e.LastOffset || e.LastStableOffset == index.Guessed {
				trusted = false
				break
			}
			aborts.entries = append(aborts.entries, e)
		}
		aborts.trusted[name.Offset] = trusted
	}
	return aborts, nil
}

// listsAll reports that an abort in the hole would be listed. Only then does
// the lack of an entry mean a commit.
func (l *logRepair) listsAll(a oldAborts, h *hole) bool {
	if !a.trusted[h.in.Base] {
		return false
	}
	laterEntry := slices.ContainsFunc(a.entries, func(e index.AbortedTxn) bool {
		return e.LastOffset >= h.last && l.segmentAt(e.LastOffset).Base == h.in.Base
	})
	switch {
	case laterEntry:
		return true
	case h.in.NextBase == 0 && !l.clean:
		return false // a crash can take the file's last entries
	case h.end() < h.in.size, h.length > 0 && (h.in.NextBase == 0 || h.first == h.last):
		return true
	}
	// The offsets may have been those of a lost segment, whose list is gone with it,
	// or a broker may have cut the segment and listed the rest anew.
	return h.in.timesReach == h.last || h.known() && h.spans[len(h.spans)-1].Batch.LastOffset() == h.last
}
