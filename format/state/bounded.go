package state

// What keeps the memory for a checkpoint small, whatever the file holds.

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxEntries and maxNameBytes are far above what one log directory holds.
	maxEntries   = 1_000_000
	maxNameBytes = 16 << 20
	// maxLine is above the longest entry. The rest of a longer line is passed over.
	maxLine = 4096
	// maxSalvaged bounds the time spent on a file that is known to be malformed.
	maxSalvaged   = 256 << 20
	shortestEntry = int64(len("0 0\n"))
)

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// lineReader reads as BufferedReader.readLine does: LF, CR and CRLF each end a line.
type lineReader struct {
	file *bufio.Reader
	size int64
	err  error
}

func newLineReader(file *io.SectionReader) *lineReader {
	return &lineReader{file: bufio.NewReaderSize(file, int(min(file.Size(), 64<<10))), size: file.Size()}
}

// lines yields each with its number.
func (r *lineReader) lines(yield func(int, string) bool) {
	var line []byte
	number, afterCR := 1, false
	for {
		c, err := r.file.ReadByte()
		if err != nil {
			if err != io.EOF {
				r.err = err
			} else if len(line) > 0 {
				yield(number, string(line))
			}
			return
		}
		switch {
		case c == '\n' && afterCR:
		case c == '\n' || c == '\r':
			if !yield(number, string(line)) {
				return
			}
			number, line = number+1, line[:0]
		case len(line) < maxLine:
			line = append(line, c)
		case c != ' ':
			line[maxLine-1] = 0 // what was passed over must not leave a line that reads well
		}
		afterCR = c == '\r'
	}
}

// entryList keeps entries up to the limits, and counts them beyond. It holds each topic's name once.
type entryList[Entry any] struct {
	entries []Entry
	offered int

	name      func(*Entry) *string
	names     map[string]string
	nameBytes int
}

func (l *entryList[Entry]) expect(count int64) {
	l.entries = slices.Grow(l.entries, int(min(count, maxEntries)))
}

func (l *entryList[Entry]) reset() { l.entries, l.offered = l.entries[:0], 0 }

func (l *entryList[Entry]) add(entry Entry) {
	if l.offered++; l.overLimit() != nil {
		return
	}
	if len(l.entries) == cap(l.entries) && len(l.entries) > maxEntries/16 {
		l.expect(int64(maxEntries - len(l.entries))) // growing in steps would leave much garbage
	}
	if l.entries = append(l.entries, entry); l.name != nil {
		l.intern(l.name(&l.entries[len(l.entries)-1]))
	}
}

func (l *entryList[Entry]) intern(name *string) {
	const overhead = 64
	if l.names == nil {
		l.names = map[string]string{}
	}
	held, ok := l.names[*name]
	if !ok {
		held = strings.Clone(*name)
		l.names[held], l.nameBytes = held, l.nameBytes+len(held)+overhead
	}
	*name = held
}

var errOverLimit = fmt.Errorf("over the limit for a checkpoint: %d entries, or %d MiB of topic names", maxEntries, maxNameBytes>>20)

func (l *entryList[Entry]) overLimit() error {
	if l.offered > maxEntries || l.nameBytes > maxNameBytes {
		return errOverLimit
	}
	return nil
}
