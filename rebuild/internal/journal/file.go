package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// The undo file, which docs/undo-format.md specifies. It describes each change in
// both directions, so it also serves to finish an interrupted repair.
//
//	"kafsck-undo 1\n"
//	length of the manifest   uint64, big-endian
//	manifest                 JSON
//	data                     the bytes that extents refer to
//	SHA-256 of all the above
const (
	journalMagic   = "kafsck-undo "
	journalVersion = "1"
	journalHead    = journalMagic + journalVersion + "\n"
	maxManifest    = 1 << 30
)

type journal struct {
	Created     time.Time `json:"created"`
	Directories []*record `json:"directories"`

	data overlay.Content
}

// record is the changes to one root.
type record struct {
	Path rawPath `json:"path"`
	Bare bool    `json:"bare,omitempty"`
	// Beside is the way from the undo file to the directory, where the two are
	// likely to move together.
	Beside   rawPath `json:"beside,omitempty"`
	Identity string  `json:"identity,omitempty"`
	// LogsDigests tell whether a broker has written since. They go by folder.
	LogsDigests map[rawPath]string `json:"witnesses"`
	// Leftovers are settled first, since Changes need their names for the swap protocol.
	Leftovers []*entry `json:"leftovers"`
	Changes   []*entry `json:"changes"`
}

// entry is one file. A side is nil where the file does not exist.
type entry struct {
	Path   rawPath  `json:"path"`
	Before *version `json:"before"`
	After  *version `json:"after"`
}

// version is a file's state, and how to make it from the entry's other side.
type version struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	durable.Attrs
	Extents []extent `json:"extents"`
}

// extent is bytes from the other side, from the undo file's data, or zeros.
type extent struct {
	From   string `json:"from"`
	At     int64  `json:"at"`
	Length int64  `json:"length"`
}

const (
	fromKept  = "kept"
	fromData  = "data"
	fromZeros = "zeros"
)

// rawPath is percent-encoded in JSON, which cannot hold every file name.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(p)}).EscapedPath()), nil
}

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = rawPath(path)
	return err
}

func (r *record) entries() []*entry { return slices.Concat(r.Leftovers, r.Changes) }

// contentOf reads a version's own bytes from the journal's data.
func (j *journal) contentOf(v *version) overlay.Content {
	c, data := make(overlay.Content, len(v.Extents)), j.data.Over(nil)
	for i, e := range v.Extents {
		c[i] = overlay.Part{From: map[string]io.ReaderAt{fromData: data, fromZeros: overlay.Zeros{}}[e.From], At: e.At, Length: e.Length}
	}
	return c
}

// encode returns the whole file and its size. The checksum is computed as it is read.
func (j *journal) encode() (io.Reader, int64, error) {
	manifest, err := json.Marshal(j)
	head := append(binary.BigEndian.AppendUint64([]byte(journalHead), uint64(len(manifest))), manifest...)
	sum := sha256.New()
	body := io.TeeReader(io.MultiReader(bytes.NewReader(head), j.data.Over(nil)), sum)
	trailer := readerFunc(func(into []byte) (int, error) { return copy(into, sum.Sum(nil)), io.EOF })
	return io.MultiReader(body, trailer), int64(len(head)) + j.data.Size() + sha256.Size, err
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
	head := make([]byte, len(journalHead)+8)
	n, err := file.ReadAt(head, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case !bytes.HasPrefix(head[:n], []byte(journalMagic)):
		return nil, errors.New("it is not an undo file of kafsck")
	case size < int64(len(head))+sha256.Size:
		return nil, errors.New("the undo file is damaged: it is cut short")
	case !bytes.HasPrefix(head, []byte(journalHead)):
		return nil, fmt.Errorf("the undo file is damaged, or of a newer kafsck: this one reads version %s", journalVersion)
	}
	end, stored := size-sha256.Size, make([]byte, sha256.Size)
	sum, err := digest(io.NewSectionReader(file, 0, end))
	if err == nil {
		_, err = io.ReadFull(io.NewSectionReader(file, end, sha256.Size), stored)
	}
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint64(head[len(journalHead):])
	if sum != fmt.Sprintf("%x", stored) || length > uint64(min(end-int64(len(head)), maxManifest)) {
		return nil, errors.New("the undo file is damaged: its checksum does not match")
	}

	dataAt := int64(len(head)) + int64(length)
	j := &journal{data: overlay.Range(file, dataAt, end-dataAt)}
	if err = json.NewDecoder(io.NewSectionReader(file, int64(len(head)), int64(length))).Decode(j); err == nil {
		err = j.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the undo file is refused: %w", err)
	}
	return j, nil
}

func (j *journal) validate() error {
	for _, r := range j.Directories {
		if r == nil || !filepath.IsAbs(string(r.Path)) || r.Beside != "" && r.Beside != "." && !isOneName(r.Beside) {
			return errors.New("it does not name its directory")
		}
		for folder := range r.LogsDigests {
			if folder != "." && !isOneName(folder) {
				return fmt.Errorf("it names %q, which is outside its directory", folder)
			}
		}
		for _, e := range r.entries() {
			if e == nil {
				return errors.New("it has an empty entry")
			}
			if err := errors.Join(e.validatePath(), j.validateVersion(e.Before, e.After), j.validateVersion(e.After, e.Before)); err != nil {
				return err
			}
		}
	}
	return nil
}

func isOneName(path rawPath) bool {
	return filepath.IsLocal(string(path)) && filepath.Base(string(path)) == string(path) && path != "."
}

// validatePath admits only Kafka's own files, in the directory or in a folder of it.
func (e *entry) validatePath() error {
	folder, name := filepath.Split(string(e.Path))
	if folder != "" && !isOneName(rawPath(folder[:len(folder)-1])) {
		return fmt.Errorf("it names %q, which is outside its directory", e.Path)
	}
	if !logdir.IsKafkaFile(name) {
		return fmt.Errorf("it names %q, which no repair changes", e.Path)
	}
	return nil
}

func (j *journal) validateVersion(v, other *version) error {
	if v == nil {
		return nil
	}
	const maxFile = 1 << 40
	limits := map[string]int64{fromData: j.data.Size(), fromZeros: maxFile}
	if other != nil {
		limits[fromKept] = other.Size
	}
	var size int64
	for _, e := range v.Extents {
		if size += e.Length; e.At < 0 || e.Length <= 0 || e.At > limits[e.From] || e.Length > limits[e.From]-e.At || size > maxFile {
			return errors.New("an extent lies outside its source")
		}
	}
	if size != v.Size || v.Mode != v.Mode.Perm() {
		return errors.New("a file's size or mode is impossible")
	}
	return nil
}
