package render

import "unicode/utf8"

// plainInJSON marks the bytes that stand for themselves in a JSON string.
var plainInJSON = func() (plain [256]bool) {
	for b := ' '; b <= '~'; b++ {
		plain[b] = b != '"' && b != '\\'
	}
	return plain
}()

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// appendJSONText appends valid UTF-8 as the inside of a JSON string.
func appendJSONText(dst, s []byte) []byte {
	for i := 0; i < len(s); i++ {
		if b := s[i]; plainInJSON[b] {
			dst = append(dst, b)
		} else if shortEscapes[b] != 0 {
			dst = append(dst, '\\', shortEscapes[b])
		} else {
			r, size := utf8.DecodeRune(s[i:])
			dst, i = appendJSONRune(dst, r), i+size-1
		}
	}
	return dst
}

// appendJSONRune also escapes what a terminal would obey, as text.EscapeJSON does.
func appendJSONRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r < 0xa0 || r == 0x61c || r == 0x200e || r == 0x200f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069 {
		return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&0xf], hex[r>>4&0xf], hex[r&0xf])
	}
	return utf8.AppendRune(dst, r)
}
