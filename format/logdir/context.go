package logdir

import "context"

// WithContext returns a file system whose files fail to open, and to read, once the context has ended.
func WithContext(ctx context.Context, fsys FS) FS { return contextFS{fsys, ctx} }

type contextFS struct {
	FS
	ctx context.Context
}

type contextFile struct {
	File
	ctx context.Context
}

func (c contextFS) Open(path string) (File, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	file, err := c.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return contextFile{file, c.ctx}, nil
}

func (f contextFile) ReadAt(p []byte, at int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, at)
}
