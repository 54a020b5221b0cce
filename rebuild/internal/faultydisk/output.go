package faultydisk

import (
	"io/fs"
	"time"

	"kafsck/rebuild/internal/durable"
)

// output stays open until it is synced, so that PowerOff can reach it under any name.
type output struct {
	durable.Output
	disk *Disk
	// before is the file as it was opened, and changes the kind of the operations on it.
	before  fs.FileInfo
	changes kind
	// lose does to the file what a power loss would.
	lose func()
	// folder is "" for a file.
	folder string
}

func (o *output) Write(data []byte) (n int, err error) {
	err = o.disk.do(o.changes, func() error {
		n, err = o.Output.Write(data)
		return err
	})
	return n, err
}

func (o *output) Truncate(size int64) error {
	return o.disk.do(o.changes, func() error { return o.Output.Truncate(size) })
}

func (o *output) Chown(uid, gid int) error {
	return o.disk.do(o.changes, func() error { return o.Output.Chown(uid, gid) })
}

func (o *output) Chmod(mode fs.FileMode) error {
	return o.disk.do(o.changes, func() error { return o.Output.Chmod(mode) })
}

func (o *output) SetXattrs(xattrs durable.Xattrs) error {
	return o.disk.do(o.changes, func() error { return o.Output.SetXattrs(xattrs) })
}

func (o *output) SetModified(t time.Time) error {
	return o.disk.do(o.changes, func() error { return o.Output.SetModified(t) })
}

func (o *output) Sync() error {
	return o.disk.do(syncing, func() error {
		o.disk.synced(o.before, o.folder)
		return nil
	})
}

func (o *output) Close() error { return o.disk.do(opening, func() error { return nil }) }
