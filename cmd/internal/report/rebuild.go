package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
)

// Rebuild is a run of rebuild.
type Rebuild struct {
	*rebuild.Result
	Rewrites   []rebuild.Rewrite
	DryRun     bool
	Invocation Invocation
}

// PrintJSON prints each rewritten file, the findings that are left, and the summary.
func (run Rebuild) PrintJSON(out *term.Console) {
	rewrites := run.Rewrites
	for _, r := range rewrites {
		out.PrintJSON(struct {
			Type string `json:"type"`
			Path string `json:"path"`
			partitionJSON
			Reason       verify.Code `json:"reason,omitempty"`
			Removed      bool        `json:"removed"`
			Size         int64       `json:"size"`
			Interval     int64       `json:"indexIntervalBytes"`
			IntervalFrom string      `json:"indexIntervalFrom"`
		}{"rewrite", r.Path, partitionOf(r.Partition), r.Reason, r.Removed, r.Size, r.Interval, r.IntervalFrom})
	}
	printFindingsJSON(out, run.Left.Findings)
	out.PrintJSON(struct {
		summaryJSON
		DryRun    bool  `json:"dryRun"`
		Segments  int64 `json:"segments"`
		Rewritten int   `json:"rewritten"`
	}{summaryOf(out, run.Left), run.DryRun, run.Left.Segments, len(rewrites)})
}

var intervalSources = map[string]string{
	"flag": "--index-interval-bytes", "topic": "the topic's setting", "broker": "the broker's setting", "default": "Kafka's default",
}

// PrintText prints the rewritten files by partition, and the damage that is left.
func (run Rebuild) PrintText(out *term.Console) {
	rewrites := run.Rewrites
	verb, total := "Rewrote", len(rewrites)
	if run.DryRun {
		verb = "Would rewrite"
	}
	planned := map[string]bool{}
	for len(rewrites) > 0 {
		n := slices.IndexFunc(rewrites, func(r rebuild.Rewrite) bool { return r.Partition != rewrites[0].Partition })
		if n < 0 {
			n = len(rewrites)
		}
		printRewrites(out, rewrites[0].Partition, rewrites[:n])
		for _, r := range rewrites[:n] {
			planned[r.Path] = run.DryRun
		}
		rewrites = rewrites[n:]
	}
	left := slices.DeleteFunc(slices.Clone(run.Left.Findings), func(f *verify.Finding) bool { return !isAlarm(f) || planned[f.Path] })
	if total > 0 {
		out.Printf("")
	}
	printFindings(out, left)

	outcome := fmt.Sprintf("%s %s of %s.", verb, text.Count(total, "index file"), text.Count(run.Left.Segments, "segment"))
	if total == 0 && !out.Failed() {
		outcome = fmt.Sprintf("No index of %s needs rebuilding.", text.Count(run.Left.Segments, "segment"))
	}
	switch {
	case out.Failed():
		out.PrintIn(term.Red, "%s Not everything could be done: see the errors above.", outcome)
	case len(left) > 0:
		out.PrintIn(term.Red, "%s Damage is left that new indexes do not mend.", outcome)
		out.Printf("Next: %s", run.Invocation.Command("repair"))
	default:
		out.PrintIn(term.Green, "%s", outcome)
	}
}

func printRewrites(out *term.Console, p *logdir.Partition, rewrites []rebuild.Rewrite) {
	const shown = 6
	out.PrintIn(term.Bold, "%s: %s, at index.interval.bytes=%d (%s)", p.Path, text.Count(len(rewrites), "index file"),
		rewrites[0].Interval, intervalSources[rewrites[0].IntervalFrom])
	slices.SortFunc(rewrites, func(x, y rebuild.Rewrite) int { return cmp.Compare(x.Path, y.Path) })
	for _, r := range rewrites[:min(len(rewrites), shown)] {
		why := cmp.Or(string(r.Reason), "--all")
		if r.Removed {
			why += ", removed"
		}
		out.Printf("  %s  %s", filepath.Base(r.Path), why)
	}
	if len(rewrites) > shown {
		out.Printf("  and %s more", text.Number(len(rewrites)-shown))
	}
}
