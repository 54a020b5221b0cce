package flags

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

var hexPrefixes = strings.NewReplacer("0x", " ", "0X", " ", `\x`, " ")

// ParseHex reads bytes as people paste them: in either case, and with spaces, colons, commas, dashes, 0x or \x.
func ParseHex(s string) (data []byte, err error) {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(":,-\ufeff", r) }
	for group := range strings.FieldsFuncSeq(hexPrefixes.Replace(s), isSeparator) {
		if at := strings.IndexFunc(group, func(r rune) bool { return !unicode.Is(unicode.ASCII_Hex_Digit, r) }); at >= 0 {
			return nil, fmt.Errorf("%q is not a hex digit", []rune(group[at:])[0])
		}
		if data, err = hex.AppendDecode(data, []byte(group)); err != nil {
			return nil, fmt.Errorf("%q has an odd number of hex digits, and a byte takes two", group)
		}
	}
	if len(data) == 0 {
		return nil, errors.New("it has no hex digits")
	}
	return data, nil
}

// ParseEscaped reads text in which \n, \t, \0, \xHH and the like stand for bytes.
func ParseEscaped(s string) (data []byte, err error) {
	for s != "" {
		switch {
		case s[0] != '\\':
			data, s = append(data, s[0]), s[1:]
		case s == `\0`:
			data, s = append(data, 0), ""
		default:
			r, isRune, rest, err := strconv.UnquoteChar(s, 0)
			if err != nil {
				return nil, errors.New(`it has an unknown escape: write \n, \r, \t, \\ or \x and two hex digits`)
			}
			if s = rest; isRune {
				data = append(data, string(r)...)
			} else {
				data = append(data, byte(r))
			}
		}
	}
	return data, nil
}
