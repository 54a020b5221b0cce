package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"kafsck/format/text"
	"kafsck/rebuild"
)

type undoOptions struct{ format, dir string }

func newUndoCommand(a *app) *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo FILE",
		Short: "Put back what a repair changed",
		Long: `Restores every file that a repair changed, with its owner, mode and modification
time, also after an interrupted repair. It refuses, and changes nothing, if the
undo file is damaged or meant for another directory, or the broker has written since.`,
		Example: `  kafsck undo /var/lib/kafka/kafsck-20260102T150405Z.undo
  kafsck undo --dir /mnt/disk1/kafka /root/orders.undo`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the one undo FILE that the repair named; of several repairs, undo the newest first (see 'kafsck undo --help')")
			}
			return a.undo(&o, args[0])
		},
	}
	addFormatFlag(cmd, &o.format)
	cmd.Flags().StringVar(&o.dir, "dir", "", "where the repaired `DIR` is now, if it has moved without its undo file")
	return cmd
}

func (a *app) undo(o *undoOptions, file string) error {
	a.beginWriting()
	restored := 0
	result, err := rebuild.Undo(a.ctx, a.files(), file, rebuild.UndoOptions{Dir: o.dir, OnRestore: func(path string, removed bool) {
		switch restored++; {
		case o.format == formatJSON:
			a.printJSON(struct {
				Type    string `json:"type"`
				Path    string `json:"path"`
				Removed bool   `json:"removed"`
			}{"restore", path, removed})
		case removed:
			a.printf("removed  %s", path)
		default:
			a.printf("restored %s", path)
		}
	}})
	if err != nil {
		return a.writeFailed(err)
	}
	a.takeResult(result)
	switch {
	case o.format == formatJSON:
		a.printJSON(struct {
			summaryJSON
			Restored int `json:"restored"`
		}{a.summaryOf(result.Left), restored})
	case restored == 0:
		a.printIn(green, "Every file is already as it was before the repair.")
	default:
		a.printIn(green, "Put back %s. They are as they were before the repair, damage included.", text.Count(restored, "file"))
	}
	return nil
}
