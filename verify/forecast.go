package verify

import (
	"slices"

	"kafsck/format/logdir"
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
func (s *scanned) recoversAlone() bool { return s.offsets.missing || s.aborts.recovers }

// forecast concludes every finding of the partition.
func (p *partition) forecast() {
	var gone [starts]map[*scanned]int64
	for kind := range gone {
		gone[kind] = map[*scanned]int64{}
	}
	for _, f := range p.all {
		if p.dir.Whole && p.partition.Suffix == logdir.DeleteFolder && f.traits&killsStart == 0 && outcomeOf(f.Code, f.traits, false) != RefusesStart {
			f.noteIf(true).conclude(Forecast{}, Forecast{})
			continue
		}
		f.conclude(p.forecastOf(f, nextStart, gone[nextStart]), p.forecastOf(f, afterCrash, gone[afterCrash]))
	}
	for kind := range gone {
		for _, records := range gone[kind] {
			p.lost[kind] += records
		}
	}
}

// forecastOf also enters in gone how many records each segment would lose.
func (p *partition) forecastOf(f *Finding, kind start, gone map[*scanned]int64) Forecast {
	s, traits, recovered := f.segment, f.traits, false
	if s != nil {
		recovered = s.recoversAlone() || p.inCrashRecovery(s, kind)
		traits |= p.traitsAtStart(f, kind, recovered)
	}
	forecast := Forecast{Outcome: outcomeOf(f.Code, traits, recovered)}
	if p.dir.Bare && f.Severity != Note {
		// Nothing says how the broker that gets this copy will start.
		forecast.Outcome = max(forecast.Outcome, outcomeOf(f.Code, traits, false))
	}
	if forecast.Outcome == LosesData && p.isMetadata() && p.log.EndOffset <= p.kraftSnapshotEnd() && f.Bytes != nil {
		forecast.Outcome = Heals
	}
	if forecast.Outcome == LosesData {
		forecast.Loss = p.lossOf(f, kind, traits, gone)
	}
	return forecast
}

func (p *partition) traitsAtStart(f *Finding, kind start, recovered bool) (traits trait) {
	s, start := f.segment, f.segment.start
	mark := func(t trait, applies bool) {
		if applies {
			traits |= t
		}
	}
	mark(inActive, s.isActive())

	stops := f.Bytes != nil && start.stopsAt >= f.Bytes.Position && start.stopsAt < f.Bytes.Position+f.Bytes.Length
	if f.Bytes != nil {
		mark(nothingAfter, f.Bytes.NextGoodOffset < 0)
		mark(killsStart, f.traits&tripsReaders != 0 && !recovered && p.replaysOver(f, kind))
	}
	switch {
	case recovered && stops:
		// Only crash recovery survives an index that refuses an offset.
		mark(killsStart, start.dies || start.resets && s.recoversAlone())
		mark(resetsLog, start.resets)
	case !recovered && start.end >= 0 && p.explainsEnd(f):
		mark(killsStart, start.endDies)
		mark(endFalls, start.end <= s.lastOffset)
	}
	return traits
}

// explainsEnd picks the finding to blame for how a clean start ends the active segment.
func (p *partition) explainsEnd(f *Finding) bool {
	s := f.segment
	at := slices.IndexFunc(s.stretches, func(bad *stretch) bool { return bad.losesBatches() && bad.end() > s.start.walkedFrom })
	if at >= 0 && (s.offsets.fault == nil || s.start.walkedFrom <= s.stretches[at].Position && s.start.end > s.Base) {
		return f == s.stretches[at].finding
	}
	return f.Code == IndexUnsound
}

// replaysOver reports whether the start must read over the damage to rebuild the
// producers' state, for want of a snapshot after it.
func (p *partition) replaysOver(f *Finding, kind start) bool {
	if !p.whole() || kind == nextStart && p.clean && len(p.snapshots) == 0 {
		return false
	}
	until := p.log.EndOffset
	if at := slices.IndexFunc(p.segments, func(s *scanned) bool {
		return s.Base > f.segment.Base && (s.recoversAlone() || p.inCrashRecovery(s, kind))
	}); at >= 0 {
		until = p.segments[at].Base
	}
	return !slices.ContainsFunc(p.snapshots, func(s snapshot) bool { return s.valid && s.offset > f.Bytes.LastGoodOffset+1 && s.offset <= until })
}

func (p *partition) lossOf(f *Finding, kind start, traits trait, gone map[*scanned]int64) *Loss {
	if f.loss != nil {
		gone[&scanned{}] = f.loss.Records
		return f.loss
	}
	if len(p.segments) == 0 {
		return nil
	}
	// Without a segment, the whole partition goes.
	first, kept, laterToo := p.segments[0], tally{}, true
	if s := f.segment; s != nil {
		first, laterToo = s, f.Bytes != nil && p.inCrashRecovery(s, kind) && !s.recoversAlone()
	}
	loss := &Loss{FromOffset: max(first.Base, first.firstOffset)}
	if f.Bytes != nil && traits&resetsLog == 0 && (traits&endFalls == 0 || first.start.end > first.Base) {
		kept, loss.FromOffset = f.Bytes.before, max(f.Bytes.LastGoodOffset+1, first.Base)
	}
	for _, s := range p.segments {
		if s == first || laterToo && s.Base > first.Base {
			lost := s.good.minus(kept)
			loss.Records, loss.Bytes, kept = loss.Records+lost.records, loss.Bytes+lost.bytes, tally{}
			gone[s] = max(gone[s], lost.records)
		}
	}
	return loss
}

// concludeAlone is for a finding whose outcome depends on no segment.
func (f *Finding) concludeAlone() {
	forecast := Forecast{Outcome: outcomeOf(f.Code, f.traits, false)}
	f.conclude(forecast, forecast)
}

func (f *Finding) conclude(next, crash Forecast) {
	f.Broker, f.BrokerAfterCrash = next, crash
	switch {
	case f.Severity == Note:
	case max(next.Outcome, crash.Outcome) >= BlocksReaders:
		f.Severity = Error
	default:
		f.Severity = Warning
	}
	if f.Fix == "" {
		f.Fix = fixFor(f)
	}
}
