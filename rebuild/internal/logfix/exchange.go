package logfix

import (
	"io"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
)

const (
	// maxBlocks bounds the blocks of one segment of which every pair is tried.
	maxBlocks = 32
	// maxWalked is the largest batch that is read to try a pair.
	maxWalked = 1 << 20
	// confirmBudget is how many bytes may be scanned to confirm pairs, beyond the first.
	confirmBudget = 64 << 20
)

// block is a disk block at or beside a damaged range.
type block struct {
	position, size int64
	// walkFrom is where a batch should begin, at or before the block.
	walkFrom int64
}

func (b block) end() int64 { return b.position + b.size }

// exchange is a segment as it would be with two blocks in each other's place.
type exchange struct {
	file io.ReaderAt
	a, b block
}

func (e exchange) edits() []overlay.Edit {
	return []overlay.Edit{
		{At: e.a.position, Length: e.a.size, With: overlay.Range(e.file, e.b.position, e.b.size)},
		{At: e.b.position, Length: e.b.size, With: overlay.Range(e.file, e.a.position, e.a.size)},
	}
}

// exchangeBlocks puts back two blocks that a disk has written in each other's
// place. The proof is that every batch which touches either is then good.
func exchangeBlocks(l *draftLog, scans []*segmentScan) error {
	for _, s := range scans {
		for _, size := range [...]int64{4 << 10, segment.SectorSize, 8 << 10, 64 << 10} {
			blocks := blocksNear(s, size)
			if len(blocks) < 2 || len(blocks) > maxBlocks {
				continue
			}
			if err := exchangeAmong(l, s, blocks); err != nil || l.edited() {
				return err
			}
		}
	}
	return nil
}

// blocksNear takes one block more on each side of misplaced batches, since their counterpart may seem to fit.
func blocksNear(s *segmentScan, size int64) (blocks []block) {
	for _, r := range s.ranges {
		if r.length == 0 || r.crashTail || r.stretch.UnreadableBytes > 0 || r.only(segment.Zeros) {
			continue
		}
		margin := size * int64(min(r.stretch.Foreign, 1))
		for at := max(r.position-margin, 0) / size * size; at < r.end()+margin && at+size <= s.size && len(blocks) <= maxBlocks; at += size {
			if len(blocks) == 0 || blocks[len(blocks)-1].position < at {
				blocks = append(blocks, block{at, size, min(r.position, at)})
			}
		}
	}
	return blocks
}

func exchangeAmong(l *draftLog, s *segmentScan, blocks []block) error {
	open, err := l.view.Open(s.Segment)
	if err != nil {
		return err
	}
	defer open.Close()
	file, budget := &segment.Salvager{File: open.Log}, int64(confirmBudget)
	for i, a := range blocks {
		for _, b := range blocks[i+1:] {
			if b.walkFrom < a.end() { // that start is a misplaced batch's
				b.walkFrom = a.walkFrom
			}
			e, tried := exchange{file, a, b}, open.Segment
			tried.Log = overlay.Range(file, 0, s.size).Edited(e.edits()).Over(nil)
			if budget < 0 || !walksThrough(tried.Log, a) || !walksThrough(tried.Log, b) {
				continue
			}
			budget -= s.size
			if healed, err := heals(tried, a, b); err != nil {
				return err
			} else if healed {
				return carryOutExchange(l, s, e)
			}
		}
	}
	return nil
}

// walksThrough is the quick test of a pair: intact batches lead from the damage's start to the end of the block.
func walksThrough(log io.ReaderAt, b block) bool {
	for at := b.walkFrom; at < b.end(); {
		header := make(batch.Batch, batch.HeaderSize)
		n, _ := log.ReadAt(header, at)
		if header = header[:n]; !header.Plausible() || header.Size() > maxWalked {
			return false
		}
		whole := make(batch.Batch, header.Size())
		if n, _ := log.ReadAt(whole, at); n < len(whole) || !whole.Valid() {
			return false
		}
		at += int64(len(whole))
	}
	return true
}

// heals reports that good batches cover both blocks and their edges.
func heals(log segment.Segment, blocks ...block) (bool, error) {
	log.Evidence = nil // the bytes must prove it by themselves
	spans := log.Scan()
	defer spans.Close()
	for spans.Next() {
		touched := func(b block) bool { return spans.Position <= b.end() && spans.End() >= b.position }
		if spans.Cause != segment.Good && slices.ContainsFunc(blocks, touched) {
			return false, nil
		}
	}
	return spans.Err() == nil, spans.Err()
}

func carryOutExchange(l *draftLog, s *segmentScan, e exchange) error {
	for _, edit := range e.edits() {
		content, err := io.ReadAll(edit.With.Over(nil))
		if err != nil {
			return err
		}
		l.replace(s, edit.At, edit.Length, overlay.Literal(content))
	}
	l.Add(plan.ExchangeBlocks, s.path, "exchange the blocks of %s at bytes %d and %d, which lie in each other's place; all their batches are then intact and in order",
		text.Size(e.a.size), e.a.position, e.b.position)
	return nil
}
