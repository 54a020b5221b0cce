package rebuild

import (
	"context"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
	"kafsck/verify"
)

// UndoOptions are the options of Undo.
type UndoOptions struct {
	// Dir is where the directory is now, if it has moved without its undo file.
	Dir string
	// OnRestore is told of each file that was put back, or removed because the repair had made it.
	OnRestore func(path string, removed bool)

	disk durable.Disk
}

// Undo puts back what the repair that wrote an undo file changed, also if that
// was interrupted. It changes nothing unless every file is as the repair found
// it or left it. Its Result holds no findings: the old damage is back by design.
func Undo(ctx context.Context, fsys logdir.FS, undoFile string, options UndoOptions) (*Result, error) {
	w := durable.NewWriter(ctx, fsys, options.disk)
	if err := journal.Undo(w, undoFile, journal.UndoOptions{Dir: options.Dir, OnRestore: options.OnRestore}); err != nil {
		return nil, err
	}
	return &Result{Left: &verify.Report{}, OwnersLost: w.OwnersLost}, nil
}
