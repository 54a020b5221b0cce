package rebuild

import (
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// takeVerifiedDrafts spares mended logs another reading. Their drafts were verified
// to build the indexes, so where nothing else was wrong then, the findings are known.
func takeVerifiedDrafts(report *verify.Report, drafts []*plan.Dir, dirs []staleDir) {
	before, taken := findingsByPartition(report), map[*logdir.Partition]bool{}
	var notes []*verify.Finding
	for i, d := range drafts {
		stale := dirs[i].folders
		for _, p := range d.Partitions {
			if !stale[p.Path] || stale[d.View.Path] || !isFullyMended(p, before[p.Partition]) {
				continue
			}
			if left := besideNewIndexes(p); !slices.ContainsFunc(left, plan.IsAlarm) {
				taken[p.Partition], stale[p.Path], notes = true, false, append(notes, left...)
			}
		}
	}
	report.Findings = append(slices.DeleteFunc(report.Findings, func(f *verify.Finding) bool { return taken[f.Partition] }), notes...)
}

// isFullyMended reports a partition whose steps are all taken and concern only its segments, and whose alarms were all for repair to mend.
func isFullyMended(p *plan.Partition, before []*verify.Finding) bool {
	return p.Only == nil && !slices.ContainsFunc(before, func(f *verify.Finding) bool {
		return plan.IsAlarm(f) && f.Remedy.Command() == "" || f.Code == verify.DuplicatePartition
	}) && !slices.ContainsFunc(p.All, func(s *plan.Step) bool {
		name, numbered := logdir.ParseName(filepath.Base(s.Path))
		return !s.Taken || !numbered || name.Leftover != "" || !slices.Contains(logdir.SegmentKinds(), name.Kind) || s.Action == plan.RemoveFile
	})
}

// besideNewIndexes lists the findings of a draft, less those of the indexes that are written anew.
func besideNewIndexes(p *plan.Partition) []*verify.Finding {
	rebuilt := map[string]bool{}
	for _, s := range p.All {
		rebuilt[s.Path] = rebuilt[s.Path] || s.Action == plan.RebuildIndex
	}
	return slices.DeleteFunc(slices.Clone(p.Findings), func(f *verify.Finding) bool { return rebuilt[f.Path] })
}
