package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/rebuild"
)

type undoOptions struct{ format, dir string }

func newUndoCommand(a *app) *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo FILE",
		Short: "Put back what a repair, a trim or a cluster plan changed",
		Long: `Restores every file and folder that repair, trim --move-to or cluster apply changed,
with its owner, mode, extended attributes and modification time, also after an
interrupted run. It refuses, and changes nothing, if the undo file is damaged or
meant for another directory, or the broker has written since.`,
		Example: `  kafsck undo /var/lib/kafka/kafsck-20260102T150405Z.undo
  kafsck undo --dir /mnt/disk1/kafka /root/orders.undo`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the one undo FILE that the repair named; of several repairs, undo the newest first (see 'kafsck undo --help')")
			}
			return runUndo(a, &o, args[0])
		},
	}
	flags.AddFormat(cmd, &o.format)
	cmd.Flags().StringVar(&o.dir, "dir", "", "where the repaired `DIR` is now, if it has moved without its undo file")
	return cmd
}

func runUndo(a *app, o *undoOptions, file string) error {
	a.beginWriting()
	shown := report.Undo{Out: a.Console, JSON: o.format == flags.JSON}
	result, err := rebuild.Undo(a.ctx, a.files, file, rebuild.UndoOptions{
		Dir: o.dir, OnRestore: shown.PrintFile, OnWarning: func(warning string) { a.Warn("%s", warning) },
	})
	if err != nil {
		return a.writeFailed(err)
	}
	a.takeResult(result)
	shown.PrintSummary(result)
	return nil
}
