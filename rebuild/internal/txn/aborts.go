package txn

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sort"

	"kafsck/format/index"
)

// Aborts is the .txnindex files before the repair, with those whose .log is gone. The zero value has none.
type Aborts struct {
	byProducer map[int64][]index.AbortedTxn
	files      map[int64]abortFile // by segment base
	sorted     bool
}

type abortFile struct {
	trusted   bool
	lastAbort int64
}

// Read takes a file's entries up to the first that is damaged, or only a rebuild's guess.
// Sound says that verify has found nothing wrong with it.
func (a *Aborts) Read(file io.ReaderAt, size, base int64, sound bool) error {
	if a.files == nil {
		a.byProducer, a.files = map[int64][]index.AbortedTxn{}, map[int64]abortFile{}
	}
	read := abortFile{trusted: sound && size > 0}
	for e, err := range index.AbortedTxns(file, size) {
		if err != nil && !errors.Is(err, index.ErrRagged) {
			return err
		}
		if err != nil || e.Version != 0 || e.LastOffset < base || e.FirstOffset > e.LastOffset || e.LastStableOffset == index.Guessed {
			read.trusted = false
			break
		}
		a.byProducer[e.ProducerID], read.lastAbort = append(a.byProducer[e.ProducerID], e), e.LastOffset
	}
	a.files[base], a.sorted = read, false
	return nil
}

// after finds a producer's first abort after an offset.
func (a *Aborts) after(producer, offset int64) (index.AbortedTxn, bool) {
	if !a.sorted {
		for _, entries := range a.byProducer {
			slices.SortFunc(entries, func(a, b index.AbortedTxn) int { return cmp.Compare(a.LastOffset, b.LastOffset) })
		}
		a.sorted = true
	}
	entries := a.byProducer[producer]
	if at := sort.Search(len(entries), func(i int) bool { return entries[i].LastOffset > offset }); at < len(entries) {
		return entries[at], true
	}
	return index.AbortedTxn{}, false
}

// wouldList reports that an abort in the range would be listed. Only then does
// the lack of an entry mean a commit.
func (a *Aborts) wouldList(r *Range) bool {
	file := a.files[r.SegmentBase]
	return file.trusted && (file.lastAbort >= r.Last || r.Flushed && r.InSegment)
}
