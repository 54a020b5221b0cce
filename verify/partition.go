package verify

import (
	"errors"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
)

// partition is the check of one partition. Workers scan its segments in any
// order; everything else happens in order, on one goroutine.
type partition struct {
	findings
	*directory
	listing  *logdir.Listing
	segments []*scanned // as the broker will see them, once it has settled leftovers

	stateRead    chan struct{} // closed when readState is done
	swaps        swaps
	snapshots    []snapshot
	epochs       epochs
	transactions transactions

	log                              Log
	read                             tally
	segmentsRead, skipped, bytesRead int64
	lost                             [starts]int64
}

func (d *directory) newPartition(selected *logdir.Partition) *partition {
	p := &partition{findings: findings{dir: d.dir, partition: selected}, directory: d, stateRead: make(chan struct{})}
	p.log = Log{Partition: selected, EndOffset: -1}
	p.log.Acknowledged = max(p.checkpointed(logdir.RecoveryPointFile), p.checkpointed(logdir.HighWatermarkFile))
	return p
}

func (p *partition) fail(err error) { p.directory.fail(&p.findings, err) }

func (p *partition) isMetadata() bool { return p.partition.Topic == logdir.MetadataTopic }

// retired reports a folder that the broker will never serve.
func (p *partition) retired() bool {
	return p.partition.Suffix == logdir.DeleteFolder || p.partition.Suffix == logdir.StrayFolder
}

// whole reports that the folder was asked for, and not just some of its files.
func (p *partition) whole() bool { return p.partition.Only == nil }

// leftOpen reports that no clean stop has closed the active segment. The
// metadata log and retired folders are never closed.
func (p *partition) leftOpen() bool { return !p.clean || p.isMetadata() || p.retired() }

func (p *partition) active() *scanned { return p.segments[len(p.segments)-1] }

func (p *partition) schedule() {
	listing, err := p.partition.List()
	if p.fail(err); listing == nil {
		p.log.Unread = true
		return
	}
	p.listing = listing
	for _, s := range p.settleLeftovers() {
		p.segments = append(p.segments, &scanned{Segment: s, firstOffset: -1, lastOffset: s.Base - 1})
	}
	p.takeEndFromSnapshot()
	p.workers.start(p.readState, func() {})
	for i, s := range p.segments {
		p.workers.start(func() { p.scan(s) }, func() { p.fold(i) })
	}
	p.workers.then(p.finish)
}

// takeEndFromSnapshot is for a copy, which has no checkpoints. A clean stop
// leaves a snapshot at the log's end.
func (p *partition) takeEndFromSnapshot() {
	for _, name := range p.listing.Files {
		if p.dir.Bare && len(p.segments) > 0 && name.Kind == logdir.Snapshot && name.Leftover == "" && name.Offset > p.active().Base {
			p.log.Acknowledged = name.Offset
		}
	}
}

// readState reads the small files. It runs beside the scans, which leave the
// partition's findings alone.
func (p *partition) readState() {
	defer close(p.stateRead)
	p.readEpochs()
	p.readSnapshots()
	if p.isMetadata() || !p.whole() {
		p.checkKRaftSnapshots()
	}
	if !p.whole() {
		return
	}
	p.checkNames()
	p.checkTopicID()
	p.checkAccess()
	if p.isMetadata() {
		p.checkKRaftFiles()
	}
}

// fold takes the segments in order.
func (p *partition) fold(i int) {
	s := p.segments[i]
	for _, err := range s.errs {
		p.fail(err)
	}
	switch {
	case !p.partition.Selects(s.Base):
	case s.extent == inFull:
		p.segmentsRead, p.bytesRead, p.read = p.segmentsRead+1, p.bytesRead+s.size, p.read.plus(s.good)
		p.reportStretches(s)
		p.reportIndexes(s)
	case len(s.errs) == 0 && (p.Quick || !p.ModifiedSince.IsZero()):
		p.skipped++
	}
	p.log.Transactional = p.log.Transactional || s.events.open != nil
	p.foldTransactions(i)
}

func (p *partition) finish() {
	p.summarise()
	p.checkOrder()
	p.checkEpochs()
	p.describeStretches()
	p.finishTransactions()
	if p.whole() {
		p.checkSnapshotsAgainstLog()
		p.checkCheckpoints()
		p.checkLogStart()
		p.checkOnlyCopies()
	}
	p.forecast()
	p.log.Unread = slices.ContainsFunc(p.errs, func(err error) bool { return !errors.Is(err, batch.ErrTooLarge) })
	slices.SortStableFunc(p.all, func(a, b *Finding) int { return strings.Compare(a.Path, b.Path) })
	for _, f := range p.all {
		f.segment = nil
	}
	// Memory must not grow with the number of partitions by more than their findings.
	p.listing, p.segments, p.snapshots, p.transactions = nil, nil, nil, transactions{}
}

func (p *partition) summarise() {
	if len(p.segments) == 0 {
		p.log.EndOffset = p.checkpointed(logdir.LogStartFile) // the broker starts an empty log there
		return
	}
	if p.active().extent != unread {
		p.log.EndOffset = p.active().lastOffset + 1
	}
	for _, s := range p.segments {
		p.log.Segments = append(p.log.Segments, s.Segment)
	}
	p.log.Compacted = p.compacted()
}

// setting is a topic's setting from the metadata log, or "".
func (p *partition) setting(name string) string {
	setting, _ := p.metadata().Setting(p.partition.Topic, name)
	return setting.Value
}

// known reports whether the metadata log describes the topic.
func (p *partition) known() bool {
	_, known := p.metadata().Topic(p.partition.Topic)
	return known && p.metadata().Complete() && !p.retired()
}

// compacted is true only where that is known.
func (p *partition) compacted() bool {
	return p.checkpointed(logdir.CleanerFile) > 0 || strings.Contains(p.setting("cleanup.policy"), "compact")
}

// neverCompacted is true only where that is known. The broker's own default is
// not, but the cleaner's checkpoint lists what it has worked on.
func (p *partition) neverCompacted() bool {
	return p.known() && !strings.Contains(p.setting("cleanup.policy"), "compact") && p.checkpointed(logdir.CleanerFile) == 0
}
