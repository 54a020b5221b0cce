package schema

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// appendQuoted appends a JSON string as Jackson writes it: only quotes,
// backslashes and the characters below a space are escaped.
func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	start := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		dst, start = AppendUTF8(dst, text[start:i]), i+1
		if short := strings.IndexByte("\"\\\b\t\n\f\r", b); short >= 0 {
			dst = append(dst, '\\', `"\btnfr`[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		}
	}
	return append(AppendUTF8(dst, text[start:]), '"')
}

// AppendUTF8 appends text with what is not UTF-8 replaced as Java does it.
func AppendUTF8(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			size = invalidPrefix(text)
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// invalidPrefix returns how many bytes Java replaces with one U+FFFD: all that
// could have begun a character, where an encoded surrogate counts as one.
func invalidPrefix(text []byte) int {
	size := 1
	if text[0] == 0xed {
		for size < min(3, len(text)) && !utf8.RuneStart(text[size]) {
			size++
		}
		return size
	}
	for size < len(text) && !utf8.FullRune(text[:size+1]) {
		size++
	}
	return size
}

// appendDouble appends f as Jackson does: Java's Double.toString, quoted unless
// it is a number. The digits are the shortest, as from Java 19 on.
func appendDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size < 1e7 && f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	case size < 1e7 && size >= 1e-3:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], f, 'E', -1, 64)
	if bytes.IndexByte(text, '.') < 0 { // Java gives at least two digits
		text = strconv.AppendFloat(buf[:0], f, 'E', 1, 64)
	}
	sign := bytes.IndexByte(text, 'E') + 1
	dst = append(dst, text[:sign]...)
	if text[sign] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(text[sign+1:], "0")...)
}
