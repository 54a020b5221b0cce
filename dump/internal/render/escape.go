package render

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// shortForms holds for each byte the one or two bytes that stand for it in a
// JSON string, little-endian, and how many they are. The rest get noShortForm.
var shortForms, shortSizes = func() (forms [256]uint16, sizes [256]uint16) {
	for b := range uint16(256) {
		if forms[b], sizes[b] = b, 1; b < ' ' || b > '~' {
			sizes[b] = noShortForm
		}
	}
	for i, b := range []byte("\"\\\n\r\t") {
		forms[b], sizes[b] = uint16(`"\nrt`[i])<<8|'\\', 2
	}
	return forms, sizes
}()

const (
	blockSize   = 8
	noShortForm = 256 // more than a block's short forms add up to
)

// appendJSONText appends valid UTF-8 as the inside of a JSON string.
func appendJSONText(dst, s []byte) []byte {
	const longestForm = len(`\u0000`)
	dst = slices.Grow(dst, longestForm*len(s)+len(blockRoom{}))
	for len(s) > 0 {
		dst, s = appendShortBlocks(dst, s)
		for rest := max(len(s)-blockSize, 0); len(s) > rest; {
			if size := int(shortSizes[s[0]]); size != noShortForm {
				dst, s = binary.LittleEndian.AppendUint16(dst, shortForms[s[0]])[:len(dst)+size], s[1:]
			} else {
				r, size := utf8.DecodeRune(s)
				dst, s = appendJSONRune(dst, r), s[size:]
			}
		}
	}
	return dst
}

// blockRoom can be written at any uint8 without a bounds check.
type blockRoom [256 + 1]byte

// appendShortBlocks takes blocks for as long as all their bytes have short forms.
// Values are often JSON themselves, so it does not branch on quotes.
func appendShortBlocks(dst, s []byte) (grown, rest []byte) {
	for len(s) >= blockSize {
		room := (*blockRoom)(dst[len(dst):cap(dst)])
		n := room.put(room.put(room.put(room.put(0, s[0]), s[1]), s[2]), s[3])
		n = room.put(room.put(room.put(room.put(n, s[4]), s[5]), s[6]), s[7])
		if n >= noShortForm {
			break
		}
		dst, s = dst[:len(dst)+int(n)], s[blockSize:]
	}
	return dst, s
}

func (r *blockRoom) put(at uint16, b byte) uint16 {
	i := int(uint8(at))
	binary.LittleEndian.PutUint16(r[i:i+2], shortForms[b])
	return at + shortSizes[b]
}

// appendJSONRune also escapes what a terminal would obey, as text.EscapeJSON does.
func appendJSONRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r < 0xa0 || r == 0x61c || r == 0x200e || r == 0x200f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069 {
		return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&0xf], hex[r>>4&0xf], hex[r&0xf])
	}
	return utf8.AppendRune(dst, r)
}
