package report

import (
	"cmp"
	"slices"

	"kafsck/cmd/internal/term"
	"kafsck/format/text"
)

type usageJSON struct {
	DiskBytes   int64 `json:"diskBytes"`
	Reclaimable int64 `json:"reclaimableBytes"`
}

// usage is the space that some partitions take.
type usage struct {
	topic      string
	partitions int
	logBytes   int64
	usageJSON
}

func (u *usage) add(l *Listed) {
	u.partitions, u.logBytes = u.partitions+1, u.logBytes+l.Size
	u.DiskBytes, u.Reclaimable = u.DiskBytes+l.DiskBytes, u.Reclaimable+l.Reclaimable
}

// usageOf puts the largest topic first.
func usageOf(all []*Listed, otherBytes int64) (topics []*usage, total usage) {
	byName := map[string]*usage{}
	for _, l := range all {
		name := cmp.Or(l.Topic, l.Name)
		if byName[name] == nil {
			byName[name] = &usage{topic: name}
			topics = append(topics, byName[name])
		}
		byName[name].add(l)
		total.add(l)
	}
	slices.SortFunc(topics, func(a, b *usage) int {
		return cmp.Or(cmp.Compare(b.DiskBytes, a.DiskBytes), cmp.Compare(a.topic, b.topic))
	})
	total.DiskBytes += otherBytes
	return topics, total
}

func printUsage(out *term.Console, all []*Listed, otherBytes int64) {
	topics, total := usageOf(all, otherBytes)
	var rows [][]string
	for _, u := range topics {
		rows = append(rows, []string{u.topic, text.Number(u.partitions), text.Size(u.DiskBytes), text.Size(u.Reclaimable)})
	}
	if len(rows) > 0 {
		out.Printf("")
		out.PrintTable([]string{"Topic", "Partitions", "On disk", "Reclaimable"}, "lrrr", rows)
	}
	out.PrintIn(term.Bold, "%s, %s of logs; %s on disk in all, of which 'kafsck trim' frees %s without consent",
		text.Count(total.partitions, "partition"), text.Size(total.logBytes), text.Size(total.DiskBytes), text.Size(total.Reclaimable))
}

// printUsageJSON is for whole directories. The objects of a single partition already say all.
func printUsageJSON(out *term.Console, all []*Listed, otherBytes int64) {
	if !slices.ContainsFunc(all, func(l *Listed) bool { return l.Dir.Whole }) {
		return
	}
	type totalJSON struct {
		Type       string `json:"type"`
		Topic      string `json:"topic,omitempty"`
		Partitions int    `json:"partitions"`
		usageJSON
	}
	topics, total := usageOf(all, otherBytes)
	for _, u := range topics {
		out.PrintJSON(totalJSON{"topicTotal", u.topic, u.partitions, u.usageJSON})
	}
	out.PrintJSON(totalJSON{"total", "", total.partitions, total.usageJSON})
}
