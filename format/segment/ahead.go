package segment

import (
	"io"
	"sync"

	"kafsck/format/batch"
)

const (
	aheadBlocks = 4
	aheadRead   = 512 << 10
	// aheadLargest is the largest batch that is read ahead: a broker's default limit, and a little more.
	aheadLargest = 1<<20 + 64<<10
	// aheadReview is how far a scan goes before it asks again whether a core is idle.
	aheadReview = 8 << 20
)

// readAhead is a goroutine that fills blocks with the whole batches that come
// next. It ends at anything else, and leaves that for the scan to meet by itself.
type readAhead struct {
	idle     func() bool
	reviewAt int64

	free    chan []byte
	full    chan blockAhead // nil while there is no goroutine
	stopped chan struct{}
	reader  sync.WaitGroup

	blockAhead       // that the scan is in
	at         int64 // its position in the file
	used       int
}

// blockAhead is whole batches. The goroutine checks their CRCs only while the
// scan has other blocks waiting, which shares the work out evenly.
type blockAhead struct {
	block   []byte
	checked bool
}

// ReadAhead lets a long scan read on a second core, for as long as idle reports
// that there is one. The spans are the same. The scanner must be closed before its file.
func (s *Scanner) ReadAhead(idle func() bool) {
	s.ahead.idle, s.ahead.reviewAt = idle, s.End()+aheadReview
}

// stepAhead is Next for the usual batch, which has been read ahead and continues the
// one before. It does only what that needs, since a log may have many millions.
func (s *Scanner) stepAhead(pos int64) bool {
	a := &s.ahead
	rest := a.block[a.used:]
	if len(rest) < batch.HeaderSize || pos != a.at+int64(a.used) || splitsHeader(pos) {
		return false
	}
	header := batch.Batch(rest[:batch.HeaderSize])
	size, last := header.Size(), header.LastOffset()
	b := batch.Batch(rest[:size])
	if header.BaseOffset() != s.lastOffset+1 || header.LeaderEpoch() != s.lastEpoch || last <= s.lastOffset || !a.checked && !b.Valid() {
		return false
	}
	a.used += len(b)
	s.Position, s.Length, s.Batch, s.lastOffset = pos, size, b, last
	return true
}

// batchAhead returns the batch at pos if it has been read ahead and is intact.
func (s *Scanner) batchAhead(pos int64) batch.Batch {
	a := &s.ahead
	if (a.used == len(a.block) || pos != a.at+int64(a.used)) && !s.nextBlock(pos) {
		return nil
	}
	b := batch.Batch(a.block[a.used:])
	b = b[:b.Size()]
	if a.used += len(b); !a.checked && !b.Valid() {
		return nil
	}
	return b
}

// header is the one at pos if that is next in the block, or nil.
func (a *readAhead) header(pos int64) batch.Batch {
	if pos != a.at+int64(a.used) || a.used == len(a.block) {
		return nil
	}
	return a.block[a.used:]
}

func (s *Scanner) nextBlock(pos int64) bool {
	a := &s.ahead
	if pos != a.at+int64(a.used) { // the scan has passed damage
		a.stop()
	}
	if pos >= a.reviewAt {
		if a.reviewAt = pos + aheadReview; !a.idle() {
			a.stop()
		} else if a.full == nil {
			a.start(s.r, pos, s.size)
		}
	}
	if a.full == nil {
		return false
	}
	a.releaseBlock()
	if a.blockAhead, a.at = <-a.full, pos; a.block == nil {
		a.stop()
	}
	return a.block != nil
}

func (a *readAhead) start(r io.ReaderAt, pos, size int64) {
	if a.free == nil {
		a.free = make(chan []byte, aheadBlocks)
		for range aheadBlocks {
			a.free <- make([]byte, aheadLargest+aheadRead)
		}
	}
	a.full, a.stopped = make(chan blockAhead, aheadBlocks), make(chan struct{})
	a.reader.Go(func() {
		defer close(a.full)
		for rest, more := []byte(nil), true; more; {
			select {
			case <-a.stopped:
				return
			case block := <-a.free:
				block = append(block[:0], rest...)
				into := block[len(block):][:min(aheadRead, size-pos)]
				n, _ := r.ReadAt(into, pos)
				block, pos = block[:len(block)+n], pos+int64(n)
				check := len(a.full) > 0
				end, clean := wholeBatches(block, check)
				if rest, more = block[end:], clean && n == aheadRead; end > 0 {
					a.full <- blockAhead{block[:end], check}
				} else {
					a.free <- block
				}
			}
		}
	})
}

// wholeBatches returns where they end, and whether more bytes could add to them.
func wholeBatches(block []byte, check bool) (end int, clean bool) {
	for len(block)-end >= batch.HeaderSize {
		b := batch.Batch(block[end:])
		size := b.Size()
		switch {
		case !b.Framed() || uint8(b.Magic()) > 2 || size > aheadLargest:
			return end, false
		case size > int64(len(b)):
			return end, true
		case check && !b[:size].Valid():
			return end, false
		}
		end += int(size)
	}
	return end, true
}

func (a *readAhead) releaseBlock() {
	if a.block != nil {
		a.free <- a.block
	}
	a.block, a.used = nil, 0
}

// stop waits for the goroutine, and takes back the blocks that it has filled.
func (a *readAhead) stop() {
	if a.full == nil {
		return
	}
	close(a.stopped)
	a.reader.Wait()
	for unused := range a.full {
		a.free <- unused.block
	}
	a.releaseBlock()
	a.full = nil
}
