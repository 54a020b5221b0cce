package verify

import (
	"errors"
	"math"
	"time"

	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
	"kafsck/verify/internal/startup"
)

// checkDamage reports the bad bytes of every segment that was read in full.
func checkDamage(out *findings, log *forecast.Log) {
	for i, s := range log.Scanned {
		if s.Extent != scan.InFull || !log.Selects(s.Base) {
			continue
		}
		for _, d := range s.Damage {
			findNeighbours(log.Scanned, i, d)
			reportDamage(out, log, s, d)
		}
		for _, u := range s.Undecodable {
			reportUndecodable(out, s, u)
		}
	}
}

// findNeighbours looks in other segments for the good batches that damage lacks in its own.
func findNeighbours(segments []*forecast.Segment, at int, d *scan.Damage) {
	for i := at - 1; i >= 0 && d.Last.Offset < 0 && segments[i].Extent != scan.Unread; i-- {
		if s := segments[i]; s.FirstOffset >= 0 {
			d.Last = scan.Neighbour{Offset: s.LastOffset, Timestamp: s.LastTime}
		}
	}
	for i := at + 1; i < len(segments) && d.Next.Offset < 0 && segments[i].Extent != scan.Unread; i++ {
		if s := segments[i]; s.FirstOffset >= 0 {
			d.Next = scan.Neighbour{Offset: s.FirstOffset, Timestamp: s.FirstTime}
		}
	}
}

func reportDamage(out *findings, log *forecast.Log, s *forecast.Segment, d *scan.Damage) {
	f := out.add(Code(d.Cause.Code()), s.Path, "%s", d.Describe(s.Size)).in(s).noteIf(d.Tail == segment.HarmlessTail)
	f.fault.Damage = d
	f.Bytes = &BadBytes{
		Position: d.Position, Length: d.Length, FileSize: s.Size, RightEpoch: rightEpoch(log, d),
		LastGoodOffset: d.Last.Offset, LastGoodTimestamp: d.Last.Timestamp, NextGoodOffset: d.Next.Offset, NextGoodTimestamp: d.Next.Timestamp,
	}
	endsLog := s.Active() && d.End() == s.Size
	f.with(forecast.NeverABatch.If(endsLog && !log.Dir.CleanShutdown() && d.Only(segment.Garbage, segment.Zeros) && s.LastOffset+1 >= log.Acknowledged))
}

// rightEpoch is the one that a batch with a bad epoch had, or -1.
func rightEpoch(log *forecast.Log, d *scan.Damage) int32 {
	switch {
	case !d.Only(segment.BadEpoch):
	case d.Mended != nil:
		return d.Mended.LeaderEpoch()
	case d.Spans == 1:
		stored, _ := log.Epochs() // the file's own check reports the error
		return stored.At(d.Header.BaseOffset())
	}
	return -1
}

func reportUndecodable(out *findings, s *forecast.Segment, u scan.Undecodable) {
	var f *Finding
	if _, misnumbered := errors.AsType[*scan.Misnumbered](u.Err); misnumbered {
		f = out.add(BadOffset, s.Path, "the compressed message at byte %d %v", u.Position, u.Err).
			byHand("Its records are whole. Restore the segment from another replica or a backup.")
	} else {
		f = out.add(BadRecords, s.Path, "the batch at byte %d, with %s, passes its CRC but %v", u.Position, text.Offsets(u.FirstOffset, u.LastOffset), u.Err)
	}
	f.in(s).Bytes = &BadBytes{
		Position: u.Position, Length: u.Size, FileSize: s.Size, RightEpoch: -1,
		LastGoodOffset: u.Previous, LastGoodTimestamp: u.PreviousTime, NextGoodOffset: u.LastOffset + 1, NextGoodTimestamp: -1,
	}
}

// checkOrder checks each segment's offsets and times against its bounds.
func checkOrder(out *findings, log *forecast.Log, now time.Time) {
	for _, s := range log.Scanned {
		if s.Extent == scan.Unread || !log.Selects(s.Base) {
			continue
		}
		switch {
		case !s.Active() && s.LastOffset >= s.NextBase:
			out.add(SegmentOverlap, s.Path, "it reaches offset %d, but the next segment begins at %d", s.LastOffset, s.NextBase).in(s)
		case s.LastOffset-s.Base > math.MaxInt32:
			out.add(OffsetOverflow, s.Path, "offset %d is more than 2^31 above the segment's base, too far for its indexes", s.LastOffset).in(s)
		}
		if s.Gaps.Count > 0 {
			reportGaps(out, log, s)
		}
		if newest := s.Newest; newest.Timestamp > now.Add(24*time.Hour).UnixMilli() && expires(log.Partition) && !log.Retired() {
			out.add(FutureTimestamp, s.Path, "the batch at byte %d, with %s, is dated %s; until then retention by time deletes neither this segment nor a later one",
				newest.Position, text.Offsets(newest.FirstOffset, newest.LastOffset), text.Time(newest.Timestamp)).in(s).
				advise("If the disk fills, set retention.bytes, or delete the records below offset %d with kafka-delete-records.sh.", max(s.NextBase, s.LastOffset+1))
		}
	}
}

func reportGaps(out *findings, log *forecast.Log, s *forecast.Segment) {
	if last := s.Gaps.Last; log.IsMetadata() && last.To > startup.SnapshotEnd(log.Listing) {
		f := out.add(MetadataGap, s.Path, "the metadata log lacks %s, and no snapshot covers them all: they held changes to topics, ACLs or settings",
			text.Offsets(last.From, last.To-1)).in(s)
		f.Gone = &Gone{FromOffset: last.From, ToOffset: last.To - 1, OtherReplicas: []int32{}}
		return
	}
	if !log.Settings().NeverCompacted() {
		return
	}
	first := s.Gaps.First
	f := out.add(OffsetGap, s.Path, "the log lacks %s, though the topic is not compacted", text.Offsets(first.From, first.To-1)).in(s)
	if s.Gaps.Count > 1 {
		f.Message += "; in all, " + text.Count(s.Gaps.Offsets, "offset") + " in " + text.Count(s.Gaps.Count, "gap")
	}
}
