// Package rescue copies a log directory off a failing disk. It reads each byte
// once, writes nothing there, and can go on after a stop at any moment.
package rescue

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

// Copy is a log directory on its way to another disk.
//
// Until Finish, the copy holds the folder logdir.UnfinishedCopy. No broker starts
// in a directory with a folder that is no partition's.
type Copy struct {
	w        *durable.Writer
	from, to string
	source   *listing
	record   record
	// Finished is set if an earlier run has finished the copy.
	Finished bool
	// Files and Bytes count what this run has copied, and Kept the files that an earlier run had.
	Files, Kept int
	Bytes       int64
}

// Start copies all that is not there yet. Without skipUnreadable it fails, after
// copying the rest, if a file or a folder cannot be read at all.
func Start(w *durable.Writer, source *logdir.Dir, to string, skipUnreadable bool) (*Copy, error) {
	c := &Copy{w: w, from: source.Path, to: filepath.Clean(to)}
	err := c.checkPlaces(source)
	if err == nil {
		c.source, err = list(w.FS, c.from)
	}
	if err == nil {
		err = w.NeedFolder(c.to, durable.OwnAttrs(0o700))
	}
	if err != nil {
		return nil, err
	}
	unlock, err := w.Lock(c.to, true)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := c.inspectTarget(); err != nil || c.record.Source != "" {
		return c, err
	}
	if err := c.copyAll(); err != nil {
		return nil, err
	}
	return c, c.seal(source, skipUnreadable)
}

func (c *Copy) checkPlaces(source *logdir.Dir) error {
	switch fsys := c.w.FS; {
	case source.Running():
		return fmt.Errorf("%s: %w", c.from, durable.ErrLocked)
	case durable.Within(fsys, c.to, c.from), durable.Within(fsys, c.from, c.to):
		return fmt.Errorf("%s: the copy and its source %s must not lie one within the other", c.to, c.from)
	case c.w.Exists(filepath.Join(c.from, logdir.UnfinishedCopy)):
		return fmt.Errorf("%s: is itself an unfinished copy; finish that first", c.from)
	case !c.w.Exists(c.guard()) && logdir.IsLogDir(fsys, filepath.Dir(c.to)):
		return fmt.Errorf("%s: lies in a log directory, where it would stop the broker", c.to)
	}
	return nil
}

func (c *Copy) guard() string { return filepath.Join(c.to, logdir.UnfinishedCopy) }

// inspectTarget accepts an empty folder, and a copy of this source as it is now. It leaves record.Source "" if there is more to copy.
func (c *Copy) inspectTarget() error {
	target, err := list(c.w.FS, c.to)
	if err == nil {
		c.record, err = readRecord(c.w.FS, c.to)
	}
	if err != nil {
		return err
	}
	c.Finished = !c.w.Exists(c.guard()) && len(target.items) > 1
	if c.Finished && c.record.Source == "" {
		c.record.Source = target.digest()
	}
	switch {
	case c.record.Source == c.source.digest():
		c.Kept = c.source.files()
		return nil
	case c.record.Source != "", !c.source.covers(target):
		return fmt.Errorf("%s: holds files, and is no copy of %s as that is now; give an empty folder", c.to, c.from)
	}
	return nil
}

// seal records that the copy has all that the source can give, so that it may now be mended.
func (c *Copy) seal(source *logdir.Dir, skipUnreadable bool) error {
	now, err := list(c.w.FS, c.from)
	switch {
	case err != nil:
		return err
	case source.Running():
		return fmt.Errorf("%s: %w", c.from, durable.ErrLocked)
	case now.digest() != c.source.digest():
		return fmt.Errorf("%s: has changed while it was copied; run the command again", c.from)
	case len(c.source.failures) > 0 && !skipUnreadable:
		return fmt.Errorf("all is copied but %s that cannot be read at all. Run the command again to retry, or add --accept data-loss to go on without:\n%w",
			text.Count(len(c.source.failures), "path"), errors.Join(c.source.failures...))
	}
	for _, failure := range c.source.failures {
		c.record.Skipped = append(c.record.Skipped, failure.Error())
	}
	c.record.Source = c.source.digest()
	return c.saveRecord()
}

// ScratchFolder is removed by Finish, with its files.
func (c *Copy) ScratchFolder() string { return c.guard() }

// Finish lets a broker start on the copy. The record stays where the copy differs from its source.
func (c *Copy) Finish() error {
	if c.Finished {
		return nil
	}
	unlock, err := c.w.Lock(c.to, true)
	if err != nil {
		return err
	}
	defer unlock()
	target, err := list(c.w.FS, c.to)
	if err != nil {
		return err
	}
	scratch, err := c.w.FS.ReadDir(c.guard())
	if err == nil {
		err = c.applyFolderAttrs(slices.DeleteFunc(slices.Clone(c.source.items[1:]), target.has))
	}
	var unneeded []string
	for _, entry := range scratch {
		unneeded = append(unneeded, filepath.Join(c.guard(), entry.Name()))
	}
	if target.digest() == c.source.digest() && len(c.record.BadSectors)+len(c.record.Skipped) == 0 {
		unneeded = append(unneeded, filepath.Join(c.to, recordFile))
	}
	for _, path := range append(unneeded, c.guard()) {
		if err == nil {
			err = c.w.Delete(path)
		}
	}
	if err != nil {
		return err
	}
	return c.applyFolderAttrs(c.source.items[:1])
}
