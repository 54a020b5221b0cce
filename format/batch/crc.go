package batch

import "hash/crc32"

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
