package rebuild

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/rescue"
)

// Copied is what RepairCopy has copied.
type Copied struct {
	// Files and Bytes count what this call copied, and KeptFiles what an earlier one had.
	Files, KeptFiles int
	Bytes            int64
	// Unreadable has the files in which sectors failed, in this call or an earlier one.
	Unreadable []UnreadableFile
	// Skipped describes the files and folders that could not be read at all.
	Skipped []string
}

// UnreadableFile is a file of the source, and the number of its 512-byte sectors that failed.
type UnreadableFile struct {
	Path    string `json:"path"`
	Sectors int    `json:"sectors"`
}

// RepairCopy copies a whole log directory to an empty folder, tells onCopied, and
// repairs the copy, whatever options.Apply says. It reads the source once and never
// writes there. No broker starts on the copy until the same call has finished it.
func RepairCopy(ctx context.Context, source *logdir.Dir, to string, options RepairOptions, onCopied func(Copied)) (*Repaired, error) {
	if !source.Whole || source.Bare {
		return nil, fmt.Errorf("%s: only a whole log directory can be copied", source.Path)
	}
	if options.Backup != "" && durable.Within(source.FS, options.Backup, source.Path) {
		return nil, fmt.Errorf("%s: lies in the source, which is never written to", options.Backup)
	}
	w := durable.NewWriter(ctx, source.FS, options.disk)
	w.OnWarning = options.OnWarning
	copied, err := rescue.Start(w, source, to, slices.Contains(options.Accept, DataLoss))
	if err != nil {
		return nil, err
	}
	if onCopied != nil {
		onCopied(summarize(copied, source))
	}
	result, err := repairCopied(ctx, copied, to, options)
	if err != nil {
		return nil, err
	}
	result.OwnersLost += w.OwnersLost
	return result, copied.Finish()
}

// repairCopied keeps no undo file of a new copy unless it is asked to, since the source is all of that.
func repairCopied(ctx context.Context, copied *rescue.Copy, to string, options RepairOptions) (*Repaired, error) {
	dirs, errs := logdir.Resolve(copied.FS(), filepath.Clean(to))
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if options.Apply, options.onCopy = true, true; copied.Finished || options.Backup != "" {
		return Repair(ctx, dirs, options)
	}
	options.undoFolder, options.OnWarning = copied.ScratchFolder(), nil
	result, err := Repair(ctx, dirs, options)
	if unfinished, ok := errors.AsType[*UnfinishedError](err); ok {
		return nil, unfinished.Err
	}
	if err == nil {
		result.UndoFile = ""
	}
	return result, err
}

func summarize(c *rescue.Copy, source *logdir.Dir) Copied {
	summary := Copied{Files: c.Files, KeptFiles: c.Kept, Bytes: c.Bytes, Skipped: c.Skipped()}
	for _, path := range slices.Sorted(maps.Keys(c.BadSectors())) {
		summary.Unreadable = append(summary.Unreadable, UnreadableFile{source.File(path), len(c.BadSectors()[path])})
	}
	return summary
}
