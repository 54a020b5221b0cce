package overlay

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sort"

	"kafsck/format/logdir"
)

// Part is a run of bytes from somewhere.
type Part struct {
	// From is nil for bytes that are kept from the file as it was.
	From       io.ReaderAt
	At, Length int64
}

// Content is a file's bytes, without holding them.
type Content []Part

// Literal is content that is held in memory.
func Literal(data []byte) Content { return Content{{bytes.NewReader(data), 0, int64(len(data))}} }

// Size is the number of bytes.
func (c Content) Size() (size int64) {
	for _, p := range c {
		size += p.Length
	}
	return size
}

// Edit replaces a run of a file's bytes.
type Edit struct {
	At, Length int64
	With       Content
}

// Edited applies edits that are in order and do not overlap.
func (c Content) Edited(edits []Edit) (result Content) {
	rest, at := slices.Clone(c), int64(0)
	advance := func(to int64, keep bool) {
		for ; len(rest) > 0 && at+rest[0].Length <= to; at, rest = at+rest[0].Length, rest[1:] {
			if keep {
				result = append(result, rest[0])
			}
		}
		if n := to - at; len(rest) > 0 && n > 0 {
			if keep {
				result = append(result, Part{rest[0].From, rest[0].At, n})
			}
			rest[0].At, rest[0].Length, at = rest[0].At+n, rest[0].Length-n, to
		}
	}
	for _, e := range edits {
		advance(e.At, true)
		advance(e.At+e.Length, false)
		result = append(result, e.With...)
	}
	return append(result, rest...)
}

// Inverse is the old file in terms of the new one. What c does not keep comes from old.
func (c Content) Inverse(old io.ReaderAt, oldSize int64) (result Content) {
	var newAt, oldAt int64
	for _, p := range c {
		if p.From == nil {
			result = append(result, Part{old, oldAt, p.At - oldAt}, Part{nil, newAt, p.Length})
			oldAt = p.At + p.Length
		}
		newAt += p.Length
	}
	return append(result, Part{old, oldAt, oldSize - oldAt})
}

// Over reads the content, with kept bytes from old.
func (c Content) Over(old io.ReaderAt) *io.SectionReader {
	j := joined{parts: slices.Clone(c), ends: make([]int64, len(c))}
	var size int64
	for i, p := range c {
		if p.From == nil {
			j.parts[i].From = old
		}
		size += p.Length
		j.ends[i] = size
	}
	return io.NewSectionReader(j, 0, size)
}

type joined struct {
	parts []Part
	ends  []int64
}

func (j joined) ReadAt(into []byte, at int64) (n int, err error) {
	for i := sort.Search(len(j.ends), func(i int) bool { return j.ends[i] > at }); n < len(into) && i < len(j.parts); i++ {
		p, left := j.parts[i], j.ends[i]-at
		want := int(min(left, int64(len(into)-n)))
		if want == 0 {
			continue
		}
		got, err := p.From.ReadAt(into[n:n+want], p.At+p.Length-left)
		if n, at = n+got, at+int64(got); got < want {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF // a short file must not pass for a short content
			}
			return n, err
		}
	}
	return n, nil
}

// FileAt opens the file for each read, so that a plan holds no descriptors.
type FileAt struct {
	FS   logdir.FS
	Path string
}

// ReadAt implements io.ReaderAt.
func (f FileAt) ReadAt(into []byte, at int64) (int, error) {
	file, err := f.FS.Open(f.Path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(into, at)
}

// Zeros reads as zeros, anywhere.
type Zeros struct{}

// ReadAt implements io.ReaderAt.
func (Zeros) ReadAt(into []byte, _ int64) (int, error) {
	clear(into)
	return len(into), nil
}

// Range is bytes of another source.
func Range(from io.ReaderAt, at, length int64) Content { return Content{{from, at, length}} }

// Kept is the first bytes of the file as it was.
func Kept(length int64) Content { return Range(nil, 0, length) }

// Keeps reports whether any bytes are kept from the file as it was.
func (c Content) Keeps() bool {
	return slices.ContainsFunc(c, func(p Part) bool { return p.From == nil })
}
