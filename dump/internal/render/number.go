package render

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

// appendInt is strconv.AppendInt in base 10, without its second buffer. Most of what a
// dump prints is numbers: with strconv, Kafka's text took 1.4 to 1.9 times the CPU time.
func appendInt(dst []byte, n int64) []byte {
	switch {
	case uint64(n) < 10:
		return append(dst, '0'+byte(n))
	case n == -1:
		return append(dst, "-1"...)
	case n < 0 || n >= 1e16:
		return strconv.AppendInt(dst, n, 10)
	case n < 1e8:
		return appendTrimmed(dst, eightDigits(uint32(n)))
	}
	high, low := uint32(uint64(n)/1e8), uint32(uint64(n)%1e8)
	return binary.LittleEndian.AppendUint64(appendTrimmed(dst, eightDigits(high)), eightDigits(low)|zeroCharacters)
}

const zeroCharacters = 0x3030303030303030

// appendTrimmed leaves out the leading zeros of digits that are not all zero.
func appendTrimmed(dst []byte, digits uint64) []byte {
	leading := uint(bits.TrailingZeros64(digits)) / 8
	return binary.LittleEndian.AppendUint64(dst, (digits|zeroCharacters)>>(8*leading))[:len(dst)+8-int(leading)]
}

// eightDigits gives each digit a byte, the first in the lowest.
func eightDigits(n uint32) uint64 {
	return uint64(fourDigits[n/10000]) | uint64(fourDigits[n%10000])<<32
}

var fourDigits = func() *[10000]uint32 {
	table := new([10000]uint32)
	for n := range uint32(len(table)) {
		table[n] = n/1000 | n/100%10<<8 | n/10%10<<16 | n%10<<24
	}
	return table
}()
