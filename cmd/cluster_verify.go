package cmd

import (
	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/verify"
	"kafsck/verify/cluster"
)

type clusterVerifyOptions struct {
	nodeSource
	format string
}

func newClusterVerifyCommand(a *app) *cobra.Command {
	var o clusterVerifyOptions
	cmd := &cobra.Command{
		Use:   "verify NODE...",
		Short: "Say what a start of the whole cluster would cost",
		Long: `Compares the replicas of every partition, and says which is best, whom Kafka could
elect, and which offsets that would cost. It also checks the quorum and the metadata.

Each NODE is a log directory or an inventory. Give those of all brokers and
controllers, stopped. It changes nothing. Exit code 1 means an error or a warning.`,
		Example: `  kafsck cluster verify /mnt/node1 /mnt/node2 /mnt/node3
  kafsck cluster verify *.inventory --format json | jq 'select(.broker == "loses-data")'`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runClusterVerify(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	return cmd
}

func runClusterVerify(a *app, cmd *cobra.Command, o *clusterVerifyOptions, paths []string) error {
	nodes, err := o.gather(a, cmd, paths)
	if err != nil {
		return err
	}
	judged, err := cluster.Verify(a.ctx, nodes)
	if err != nil {
		return err
	}
	if judged.Count(verify.Error)+judged.Count(verify.Warning) > 0 {
		a.damaged()
	}
	if run := (report.Cluster{Report: judged, Paths: paths}); o.format == flags.JSON {
		run.PrintJSON(a.Console)
	} else {
		run.Print(a.Console)
	}
	return nil
}
