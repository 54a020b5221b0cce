package batch

import (
	"hash/crc32"
	"math/bits"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum describes the CRC of the batch's format: its polynomial's table,
// and the first byte that it covers.
func (b Batch) Checksum() (table *crc32.Table, from int) {
	if b.legacy() {
		return crc32.IEEETable, magicAt
	}
	return castagnoli, attributesAt
}

// Valid reports whether the stored CRC is that of b, which must be the whole batch.
func (b Batch) Valid() bool {
	if b.legacy() {
		return crc32.ChecksumIEEE(b[magicAt:]) == b.CRC()
	}
	return crc32.Checksum(b[attributesAt:], castagnoli) == be.Uint32(b[crcAt:])
}

// FlippedBit finds, in linear time, the one bit that explains the failed CRC of
// a whole batch. A CRC is linear, so the two sums differ by the CRC of that bit
// alone, which depends only on how far the bit is from the end.
func (b Batch) FlippedBit() (at int, mask byte, ok bool) {
	table, from := b.Checksum()
	difference := crc32.Checksum(b[from:], table) ^ b.CRC()
	if bits.OnesCount32(difference) == 1 {
		// The stored CRC itself, which stands just before what it covers.
		bit := bits.TrailingZeros32(difference)
		return from - 1 - bit/8, 1 << (bit % 8), true
	}
	polynomial := table[0x80]
	effect := polynomial // of the last bit
	for at = len(b) - 1; at >= from; at-- {
		for mask = 0x80; mask != 0; mask >>= 1 {
			if effect == difference {
				return at, mask, true
			}
			effect = effect>>1 ^ polynomial&-(effect&1)
		}
	}
	return 0, 0, false
}
