package render

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// shortForms holds for each byte the one or two bytes that stand for it in a
// JSON string, little-endian, and above them how many they are. It is 0 for the rest.
var shortForms = func() (forms [256]uint32) {
	for b := uint32(' '); b <= '~'; b++ {
		forms[b] = 1<<16 | b
	}
	for i, b := range []byte("\"\\\n\r\t") {
		forms[b] = 2<<16 | uint32(`"\nrt`[i])<<8 | '\\'
	}
	return forms
}()

// appendJSONText appends valid UTF-8 as the inside of a JSON string. Values
// are often JSON themselves, so a quote must cost no more than a letter.
func appendJSONText(dst, s []byte) []byte {
	const longestForm = len(`\u0000`)
	n := len(dst)
	dst = slices.Grow(dst, longestForm*len(s)+4)
	dst = dst[:cap(dst)]
	for i := 0; i < len(s); {
		if form := shortForms[s[i]]; form != 0 {
			binary.LittleEndian.PutUint32(dst[n:n+4:n+4], form)
			n, i = n+int(form>>16), i+1
			continue
		}
		r, size := utf8.DecodeRune(s[i:])
		n, i = len(appendJSONRune(dst[:n], r)), i+size
	}
	return dst[:n]
}

// appendJSONRune also escapes what a terminal would obey, as text.EscapeJSON does.
func appendJSONRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r < 0xa0 || r == 0x61c || r == 0x200e || r == 0x200f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069 {
		return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&0xf], hex[r>>4&0xf], hex[r&0xf])
	}
	return utf8.AppendRune(dst, r)
}
