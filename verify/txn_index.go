package verify

import (
	"errors"
	"fmt"
	"io/fs"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/verify/internal/forecast"
)

// abortFile is a segment's .txnindex.
type abortFile struct {
	missing, unreadable bool
	entries             []index.AbortedTxn
	fault               string
	lags                bool // the first fault is that the segment's last batch has no entry
	// Every start reads the file, and does one of these at the first entry that it dislikes.
	killsStart, recovers bool

	// ahead holds each lastStableOffset that lies past its own marker, and whether a
	// transaction begins there. A follower that appends many batches at once writes
	// such values: it sees later transactions, but passes over the same producer's.
	ahead map[int64]bool

	built       []index.AbortedTxn
	unbuildable bool
	// afterHiddenMarker is set from the first segment on whose damage may hide a marker.
	afterHiddenMarker bool
}

func (a *abortFile) blame(format string, args ...any) {
	if a.fault == "" {
		a.fault = fmt.Sprintf(format, args...)
	}
}

func (p *partition) readAborts(s *scanned) {
	a, path := &s.aborts, p.partition.File(s.Name(logdir.TxnIndex))
	if a.missing = !p.listing.Has(s.Name(logdir.TxnIndex)); a.missing && !p.running {
		return
	}
	file, err := p.dir.FS.Open(path)
	if a.missing = errors.Is(err, fs.ErrNotExist); err == nil {
		defer file.Close()
		err = a.read(file, s.Base)
	}
	if err != nil && !a.missing {
		a.unreadable = true
		s.errs = append(s.errs, fmt.Errorf("%s: %w", path, err))
	}
}

func (a *abortFile) read(file logdir.File, base int64) error {
	a.ahead = map[int64]bool{}
	number, previous := 0, int64(-1)
	for entry, err := range index.AbortedTxns(file, file.Info().Size()) {
		number++
		switch {
		case errors.Is(err, index.ErrRagged):
			a.blame("%v", err)
		case err != nil:
			return err
		case entry.Version != 0:
			a.blame("entry %d has version %d, not 0", number, entry.Version)
			a.killsStart = true
			return nil
		case entry.LastOffset < base:
			a.blame("entry %d ends at offset %d, below the segment's base", number, entry.LastOffset)
			a.recovers = true
			return nil
		case entry.LastOffset <= previous:
			a.blame("entry %d, which ends at offset %d, is out of order", number, entry.LastOffset)
		default:
			a.entries, previous = append(a.entries, entry), entry.LastOffset
			if entry.LastStableOffset > entry.LastOffset+1 {
				a.ahead[entry.LastStableOffset] = false
			}
		}
	}
	return nil
}

func (p *partition) reportAborts(s *scanned) {
	a, path := &s.aborts, p.partition.File(s.Name(logdir.TxnIndex))
	if a.unreadable {
		return
	}
	var found *Finding
	switch {
	case a.fault == "" || p.running && s.isActive(): // a running broker appends the marker first
	case a.missing:
		found = p.add(TxnIndexMissing, path, "the file is missing: %s", a.fault).in(s)
	default:
		found = p.add(TxnIndexUnsound, path, "%s", a.fault).in(s).mark(forecast.KillsStart, a.killsStart && !s.offsets.missing)
	}
	if found != nil {
		found.noteIf(a.lags && s.isActive() && !p.clean) // it was killed between the marker and the entry
	}
	if a.unbuildable && found != nil && p.OnIndex != nil {
		p.fail(fmt.Errorf("%s: cannot be rebuilt without reading the segments before it", path))
	}
	var content []byte
	for _, entry := range a.built {
		if found != nil && a.afterHiddenMarker {
			entry.LastStableOffset = index.Guessed
		}
		content = entry.Append(content)
	}
	p.offerIndex(s, logdir.TxnIndex, content, found, a.unbuildable)
}
