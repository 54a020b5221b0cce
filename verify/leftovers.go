package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/verify/internal/forecast"
)

// swaps is what a start will do with the files of an interrupted compaction.
type swaps struct {
	// doomedFrom is the lowest base of a .cleaned file. Every .swap from there on is deleted.
	doomedFrom int64
	// Every file numbered from..to-1 is deleted to make room for the .swap files.
	from, to int64
	admitted []leftoverLog
	// spare holds the .log leftovers that will be deleted.
	spare map[logdir.Name]leftoverLog
	// fatal holds the bases of the .log.swap files whose end the broker dies looking for.
	fatal map[int64]bool
}

// leftoverLog is a .log.swap or .log.cleaned.
type leftoverLog struct {
	first, next, records, bytes int64
	fault                       string
	fatal                       bool
	// Recovery would cut it at offset cutFrom, or at -1 not at all, and keep that much.
	base, cutFrom int64
	kept          tally
}

// settleLeftovers returns the segments as the broker will see them once it has
// put the .swap files in place. One that would lose data is reported and left out.
func (p *partition) settleLeftovers() []logdir.Segment {
	p.swaps = swaps{doomedFrom: math.MaxInt64, from: math.MaxInt64, spare: map[logdir.Name]leftoverLog{}, fatal: map[int64]bool{}}
	if p.running {
		return p.listing.Segments
	}
	leftovers := slices.DeleteFunc(slices.Clone(p.listing.Files), func(name logdir.Name) bool { return name.Leftover == "" })
	if at := slices.IndexFunc(leftovers, func(name logdir.Name) bool { return name.Leftover == logdir.Cleaned }); at >= 0 {
		p.swaps.doomedFrom = leftovers[at].Offset
	}
	var incoming []logdir.Segment
	for _, name := range leftovers {
		switch installed := name.Leftover == logdir.Swap && name.Offset < p.swaps.doomedFrom; {
		case name.Kind == logdir.Log && installed:
			if p.admitSwap(name) {
				incoming = append(incoming, logdir.Segment{Base: name.Offset, Leftover: logdir.Swap})
			}
		case name.Kind == logdir.Log && (name.Leftover != logdir.Deleted || p.liesInsideLog(name.Offset)):
			if log, ok := p.readLeftover(name); ok {
				p.swaps.spare[name] = log
			}
		case installed:
			p.noteLeftover(name, "the broker will rename it into place")
		default:
			p.noteLeftover(name, "the broker will delete it")
		}
	}
	if incoming == nil {
		return p.listing.Segments
	}

	segments := slices.DeleteFunc(slices.Clone(p.listing.Segments), p.replacedBySwap)
	segments = append(segments, incoming...)
	slices.SortFunc(segments, func(a, b logdir.Segment) int { return cmp.Compare(a.Base, b.Base) })
	for i := range segments {
		if segments[i].NextBase = 0; i+1 < len(segments) {
			segments[i].NextBase = segments[i+1].Base
		}
	}
	return segments
}

// liesInsideLog reports a base between two segments of a topic that is not
// compacted. Retention deletes from the start, and truncation from the end.
func (p *partition) liesInsideLog(base int64) bool {
	live := p.listing.Segments
	return len(live) > 1 && base > live[0].Base && base < live[len(live)-1].Base && p.neverCompacted()
}

// replacedBySwap also reports a segment that lies between two swaps: the broker
// deletes it along with those that they replace.
func (p *partition) replacedBySwap(s logdir.Segment) bool {
	if slices.ContainsFunc(p.swaps.admitted, func(swap leftoverLog) bool { return s.Base == swap.base || s.Base > swap.base && s.Base < swap.next }) {
		return true
	}
	if p.swaps.covers(s.Base) {
		if log, ok := p.readLeftover(s.Name(logdir.Log)); ok && log.records > 0 {
			f := p.add(OnlyCopy, p.partition.File(s.Name(logdir.Log)), "it lies between two %s files, so the broker will delete it, though neither holds its offsets", logdir.Swap)
			f.loss = &Loss{FromOffset: log.first, Records: log.records, Bytes: log.bytes}
		}
	}
	return false
}

func (s *swaps) covers(offset int64) bool { return offset >= s.from && offset < s.to }

// awaitsSwap reports a segment of which a start will replace some files.
func (p *partition) awaitsSwap(base int64) bool {
	return p.swaps.covers(base) || !p.running && base < p.swaps.doomedFrom &&
		slices.ContainsFunc([]logdir.Kind{logdir.OffsetIndex, logdir.TimeIndex, logdir.TxnIndex}, func(kind logdir.Kind) bool {
			return p.listing.Has(logdir.Name{Offset: base, Kind: kind, Leftover: logdir.Swap})
		})
}

// indexesAwaitSwap reports that the indexes beside a .log are not those that the broker will use.
func (p *partition) indexesAwaitSwap(s *scanned) bool {
	return s.Leftover == "" && p.awaitsSwap(s.Base)
}

func (p *partition) noteLeftover(name logdir.Name, fate string) {
	if p.partition.Selects(name.Offset) {
		p.note(Leftover, p.partition.File(name), "%s", fate)
	}
}

// admitSwap reports whether a .log.swap can stand in for the segment that it replaces.
func (p *partition) admitSwap(name logdir.Name) bool {
	swap, ok := p.readLeftover(name)
	if !ok {
		return false
	}
	if original := (logdir.Name{Offset: name.Offset, Kind: logdir.Log}); p.listing.Has(original) {
		// A cleaner's swap may hold fewer records, or none, but it comes with indexes while the old segment is there.
		old, _ := p.readLeftover(original)
		lone := !p.listing.Has(logdir.Name{Offset: name.Offset, Kind: logdir.OffsetIndex, Leftover: logdir.Swap})
		if swap.fault == "" && swap.records < old.records && (p.neverCompacted() || lone && (swap.first < 0 || !p.compacted())) {
			swap.fault = "it lacks records that the segment has"
		}
		if swap.fault != "" && swap.records < old.records || swap.fault != "" && old.fault == "" {
			f := p.add(BadSwap, p.partition.File(name), "%s, and the broker will put it in the segment's place unchecked", swap.fault).mark(forecast.KillsStart, swap.fatal)
			f.swap, f.loss = &swap, &Loss{FromOffset: swap.next, Records: max(old.records-swap.records, 0), Bytes: max(old.bytes-swap.bytes, 0)}
			return false
		}
	}
	p.swaps.fatal[name.Offset], p.swaps.admitted = swap.fatal, append(p.swaps.admitted, swap)
	p.swaps.from, p.swaps.to = min(p.swaps.from, name.Offset), max(p.swaps.to, swap.next, name.Offset+1)
	p.noteLeftover(name, fmt.Sprintf("the broker will rename it into place, and delete the segments from offset %d to %d", name.Offset, max(swap.next-1, name.Offset)))
	return true
}

func (p *partition) readLeftover(name logdir.Name) (log leftoverLog, ok bool) {
	open, err := p.partition.Open(logdir.Segment{Base: name.Offset, Leftover: name.Leftover}, logdir.OffsetIndex)
	if err != nil {
		p.fail(err)
		return log, false
	}
	defer open.Close()
	scanner := open.Scan()
	defer scanner.Close()
	log = leftoverLog{base: name.Offset, first: -1, next: name.Offset, cutFrom: -1}
	for scanner.Next() {
		if !scanner.Readable() {
			if log.cutFrom < 0 {
				log.cutFrom, log.kept = log.next, tally{records: log.records, bytes: log.bytes}
			}
			if scanner.Cause != segment.Zeros || scanner.End() < open.Size {
				log.fault = cmp.Or(log.fault, fmt.Sprintf("it has %s at byte %d", scanner.Cause, scanner.Position))
			}
			continue
		}
		if log.first < 0 {
			log.first = scanner.Batch.BaseOffset()
		}
		log.records, log.bytes = log.records+recordsIn(scanner.Batch, log.next-1), log.bytes+scanner.Length
		log.next = scanner.Batch.LastOffset() + 1
	}
	var start startup
	walker := &walker{log: open.Log, size: open.Size}
	start.findEnd(walker, name.Offset, open.Offsets)
	log.fatal = start.endDies
	if err = cmp.Or(scanner.Err(), walker.err); err != nil {
		p.fail(fmt.Errorf("%s: %w", open.Path, err))
	}
	return log, err == nil
}

// checkOnlyCopies finds the leftovers that a start will delete although no segment holds their offsets.
func (p *partition) checkOnlyCopies() {
	for name, log := range p.swaps.spare {
		held := slices.ContainsFunc(p.segments, func(s *scanned) bool {
			return s.Base <= log.first && (s.lastOffset >= log.first || s.extent == unread && (s.isActive() || s.NextBase > log.first))
		})
		if held || log.records == 0 || log.next <= p.checkpointed(logdir.LogStartFile) {
			p.noteLeftover(name, "the broker will delete it")
			continue
		}
		f := p.add(OnlyCopy, p.partition.File(name), "no segment holds its offsets, from %d on, yet the broker will delete it", log.first)
		f.loss = &Loss{FromOffset: log.first, Records: log.records, Bytes: log.bytes}
	}
}
