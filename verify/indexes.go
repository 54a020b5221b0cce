package verify

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/verify/internal/forecast"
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

// indexState is the verdict on a .index or a .timeindex.
type indexState struct {
	missing, unreadable bool
	padded, ragged      bool
	empty               bool
	awaitsTimes         bool        // a .index with no entry yet, and no .timeindex beside it
	last                index.Entry // what a broker takes for the last entry
	fault               error
	built               []byte
}

// judged returns nil for a file whose content does not matter: the untrimmed
// index of a segment that is still open, which recovery always rebuilds.
func (p *partition) judged(s *scanned, file *index.File) *index.File {
	if file != nil && s.isActive() && p.leftOpen() && (p.running || file.Padded()) {
		return nil
	}
	return file
}

func (p *partition) judgeIndexes(s *scanned, open *logdir.OpenSegment, r *reader) {
	s.offsets.fault, s.times.fault = r.checker.Finish(!s.isActive())
	if open.IndexErr != nil {
		s.errs = append(s.errs, open.IndexErr)
	}
	s.offsets.awaitsTimes = open.Times == nil && open.Offsets != nil && open.Offsets.Len() == 0
	p.describeIndex(s, logdir.OffsetIndex, open.Offsets, &s.offsets)
	p.describeIndex(s, logdir.TimeIndex, open.Times, &s.times)
	if s.times.empty && s.times.fault == nil && open.Offsets != nil && open.Offsets.Len() > 0 && s.firstTime >= 0 && !p.running {
		s.times.fault = errors.New("it has no entries, though the .index has")
	}
	if r.builder != nil {
		s.offsets.built, s.times.built = r.builder.Finish()
	}
}

func (p *partition) describeIndex(s *scanned, kind logdir.Kind, file *index.File, state *indexState) {
	if file == nil {
		_, err := p.dir.FS.Stat(p.partition.File(s.Name(kind)))
		state.missing = vanished(err)
		state.unreadable = !state.missing
		return
	}
	state.padded, state.ragged, state.empty = file.Padded(), file.Ragged(), file.Slots() == 0
	if !state.empty {
		state.last = file.At(file.Slots() - 1)
	}
	if err := file.Err(); err != nil {
		*state = indexState{unreadable: true}
		s.errs = append(s.errs, fmt.Errorf("%s: %w", p.partition.File(s.Name(kind)), err))
	}
}

func (p *partition) reportIndexes(s *scanned) {
	if p.indexesAwaitSwap(s) {
		return
	}
	// A broker creates indexes on first use, and 0.9 has no .timeindex.
	offsets := p.reportIndex(s, logdir.OffsetIndex, &s.offsets, IndexMissing, IndexUnsound, s.wasWritten() && s.Leftover == "")
	times := p.reportIndex(s, logdir.TimeIndex, &s.times, TimeIndexMissing, TimeIndexUnsound, s.newest.timestamp >= 0)
	if times != nil && isAlarm(times) && !s.times.missing && !s.times.empty {
		const early = int64(24 * time.Hour / time.Millisecond)
		last := s.times.last
		times.mark(forecast.LooksExpired, last.Timestamp >= 0 && last.Timestamp < s.newest.timestamp-early && p.expires())
		times.mark(forecast.EmptySegment, s.size == 0 && !s.isActive())
		times.mark(forecast.FailsProducers, s.isActive() && last.Offset > s.lastOffset && last.Timestamp < p.now.UnixMilli())
	}
	if s.offsets.missing && (offsets != nil || s.times.missing) {
		offsets = &Finding{Code: IndexMissing}
		if s.times.missing {
			times = &Finding{Code: TimeIndexMissing}
		}
	}
	p.offerIndex(s, logdir.OffsetIndex, s.offsets.built, offsets, s.offsets.unreadable)
	p.offerIndex(s, logdir.TimeIndex, s.times.built, times, s.times.unreadable)
	s.offsets.built, s.times.built = nil, nil
}

// wasWritten is false for a segment that is empty, or active and nothing but preallocated zeros.
func (s *scanned) wasWritten() bool {
	blank := s.isActive() && s.good.batches == 0 && len(s.stretches) == 1 && s.stretches[0].only(segment.Zeros)
	return s.size > 0 && !blank
}

func (p *partition) reportIndex(s *scanned, kind logdir.Kind, state *indexState, missing, unsound Code, needed bool) *Finding {
	path := p.partition.File(s.Name(kind))
	open := s.isActive() && p.leftOpen()
	switch {
	case state.missing && needed && open && s.offsets.awaitsTimes: // a .timeindex is created after the first append, and before the first entry
		return p.note(missing, path, "the broker had not created it yet").in(s)
	case state.missing && needed:
		return p.add(missing, path, "the file is missing").in(s)
	case state.padded && open && (p.running || p.clean): // no crash left it so
		return nil
	case state.padded && open:
		return p.note(IndexUntrimmed, path, "it is still preallocated, as the broker leaves it while the segment is open").in(s)
	case state.fault != nil:
		return p.add(unsound, path, "%v", state.fault).in(s).mark(forecast.RightAnswers, state.empty && s.isActive())
	case state.padded:
		return p.add(unsound, path, "it ends in zeros, which the broker takes for entries").in(s).mark(forecast.RightAnswers, kind == logdir.OffsetIndex)
	case state.ragged:
		return p.add(unsound, path, "its size is not a whole number of entries").in(s).mark(forecast.RightAnswers, true)
	}
	return nil
}

// expires is false where time is known never to delete the topic's segments.
func (p *partition) expires() bool {
	policy := p.setting("cleanup.policy")
	return p.setting("retention.ms") != "-1" && (policy == "" || strings.Contains(policy, "delete")) && !p.isMetadata()
}

func (p *partition) offerIndex(s *scanned, kind logdir.Kind, content []byte, because *Finding, unreadable bool) {
	if p.OnIndex == nil || unreadable || s.Leftover != "" {
		return
	}
	offered := Index{Partition: p.partition, Name: s.Name(kind), Content: content}
	offered.Interval, offered.IntervalFrom = p.indexInterval()
	if because != nil {
		offered.Reason = because.Code
	}
	p.OnIndex(offered)
}

func (p *partition) indexInterval() (interval int64, from string) {
	if p.IndexInterval != nil {
		return *p.IndexInterval, "flag"
	}
	if setting, ok := p.metadata().Setting(p.partition.Topic, "index.interval.bytes"); ok {
		if interval, err := strconv.ParseInt(strings.TrimSpace(setting.Value), 10, 32); err == nil {
			if setting.Inherited {
				return interval, "broker"
			}
			return interval, "topic"
		}
	}
	if p.BrokerIndexInterval != nil && !p.isMetadata() {
		return *p.BrokerIndexInterval, "broker"
	}
	return index.DefaultInterval, "default"
}
