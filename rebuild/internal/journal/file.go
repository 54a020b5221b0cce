package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/overlay"
)

// The layout of an undo file:
//
//	"kafsck-undo 2\n"
//	length of the manifest   uint64, big-endian
//	manifest                 JSON
//	data                     the bytes that extents refer to
//	SHA-256 of all the above
const (
	magic       = "kafsck-undo "
	firstLine   = magic + "2\n"
	firstLineV1 = magic + "1\n"
	maxManifest = 1 << 30
)

// encode returns the whole file and its size. The checksum is computed as it is read.
func (j *journal) encode() (io.Reader, int64, error) {
	manifest, err := json.Marshal(j)
	head := binary.BigEndian.AppendUint64([]byte(firstLine), uint64(len(manifest)))
	sum := sha256.New()
	body := io.TeeReader(io.MultiReader(bytes.NewReader(head), bytes.NewReader(manifest), j.data.Over(nil)), sum)
	trailer := readerFunc(func(into []byte) (int, error) { return copy(into, sum.Sum(nil)), io.EOF })
	return io.MultiReader(body, trailer), int64(len(head)+len(manifest)) + j.data.Size() + sha256.Size, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

// readJournal checks the whole file before it believes any of it.
func readJournal(fsys logdir.FS, path string) (*journal, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	j, err := decodeJournal(overlay.FileAt{FS: fsys, Path: path}, info.Size())
	if err != nil && !strings.Contains(err.Error(), path) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return j, err
}

func decodeJournal(file io.ReaderAt, size int64) (*journal, error) {
	const manifestAt = int64(len(firstLine) + 8)
	length, err := readHead(file, size)
	if err != nil {
		return nil, err
	}
	end, stored := size-sha256.Size, make([]byte, sha256.Size)
	sum, err := sha256Of(io.NewSectionReader(file, 0, end))
	if err == nil {
		_, err = io.ReadFull(io.NewSectionReader(file, end, sha256.Size), stored)
	}
	if err != nil {
		return nil, err
	}
	if sum != fmt.Sprintf("%x", stored) || length > uint64(min(end-manifestAt, maxManifest)) {
		return nil, errors.New("the undo file is damaged: its checksum does not match")
	}

	dataAt := manifestAt + int64(length)
	j := &journal{data: overlay.Range(file, dataAt, end-dataAt)}
	if err = json.NewDecoder(io.NewSectionReader(file, manifestAt, int64(length))).Decode(j); err == nil {
		err = j.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the undo file is refused: %w", err)
	}
	return j, nil
}

func readHead(file io.ReaderAt, size int64) (manifestLength uint64, err error) {
	head := make([]byte, len(firstLine)+8)
	n, err := file.ReadAt(head, 0)
	switch line := string(head[:len(firstLine)]); {
	case err != nil && !errors.Is(err, io.EOF):
		return 0, err
	case !bytes.HasPrefix(head[:n], []byte(magic)):
		return 0, errors.New("it is not an undo file of kafsck")
	case size < int64(len(head))+sha256.Size:
		return 0, errors.New("the undo file is damaged: it is cut short")
	case line != firstLine && line != firstLineV1:
		return 0, errors.New("the undo file is damaged, or of a newer kafsck: this one reads versions 1 and 2")
	}
	return binary.BigEndian.Uint64(head[len(firstLine):]), nil
}
