package cmd

import (
	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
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
		RunE: func(cmd *cobra.Command, paths []string) error { return runRebuild(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	o.interval.add(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "also rewrite sound indexes that differ from what recovery would write")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would be rewritten, and change nothing")
	return cmd
}

func runRebuild(a *app, cmd *cobra.Command, o *rebuildOptions, paths []string) error {
	dirs, err := o.resolve(a, cmd, paths)
	if err != nil {
		return err
	}
	if !o.dryRun {
		a.beginWriting()
	}
	a.Progress.Start("rebuild", dirs)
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
	run := report.Rebuild{Result: result, Rewrites: rewrites, DryRun: o.dryRun, Invocation: o.invocation(paths)}
	if o.format == flags.JSON {
		run.PrintJSON(a.Console)
	} else {
		run.PrintText(a.Console)
	}
	return nil
}
