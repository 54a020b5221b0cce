package rebuild

import (
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// staleDir is a directory of which a report is partly out of date.
type staleDir struct {
	// dir is read through what shows its new state.
	dir *logdir.Dir
	// folders holds the paths of the partitions to verify again, and the directory's own for its own files.
	folders map[string]bool
}

// left brings the report up to date with the plan.
func (p *planner) left(applied, ownersLost bool) *verify.Report {
	var dirs []staleDir
	for _, d := range p.drafts {
		dirs = append(dirs, staleAfter(d, applied))
	}
	// The drafts were verified without decoding, and with the owners that they should have.
	if !p.read.Deep && !ownersLost && !slices.ContainsFunc(dirs, staleDir.hasNewMetadata) {
		takeVerifiedDrafts(p.report, p.drafts, dirs)
	}
	refresh(p.report, dirs, p.read)
	return p.report
}

// staleAfter is what a draft touches: on disk once it is applied, and otherwise in the draft.
func staleAfter(d *plan.Dir, applied bool) staleDir {
	stale := staleDir{d.View.Dir, map[string]bool{}}
	if !applied {
		stale.dir = stale.dir.Through(d.Changes)
	}
	for _, c := range slices.Concat(d.Leftovers.Changes(), d.Changes.Changes()) {
		stale.folders[filepath.Dir(c.Path)] = true
	}
	for _, p := range d.Partitions {
		// A checkpoint bears on the forecast of every partition with damage, and may have a note on any.
		if stale.folders[d.View.Path] && (len(p.Findings) > 0 || len(p.All) > 0) {
			stale.folders[p.Path] = true
		}
	}
	return stale
}

func (s staleDir) hasNewMetadata() bool { return s.folders[s.dir.File(logdir.MetadataTopic+"-0")] }

// refresh replaces what is out of date in a report. All the directories are read
// together, so that each sees the metadata log on its node's other disks.
func refresh(report *verify.Report, dirs []staleDir, read verify.Options) {
	// Every partition is judged by the metadata log.
	everything := slices.ContainsFunc(dirs, staleDir.hasNewMetadata)
	stale, selections := map[string]bool{}, []*logdir.Dir{}
	for _, s := range dirs {
		own := everything || s.folders[s.dir.Path]
		selected := slices.DeleteFunc(slices.Clone(s.dir.Partitions), func(p *logdir.Partition) bool { return !everything && !s.folders[p.Path] })
		for _, p := range selected {
			stale[p.Path] = true
		}
		if own {
			stale[s.dir.Path] = true
		}
		selections = append(selections, narrowed(s.dir, s.dir.FS, s.dir.Whole && own, selected...))
	}
	if len(stale) == 0 {
		return
	}
	again := verify.Run(selections, read)
	renewed := func(f *verify.Finding) bool {
		if f.Partition == nil {
			return f.Dir != nil && stale[f.Dir.Path]
		}
		return stale[f.Partition.Path] && f.Code != verify.DuplicatePartition // its twin may not have been read again
	}
	again.Findings = slices.DeleteFunc(again.Findings, func(f *verify.Finding) bool { return !renewed(f) })
	report.Findings = append(slices.DeleteFunc(report.Findings, renewed), again.Findings...)
	addFailures(report, again.Failures)
}

// addFailures adds those that a report does not have yet.
func addFailures(report *verify.Report, failures []error) {
	known := map[string]bool{}
	for _, err := range report.Failures {
		known[err.Error()] = true
	}
	for _, err := range failures {
		if !known[err.Error()] {
			report.Failures = append(report.Failures, err)
		}
	}
}
