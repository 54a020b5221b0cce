// Package verify turns a broker's files into findings, and forecasts what the
// broker will do about each. It only reads.
package verify

import (
	"slices"
	"time"

	"kafsck/format/logdir"
	"kafsck/format/state"
)

// Options says how much to read. The zero value checks everything but the
// records inside batches, on one core.
type Options struct {
	// Deep also decodes every record.
	Deep bool
	// Quick reads in full only what the next start will, and the ends of the other segments.
	Quick bool
	// ModifiedSince skips the segments that were last written before it.
	ModifiedSince time.Time
	// Jobs is the number of segments that are read at once.
	Jobs int
	// MaxBatchBytes caps what Deep decodes. Zero means batch.DefaultLimit.
	MaxBatchBytes int64
	// OneBroker says that all the directories belong to the same broker.
	OneBroker bool

	// IndexInterval overrides every topic's index.interval.bytes.
	IndexInterval *int64
	// BrokerIndexInterval is the broker's default for it.
	BrokerIndexInterval *int64
	// OnIndex, if set, is given each index as recovery would write it, from the
	// same read. Calls come one at a time.
	OnIndex func(Index)
}

// Report is the result of Run.
type Report struct {
	// Findings are grouped by directory, and within it by partition.
	Findings []*Finding
	// Failures is what could not be read or decoded. None of it counts as damage.
	Failures []error
	Logs     []*Log

	// What was read in full.
	Segments, Batches, Records, Bytes int64
	// Skipped counts the segments that Quick or ModifiedSince left out, or read in part.
	Skipped int64
	// LostRecords and LostRecordsAfterCrash add up the findings' losses, counting no record twice.
	LostRecords, LostRecordsAfterCrash int64
}

// Count is the number of findings of a severity.
func (r *Report) Count(severity Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// Complete reports whether everything that was asked for was read.
func (r *Report) Complete() bool { return len(r.Failures) == 0 && r.Skipped == 0 }

// Log is what was learned of one partition.
type Log struct {
	Partition *logdir.Partition
	// EndOffset follows the last good batch. It is -1 if the active segment was not read.
	EndOffset int64
	// Segments are those that the broker will have, once it has settled leftovers.
	Segments []logdir.Segment
	// Unread is set where an I/O error kept some of the partition from being read.
	Unread bool
	// Transactional is set where a batch belongs to a transaction, and Compacted
	// where the cleaner is known to work on the partition.
	Transactional, Compacted bool
	// StartOffset is the log start, where the epochs show it to lie inside a segment, or else 0.
	StartOffset int64
	// Acknowledged is the highest log end that the checkpoints name, or in a copy a snapshot.
	Acknowledged int64
	// Epochs is the leader-epoch-checkpoint that agrees with the batches.
	Epochs []state.EpochStart
	// TopicID and Replicas come from the metadata log, where it has them.
	TopicID  string
	Replicas []int32
}

// Run checks the selected partitions, and the own files of each directory that
// was selected whole. It takes no lock, and may run beside a broker.
func Run(dirs []*logdir.Dir, options Options) *Report {
	r := &run{Options: options, now: time.Now()}
	r.Jobs = max(r.Jobs, 1)
	if r.Deep {
		r.decoders = startDecoders(r.Jobs, r.MaxBatchBytes)
		defer r.decoders.stop()
	}
	checked := r.check(dirs)
	r.recheckRunning(checked)

	report := &Report{}
	for _, d := range checked {
		report.take(&d.findings)
		for _, p := range d.partitions {
			report.take(&p.findings)
			report.count(p)
		}
	}
	return report
}

// run is one call of Run.
type run struct {
	Options
	now      time.Time
	decoders *decoders
	workers  *workers
}

// check reads segments in parallel, and folds each partition's in order.
func (r *run) check(dirs []*logdir.Dir) []*directory {
	checked := r.readDirectories(dirs)
	r.workers = newWorkers(r.Jobs)
	for _, d := range checked {
		for _, selected := range d.dir.Partitions {
			p := d.newPartition(selected)
			d.partitions = append(d.partitions, p)
			p.schedule()
		}
	}
	r.workers.wait()
	checkDuplicates(checked)
	for _, d := range checked {
		d.finish()
	}
	return checked
}

func (r *Report) take(f *findings) {
	r.Findings = append(r.Findings, f.all...)
	r.Failures = append(r.Failures, f.errs...)
}

func (r *Report) count(p *partition) {
	r.Logs = append(r.Logs, &p.log)
	r.Segments, r.Skipped = r.Segments+p.segmentsRead, r.Skipped+p.skipped
	r.Batches, r.Records, r.Bytes = r.Batches+p.read.batches, r.Records+p.read.records, r.Bytes+p.bytesRead
	if slices.ContainsFunc(p.all, isAlarm) {
		r.LostRecords += p.lost[nextStart]
		r.LostRecordsAfterCrash += p.lost[afterCrash]
	}
}

func isAlarm(f *Finding) bool { return f.Severity != Note }
