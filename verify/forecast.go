package verify

import (
	"slices"

	"kafsck/format/logdir"
	"kafsck/verify/internal/forecast"
)

// start is a kind of start.
type start int

const (
	nextStart start = iota
	afterCrash
	starts
)

// inCrashRecovery reports whether that start recovers the segment and, if it
// truncates it, deletes the later ones.
func (p *partition) inCrashRecovery(s *scanned, kind start) bool {
	if p.isMetadata() {
		return true
	}
	if kind == nextStart && p.clean || p.partition.Suffix == logdir.DeleteFolder {
		return false
	}
	return s.isActive() || p.checkpoints[logdir.RecoveryPointFile].rejected || s.NextBase > p.checkpointed(logdir.RecoveryPointFile)
}

// recoversAlone reports a segment that any start recovers as it loads it.
// A .swap that lacks its .index is given an empty one first.
func (s *scanned) recoversAlone() bool {
	return s.offsets.missing && s.Leftover == "" || s.aborts.recovers
}

// rehearsal is one kind of start, played out on a partition.
type rehearsal struct {
	*partition
	kind start
	// cutAt is the segment after which crash recovery deletes the rest unread, or nil.
	cutAt *scanned
	// gone is how many records each segment would lose, and goneElsewhere those of other files.
	gone          map[*scanned]int64
	goneElsewhere int64
}

func (p *partition) rehearse(kind start) *rehearsal {
	r := &rehearsal{partition: p, kind: kind, gone: map[*scanned]int64{}}
	for _, s := range p.segments {
		if s.extent == inFull && s.start.stopsAt >= 0 && !s.recoversAlone() && p.inCrashRecovery(s, kind) {
			r.cutAt = s
			break
		}
	}
	return r
}

func (r *rehearsal) recovers(s *scanned) bool {
	return s.recoversAlone() || r.inCrashRecovery(s, r.kind)
}

func (r *rehearsal) lostRecords() int64 {
	sum := r.goneElsewhere
	for _, records := range r.gone {
		sum += records
	}
	return sum
}

// forecast concludes every finding of the partition.
func (p *partition) forecast() {
	if len(p.all) == 0 {
		return
	}
	next, crash := p.rehearse(nextStart), p.rehearse(afterCrash)
	for _, f := range p.all {
		if p.dir.Whole && p.partition.Suffix == logdir.DeleteFolder && f.Code.outcome(f.traits, false) != RefusesStart {
			f.noteIf(true).conclude(Forecast{}, Forecast{})
			continue
		}
		f.conclude(next.forecastOf(f), crash.forecastOf(f))
		if p.isMetadata() && f.Bytes != nil && f.Broker.Outcome == LosesData {
			f.Message += "; the broker will forget the topics and settings recorded from there on, unless a snapshot or another controller has them"
		}
	}
	p.lost = [starts]int64{next.lostRecords(), crash.lostRecords()}
}

func (r *rehearsal) forecastOf(f *Finding) Forecast {
	traits, recovered := f.traits, false
	if f.segment != nil {
		recovered = r.recovers(f.segment)
		traits |= r.traitsOf(f, recovered)
	}
	result := Forecast{Outcome: f.Code.outcome(traits, recovered)}
	if r.dir.Bare && f.Severity != Note && (f.segment == nil || !f.segment.recoversAlone()) {
		// Nothing says how the broker that gets this copy will start.
		result.Outcome = max(result.Outcome, f.Code.outcome(traits, false))
	}
	if result.Outcome == LosesData && r.isMetadata() && r.log.EndOffset <= r.kraftSnapshotEnd() && f.Bytes != nil {
		result.Outcome = Heals
	}
	if result.Outcome == LosesData {
		result.Loss = r.lossOf(f, traits)
	}
	return result
}

// traitsOf gives the traits that depend on the other segments, or on the kind of start.
func (r *rehearsal) traitsOf(f *Finding, recovered bool) (traits forecast.Trait) {
	s, start, bad := f.segment, f.segment.start, f.Bytes
	mark := func(t forecast.Trait, applies bool) {
		if applies {
			traits |= t
		}
	}
	mark(forecast.InActive, s.isActive())
	mark(forecast.OfGroups, r.partition.partition.Topic == "__consumer_offsets")
	if bad != nil {
		mark(forecast.NothingAfter, bad.NextGoodOffset < 0)
		mark(forecast.BelowLogStart, bad.NextGoodOffset >= 0 && bad.NextGoodOffset <= r.checkpointed(logdir.LogStartFile))
		mark(forecast.KillsStart, f.traits&forecast.TripsReaders != 0 && (r.swaps.fatal[s.Base] || !recovered && traits&forecast.BelowLogStart == 0 && r.replaysOver(f)))
	}
	reached := r.cutAt == nil || s.Base <= r.cutAt.Base || s.recoversAlone()
	switch {
	case recovered && reached && bad != nil && start.stopsAt >= bad.Position && start.stopsAt < bad.Position+bad.Length:
		// Only crash recovery survives an index that refuses an offset.
		mark(forecast.KillsStart, start.dies || start.resets && s.recoversAlone())
		mark(forecast.ResetsLog, start.resets)
	case !recovered && start.end >= 0 && explainsEnd(f):
		mark(forecast.KillsStart, start.endDies)
		mark(forecast.EndFalls, start.end <= s.lastOffset)
	}
	return traits
}

// explainsEnd picks the finding to blame for how a clean start ends the active segment.
func explainsEnd(f *Finding) bool {
	s := f.segment
	at := slices.IndexFunc(s.stretches, func(bad *stretch) bool { return bad.losesBatches() && bad.end() > s.start.walkedFrom })
	if at >= 0 && (s.offsets.fault == nil || s.start.walkedFrom <= s.stretches[at].Position && s.start.end > s.Base) {
		return f == s.stretches[at].finding
	}
	return f.Code == IndexUnsound
}

// replaysOver reports whether the start must read over the damage to rebuild the
// producers' state, for want of a snapshot after it.
func (r *rehearsal) replaysOver(f *Finding) bool {
	until := r.log.EndOffset
	switch at := slices.IndexFunc(r.segments, func(s *scanned) bool { return s.Base > f.segment.Base && r.recovers(s) }); {
	case !r.whole():
		return false
	case at >= 0:
		until = r.segments[at].Base
	case r.kind == nextStart && r.clean && len(r.snapshots) == 0 && !slices.ContainsFunc(r.segments, (*scanned).recoversAlone):
		return false // it takes the log for one that never had producer state
	}
	return !slices.ContainsFunc(r.snapshots, func(s snapshot) bool { return s.valid && s.offset > f.Bytes.LastGoodOffset+1 && s.offset <= until })
}

// lossOf is nil where the start itself deletes nothing.
func (r *rehearsal) lossOf(f *Finding, traits forecast.Trait) *Loss {
	if swap := f.swap; swap != nil && swap.cutFrom >= 0 {
		if at := slices.IndexFunc(r.segments, func(s *scanned) bool { return s.Base == swap.base && r.inCrashRecovery(s, r.kind) }); at >= 0 {
			return r.lose(r.segments[at], swap.cutFrom, swap.kept, true)
		}
	}
	s := f.segment
	switch {
	case f.loss != nil:
		r.goneElsewhere += f.loss.Records
		return f.loss
	case len(r.segments) == 0, traits&forecast.FailsProducers != 0 && traits&forecast.LooksExpired == 0:
		return nil
	case s == nil:
		return r.loseAll()
	case traits&forecast.LooksExpired != 0:
		return r.lose(s, max(s.Base, s.firstOffset), tally{}, false)
	}
	from, kept := s.Base, tally{}
	switch {
	case traits&forecast.EndFalls != 0:
		from, kept = s.start.end, s.start.belowEnd
	case traits&forecast.ResetsLog == 0 && f.Bytes != nil:
		from, kept = max(f.Bytes.LastGoodOffset+1, s.Base), f.Bytes.before
	}
	endsLog := s.isActive() || r.inCrashRecovery(s, r.kind) && !s.recoversAlone()
	if endsLog && from < r.checkpointed(logdir.LogStartFile) {
		return r.loseAll() // a log that ends below its start is deleted
	}
	return r.lose(s, from, kept, endsLog)
}

func (r *rehearsal) loseAll() *Loss {
	first := r.segments[0]
	return r.lose(first, max(first.Base, first.firstOffset), tally{}, true)
}

// lose gives up a segment but for what is kept of it, and perhaps all the later ones.
func (r *rehearsal) lose(first *scanned, from int64, kept tally, laterToo bool) *Loss {
	loss := &Loss{FromOffset: from}
	for _, s := range r.segments {
		if s == first || laterToo && s.Base > first.Base {
			lost := s.good.minus(kept)
			loss.Records, loss.Bytes, kept = loss.Records+lost.records, loss.Bytes+lost.bytes, tally{}
			r.gone[s] = max(r.gone[s], lost.records)
		}
	}
	return loss
}

// concludeAlone is for a finding whose outcome depends on no segment.
func (f *Finding) concludeAlone() {
	result := Forecast{Outcome: f.Code.outcome(f.traits, false)}
	f.conclude(result, result)
}

func (f *Finding) conclude(next, crash Forecast) {
	f.Broker, f.BrokerAfterCrash = next, crash
	switch {
	case f.Severity != "":
	case f.Code.row().severity != "":
		f.Severity = f.Code.row().severity
	case max(next.Outcome, crash.Outcome) >= BlocksReaders:
		f.Severity = Error
	default:
		f.Severity = Warning
	}
	f.prescribe()
}
