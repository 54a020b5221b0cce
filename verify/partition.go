package verify

import (
	"errors"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/broker"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
	"kafsck/verify/internal/startup"
)

// partition is what stays of a partition's check. It is small, since a node may have very many.
type partition struct {
	findings
	log                   *Log
	read                  scan.Tally // its bytes are those of whole files
	segmentsRead, skipped int64
	topicID               string // as stored, where no metadata log can judge it
	hasEpochs             bool
}

// partitionCheck is a check under way. Workers scan its segments in any order;
// everything else happens in order, on one goroutine.
type partitionCheck struct {
	*partition
	run       *run
	in        *directory
	view      *forecast.Log
	indexes   indexCheck
	producers producerCheck
	stateRead chan struct{} // closed when readState is done
}

// schedule hands a partition to the workers. The result is complete once they have finished.
func schedule(r *run, d *directory, p *broker.Partition) *partition {
	result := &partition{
		findings: findings{dir: d.dir, partition: p.Partition, running: d.running},
		log:      &Log{Partition: p.Partition, EndOffset: -1},
	}
	loaded, err := p.Load()
	if result.fail(err); loaded == nil {
		result.log.Unread = true
		return result
	}
	c := &partitionCheck{partition: result, run: r, in: d, view: &forecast.Log{Log: loaded, End: -1}, stateRead: make(chan struct{})}
	for _, s := range loaded.Segments {
		c.view.Scanned = append(c.view.Scanned, &forecast.Segment{Summary: scan.New(p.Partition, s)})
	}
	c.indexes = indexCheck{out: &result.findings, log: c.view, run: r}
	c.producers = newProducerCheck(&result.findings, c.view, r.OnIndex != nil)
	r.workers.start(c.readState, func() {})
	for i, s := range c.view.Scanned {
		r.workers.start(func() { c.scan(s) }, func() { c.fold(i) })
	}
	r.workers.then(c.finish)
	return result
}

// whole reports that the folder was asked for, and not just some of its files.
func (c *partitionCheck) whole() bool { return c.view.Only == nil }

// readState reads the small files. It runs beside the scans, which leave the findings alone.
func (c *partitionCheck) readState() {
	defer close(c.stateRead)
	log := c.view.Log
	_, _ = log.Epochs() // read here, on a worker; the view keeps the result
	c.producers.readSnapshots(c.run.Quick)
	if log.IsMetadata() || !c.whole() {
		c.addFaults(startup.CheckSnapshots(log, c.run.Quick)...)
	}
	if c.whole() {
		checkNames(&c.findings, log)
		c.topicID = checkTopicID(&c.findings, log, c.in.node)
		c.addFaults(startup.CheckAccess(c.in.user, log)...)
	}
}

// scan reads a segment. It runs on a worker, and changes only that segment's summary.
func (c *partitionCheck) scan(s *forecast.Segment) {
	if !c.view.Selects(s.Base) && !c.producers.needs(s.Base) {
		return
	}
	open, err := c.view.Open(s.Segment, logdir.OffsetIndex, logdir.TimeIndex)
	if err != nil {
		s.Errs = append(s.Errs, err)
		return
	}
	defer open.Close()
	if c.run.ctx.Done() != nil {
		open.Log = cancellable{c.run.ctx, open.Log}
	}
	s.Info, s.Size = open.Info, open.Size
	if s.Info.ModTime().Before(c.run.ModifiedSince) || c.run.Quick && c.endsSuffice(s, open) {
		return
	}
	c.readInFull(s, open)
}

// endsSuffice is false where the next start will read more than the ends, or where they look wrong.
func (c *partitionCheck) endsSuffice(s *forecast.Segment, open *logdir.OpenSegment) bool {
	if forecast.InCrashRecovery(c.view.Partition, s.Segment, !c.in.CleanShutdown()) {
		return false
	}
	ends, sound := s.ReadEnds(c.view.Log, open)
	if <-c.stateRead; !sound || c.view.Replays(ends.LastOffset) {
		return false
	}
	s.Summary = ends
	return true
}

func (c *partitionCheck) readInFull(s *forecast.Segment, open *logdir.OpenSegment) {
	options := scan.Options{Decoders: c.run.decoders, MayReadAhead: c.run.workers.halfIdle}
	if c.run.OnIndex != nil {
		options.Builder = index.NewBuilder(s.Base, c.indexes.interval())
	}
	if c.run.OnSegment != nil {
		each, done := c.run.OnSegment(c.view.Log, s.Segment)
		options.Each = each
		defer done()
	}
	if s.ReadInFull(c.view.Log, open, options); s.Extent != scan.InFull {
		return
	}
	if err := s.Retrace(open, c.in.CleanShutdown(), c.indexes.interval); err != nil {
		s.Fail(err)
	}
}

// fold takes the segments in order.
func (c *partitionCheck) fold(i int) {
	s := c.view.Scanned[i]
	for _, err := range s.Errs {
		c.fail(err)
	}
	switch {
	case !c.view.Selects(s.Base):
	case s.Extent == scan.InFull:
		c.segmentsRead++
		c.read = c.read.Plus(scan.Tally{Batches: s.Good.Batches, Records: s.Good.Records, Bytes: s.Size})
		c.indexes.report(s)
	case len(s.Errs) == 0 && (c.run.Quick || !c.run.ModifiedSince.IsZero()):
		c.skipped++
	}
	c.log.Transactional = c.log.Transactional || s.Transactions.Transactional()
	c.producers.pass(i)
}

func (c *partitionCheck) finish() {
	log, out := c.view, &c.findings
	epochs := newEpochCheck(log)
	c.summarise(epochs)
	checkDamage(out, log)
	checkOrder(out, log, c.run.now)
	checkLeftovers(out, log)
	c.indexes.reportAborts()
	if c.whole() {
		epochs.report(out)
		c.producers.report(c.run.now)
		checkAgainstCheckpoints(out, log, c.log.StartOffset)
		checkOrphans(out, log)
		checkRetired(out, log)
	}
	if c.whole() && log.IsMetadata() {
		c.addFaults(startup.CheckMetadataLog(log)...)
	}
	concludePartition(c.partition, log, text.QuotePath(log.Path)+c.in.arguments, c.in.askedWhole)
	c.log.Unread = slices.ContainsFunc(c.errs, func(err error) bool { return !errors.Is(err, batch.ErrTooLarge) })
	slices.SortStableFunc(c.all, func(a, b *Finding) int { return strings.Compare(a.Path, b.Path) })
	if c.run.OnLog != nil {
		c.run.OnLog(log.Log)
	}
}

func (c *partitionCheck) summarise(epochs *epochCheck) {
	view, log := c.view, c.log
	switch active := view.Active(); {
	case active == nil:
		view.End = view.Start // the broker begins an empty log there
	case active.Extent != scan.Unread:
		view.End = active.LastOffset + 1
	}
	log.EndOffset, log.Segments, log.Acknowledged = view.End, view.Segments, view.Acknowledged
	log.Compacted, _ = view.Settings().Compacted()
	log.Tiered = isTiered(view)
	log.Epochs, log.StartOffset = epochs.derive()
	c.hasEpochs = len(epochs.stored) > 0
	if metadata, _ := view.Dir.Node.Metadata(); !view.Dir.Bare && !view.Retired() {
		log.Replicas = metadata.Replicas(view.Topic, view.Number)
		if topic, _ := metadata.Topic(view.Topic); metadata.Complete() {
			log.TopicID = topic.ID
		}
	}
}
