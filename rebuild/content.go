package rebuild

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"sort"

	"kafsck/format/logdir"
)

// part is a run of bytes from somewhere.
type part struct {
	// from is nil for bytes that are kept from the file as it was.
	from       io.ReaderAt
	at, length int64
}

// content is a file's bytes, without holding them.
type content []part

func literal(data []byte) content { return content{{bytes.NewReader(data), 0, int64(len(data))}} }

func (c content) size() (size int64) {
	for _, p := range c {
		size += p.length
	}
	return size
}

// edit replaces a run of a file's bytes.
type edit struct {
	at, length int64
	with       content
}

// edited applies edits that are in order and do not overlap.
func (c content) edited(edits []edit) (result content) {
	rest, at := slices.Clone(c), int64(0)
	advance := func(to int64, keep bool) {
		for ; len(rest) > 0 && at+rest[0].length <= to; at, rest = at+rest[0].length, rest[1:] {
			if keep {
				result = append(result, rest[0])
			}
		}
		if n := to - at; len(rest) > 0 && n > 0 {
			if keep {
				result = append(result, part{rest[0].from, rest[0].at, n})
			}
			rest[0].at, rest[0].length, at = rest[0].at+n, rest[0].length-n, to
		}
	}
	for _, e := range edits {
		advance(e.at, true)
		advance(e.at+e.length, false)
		result = append(result, e.with...)
	}
	return append(result, rest...)
}

// inverse is the old file in terms of the new one. What c does not keep comes from old.
func (c content) inverse(old io.ReaderAt, oldSize int64) (result content) {
	var newAt, oldAt int64
	for _, p := range c {
		if p.from == nil {
			result = append(result, part{old, oldAt, p.at - oldAt}, part{nil, newAt, p.length})
			oldAt = p.at + p.length
		}
		newAt += p.length
	}
	return append(result, part{old, oldAt, oldSize - oldAt})
}

// over reads the content, with kept bytes from old.
func (c content) over(old io.ReaderAt) *io.SectionReader {
	j := joined{parts: slices.Clone(c), ends: make([]int64, len(c))}
	var size int64
	for i, p := range c {
		if p.from == nil {
			j.parts[i].from = old
		}
		size += p.length
		j.ends[i] = size
	}
	return io.NewSectionReader(j, 0, size)
}

type joined struct {
	parts []part
	ends  []int64
}

func (j joined) ReadAt(into []byte, at int64) (n int, err error) {
	for i := sort.Search(len(j.ends), func(i int) bool { return j.ends[i] > at }); n < len(into) && i < len(j.parts); i++ {
		p, left := j.parts[i], j.ends[i]-at
		want := int(min(left, int64(len(into)-n)))
		if want == 0 {
			continue
		}
		got, err := p.from.ReadAt(into[n:n+want], p.at+p.length-left)
		if n, at = n+got, at+int64(got); got < want {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF // a short file must not pass for a short content
			}
			return n, err
		}
	}
	return n, nil
}

// fileAt opens the file for each read, so that a plan holds no descriptors.
type fileAt struct {
	fsys logdir.FS
	path string
}

func (f fileAt) ReadAt(into []byte, at int64) (int, error) {
	file, err := f.fsys.Open(f.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(into, at)
}

type zeros struct{}

func (zeros) ReadAt(into []byte, _ int64) (int, error) {
	clear(into)
	return len(into), nil
}

func digest(r *io.SectionReader) (string, error) {
	sum := sha256.New()
	err := feed(sum, r)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func feed(sum io.Writer, r *io.SectionReader) error {
	_, err := io.CopyBuffer(sum, r, make([]byte, min(r.Size()+1, 256<<10)))
	return err
}
