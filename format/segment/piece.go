package segment

import "kafsck/format/batch"

// piece is a span while it is being examined. For a batch whose CRC holds, its
// fields are the best values known, which mend writes back.
type piece struct {
	pos, size   int64
	first, last int64
	crc         uint32
	epoch       int32
	magic       int8
	cause       Cause
	wrapper     bool // first is unknown, and set to last
	proven      bool // the CRC holds, so the records are what was written
	mendable    bool
	doubtful    bool  // it may be another log's
	foreign     int32 // how many intact batches in it do not belong here
}

func newPiece(pos int64, h batch.Batch) piece {
	return piece{
		pos: pos, size: h.Size(), first: h.BaseOffset(), last: h.LastOffset(),
		crc: h.CRC(), epoch: h.LeaderEpoch(), magic: h.Magic(), wrapper: h.Wrapper(), proven: true,
	}
}

func (p piece) end() int64 { return p.pos + p.size }

// width is the number of offsets that the batch occupies.
func (p piece) width() int64 { return p.last - p.first + 1 }

// follows reports whether the batch may come after that offset and epoch.
// Epoch -1 means none, and fits anywhere.
func (p piece) follows(offset int64, epoch int32) bool {
	return p.first > offset && p.last >= p.first && (p.epoch >= epoch || p.epoch == -1)
}

// framed reports whether the piece's end is a batch's end.
func (p piece) framed() bool { return p.cause < Torn }

func (p *piece) markForeign() { *p = piece{pos: p.pos, size: p.size, cause: BadOffset, foreign: 1} }

func (p piece) mend(header batch.Batch) batch.Batch {
	header.SetMagic(p.magic)
	header.SetSize(p.size)
	header.SetBaseOffset(p.first)
	if p.magic == 2 {
		header.SetLeaderEpoch(p.epoch)
	}
	return header
}
