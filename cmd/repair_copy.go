package cmd

import (
	"errors"
	"path/filepath"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/logdir"
	"kafsck/rebuild"
)

// repairOrCopy repairs in place, unless it is to carry out --copy-to.
func repairOrCopy(a *app, o *repairOptions, dirs []*logdir.Dir, options rebuild.RepairOptions) (*rebuild.Repaired, error) {
	switch {
	case o.copyTo == "":
		return rebuild.Repair(a.ctx, dirs, options)
	case len(dirs) != 1 || !dirs[0].Whole || dirs[0].Bare:
		return nil, errors.New("--copy-to takes one whole log directory as PATH")
	case !o.apply:
		a.Warn("nothing is copied without --apply, and this plan reads the disk too; on a failing one, go straight to --apply")
		return rebuild.Repair(a.ctx, dirs, options)
	}
	result, err := rebuild.RepairCopy(a.ctx, dirs[0], o.copyTo, options, func(copied rebuild.Copied) {
		a.Progress.Stop()
		shown := report.Copy{Copied: copied, From: dirs[0].Path, To: o.copyTo}
		if o.format == flags.JSON {
			shown.PrintJSON(a.Console)
		} else {
			shown.PrintText(a.Console)
		}
		a.Flush()
		a.Progress.Start("repair", dirs)
	})
	if _, missing := a.files.Stat(filepath.Join(o.copyTo, logdir.UnfinishedCopy)); err != nil && missing == nil {
		a.Warn("the copy in %s is unfinished, and no broker starts on it. The command that began it goes on with it.", o.copyTo)
	}
	return result, err
}
