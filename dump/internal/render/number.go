package render

import (
	"encoding/binary"
	"math/bits"
)

// appendInt is strconv.AppendInt in base 10, without its second buffer. Most of what a dump prints is numbers.
func appendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return appendUint(append(dst, '-'), uint64(-n))
	}
	return appendUint(dst, uint64(n))
}

func appendUint(dst []byte, n uint64) []byte {
	const zeros = 0x3030303030303030
	switch {
	case n < 10:
		return append(dst, '0'+byte(n))
	case n >= 1e8:
		return binary.LittleEndian.AppendUint64(appendUint(dst, n/1e8), eightDigits(n%1e8)|zeros)
	}
	digits := eightDigits(n)
	leading := bits.TrailingZeros64(digits) / 8
	return binary.LittleEndian.AppendUint64(dst, (digits|zeros)>>(8*leading))[:len(dst)+8-leading]
}

// eightDigits gives each digit a byte, the first in the lowest. It splits n into
// halves three times, dividing all the parts at once by a multiplication and a shift.
func eightDigits(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f_0000007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-10*tens)<<8
}
