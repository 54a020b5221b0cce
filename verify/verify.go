// Package verify turns a broker's files into findings, and forecasts what the
// broker will do about each. It only reads.
package verify

import (
	"context"
	"slices"
	"time"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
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
	// Config is the node's server.properties, or nil. Fixes name it by ConfigPath, if that is set.
	Config     *state.ServerProperties
	ConfigPath string
	// EmptyDirs were given beside the directories, and hold nothing of Kafka's.
	EmptyDirs []string

	// IndexInterval overrides every topic's index.interval.bytes.
	IndexInterval *int64
	// BrokerIndexInterval is the broker's default for it.
	BrokerIndexInterval *int64

	// OnIndex, if set, is given each index as recovery would write it, from the
	// same read. Calls come one at a time.
	OnIndex func(Index)
	// OnSegment, if set, is called on a worker before a segment is read in full. Then
	// each is given every readable span in order, and done is called, also after an error.
	OnSegment func(*broker.Log, logdir.Segment) (each func(*segment.Span), done func())
	// OnLog, if set, is given each partition that could be listed, after its segments. Calls come one at a time.
	OnLog func(*broker.Log)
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
	// Transactional is set where a batch belongs to a transaction, Compacted where the
	// cleaner is known to work on the partition, and Tiered where it is known to have remote storage.
	Transactional, Compacted, Tiered bool
	// StartOffset is the log start, where the epochs show it to lie inside a segment, or else 0.
	StartOffset int64
	// Acknowledged is the highest log end that the checkpoints name, or in a copy a snapshot.
	Acknowledged int64
	// LostRecords and LostRecordsAfterCrash are the partition's share of the Report's.
	LostRecords, LostRecordsAfterCrash int64
	// Epochs is the leader-epoch-checkpoint that agrees with the batches.
	Epochs []state.EpochStart
	// TopicID and Replicas come from the metadata log, where it has them.
	TopicID  string
	Replicas []int32
}

// Run checks the selected partitions, and the own files of each directory that
// was selected whole. It takes no lock, and may run beside a broker.
func Run(dirs []*logdir.Dir, options Options) *Report {
	report, _ := RunContext(context.Background(), dirs, options) // only the context gives an error
	return report
}

// RunContext is Run, but stops reading when the context ends. It then returns the context's error, and no report.
func RunContext(ctx context.Context, dirs []*logdir.Dir, options Options) (*Report, error) {
	opened := broker.Open(dirs, broker.Options{Config: options.Config, OneNode: options.OneBroker})
	report := newRun(ctx, options, opened).report(opened)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return report, nil
}

func sameDir(among []*broker.Dir, dir *logdir.Dir) *broker.Dir {
	if at := slices.IndexFunc(among, func(d *broker.Dir) bool { return d.Path == dir.Path && d.Bare == dir.Bare }); at >= 0 {
		return among[at]
	}
	return nil
}

func (r *Report) add(d *directory) {
	r.take(&d.findings)
	for _, p := range d.partitions {
		r.take(&p.findings)
		r.Logs = append(r.Logs, p.log)
		r.Segments, r.Skipped = r.Segments+p.segmentsRead, r.Skipped+p.skipped
		r.Batches, r.Records, r.Bytes = r.Batches+p.read.Batches, r.Records+p.read.Records, r.Bytes+p.read.Bytes
		if !p.hasAlarm() {
			p.log.LostRecords, p.log.LostRecordsAfterCrash = 0, 0
		}
		r.LostRecords, r.LostRecordsAfterCrash = r.LostRecords+p.log.LostRecords, r.LostRecordsAfterCrash+p.log.LostRecordsAfterCrash
	}
}

func (r *Report) take(f *findings) {
	r.Findings = append(r.Findings, f.all...)
	r.Failures = append(r.Failures, f.errs...)
}
