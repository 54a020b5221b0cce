package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/text"
	"kafsck/rebuild"
)

type clusterApplyOptions struct {
	source
	backup, format string
}

func newClusterApplyCommand(a *app) *cobra.Command {
	var o clusterApplyOptions
	cmd := &cobra.Command{
		Use:   "apply PLAN DIR...",
		Short: "Carry out one node's part of a plan",
		Long: `Gives one stopped node the plan's metadata. Name all of its log directories. It
refuses a node that has changed since it was collected, and changes no topic's log.

What it replaces goes to an undo file first. If it is interrupted, the same command
finishes it. Start no node until every node has the plan.`,
		Example: `  kafsck cluster apply recovery.plan /data1/kafka /data2/kafka
  kafsck cluster apply recovery.plan --config /etc/kafka/server.properties`,
		RunE: func(cmd *cobra.Command, args []string) error { return runClusterApply(a, cmd, &o, args) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	cmd.Flags().StringVar(&o.backup, "backup", "", "the undo `FILE` (default: kafsck-TIME.undo in a log directory)")
	return cmd
}

func runClusterApply(a *app, cmd *cobra.Command, o *clusterApplyOptions, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no PLAN given (see '%s --help')", cmd.CommandPath())
	}
	plan, err := rebuild.ReadClusterPlan(a.files, args[0])
	if err != nil {
		return err
	}
	dirs, err := o.resolve(a, cmd, args[1:])
	if err != nil || a.Failed() {
		return err
	}
	a.beginWriting()
	applied, err := rebuild.ApplyClusterPlan(a.ctx, plan, dirs, rebuild.ClusterApplyOptions{
		Backup: o.backup, Config: o.properties, OnWarning: func(message string) { a.Warn("warning: %s", message) },
	})
	if unfinished, ok := errors.AsType[*rebuild.UnfinishedError](err); ok {
		a.Fail(err)
		a.Warn("the node has only a part of the plan: do not start it. Run the same command to finish, or: kafsck undo %s", text.QuotePath(unfinished.UndoFile))
		return nil
	}
	if err != nil {
		return a.writeFailed(err)
	}
	shown := report.ClusterApply{ClusterApplied: applied, Plan: plan}
	shown.Print(a.Console, o.format == flags.JSON)
	return nil
}
