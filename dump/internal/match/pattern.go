package match

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Pattern is a regular expression for values.
type Pattern struct {
	regexp *regexp.Regexp
	// binary is set where each byte is a character, as in Latin-1. Otherwise values are read as UTF-8.
	binary  bool
	literal []byte // every match contains it
}

var byteEscape = regexp.MustCompile(`(?:^|[^\\])(?:\\\\)*\\x[[:xdigit:]]{2}`)

// Compile reads RE2 syntax. An expression with a \xHH escape is about bytes:
// the escape is that byte, and a dot is any one byte.
func Compile(expression string) (*Pattern, error) {
	p, source := &Pattern{binary: byteEscape.MatchString(expression)}, expression
	if p.binary {
		source = "(?s)" + string(appendLatin1(nil, []byte(expression)))
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("`%s` is not a regular expression in RE2 syntax: %s", expression, fault.Code)
	}
	p.literal = p.encode(requiredLiteral(tree))
	p.regexp, err = regexp.Compile(source)
	return p, err
}

// requiredLiteral returns the longest plain text that it can tell every match to contain.
func requiredLiteral(tree *syntax.Regexp) (longest []rune) {
	switch tree.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any byte that is not UTF-8.
		if tree.Flags&syntax.FoldCase == 0 && !slices.Contains(tree.Rune, utf8.RuneError) {
			return tree.Rune
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range tree.Sub {
			if literal := requiredLiteral(part); len(literal) > len(longest) {
				longest = literal
			}
		}
	}
	return longest
}

func (p *Pattern) encode(literal []rune) (encoded []byte) {
	if !p.binary {
		return []byte(string(literal))
	}
	for _, r := range literal {
		encoded = append(encoded, byte(min(r, unicode.MaxLatin1))) // a higher one matches nothing anyway
	}
	return encoded
}

func (p *Pattern) matches(value []byte, scratch *[]byte) bool {
	if !bytes.Contains(value, p.literal) {
		return false
	}
	if p.binary {
		*scratch = appendLatin1((*scratch)[:0], value)
		value = *scratch
	}
	return p.regexp.Match(value)
}

// appendLatin1 writes each byte as the character of that number, since package regexp reads only UTF-8.
func appendLatin1(dst, data []byte) []byte {
	for _, b := range data {
		dst = utf8.AppendRune(dst, rune(b))
	}
	return dst
}
