package verify

import (
	"kafsck/format/logdir"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/startup"
)

// concludePartition gives each finding of a partition its forecast, severity and fix.
// A -delete folder matters only if it stops the start, or was asked for by name.
func concludePartition(p *partition, log *forecast.Log, arguments string, wholeDir bool) {
	if len(p.all) == 0 {
		return
	}
	next, crash := forecast.NewStart(log, !log.Dir.CleanShutdown()), forecast.NewStart(log, true)
	for _, f := range p.all {
		row := f.Code.row()
		if s := f.fault.Segment; s != nil && p.running {
			f.file = s.Info
		}
		if wholeDir && log.Suffix == logdir.DeleteFolder && row.outcome(f.fault.Traits, false) != RefusesStart {
			f.noteIf(true).conclude(row, arguments)
			continue
		}
		f.Broker, f.BrokerAfterCrash = forecastIn(next, log, f, row), forecastIn(crash, log, f, row)
		if log.IsMetadata() && f.Bytes != nil && f.Broker.Outcome == LosesData {
			f.Message += "; the node will forget the changes to topics, ACLs and settings from there on, unless a snapshot or another controller has them"
		}
		f.conclude(row, arguments)
	}
	p.log.LostRecords, p.log.LostRecordsAfterCrash = next.LostRecords(), crash.LostRecords()
}

func forecastIn(start *forecast.Start, log *forecast.Log, f *Finding, row row) Forecast {
	traits, recovered := start.Meet(f.fault)
	outcome := row.outcome(traits, recovered)
	if log.Dir.Bare && f.Severity != Note && row.severity != Note && !f.fault.AlwaysRecovered() {
		outcome = max(outcome, row.outcome(traits, false)) // nothing says how the broker that gets this copy will start
	}
	switch {
	case outcome != LosesData:
		return Forecast{Outcome: outcome}
	case log.IsMetadata() && f.Bytes != nil && log.End <= startup.SnapshotEnd(log.Listing):
		return Forecast{Outcome: Heals}
	case log.IsMetadata() && f.fault.Segment == nil && f.fault.Loss == nil:
		return Forecast{Outcome: LosesData} // the start deletes no record of this log
	}
	return Forecast{LosesData, (*Loss)(start.Lose(f.fault, traits))}
}

// concludeAlone is for a finding whose outcome depends on no segment.
func (f *Finding) concludeAlone(arguments string) {
	row := f.Code.row()
	f.Broker.Outcome = row.outcome(f.fault.Traits, false)
	f.BrokerAfterCrash = f.Broker
	f.conclude(row, arguments)
}

// conclude follows the forecast. The arguments name the finding's files in a command.
func (f *Finding) conclude(row row, arguments string) {
	switch {
	case f.Severity != "":
	case row.severity != "":
		f.Severity = row.severity
	case max(f.Broker.Outcome, f.BrokerAfterCrash.Outcome) >= BlocksReaders:
		f.Severity = Error
	default:
		f.Severity = Warning
	}
	f.prescribe(row, arguments)
	f.failsDisk = (f.failsDisk || row.failsDisk) && f.Broker.Outcome == RefusesStart && !f.fault.Traits.Has(forecast.KillsStart)
	f.fault = nil // it holds on to the partition's segments
}
