package segment

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"kafsck/format/batch"
)

const (
	// Reads start small, for lookups, and double while they are sequential.
	minRead = 4 << 10
	maxRead = 256 << 10
	// maxHeld is the largest batch that a scan holds whole without being asked.
	maxHeld = 4 << 20
)

var buffers = sync.Pool{New: func() any { return new([maxRead]byte) }}

// source reads a file through two windows: one that moves with the scan, and
// one for looking elsewhere without losing it. After an error it gives zeros.
type source struct {
	r          io.ReaderAt
	size       int64
	main, side window
	err        error
	// sectors has no File unless the segment is salvaged.
	sectors Salvager
	segment Segment

	// What keeps the work on a damaged file linear.
	wasted  int64
	marks   map[*crc32.Table][]uint32
	dataEnd int64
}

type window struct {
	pooled    *[maxRead]byte
	data      []byte
	at        int64
	readAhead int64
}

func (w *window) holds(pos, n int64) bool { return pos >= w.at && pos+n <= w.at+int64(len(w.data)) }

// view returns the main window from pos on, with at least n bytes or all that the file has left.
func (s *source) view(pos, n int64) []byte {
	if n = min(n, s.size-pos); !s.main.holds(pos, n) {
		s.fill(&s.main, pos, n)
	}
	return s.main.data[pos-s.main.at:]
}

// peek returns n bytes, or all that the file has left, and leaves the main window where it is.
func (s *source) peek(pos, n int64) []byte {
	w := &s.main
	if n = min(n, s.size-pos); !w.holds(pos, n) {
		if w = &s.side; !w.holds(pos, n) {
			s.fill(w, pos, n)
		}
	}
	return w.data[pos-w.at:][:n]
}

// header is what peek gives of a batch at pos. It lasts until the next read.
func (s *source) header(pos int64) batch.Batch { return s.peek(pos, batch.HeaderSize) }

func (s *source) fill(w *window, pos, n int64) {
	var kept []byte
	if len(w.data) > 0 && w.holds(pos, 0) {
		kept = w.data[pos-w.at:]
		w.readAhead = min(2*w.readAhead, maxRead)
	} else {
		w.readAhead = minRead
	}
	if w.pooled == nil {
		w.pooled = buffers.Get().(*[maxRead]byte)
		w.data = w.pooled[:0]
	}
	size := min(max(n, w.readAhead), s.size-pos)
	if size > int64(cap(w.data)) {
		w.data = make([]byte, 0, size+size/4)
	}
	w.data, w.at = w.data[:size], pos
	have := copy(w.data, kept)
	s.read(w.data[have:], pos+int64(have))
}

func (s *source) read(into []byte, pos int64) {
	if s.err == nil {
		file := s.r
		if s.sectors.File != nil {
			file = &s.sectors
		}
		n, err := file.ReadAt(into, pos)
		if n == len(into) {
			return
		}
		if errors.Is(err, io.EOF) {
			err = ErrChanged
		}
		s.err = fmt.Errorf("at byte %d: %w", pos+int64(n), err)
	}
	clear(into)
}

func (w *window) release() {
	if w.pooled != nil {
		buffers.Put(w.pooled)
	}
	*w = window{}
}
