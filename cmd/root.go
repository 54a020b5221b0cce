// Package cmd is kafsck's command line: flags, tables, progress and exit codes.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// Main runs the command line, program name included, and returns the exit code.
func Main(args []string) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a := newApp(ctx, os.Stdin, os.Stdout, os.Stderr)
	a.stopOnSignal(cancel)
	if name := strings.TrimSuffix(filepath.Base(args[0]), ".exe"); name == "kafka-dump-log.sh" || name == "kafka-dump-log" {
		return a.run(append([]string{"dump-log"}, args[1:]...))
	}
	return a.run(args[1:])
}

// buildCommands are those that only a build tag adds.
var buildCommands []*cobra.Command

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "kafsck",
		Short: "fsck for Apache Kafka",
		Long: `kafsck reads a Kafka broker's files without the broker. It says what is wrong
and what the broker will do about it, and mends it while losing only what is gone.

A PATH is a log directory, a partition's folder or a file of a segment.

Exit codes: 0 nothing wrong, 1 damage, 2 could not do the job,
3 a broker holds the directory, 130 interrupted.`,
		Example: `  kafsck verify /var/lib/kafka
  kafsck repair /var/lib/kafka
  kafsck locate /var/lib/kafka/orders-0 --offset 1234`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          knownCommand,
		RunE:          a.demandCommand,
	}
	root.Flags().Bool("version", false, "print the version and the commit of this build")
	root.AddCommand(buildCommands...)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(
		// One command a line.
		newDumpLogCommand(a),
		newLocateCommand(a),
		newListCommand(a),
		newVerifyCommand(a),
		newRebuildCommand(a),
		newRepairCommand(a),
		newTrimCommand(a),
		newUndoCommand(a),
		newDiffCommand(a),
		newClusterCommand(a),
		newGroupsCommand(a),
		newMetadataCommand(a),
	)
	root.SetOut(a.Stdout) // the completion command keeps the writer that it finds
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() { // left alone, cobra's own commands exit 0 on a mistyped name
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				found, rest, _ := root.Find(args)
				return knownCommand(found, rest)
			}
		case "completion":
			cmd.Args, cmd.RunE = knownCommand, a.demandCommand
		}
	}
	return root
}

// knownCommand refuses the words that are left once cobra has found a command.
func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q: did you mean %s? (see '%s --help')", args[0], strings.Join(near, " or "), cmd.CommandPath())
	}
	return fmt.Errorf("unknown command %q (see '%s --help')", args[0], cmd.CommandPath())
}

func (a *app) demandCommand(cmd *cobra.Command, _ []string) error {
	fmt.Fprint(a.Stderr, cmd.UsageString())
	return errors.New("no command given")
}

func (a *app) run(args []string) int {
	root := newRoot(a)
	root.SetArgs(append([]string{}, respellKafkaFlags(root, args)...)) // cobra reads os.Args if given nil
	root.SetIn(a.stdin)
	root.SetErr(a.Stderr)
	a.Fail(root.ExecuteContext(a.ctx))
	a.Progress.Stop()
	a.Flush()
	return a.exitCode()
}
