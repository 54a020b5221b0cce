package verify

import (
	"fmt"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
)

// checkLeftovers says what a start does with the files of an interrupted compaction or deletion.
func checkLeftovers(out *findings, log *forecast.Log) {
	for _, file := range log.Leftovers {
		path, content := log.File(file.Name), file.Content
		switch {
		case file.Fate == broker.Harmful:
			reportHarmfulSwap(out, log, file)
		case file.Fate == broker.Swept:
			out.add(OnlyCopy, path, "it lies between two %s files, so the broker will delete it, though neither holds its offsets", logdir.Swap).fault.Loss = lossOf(content)
		case file.Fate == broker.Dropped && reportOnlyCopy(out, log, file.Name), !log.Selects(file.Offset):
		case file.Fate == broker.Dropped:
			out.add(Leftover, path, "the broker will delete it")
		case file.Kind == logdir.Log:
			out.add(Leftover, path, "the broker will rename it into place, and delete the segments from offset %d to %d", file.Offset, max(content.Next-1, file.Offset))
		default:
			out.add(Leftover, path, "the broker will rename it into place")
		}
	}
}

func lossOf(c broker.Content) *forecast.Loss {
	return &forecast.Loss{FromOffset: c.First, Records: c.Records, Bytes: c.Bytes}
}

func reportHarmfulSwap(out *findings, log *forecast.Log, file broker.Leftover) {
	swap, old := file.Content, file.Replaced
	f := out.add(BadSwap, log.File(file.Name), "%s, and the broker will put it in the segment's place unchecked", swap.Fault)
	f.fault.Swap = &file
	f.fault.Loss = &forecast.Loss{FromOffset: swap.Next, Records: max(old.Records-swap.Records, 0), Bytes: max(old.Bytes-swap.Bytes, 0)}
	open, err := log.Open(logdir.Segment{Base: file.Offset, Leftover: file.Leftover}, logdir.OffsetIndex)
	if out.fail(err); err != nil {
		return
	}
	defer open.Close()
	dies, err := forecast.DiesFindingEnd(open)
	if f.with(forecast.KillsStart.If(dies)); err != nil {
		out.fail(fmt.Errorf("%s: %w", open.Path, err))
	}
}

// reportOnlyCopy finds a .log that a start will delete although no segment holds its offsets.
func reportOnlyCopy(out *findings, log *forecast.Log, name logdir.Name) bool {
	if name.Kind != logdir.Log || log.Only != nil || name.Leftover == logdir.Deleted && !liesInsideLog(log.Log, name.Offset) {
		return false
	}
	content, err := log.Summarize(name)
	if out.fail(err); err != nil || content.Records == 0 || content.Next <= log.Checkpointed(logdir.LogStartFile) || holds(log, content.First) {
		return false
	}
	out.add(OnlyCopy, log.File(name), "no segment holds its offsets, from %d on, yet the broker will delete it", content.First).fault.Loss = lossOf(content)
	return true
}

// liesInsideLog reports a base between two segments of a topic that is not
// compacted. Retention deletes from the start, and truncation from the end.
func liesInsideLog(log *broker.Log, base int64) bool {
	live := log.Listing.Segments
	return len(live) > 1 && base > live[0].Base && base < live[len(live)-1].Base && log.Settings().NeverCompacted()
}

// holds reports whether some segment spans an offset. One that was not read is taken to reach the next.
func holds(log *forecast.Log, offset int64) bool {
	return slices.ContainsFunc(log.Scanned, func(s *forecast.Segment) bool {
		return s.Base <= offset && (s.LastOffset >= offset || s.Extent == scan.Unread && (s.Active() || s.NextBase > offset))
	})
}

// checkOrphans finds the indexes whose .log is gone.
func checkOrphans(out *findings, log *forecast.Log) {
	for _, name := range log.Listing.Files {
		isIndex := name.Kind == logdir.OffsetIndex || name.Kind == logdir.TimeIndex || name.Kind == logdir.TxnIndex
		own := logdir.Name{Offset: name.Offset, Kind: logdir.Log}
		if !isIndex || name.Leftover != "" || log.Listing.Has(own) || log.Dir.Running() || log.AwaitsSwap(name.Offset) {
			continue
		}
		if _, err := log.Dir.FS.Stat(log.File(own)); err == nil {
			continue // it is there but no plain file, which is reported as unreadable
		}
		f := out.add(OrphanIndex, log.File(name), "its segment's .log is gone")
		// A broker that is killed while it deletes a segment leaves some of its files renamed.
		if own.Leftover = logdir.Deleted; log.Listing.Has(own) {
			f.noteIf(true)
		} else if from, to := offsetsOfLostSegment(log, name.Offset); from <= to {
			f.Message += ", and with it " + text.Offsets(from, to)
			f.showsGone(log, from, to)
		}
	}
}

// offsetsOfLostSegment is an empty range where they were deleted, or where another segment spans them.
func offsetsOfLostSegment(log *forecast.Log, base int64) (from, to int64) {
	if holds(log, base) || log.Retired() || log.IsMetadata() {
		return 0, -1
	}
	next := log.Acknowledged
	if at := slices.IndexFunc(log.Segments, func(s logdir.Segment) bool { return s.Base > base }); at >= 0 {
		next = log.Segments[at].Base
	}
	return max(base, log.Checkpointed(logdir.LogStartFile)), next - 1
}
