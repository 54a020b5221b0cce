package cmd

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
)

type rebuildOptions struct {
	source
	format      string
	all, dryRun bool
	interval    intervalFlag
}

func newRebuildCommand(a *app) *cobra.Command {
	var o rebuildOptions
	cmd := &cobra.Command{
		Use:   "rebuild PATH...",
		Short: "Rewrite indexes that are missing, unsound or untrimmed",
		Long: `Writes .index, .timeindex and .txnindex files as Kafka's recovery would, byte for
byte. It never changes a .log: where one is damaged, it indexes the good batches
on both sides and exits 1. It refuses while a broker holds the directory.`,
		Example: `  kafsck rebuild --dry-run /var/lib/kafka
  kafsck rebuild /var/lib/kafka
  kafsck rebuild --all --index-interval-bytes 512 /var/lib/kafka/orders-0`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.rebuild(cmd, &o, paths) },
	}
	o.addFlags(cmd)
	addFormatFlag(cmd, &o.format)
	o.interval.add(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "also rewrite sound indexes that differ from what recovery would write")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would be rewritten, and change nothing")
	return cmd
}

func (a *app) rebuild(cmd *cobra.Command, o *rebuildOptions, paths []string) error {
	dirs, err := a.resolve(cmd, &o.source, paths)
	if err != nil {
		return err
	}
	if !o.dryRun {
		a.beginWriting()
	}
	a.progress.start("rebuild", dirs)
	var rewrites []rebuild.Rewrite
	result, err := rebuild.Indexes(a.ctx, dirs, rebuild.IndexOptions{
		Read: o.fill(verify.Options{IndexInterval: o.interval.bytes}),
		All:  o.all, DryRun: o.dryRun,
		OnRewrite: func(r rebuild.Rewrite) { rewrites = append(rewrites, r) },
	})
	if err != nil {
		return a.writeFailed(err)
	}
	a.takeResult(result)
	if o.format == formatJSON {
		a.printRebuildJSON(rewrites, result, o)
	} else {
		a.printRebuild(rewrites, result, o, paths)
	}
	return nil
}

func (a *app) printRebuildJSON(rewrites []rebuild.Rewrite, result *rebuild.Result, o *rebuildOptions) {
	for _, r := range rewrites {
		a.printJSON(struct {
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
	a.printFindingsJSON(result.Left.Findings)
	a.printJSON(struct {
		summaryJSON
		DryRun    bool  `json:"dryRun"`
		Segments  int64 `json:"segments"`
		Rewritten int   `json:"rewritten"`
	}{a.summaryOf(result.Left), o.dryRun, result.Left.Segments, len(rewrites)})
}

var intervalSources = map[string]string{
	"flag": "--index-interval-bytes", "topic": "the topic's setting", "broker": "the broker's setting", "default": "Kafka's default",
}

func (a *app) printRebuild(rewrites []rebuild.Rewrite, result *rebuild.Result, o *rebuildOptions, paths []string) {
	verb, total := "Rewrote", len(rewrites)
	if o.dryRun {
		verb = "Would rewrite"
	}
	planned := map[string]bool{}
	for len(rewrites) > 0 {
		n := slices.IndexFunc(rewrites, func(r rebuild.Rewrite) bool { return r.Partition != rewrites[0].Partition })
		if n < 0 {
			n = len(rewrites)
		}
		a.printRewrites(rewrites[0].Partition, rewrites[:n])
		for _, r := range rewrites[:n] {
			planned[r.Path] = o.dryRun
		}
		rewrites = rewrites[n:]
	}
	left := slices.DeleteFunc(slices.Clone(result.Left.Findings), func(f *verify.Finding) bool { return !isAlarm(f) || planned[f.Path] })
	if total > 0 {
		a.printf("")
	}
	a.printFindings(left)

	outcome := fmt.Sprintf("%s %s of %s.", verb, text.Count(total, "index file"), text.Count(result.Left.Segments, "segment"))
	if total == 0 && a.exitCode() < exitFailed {
		outcome = fmt.Sprintf("No index of %s needs rebuilding.", text.Count(result.Left.Segments, "segment"))
	}
	switch {
	case a.exitCode() >= exitFailed:
		a.printIn(red, "%s Not everything could be done: see the errors above.", outcome)
	case len(left) > 0:
		a.printIn(red, "%s Damage is left that new indexes do not mend.", outcome)
		a.printf("Next: %s", commandLine("repair", &o.source, paths))
	default:
		a.printIn(green, "%s", outcome)
	}
}

func (a *app) printRewrites(p *logdir.Partition, rewrites []rebuild.Rewrite) {
	const shown = 6
	a.printIn(bold, "%s: %s, at index.interval.bytes=%d (%s)", p.Path, text.Count(len(rewrites), "index file"),
		rewrites[0].Interval, intervalSources[rewrites[0].IntervalFrom])
	slices.SortFunc(rewrites, func(x, y rebuild.Rewrite) int { return cmp.Compare(x.Path, y.Path) })
	for _, r := range rewrites[:min(len(rewrites), shown)] {
		why := cmp.Or(string(r.Reason), "--all")
		if r.Removed {
			why += ", removed"
		}
		a.printf("  %s  %s", filepath.Base(r.Path), why)
	}
	if len(rewrites) > shown {
		a.printf("  and %s more", text.Number(len(rewrites)-shown))
	}
}
