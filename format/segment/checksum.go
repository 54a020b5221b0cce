package segment

import (
	"hash/crc32"

	"kafsck/format/batch"
)

const (
	// wasteBudget is how many bytes may be checksummed in vain before the
	// scanner switches to prefix sums. Without a bound, 4 MiB of header-like
	// bytes would cost 128 GiB of CRC.
	wasteBudget = 64 << 20
	prefixStep  = 2 << 10
)

// intact reports whether the CRC of a header, which may be a corrected copy,
// holds for the bytes that it claims at pos.
func (s *source) intact(pos int64, header batch.Batch) bool {
	if !header.Framed() || header.Size() > s.size-pos {
		return false
	}
	table, from := header.Checksum()
	size, want := header.Size(), header.CRC()
	inHeader := min(size, int64(len(header)))
	sum := crc32.Checksum(header[from:inHeader], table)
	if s.wasted > wasteBudget && size > 2*prefixStep {
		rest := size - inHeader
		return want == shift(table, sum^s.prefix(table, pos+inHeader), rest)^s.prefix(table, pos+size)
	}
	if s.update(table, sum, pos+inHeader, pos+size) != want {
		s.wasted += size
		return false
	}
	return true
}

// update runs a CRC on over the file's bytes from one position to another.
func (s *source) update(table *crc32.Table, sum uint32, from, to int64) uint32 {
	for ; from < to && s.err == nil; from += maxRead {
		sum = crc32.Update(sum, table, s.peek(from, min(to-from, maxRead)))
	}
	return sum
}

// prefix is the CRC of the file up to pos, from marks that are made once. Two
// prefixes give the CRC of any range in constant time.
func (s *source) prefix(table *crc32.Table, pos int64) uint32 {
	if s.marks == nil {
		s.marks = map[*crc32.Table][]uint32{}
	}
	marks := s.marks[table]
	if marks == nil {
		marks = []uint32{0}
	}
	for n := int64(len(marks)); n <= pos/prefixStep; n++ {
		marks = append(marks, s.update(table, marks[n-1], (n-1)*prefixStep, n*prefixStep))
	}
	s.marks[table] = marks
	return s.update(table, marks[pos/prefixStep], pos-pos%prefixStep, pos)
}

// shift gives what a CRC contributes after n more bytes: crc(A+B) is
// shift(crc(A), len(B)) xor crc(B). It multiplies by x^8n, modulo the polynomial.
func shift(table *crc32.Table, sum uint32, n int64) uint32 {
	polynomial := table[0x80]
	for power := uint32(1 << (31 - 8)); n > 0; n >>= 1 {
		if n&1 != 0 {
			sum = multiply(sum, power, polynomial)
		}
		power = multiply(power, power, polynomial)
	}
	return sum
}

// multiply works on polynomials whose highest bit stands for x^0, as a CRC's does.
func multiply(a, b, polynomial uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ polynomial&-(b&1)
	}
	return product
}
