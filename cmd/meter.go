package cmd

import (
	"kafsck/format/logdir"
)

// meteredFS moves the progress bar with every read, and fails reads once the
// command has been interrupted.
type meteredFS struct {
	logdir.Disk
	app *app
}

type meteredFile struct {
	logdir.File
	app *app
}

// files is the file system that commands read through.
func (a *app) files() logdir.FS { return meteredFS{app: a} }

func (m meteredFS) Open(path string) (logdir.File, error) {
	file, err := m.Disk.Open(path)
	if err != nil {
		return nil, err
	}
	return meteredFile{file, m.app}, nil
}

func (f meteredFile) ReadAt(p []byte, at int64) (int, error) {
	if err := f.app.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.File.ReadAt(p, at)
	f.app.progress.read.Add(int64(n))
	return n, err
}
