package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"kafsck/format/state"
)

// ReadState gives a state file to one of package state's readers, which need
// little memory whatever its size. A *state.Error comes as it is; any other names the file.
func ReadState[T any](fsys FS, path string, read func(*io.SectionReader) (T, error)) (content T, err error) {
	file, err := fsys.Open(path)
	if err != nil {
		return content, err
	}
	defer file.Close()
	content, err = read(io.NewSectionReader(file, 0, file.Info().Size()))
	_, malformed := errors.AsType[*state.Error](err)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !malformed && !named {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return content, err
}

// ReadHead is for a state file of a few lines, such as meta.properties. It leaves out what follows the first 64 KiB.
func ReadHead(fsys FS, path string) ([]byte, error) {
	return ReadState(fsys, path, func(file *io.SectionReader) ([]byte, error) {
		head := make([]byte, min(file.Size(), 64<<10))
		n, err := file.ReadAt(head, 0)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return head[:n], err
	})
}

const maxSmallFile = 256 << 20

// ReadFile reads a whole file of up to 256 MiB, such as an index.
func ReadFile(fsys FS, path string) ([]byte, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size := file.Info().Size()
	if size > maxSmallFile {
		return nil, fmt.Errorf("%s: is %d bytes long, over the limit of %d for a state file", path, size, maxSmallFile)
	}
	data := make([]byte, size)
	n, err := file.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}
