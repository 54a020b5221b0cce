// Package text is how kafsck writes numbers, times and names for people, and
// reads those that people type.
package text

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Number writes n with thousands separators. Offsets and byte positions go
// without them, since people paste those into commands.
func Number[N ~int | ~int32 | ~int64](n N) string { return humanize.Comma(int64(n)) }

// Count writes "1 batch" or "1,200 batches".
func Count[N ~int | ~int32 | ~int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "x"):
		noun += "es"
	case strings.HasSuffix(noun, "ry"):
		noun = noun[:len(noun)-1] + "ies"
	default:
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Size writes a number of bytes with a binary unit.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Offsets writes "offset 5" or "offsets 5 to 9".
func Offsets(first, last int64) string {
	if first == last {
		return fmt.Sprintf("offset %d", first)
	}
	return fmt.Sprintf("offsets %d to %d", first, last)
}

// Time writes epoch milliseconds as UTC, or "-" for Kafka's "no timestamp".
func Time(millis int64) string { return string(AppendTime(nil, millis)) }

// AppendTime appends what Time returns.
func AppendTime(dst []byte, millis int64) []byte {
	if millis == -1 {
		return append(dst, '-')
	}
	return time.UnixMilli(millis).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000Z")
}

// Escape makes s safe for a terminal and keeps it on one line: control and
// direction characters and bytes that are not UTF-8 become Go escapes.
func Escape(s string) string { return string(AppendEscaped(nil, []byte(s))) }

// AppendEscaped appends what Escape returns.
func AppendEscaped(dst, s []byte) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		if acts(r) || r == utf8.RuneError && size == 1 {
			var room [len(`"\U0010ffff"`)]byte
			quoted := strconv.AppendQuoteToASCII(room[:0], string(s[:size]))
			dst = append(dst, quoted[1:len(quoted)-1]...)
		} else {
			for size < len(s) && s[size] >= ' ' && s[size] <= '~' {
				size++
			}
			dst = append(dst, s[:size]...)
		}
		s = s[size:]
	}
	return dst
}

// EscapeJSON writes as \u escapes those characters of encoded JSON that a
// terminal would obey, and that encoding/json leaves as they are.
func EscapeJSON(encoded []byte) []byte {
	var safe []byte
	for {
		at := bytes.IndexFunc(encoded, acts)
		if at < 0 {
			return append(safe, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[at:])
		safe, encoded = fmt.Appendf(append(safe, encoded[:at]...), `\u%04x`, r), encoded[at+size:]
	}
}

// acts reports a character that a terminal would obey rather than show.
func acts(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Quote writes s as one word of a shell command. A word that Escape would
// change comes in the $'...' form of bash, zsh, ksh and POSIX 2024.
func Quote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	if Escape(s) == s {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	quoted := []byte("$'")
	for _, b := range []byte(s) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + "'"
}

// QuotePath is Quote for a path, which must not pass for a flag either.
func QuotePath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return Quote(path)
}
