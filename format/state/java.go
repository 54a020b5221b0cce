package state

// The Java library calls that decide what a broker accepts.

import (
	"encoding/base64"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// lines yields the numbered lines of a file in memory.
func lines(data []byte) iter.Seq2[int, string] { return newLineReader(inMemory(data)).lines }

func cutLine(text string) (line, rest string) {
	end := strings.IndexAny(text, "\r\n")
	switch {
	case end < 0:
		return text, ""
	case strings.HasPrefix(text[end:], "\r\n"):
		return text[:end], text[end+2:]
	default:
		return text[:end], text[end+1:]
	}
}

// checkReadAhead rejects bad UTF-8 in what a BufferedReader decodes before it returns the first line.
func checkReadAhead(data []byte) error {
	const bufferSize = 8192
	for number, rest := 1, string(data[:min(len(data), bufferSize)]); rest != ""; number++ {
		var line string
		if line, rest = cutLine(rest); !utf8.ValidString(line) {
			return malformed(number, line, "UTF-8 text")
		}
	}
	return nil
}

// spaces is the class \s of Java's regular expressions, within a line.
const spaces = " \t\v\f"

// splitWords is String.split on \s+: a leading space yields an empty first word.
func splitWords(line string) []string {
	isSpace := func(r rune) bool { return strings.ContainsRune(spaces, r) }
	words := firstWords(line, isSpace)
	if len(words) > 0 && isSpace(rune(line[0])) {
		return append([]string{""}, words...)
	}
	return words
}

// firstWords stops at one more than any entry has.
func firstWords(line string, isSpace func(rune) bool) (words []string) {
	for word := range strings.FieldsFuncSeq(line, isSpace) {
		if words = append(words, word); len(words) > 3 {
			break
		}
	}
	return words
}

// trimJava is String.trim.
func trimJava(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

// parseInt is Integer.parseInt.
func parseInt(text string) (int32, bool) {
	n, ok := parseLong(text)
	return int32(n), ok && n == int64(int32(n))
}

// parseLong is Long.parseLong.
func parseLong(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.Map(asciiDigit, text), 10, 64)
	return n, err == nil
}

// asciiDigit maps the digits of other scripts, which Java reads too.
func asciiDigit(r rune) rune {
	for _, digits := range unicode.Digit.R16 {
		if r < rune(digits.Lo) {
			break
		}
		if r <= rune(digits.Hi) {
			return '0' + r - rune(digits.Lo)
		}
	}
	return r
}

const (
	zeroID     = "AAAAAAAAAAAAAAAAAAAAAA"
	expectedID = "an id of 22 letters, digits, '-' or '_'"
)

// parseID is Kafka's Uuid.fromString. It returns the id as Kafka prints it.
func parseID(text string) (string, bool) {
	text = strings.TrimSuffix(text, "==")
	if len(text) != len(zeroID) {
		return "", false
	}
	id, err := base64.RawURLEncoding.DecodeString(text)
	return base64.RawURLEncoding.EncodeToString(id), err == nil && len(id) == 16
}
