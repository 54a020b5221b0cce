package segment

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sort"
	"syscall"
)

const (
	// SectorSize is the unit to which a read error is narrowed.
	SectorSize = 512
	// pageSize is the unit in which a system usually fails.
	pageSize = 4 << 10
	// deadRun is the length of bad sectors after which a page is tried only once.
	deadRun = 8 * pageSize
	// maxFailedReads bounds the work on one file, since a disk may take seconds to fail.
	maxFailedReads = 1 << 14
	// filler stands in for unreadable bytes. It passes for neither a header nor preallocated space.
	filler = 0xff
)

// IsMediaError reports a read that failed because the disk cannot give those
// bytes, as opposed to a lack of permission or an interruption.
func IsMediaError(err error) bool {
	const linuxCorrupted, windowsCRC, windowsDevice = 117, 23, 1117
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EIO, syscall.EBADMSG, syscall.ENODATA, syscall.EILSEQ:
		return true
	}
	return runtime.GOOS == "linux" && errno == linuxCorrupted || runtime.GOOS == "windows" && (errno == windowsCRC || errno == windowsDevice)
}

// Salvager reads a file past its bad sectors, and gives the byte 0xff for each
// that it cannot read. A sector that has failed is not tried again. It is for one goroutine.
type Salvager struct {
	File io.ReaderAt

	bad      []int64 // the positions of sectors, in order
	failures int
}

// BadSectors lists the positions of the sectors that have failed, in order.
func (s *Salvager) BadSectors() []int64 { return s.bad }

// badIn returns the bad sectors that a range touches.
func (s *Salvager) badIn(from, to int64) []int64 {
	first := sort.Search(len(s.bad), func(i int) bool { return s.bad[i]+SectorSize > from })
	end, _ := slices.BinarySearch(s.bad, to)
	return s.bad[first:max(first, end)]
}

func (s *Salvager) touches(from, to int64) bool { return len(s.bad) > 0 && len(s.badIn(from, to)) > 0 }

// ReadAt implements io.ReaderAt. It returns no media error until the file has had too many.
func (s *Salvager) ReadAt(into []byte, at int64) (n int, err error) {
	for n < len(into) && err == nil {
		rest, pos := into[n:], at+int64(n)
		var got int
		switch known := s.badIn(pos, at+int64(len(into))); {
		case len(known) == 0:
			got, err = s.read(rest, pos)
		case known[0] > pos:
			got, err = s.read(rest[:known[0]-pos], pos)
		default:
			got = fill(upToNext(SectorSize, rest, pos))
		}
		n += got
	}
	return n, err
}

// read tries the whole range, and after a failure goes on page by page.
func (s *Salvager) read(into []byte, at int64) (n int, err error) {
	if !s.inDeadRun(at) {
		if n, err = s.File.ReadAt(into, at); !s.failed(err) {
			return n, err
		}
	}
	for n < len(into) {
		pos := at + int64(n)
		got, err := s.readPage(upToNext(pageSize, into[n:], pos), pos)
		if n += got; err != nil {
			return n, err
		}
	}
	return n, nil
}

// readPage goes sector by sector where a page fails. In a long run of bad ones it tries only the page's last.
func (s *Salvager) readPage(page []byte, at int64) (n int, err error) {
	if s.failures > maxFailedReads {
		return 0, fmt.Errorf("gave up after %d failed reads; copy the disk with ddrescue first: %w", maxFailedReads, syscall.EIO)
	}
	last := len(page) - 1
	if s.inDeadRun(at) {
		if _, err := s.File.ReadAt(page[last:], at+int64(last)); s.failed(err) {
			return s.giveUp(page, at), nil
		}
	}
	if n, err = s.File.ReadAt(page, at); !s.failed(err) {
		return n, err
	}
	for n < len(page) {
		sector := upToNext(SectorSize, page[n:], at+int64(n))
		got, err := s.File.ReadAt(sector, at+int64(n))
		if s.failed(err) {
			got = s.giveUp(sector, at+int64(n))
		} else if err != nil {
			return n + got, err
		}
		n += got
	}
	return n, nil
}

func (s *Salvager) failed(err error) bool {
	if err == nil || !IsMediaError(err) {
		return false
	}
	s.failures++
	return true
}

func (s *Salvager) inDeadRun(pos int64) bool {
	return len(s.bad) >= deadRun/SectorSize && len(s.badIn(pos-deadRun, pos)) >= deadRun/SectorSize
}

// giveUp notes the sectors of a range as bad.
func (s *Salvager) giveUp(data []byte, at int64) int {
	for sector := at - at%SectorSize; sector < at+int64(len(data)); sector += SectorSize {
		if i, known := slices.BinarySearch(s.bad, sector); !known {
			s.bad = slices.Insert(s.bad, i, sector)
		}
	}
	return fill(data)
}

// upToNext cuts data, which lies at pos, at the next multiple of a unit.
func upToNext(unit int64, data []byte, pos int64) []byte {
	return data[:min(int64(len(data)), unit-pos%unit)]
}

func fill(data []byte) int {
	for i := range data {
		data[i] = filler
	}
	return len(data)
}

// unreadableIn counts the bytes of a range that lie in bad sectors.
func (s *Salvager) unreadableIn(from, to int64) (bytes int64) {
	for _, sector := range s.badIn(from, to) {
		bytes += min(to, sector+SectorSize) - max(from, sector)
	}
	return bytes
}
