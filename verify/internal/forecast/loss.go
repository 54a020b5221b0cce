package forecast

import (
	"slices"

	"kafsck/verify/internal/scan"
)

// Loss is the good records that a start would cost.
type Loss struct{ FromOffset, Records, Bytes int64 }

// Lose is what a fault costs that loses data, given the traits from Meet. It is
// nil where the start itself deletes nothing.
func (st *Start) Lose(f *Fault, traits Trait) *Loss {
	if cut := st.cutSwap(f); cut != nil {
		return cut
	}
	switch s := f.Segment; {
	case f.Loss != nil:
		st.lostElsewhere += f.Loss.Records
		return f.Loss
	case len(st.log.Scanned) == 0, traits.Has(FailsProducers) && !traits.Has(LooksExpired):
		return nil
	case s == nil:
		return st.loseAll()
	case traits.Has(LooksExpired):
		return st.loseFrom(s, max(s.Base, s.FirstOffset), scan.Tally{}, false)
	}
	return st.cut(f, traits)
}

// LostRecords adds up all that Lose has returned, counting no record twice.
func (st *Start) LostRecords() int64 {
	sum := st.lostElsewhere
	for _, records := range st.lost {
		sum += records
	}
	return sum
}

// cutSwap is the loss where crash recovery meets the damage in a swap that it has put in place.
func (st *Start) cutSwap(f *Fault) *Loss {
	if f.Swap == nil || f.Swap.Content.CutFrom < 0 {
		return nil
	}
	at := slices.IndexFunc(st.log.Scanned, func(s *Segment) bool { return s.Base == f.Swap.Offset && st.inCrashRecovery(s) })
	if at < 0 {
		return nil
	}
	swap := f.Swap.Content
	return st.loseFrom(st.log.Scanned[at], swap.CutFrom, scan.Tally{Records: swap.KeptRecords, Bytes: swap.KeptBytes}, true)
}

func (st *Start) cut(f *Fault, traits Trait) *Loss {
	s := f.Segment
	from, kept := s.Base, scan.Tally{}
	switch {
	case traits.Has(EndFalls):
		from, kept = s.end.offset, s.belowEnd
	case !traits.Has(ResetsLog) && f.Damage != nil:
		from, kept = max(f.Damage.Last.Offset+1, s.Base), f.Damage.Before
	}
	endsLog := s.Active() || st.inCrashRecovery(s) && !s.recoversAlone()
	if endsLog && from < st.logStart() {
		return st.loseAll() // a log that ends below its start is deleted
	}
	return st.loseFrom(s, from, kept, endsLog)
}

func (st *Start) loseAll() *Loss {
	first := st.log.Scanned[0]
	return st.loseFrom(first, max(first.Base, first.FirstOffset), scan.Tally{}, true)
}

// loseFrom gives up a segment but for what is kept of it, and perhaps all the later ones.
func (st *Start) loseFrom(first *Segment, from int64, kept scan.Tally, laterToo bool) *Loss {
	loss := &Loss{FromOffset: from}
	for _, s := range st.log.Scanned {
		if s == first || laterToo && s.Base > first.Base {
			lost := s.Good.Minus(kept)
			loss.Records, loss.Bytes, kept = loss.Records+lost.Records, loss.Bytes+lost.Bytes, scan.Tally{}
			st.lost[s] = max(st.lost[s], lost.Records)
		}
	}
	return loss
}
