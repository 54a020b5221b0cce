package damage

import "slices"

// Where a batch's fields lie.
const offsetAt, lengthAt, epochAt, magicAt, countAt, payloadAt = 0, 8, 12, 16, 57, 100

var logKinds = []Kind{
	kind("torn last batch", "torn-batch", inActive(blocks, heals), cutInside(1490)),
	kind("active cut below its last index entry", "torn-batch", inActive(blocks, heals), cutInside(1350)),
	kind("active cut between batches", "index-unsound", [3]string{loses}, cutBefore(1350)),
	kind("zero tail, active", "zeros", inActive(dies, heals), zeroTail(active)),
	kind("zeros past the last index entry", "zeros", inActive(dies, loses), editBatch(1480, zeros)),
	kind("zero tail, closed", "zeros", inClosed(blocks, loses), zeroTail(second)),
	kind("hole, closed", "zeros", inClosed(blocks, loses), hole(600)),
	kind("hole, active", "zeros", inActive(blocks, loses), hole(1300)),
	kind("hole and no snapshot", "zeros", [3]string{blocks, dies, loses}, hole(600), removeAll("*.snapshot")),
	kind("hole and a bad newest snapshot", "zeros", [3]string{dies}, hole(1300), editNewest("*.snapshot", empty)),
	kind("hole, no snapshot, a later .index missing", "zeros", [3]string{dies, dies}, hole(600), removeAll("*.snapshot"), removeSegment(third, ".index")),
	kind("garbage batch", "garbage", inClosed(wrong, loses), editBatch(600, garbage)),

	kind("payload bit, closed", "bad-crc", inClosed(wrong, loses), editBatch(600, flip(payloadAt, 1))),
	kind("payload bit, active", "bad-crc", inActive(wrong, loses), editBatch(1300, flip(payloadAt, 1))),
	kind("payload bit, first batch", "bad-crc", inClosed(wrong, loses), editBatch(0, flip(payloadAt, 1))),
	kind("payload bit, last batch", "bad-crc", inActive(wrong, loses), editBatch(1490, flip(payloadAt, 1))),
	kind("payload bit, transactions", "bad-crc", inClosed(wrong, loses), editBatch(500, flip(payloadAt, 1))).of(Payments),
	kind("payload bit below the log start", "bad-crc", inClosed(ignores, loses), editBatch(450, flip(payloadAt, 1))).of(Trimmed),
	kind("records miscounted under a good CRC", "bad-records", always(blocks), editBatch(600, resealed(add32(countAt, 1)))),

	kind("length a little long", "bad-length", inClosed(blocks, loses), editBatch(600, add32(lengthAt, 4))),
	kind("length a little short", "bad-length", inClosed(blocks, loses), editBatch(600, add32(lengthAt, -4))),
	kind("length past the end, closed", "bad-length", inClosed(wrong, loses), editBatch(500, add32(lengthAt, 1<<20))),
	kind("length past the end, active", "bad-length", inActive(blocks, loses), editBatch(1300, add32(lengthAt, 1<<20))),
	kind("length past the end, after the last index entry", "bad-length", always(loses), editBatch(1480, add32(lengthAt, 1<<20))),
	kind("length negative", "bad-length", inClosed(blocks, loses), editBatch(600, flip(lengthAt, 0x80))),

	kind("offset raised", "bad-offset", always(wrong), editBatch(600, add64(offsetAt, 16))),
	kind("offset raised far", "bad-offset", inClosed(wrong, loses), editBatch(610, add64(offsetAt, 4096))),
	kind("offset raised, last batch", "bad-offset", always(wrong), editBatch(1490, add64(offsetAt, 4096))),
	kind("offset lowered", "bad-offset", always(wrong), editBatch(600, add64(offsetAt, -16))),
	kind("offset lowered far", "bad-offset", inClosed(wrong, loses), editBatch(610, add64(offsetAt, -128))),
	kind("offset lowered, last batch", "bad-offset", always(loses), editBatch(1490, add64(offsetAt, -128))),
	kind("offset under the base", "bad-offset", inClosed(wrong, dies), editBatch(600, add64(offsetAt, -512))),
	kind("offset 2^32 over the base", "bad-offset", inClosed(wrong, dies), editBatch(600, add64(offsetAt, 1<<32))),

	kind("offset under the base, behind a bad batch", "bad-crc", inClosed(wrong, loses), editBatch(900, add64(offsetAt, -512)), editBatch(600, flip(payloadAt, 1))),

	kind("leader epoch raised", "bad-epoch", always(ignores), editBatch(600, add32(epochAt, 64))),
	kind("magic 3", "bad-magic", always(blocks), editBatch(600, flip(magicAt, 1))),
	kind("magic 0", "bad-magic", inClosed(blocks, loses), editBatch(600, flip(magicAt, 2))),

	kind("closed segment cut inside a batch", "torn-batch", inClosed(wrong, loses), cutInside(750)),
	kind("closed segment cut between batches", "index-unsound", inClosed(wrong, heals), cutBefore(750)),
	kind("middle segment empty", "timeindex-unsound", always(wrong), editSegment(second, ".log", empty)),
	kind("middle segment missing", "offset-gap", always(note), removeSegment(second, ".log", ".index", ".timeindex")),
	kind("middle .log missing", "orphan-index", always(ignores), removeSegment(second, ".log")),
	kind("batch twice", "duplicate-batch", always(wrong), twice(1490)),
	kind("segments overlap", "segment-overlap", always(wrong), func(p *Partition) {
		p.edit(p.file(second, ".log"), func(log []byte) []byte { return append(log, p.batch(800).Bytes...) })
	}),
}

func editBatch(offset int64, change edit) func(*Partition) {
	return func(p *Partition) {
		b := p.batch(offset)
		p.edit(b.File, func(log []byte) []byte { copy(log[b.Position:], change(slices.Clone(b.Bytes))); return log })
		p.spoiled(b, b)
	}
}

// hole zeroes 4 KiB, from inside the batch that holds an offset.
func hole(offset int64) func(*Partition) {
	return func(p *Partition) {
		b := p.batch(offset)
		from, to := b.Position+payloadAt, b.Position+payloadAt+4096
		p.edit(b.File, func(log []byte) []byte { clear(log[from:to]); return log })
		p.spoiled(b, p.Batches[slices.IndexFunc(p.Batches, func(last Batch) bool { return last.File == b.File && last.End() >= to })])
	}
}

func zeroTail(segment int) func(*Partition) {
	return func(p *Partition) {
		name := p.file(segment, ".log")
		last := p.lastIn(name)
		p.edit(name, pad(4096))
		p.spoiled(last, last)
		p.Bad.Position, p.Bad.Length, p.Bad.LastGoodOffset = last.End(), 4096, last.LastOffset
	}
}

func cutInside(offset int64) func(*Partition) {
	return func(p *Partition) {
		b := p.batch(offset)
		p.edit(b.File, func(log []byte) []byte { return log[:b.Position+b.Size/2] })
		p.spoiled(b, p.lastIn(b.File))
		p.Bad.Length = b.Size / 2
	}
}

func cutBefore(offset int64) func(*Partition) {
	return func(p *Partition) {
		b := p.batch(offset)
		p.edit(b.File, func(log []byte) []byte { return log[:b.Position] })
	}
}

func twice(offset int64) func(*Partition) {
	return func(p *Partition) {
		b := p.batch(offset)
		p.edit(b.File, func(log []byte) []byte { return slices.Insert(log, int(b.End()), b.Bytes...) })
		p.spoiled(b, b)
		p.Bad.Position, p.Bad.LastGoodOffset = b.End(), b.LastOffset
	}
}

func (p *Partition) lastIn(file string) (last Batch) {
	for _, b := range p.Batches {
		if b.File == file {
			last = b
		}
	}
	return last
}
