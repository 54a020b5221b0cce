package dump

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// searchHistory is what a search has met, to explain why it found nothing.
type searchHistory struct {
	logs, decoder  bool
	timed, untimed bool // batches with and without a timestamp
}

// remarkOnSwaps names the .swap logs that a folder's dump does not include.
func remarkOnSwaps(out *sink, f *folder) {
	for _, leftover := range f.Leftovers {
		if f.whole && leftover.Kind == logdir.Log && leftover.Fate == broker.Harmful {
			out.note("%s is left out, since the segment that it would replace is better: name it to dump it", f.File(leftover.Name))
		}
	}
}

const mostAbsentNamed = 20

// notesOnAbsentPartitions names the partitions of some topics that none of the log directories holds.
func notesOnAbsentPartitions(sets map[partitionID][]*broker.Partition, topics []string) (notes []*file) {
	byTopic := map[string][]*broker.Partition{}
	for id, replicas := range sets {
		byTopic[id.topic] = append(byTopic[id.topic], replicas...)
	}
	for _, topic := range topics {
		var names []string
		for _, number := range absentPartitions(byTopic[topic]) {
			names = append(names, fmt.Sprint(topic, "-", number))
		}
		if len(names) > mostAbsentNamed {
			names[mostAbsentNamed] = "and more"
		}
		if len(names) > 0 {
			notes = append(notes, &file{note: "none of these log directories holds " + strings.Join(names, ", ")})
		}
	}
	return notes
}

// remarkOnLoss names the offsets that a best replica lacks without any bad bytes to show for them.
func remarkOnLoss(out *sink, f *folder) {
	if f.Suffix != "" {
		out.note("%s: no other replica holds anything, but no broker serves this folder, so its records may be deleted or stale", f.Path)
	}
	if f.Dir.Running() {
		return
	}
	for _, g := range gapsBetweenSegments(f.Log) {
		orphan := func(name logdir.Name) bool {
			return name.Kind == logdir.OffsetIndex && name.Leftover == "" && name.Offset >= g.first && name.Offset <= g.last &&
				!f.Listing.Has(logdir.Name{Offset: name.Offset, Kind: logdir.Log}) && !f.AwaitsSwap(name.Offset)
		}
		if slices.ContainsFunc(f.Listing.Files, orphan) {
			out.report(finding{Code: codeOrphanIndex, Severity: severityError, Message: "a segment's .log is gone, and with it " + text.Offsets(g.first, g.last)})
		} else if compacted, _ := f.Settings().Compacted(); !compacted {
			out.note("%s: no segment holds %s; unless compaction removed them, they are lost", f.Path, text.Offsets(g.first, g.last))
		}
	}
	standing, err := f.Standing() // the dump will report an error
	if end, acknowledged := max(standing.EndOffset, f.Start), f.acknowledged(); err == nil && end < acknowledged {
		out.report(finding{Code: codePastEnd, Severity: severityError, Message: "the log ends early, and lacks " + text.Offsets(end, acknowledged-1) + ", which a checkpoint names"})
	}
}

// remarkOnLogStart says that a search asks for offsets that a partition no longer has.
func remarkOnLogStart(out *sink, f *folder, s Search) {
	if s.FromOffset == nil && s.ToOffset == nil {
		return
	}
	asked := valueOr(s.FromOffset, valueOr(s.ToOffset, 0))
	if asked < f.Start {
		out.note("%s: offset %d is below the log start, %d", f.Path, asked, f.Start)
	}
}

// remarkOnMatches says what the output of a search does not show.
func remarkOnMatches(out *sink, o Options, met searchHistory) {
	found := out.tally
	if found.records == 0 {
		out.note("the search found no record%s", whyNoMatch(o.Search, met))
	}
	if found.belowLogStart > 0 {
		out.note("found %s below the log start: deleted, but still on disk; --committed leaves those out", text.Count(found.belowLogStart, "record"))
	}
	if found.nullValues > 0 {
		out.note("wrote %s as empty; --length-prefix tells the two apart", text.Count(found.nullValues, "null value"))
	}
	if o.Format != Raw || o.Escape || o.Count {
		return
	}
	if found.holdingDelimiter > 0 {
		out.note("the delimiter also occurs inside %s; --length-prefix keeps values apart", text.Count(found.holdingDelimiter, "value"))
	}
	if found.records > 1 && len(o.Delimiter) == 0 && !o.LengthPrefix {
		out.note("wrote %s with nothing between them; --delimiter or --length-prefix keeps them apart", text.Count(found.records, "value"))
	}
}

func whyNoMatch(s Search, met searchHistory) string {
	const day = 24 * 60 * 60 * 1000
	switch {
	case (s.FromTime != nil || s.ToTime != nil) && met.untimed && !met.timed:
		return ": these records have no timestamps, as before Kafka 0.10, so no time finds them"
	case s.FromTime != nil && s.ToTime != nil && *s.FromTime == *s.ToTime && *s.ToTime%day == 0:
		return ": a date alone is its first millisecond; for that whole day, give the next one as --to-time"
	case slices.ContainsFunc(s.Headers, func(h Header) bool {
		return h.Value == nil && strings.Contains(h.Key, ":") || strings.TrimSpace(h.Key) != h.Key
	}):
		return ": write a header as KEY=VALUE, with no colon or space between"
	case (len(s.Keys) > 0 || s.byContent()) && met.decoder:
		return ": it compares stored bytes, not what a decoder makes of them; filter the output of --format json instead"
	}
	return ""
}
