package rebuild

import (
	"context"
	"fmt"

	"kafsck/format/logdir"
	"kafsck/format/text"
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
	// OnWarning is told of an owner that cannot be kept, and of bytes that the undo file could not hold.
	OnWarning func(message string)

	disk durable.Disk
}

// Undo puts back what the command that wrote an undo file changed, also if that
// was interrupted. It changes nothing unless every file is as the command found
// it or left it. Its Result holds no findings: the old damage is back by design.
func Undo(ctx context.Context, fsys logdir.FS, undoFile string, options UndoOptions) (*Result, error) {
	w := durable.NewWriter(ctx, fsys, options.disk)
	w.OnWarning = options.OnWarning
	if err := journal.Undo(w, undoFile, journal.UndoOptions{Dir: options.Dir, OnRestore: options.restored}); err != nil {
		return nil, err
	}
	return &Result{Left: &verify.Report{}, OwnersLost: w.OwnersLost}, nil
}

func (o UndoOptions) restored(file journal.Restored) {
	if o.OnRestore != nil {
		o.OnRestore(file.Path, file.Removed)
	}
	if o.OnWarning != nil && file.UnreadableBytes > 0 {
		o.OnWarning(fmt.Sprintf("%s: %s were unreadable before the repair, and are now 0xff", file.Path, text.Count(file.UnreadableBytes, "byte")))
	}
}
