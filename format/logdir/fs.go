package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// FS is all that kafsck needs to read a directory. It takes the system's own
// paths. Wrapping one meters the reads, or shows the files as a repair would leave them.
type FS interface {
	// Open opens a regular file, and refuses anything else.
	Open(path string) (File, error)
	// ReadDir lists a folder in no particular order.
	ReadDir(path string) ([]fs.DirEntry, error)
	// Stat follows symbolic links.
	Stat(path string) (fs.FileInfo, error)
	// Locked reports whether a process holds a record lock on the file. It takes none.
	Locked(path string) bool
	// Free is the space left on a writable file system, where the system says.
	Free(path string) (bytes int64, known bool)
}

// File is a file open for reading.
type File interface {
	io.ReaderAt
	io.Closer
	// Info describes the file as it was when it was opened.
	Info() fs.FileInfo
}

// Disk is the real file system.
type Disk struct{}

type diskFile struct {
	*os.File
	info fs.FileInfo
}

func (f diskFile) Info() fs.FileInfo { return f.info }

// Open implements FS.
func (Disk) Open(path string) (File, error) {
	// Opening a FIFO would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(path, info.Mode())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return diskFile{file, info}, nil
}

// ReadDir implements FS.
func (Disk) ReadDir(path string) ([]fs.DirEntry, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// Stat implements FS.
func (Disk) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

func notRegular(path string, mode fs.FileMode) error {
	kind := "a device or a socket"
	switch {
	case mode.IsDir():
		kind = "a folder"
	case mode&fs.ModeNamedPipe != 0:
		kind = "a FIFO"
	}
	return fmt.Errorf("%s: is %s, not a regular file", path, kind)
}

func exists(fsys FS, path string) bool {
	_, err := fsys.Stat(path)
	return err == nil
}
