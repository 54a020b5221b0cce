//go:build linux

package volume

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"kafsck/testdata/badsectors"
)

// MountDying shows a directory in a folder, read-only and with bad sectors, which go by
// each file's path within it. Their errors come from the kernel, through its page cache,
// so any process meets them. It skips the test without root or FUSE.
func MountDying(tb testing.TB, dir, folder string, bad map[string]badsectors.Range) {
	tb.Helper()
	mountDying(tb, dir, folder, bad, syscall.MS_RDONLY)
}

// MountDyingWritable is MountDying for a broker, which opens every log for writing.
func MountDyingWritable(tb testing.TB, dir, folder string, bad map[string]badsectors.Range) {
	tb.Helper()
	mountDying(tb, dir, folder, bad, 0)
}

func mountDying(tb testing.TB, dir, folder string, bad map[string]badsectors.Range, flags uintptr) {
	tb.Helper()
	if _, err := os.Stat("/dev/fuse"); err != nil || os.Getuid() != 0 {
		tb.Skip("this user cannot mount a volume with bad sectors")
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		tb.Fatal(err)
	}
	root := &dyingNode{&fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: dir}}, bad}
	server, err := fs.Mount(folder, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, DirectMountFlags: flags}})
	if errors.Is(err, syscall.EPERM) {
		tb.Skip("this user cannot mount a volume with bad sectors")
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := server.Unmount(); err != nil {
			tb.Error(err)
		}
	})
}

type dyingNode struct {
	*fs.LoopbackNode
	bad map[string]badsectors.Range
}

func (n *dyingNode) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &dyingNode{child.(*fs.LoopbackNode), n.bad}
}

func (n *dyingNode) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	file, fuseFlags, errno := n.LoopbackNode.Open(ctx, flags)
	if bad, spoiled := n.bad[n.Path(nil)]; spoiled && errno == 0 {
		file = dyingFile{file.(fs.FileReader), file.(fs.FileReleaser), file.(fs.FileFsyncer), bad}
	}
	return file, fuseFlags, errno
}

type dyingFile struct {
	fs.FileReader
	fs.FileReleaser
	fs.FileFsyncer
	bad badsectors.Range
}

func (f dyingFile) Read(ctx context.Context, into []byte, at int64) (fuse.ReadResult, syscall.Errno) {
	if f.bad.Touches(at, at+int64(len(into))) {
		return nil, syscall.EIO
	}
	return f.FileReader.Read(ctx, into, at)
}
