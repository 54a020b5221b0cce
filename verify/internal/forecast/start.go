package forecast

import (
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/verify/internal/scan"
)

// Log is a partition as a start finds it.
type Log struct {
	*broker.Log
	Scanned []*Segment
	// End follows the last good batch. It is -1 if the active segment was not read.
	End int64
	// ProducerSnapshots are in order of offset.
	ProducerSnapshots []ProducerSnapshot
}

// ProducerSnapshot is a .snapshot file.
type ProducerSnapshot struct {
	Offset int64
	Valid  bool
}

// Fault is a finding, as far as it bears on a start.
type Fault struct {
	Traits Trait
	// Each of the rest is set where it applies.
	Segment *Segment
	Damage  *scan.Damage
	Swap    *broker.Leftover
	// Loss is one that does not depend on the kind of start.
	Loss *Loss
}

// InCrashRecovery reports whether a start recovers the segment and, if it
// truncates it, deletes the later ones.
func InCrashRecovery(p *broker.Partition, s logdir.Segment, crashed bool) bool {
	switch {
	case p.IsMetadata():
		return true
	case !crashed || p.Suffix == logdir.DeleteFolder:
		return false
	}
	return s.NextBase == 0 || p.Dir.Offsets(logdir.RecoveryPointFile).Err != nil || s.NextBase > p.Checkpointed(logdir.RecoveryPointFile)
}

// Start is one start of the broker, played out on a partition.
type Start struct {
	log     *Log
	crashed bool
	// cutAt is the segment after which crash recovery deletes the rest unread, or nil.
	cutAt *Segment
	// lost is how many records each segment would lose, and lostElsewhere those of other files.
	lost          map[*Segment]int64
	lostElsewhere int64
}

// NewStart begins a start that follows a crash, or a clean stop.
func NewStart(log *Log, crashed bool) *Start {
	start := &Start{log: log, crashed: crashed, lost: map[*Segment]int64{}}
	at := slices.IndexFunc(log.Scanned, func(s *Segment) bool {
		return s.Extent == scan.InFull && s.recovery.stopsAt >= 0 && !s.recoversAlone() && start.inCrashRecovery(s)
	})
	if at >= 0 {
		start.cutAt = log.Scanned[at]
	}
	return start
}

func (st *Start) inCrashRecovery(s *Segment) bool {
	return InCrashRecovery(st.log.Partition, s.Segment, st.crashed)
}

func (st *Start) recovers(s *Segment) bool { return s.recoversAlone() || st.inCrashRecovery(s) }

func (st *Start) logStart() int64 { return st.log.Checkpointed(logdir.LogStartFile) }

// AlwaysRecovered reports a fault in a segment that every start recovers.
func (f *Fault) AlwaysRecovered() bool { return f.Segment != nil && f.Segment.recoversAlone() }

// Meet returns all the traits that a fault has in this start, and whether its segment is recovered.
func (st *Start) Meet(f *Fault) (traits Trait, recovered bool) {
	s := f.Segment
	if s == nil {
		return f.Traits, false
	}
	recovered = st.recovers(s)
	traits = f.Traits | InActive.If(s.Active()) | OfGroups.If(st.log.Topic == "__consumer_offsets")
	if f.Damage != nil {
		traits |= st.damageTraits(s, f.Damage, recovered)
	}
	if !recovered && s.end != nil && s.end.unreadable {
		traits |= ReadAtStart.If(f.Damage != nil && f.Damage.End() > s.end.from)
	} else if !recovered && s.end != nil && s.explainsEnd(f) {
		traits |= KillsStart.If(s.end.dies) | EndFalls.If(s.end.offset <= s.LastOffset)
	}
	return traits, recovered
}

func (st *Start) damageTraits(s *Segment, d *scan.Damage, recovered bool) Trait {
	traits := s.traits[d] | NothingAfter.If(d.Next.Offset < 0) | BelowLogStart.If(d.Next.Offset >= 0 && d.Next.Offset <= st.logStart())
	if traits.Has(TripsReaders) {
		traits |= KillsStart.If(s.fatalSwap || !recovered && !traits.Has(BelowLogStart) && st.replaysOver(s, d))
	}
	traits |= ReadAtStart.If(d.UnreadableBytes > 0 && !recovered && !traits.Has(BelowLogStart) && st.replaysOver(s, d))
	reached := st.cutAt == nil || s.Base <= st.cutAt.Base || s.recoversAlone()
	if r := s.recovery; recovered && reached && r.stopsAt >= d.Position && r.stopsAt < d.End() {
		// Only crash recovery survives an index that refuses an offset.
		traits |= ReadAtStart | KillsStart.If(r.dies || r.resets && s.recoversAlone()) | ResetsLog.If(r.resets)
	}
	return traits
}

// replaysOver reports whether the start must read over the damage to rebuild the
// producers' state, for want of a snapshot after it.
func (st *Start) replaysOver(in *Segment, d *scan.Damage) bool {
	log, until := st.log, st.log.End
	switch at := slices.IndexFunc(log.Scanned, func(s *Segment) bool { return s.Base > in.Base && st.recovers(s) }); {
	case log.Only != nil:
		return false
	case at >= 0:
		until = log.Scanned[at].Base
	case !st.crashed && len(log.ProducerSnapshots) == 0 && !slices.ContainsFunc(log.Scanned, (*Segment).recoversAlone):
		return false // it takes the log for one that never had producer state
	}
	return !slices.ContainsFunc(log.ProducerSnapshots, func(s ProducerSnapshot) bool {
		return s.Valid && s.Offset > d.Last.Offset+1 && s.Offset <= until
	})
}

// Replays reports whether the next start reads the log up to an offset, since no producer snapshot lies beyond it.
func (l *Log) Replays(offset int64) bool {
	beyond := func(s ProducerSnapshot) bool { return s.Valid && s.Offset > offset }
	return (!l.Dir.CleanShutdown() || len(l.ProducerSnapshots) > 0) && !slices.ContainsFunc(l.ProducerSnapshots, beyond)
}

// Active is the last segment, or nil.
func (l *Log) Active() *Segment {
	if len(l.Scanned) == 0 {
		return nil
	}
	return l.Scanned[len(l.Scanned)-1]
}

// EndsDamaged reports bad bytes after the log's last good batch.
func (l *Log) EndsDamaged() bool { return len(l.Scanned) > 0 && l.Active().EndsDamaged }
