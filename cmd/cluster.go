package cmd

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/format/logdir"
	"kafsck/verify/cluster"
)

func newClusterCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Judge and recover a whole stopped cluster",
		Long: `No single directory shows what a start of the whole cluster will cost. These
commands look at all nodes together.

A NODE is a log directory, or the inventory that 'cluster collect' made of a node's.`,
		Example: `  kafsck cluster collect /var/lib/kafka --output node1.inventory
  kafsck cluster verify node1.inventory node2.inventory node3.inventory`,
		Args: knownCommand,
		RunE: a.demandCommand,
	}
	cmd.AddCommand(
		newClusterCollectCommand(a),
		newClusterVerifyCommand(a),
		newClusterPlanCommand(a),
		newClusterApplyCommand(a),
	)
	return cmd
}

// nodeSource is the flags of a command that takes NODE...
type nodeSource struct{ jobs, maxRate int64 }

func (s *nodeSource) addFlags(cmd *cobra.Command) {
	flags.AddJobs(cmd, &s.jobs)
	flags.AddMaxRate(cmd, &s.maxRate)
}

// gather reads log directories and inventories into nodes.
func (s *nodeSource) gather(a *app, cmd *cobra.Command, paths []string) ([]*cluster.Node, error) {
	if len(paths) == 0 {
		return nil, fmt.Errorf("no NODE given (see '%s --help')", cmd.CommandPath())
	}
	// Nearly all that is read stays in use, so the usual headroom would double the memory for nothing.
	debug.SetGCPercent(25)
	a.files.limitRate(s.maxRate)
	if dirs, _ := logdir.Resolve(a.files, paths...); len(dirs) > 0 { // Gather reports the errors
		a.Progress.Start(cmd.Name(), dirs)
		defer a.Progress.Stop()
	}
	return cluster.Gather(a.ctx, a.files, paths, cluster.Options{Jobs: flags.Workers(s.jobs)})
}
