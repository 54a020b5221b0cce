package verify

import (
	"fmt"
	"strings"
	"time"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
)

// Index is an index file as Kafka's recovery would write it.
type Index struct {
	Partition *logdir.Partition
	Name      logdir.Name
	// Content is empty for a .txnindex that should not exist.
	Content []byte
	// Reason says why the file on disk needs rebuilding, and is "" if it does not.
	Reason Code
	// Interval is the index.interval.bytes that was used, and IntervalFrom is
	// "flag", "topic", "broker" or "default".
	Interval     int64
	IntervalFrom string
}

// indexCheck reports a partition's indexes, and offers the rebuilt ones to OnIndex.
type indexCheck struct {
	out *findings
	log *forecast.Log
	run *run
}

// awaitsSwap reports that the indexes beside a .log are not those that the broker will use.
func (c indexCheck) awaitsSwap(s *forecast.Segment) bool {
	return s.Leftover == "" && c.log.AwaitsSwap(s.Base)
}

// report is for the .index and the .timeindex. A broker creates them on first use, and 0.9 has no .timeindex.
func (c indexCheck) report(s *forecast.Segment) {
	if c.awaitsSwap(s) {
		return
	}
	var offsets, times Code
	if f := c.reportFile(s, logdir.OffsetIndex, s.WasWritten() && s.Leftover == ""); f != nil {
		offsets = f.with(forecast.InOffsetIndex.If(f.Code == IndexUnsound)).Code
	}
	if f := c.reportFile(s, logdir.TimeIndex, s.Newest.Timestamp >= 0); f != nil {
		times = f.with(c.timeTraits(s)).Code
	}
	if s.Offsets.Missing && s.Times.Missing {
		offsets, times = IndexMissing, TimeIndexMissing
	}
	c.offer(s, logdir.OffsetIndex, s.Offsets.Built, offsets, s.Offsets.Unreadable)
	c.offer(s, logdir.TimeIndex, s.Times.Built, times, s.Times.Unreadable)
	s.Offsets.Built, s.Times.Built = nil, nil
}

func (c indexCheck) reportFile(s *forecast.Segment, kind logdir.Kind, needed bool) *Finding {
	file, missing, unsound := &s.Offsets, IndexMissing, IndexUnsound
	if kind == logdir.TimeIndex {
		file, missing, unsound = &s.Times, TimeIndexMissing, TimeIndexUnsound
	}
	add := func(code Code, format string, args ...any) *Finding {
		return c.out.add(code, c.log.File(s.Name(kind)), format, args...).in(s)
	}
	switch open := s.Active() && c.log.LeftOpen(); {
	case file.Missing && needed && open && s.Offsets.AwaitsTimes: // a .timeindex is created after the first append
		return add(missing, "the broker had not created it yet").noteIf(true)
	case file.Missing && needed:
		return add(missing, "the file is missing")
	case file.Padded && open && (c.log.Dir.Running() || c.log.Dir.CleanShutdown()): // no crash left it so
	case file.Padded && open:
		return add(IndexUntrimmed, "it is still preallocated, as the broker leaves it while the segment is open")
	case file.Fault != nil:
		return add(unsound, "%v", file.Fault).with(forecast.RightAnswers.If(file.Empty && s.Active()))
	case file.Padded:
		return add(unsound, "it ends in zeros, which the broker takes for entries").with(forecast.RightAnswers.If(kind == logdir.OffsetIndex))
	case file.Ragged:
		return add(unsound, "its size is not a whole number of entries").with(forecast.RightAnswers)
	}
	return nil
}

// timeTraits go by what the broker takes for the last entry of a .timeindex.
func (c indexCheck) timeTraits(s *forecast.Segment) forecast.Trait {
	if s.Times.Missing || s.Times.Empty {
		return 0
	}
	const early = int64(24 * time.Hour / time.Millisecond)
	last := s.Times.Last
	return forecast.LooksExpired.If(last.Timestamp >= 0 && last.Timestamp < s.Newest.Timestamp-early && expires(c.log.Partition)) |
		forecast.EmptySegment.If(s.Size == 0 && !s.Active()) |
		forecast.FailsProducers.If(s.Active() && last.Offset > s.LastOffset && last.Timestamp < c.run.now.UnixMilli())
}

// expires is false where time is known never to delete the topic's segments.
func expires(p *broker.Partition) bool {
	policy, _ := p.Settings().Get("cleanup.policy")
	retention, _ := p.Settings().Get("retention.ms")
	return retention != "-1" && (policy == "" || strings.Contains(policy, "delete")) && !p.IsMetadata()
}

// reportAborts comes after the last segment, since a later abort can show an earlier .txnindex to be wrong.
func (c indexCheck) reportAborts() {
	for _, s := range c.log.Scanned {
		file := &s.Transactions.Index
		if s.Extent != scan.InFull || !c.log.Selects(s.Base) || c.awaitsSwap(s) || file.Unreadable {
			continue
		}
		var reason Code
		f := c.reportTxnIndex(s)
		if f != nil {
			reason = f.Code
		}
		if file.Unbuildable && f != nil && c.run.OnIndex != nil {
			c.out.fail(fmt.Errorf("%s: cannot be rebuilt without reading the segments before it", f.Path))
		}
		c.offer(s, logdir.TxnIndex, file.Rebuilt(f != nil), reason, file.Unbuildable)
	}
}

func (c indexCheck) reportTxnIndex(s *forecast.Segment) *Finding {
	file, code, lead := &s.Transactions.Index, TxnIndexUnsound, ""
	if file.Fault == "" && file.EmptyAbort == 0 || c.log.Dir.Running() && s.Active() { // a running broker appends the marker first
		return nil
	}
	if file.Missing {
		code, lead = TxnIndexMissing, "the file is missing: "
	}
	path := c.log.File(s.Name(logdir.TxnIndex))
	if file.Fault == "" {
		return c.out.add(code, path, "%sthe abort at offset %d has no entry, but its transaction has no records left either", lead, file.EmptyAbort).in(s).noteIf(true)
	}
	killedBeforeEntry := file.Lags && s.Active() && !c.log.Dir.CleanShutdown()
	return c.out.add(code, path, "%s%s", lead, file.Fault).in(s).with(forecast.KillsStart.If(file.KillsStart && !s.Offsets.Missing)).noteIf(killedBeforeEntry)
}

func (c indexCheck) offer(s *forecast.Segment, kind logdir.Kind, content []byte, reason Code, unusable bool) {
	if c.run.OnIndex == nil || unusable || s.Leftover != "" {
		return
	}
	interval, from := c.intervalAndOrigin()
	c.run.OnIndex(Index{Partition: c.out.partition, Name: s.Name(kind), Content: content, Reason: reason, Interval: interval, IntervalFrom: from})
}

func (c indexCheck) interval() int64 {
	interval, _ := c.intervalAndOrigin()
	return interval
}

func (c indexCheck) intervalAndOrigin() (int64, string) {
	if c.run.IndexInterval != nil {
		return *c.run.IndexInterval, "flag"
	}
	interval, origin := c.log.Settings().IndexInterval()
	if origin == broker.FromDefault && c.run.BrokerIndexInterval != nil && !c.log.IsMetadata() {
		return *c.run.BrokerIndexInterval, string(broker.FromBroker)
	}
	return interval, string(origin)
}
