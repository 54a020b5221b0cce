package rescue

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/durable"
)

// Files are synced in groups. After a stop, only the last group is read again.
const (
	maxGroupFiles = 1024
	maxGroupBytes = 256 << 20
)

func (c *Copy) copyAll() error {
	missing, err := c.findMissing()
	if err == nil {
		err = c.makeFolders()
	}
	for err == nil && len(missing) > 0 {
		var n int
		for bytes := int64(0); n < min(len(missing), maxGroupFiles) && bytes < maxGroupBytes; n++ {
			bytes += c.dataSize(missing[n])
		}
		err, missing = c.copyGroup(missing[:n]), missing[n:]
	}
	if err != nil {
		return err
	}
	return c.applyFolderAttrs(c.source.items)
}

// dataSize leaves out the hole of a preallocated file.
func (c *Copy) dataSize(file item) int64 {
	const mayBeSparse = 1 << 20
	if file.size >= mayBeSparse {
		path := filepath.Join(c.from, file.path)
		if info, err := c.w.FS.Stat(path); err == nil {
			return durable.DataEnd(path, info)
		}
	}
	return file.size
}

// findMissing also finds what would stop the copy halfway. A file has its name in the copy only once it is whole.
func (c *Copy) findMissing() (missing []item, err error) {
	info, err := c.w.FS.Stat(c.from)
	if err == nil {
		err = c.w.CheckOwner(c.from, durable.AttrsOf(info))
	}
	if err != nil {
		return nil, err
	}
	var bytes int64
	for _, each := range c.source.items {
		if each.folder {
			continue
		}
		if info, err := c.w.FS.Stat(filepath.Join(c.to, each.path)); err == nil && itemOf(each.path, info) == each {
			c.Kept++
		} else {
			missing, bytes = append(missing, each), bytes+c.dataSize(each)
		}
	}
	if free, known := c.w.FS.Free(c.to); known && free < bytes {
		return nil, fmt.Errorf("%s: not enough space: the copy needs %d bytes (%s), and %d are free", c.to, bytes, text.Size(bytes), free)
	}
	return missing, nil
}

// makeFolders makes the guard durable before there is anything else.
func (c *Copy) makeFolders() error {
	if err := c.w.Do(func(b *durable.Batch) error {
		b.Touch(c.to) // a killed run may have made the guard and no more
		return b.Mkdir(c.guard(), durable.OwnAttrs(0o755))
	}); err != nil {
		return err
	}
	for _, each := range c.source.items {
		var err error
		switch path := filepath.Join(c.to, each.path); {
		case !each.folder:
		case c.w.Exists(path):
			err = c.w.Sweep(path)
		default:
			err = c.w.Disk.Mkdir(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyGroup records the bad sectors before their files pass for whole. applyFolderAttrs syncs the new names.
func (c *Copy) copyGroup(files []item) error {
	var staged []string
	recordChanged := false
	err := c.w.Do(func(b *durable.Batch) error {
		for _, file := range files {
			badSectors, err := c.stage(b, file)
			if failed, ok := errors.AsType[unreadableFile](err); ok {
				c.source.failures = append(c.source.failures, failed)
				continue
			} else if err != nil {
				return err
			}
			recordChanged = c.record.setBadSectors(file.path, badSectors) || recordChanged
			staged = append(staged, filepath.Join(c.to, file.path))
		}
		return nil
	})
	if err == nil && recordChanged {
		err = c.saveRecord()
	}
	for _, path := range staged {
		if err == nil {
			err = c.w.Place(durable.TempFor(path), path)
		}
	}
	return err
}

// unreadableFile is a failure of the old disk that costs a whole file.
type unreadableFile struct{ error }

func sourceError(path string, err error) error {
	if segment.IsMediaError(err) {
		return unreadableFile{fmt.Errorf("%s: %w", path, err)}
	}
	return err
}

func (c *Copy) stage(b *durable.Batch, file item) (badSectors []int64, err error) {
	from, to := filepath.Join(c.from, file.path), filepath.Join(c.to, file.path)
	source, err := c.w.FS.Open(from)
	if err != nil {
		return nil, sourceError(from, err)
	}
	defer source.Close()
	attrs, err := durable.ReadAttrs(from, source.Info())
	if err != nil {
		return nil, sourceError(from, err)
	}
	salvager, size := &segment.Salvager{File: source}, durable.DataEnd(from, source.Info())
	data := &failureKeeper{Reader: io.NewSectionReader(salvager, 0, size)}
	if err := b.Stage(durable.TempFor(to), to, attrs, durable.Padded{Reader: data, Size: source.Info().Size()}); err != nil {
		return nil, err
	}
	if data.err != nil {
		if err := b.Remove(durable.TempFor(to)); err != nil {
			return nil, err
		}
		return nil, sourceError(from, data.err)
	}
	c.Files, c.Bytes = c.Files+1, c.Bytes+size
	return salvager.BadSectors(), nil
}

// failureKeeper ends the data at a read error, which could otherwise not be told from one of the new disk.
type failureKeeper struct {
	io.Reader
	err error
}

func (k *failureKeeper) Read(into []byte) (int, error) {
	n, err := k.Reader.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		k.err, err = err, io.EOF
	}
	return n, err
}

// applyFolderAttrs gives folders the attributes of their sources, and syncs them.
func (c *Copy) applyFolderAttrs(items []item) error {
	return c.w.Do(func(b *durable.Batch) error {
		for _, each := range items {
			if !each.folder {
				continue
			}
			from := filepath.Join(c.from, each.path)
			info, err := c.w.FS.Stat(from)
			if err != nil {
				return err
			}
			attrs, err := durable.ReadAttrs(from, info)
			if err == nil || segment.IsMediaError(err) { // the owner and the mode are known all the same
				err = b.Mkdir(filepath.Join(c.to, each.path), attrs)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
