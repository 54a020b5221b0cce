package state

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// describe names what is odd about rejected text, above all what an editor does not show.
func describe(text string) string {
	switch {
	case strings.TrimSpace(text) == "":
		return "blank line"
	case strings.HasPrefix(text, byteOrderMark):
		return "byte order mark before the text (save the file as UTF-8 without BOM)"
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return "UTF-16 text (save the file as UTF-8)"
	case strings.Trim(text, "\x00") == "":
		return "only NUL bytes"
	case !utf8.ValidString(text):
		return "bytes that are not UTF-8 in " + quote(text)
	case strings.TrimLeftFunc(text, unicode.IsSpace) != text:
		return "space at the start of " + quote(text)
	case strings.TrimRightFunc(text, unicode.IsSpace) != text:
		return "space at the end of " + quote(text)
	default:
		return "found " + quote(text)
	}
}

func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.QuoteToASCII(text[:longest]) + "..."
	}
	return strconv.QuoteToASCII(text)
}
