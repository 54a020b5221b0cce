package schema

import (
	"cmp"
	"embed"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// The files in records/ describe each record as a run of words:
//
//	key|value NUMBER Name vFIRST[-LAST] fixed|flexN { FIELD... }
//	struct Name { FIELD... }
//
// flexN is the first version with compact lengths and tagged fields. A FIELD is
//
//	name:[]type?@versions#tag=default
//
// where only name and type are required. [] makes a list, ? allows null,
// versions is N or N+, and default is what an absent field means, if not zero
// or empty. A type is one of kindByName, where "struct" is followed by
// { FIELD... }, or the Name of an earlier struct. Lines that start with # are comments.
//
//go:embed records/*.txt
var descriptions embed.FS

type kind uint8

const (
	kindBool kind = iota + 1
	kindInt8
	kindInt16
	kindUint16
	kindInt32
	kindInt64
	kindFloat64
	kindUUID
	kindString
	kindBytes
	kindStruct
	kindList
)

const never = math.MaxInt

// field describes one field of a struct, or the element of a list.
type field struct {
	name        string
	kind        kind
	nullable    bool
	first, last int // the versions that have it
	tag         int // -1 unless tagged
	nullDefault bool
	intDefault  int64
	fields      []*field // of a struct
	element     *field   // of a list
}

func (f *field) inVersion(version int) bool { return f.first <= version && version <= f.last }

// layout describes the key or the value of one record type.
type layout struct {
	field
	constant     string // the name as Java spells an enum: TOPIC_RECORD
	flexibleFrom int
}

// catalog holds the layouts of one file, by record type.
type catalog struct {
	keys, values map[int]*layout
	ids          map[string]int // by the name that [Record.Type] gives
}

// lazyCatalog parses a file on first use, so that commands that decode nothing pay nothing.
func lazyCatalog(name string) func() *catalog {
	return sync.OnceValue(func() *catalog {
		source, err := descriptions.ReadFile("records/" + name + ".txt")
		if err != nil {
			panic(err)
		}
		return parseCatalog(string(source))
	})
}

// parser reads the notation. It panics on a mistake, since its only input is compiled in.
type parser struct {
	words      []string
	structs    map[string][]*field
	kindByName map[string]kind
	fieldWord  *regexp.Regexp
}

func parseCatalog(source string) *catalog {
	p := parser{
		structs: map[string][]*field{},
		kindByName: map[string]kind{
			"bool": kindBool, "i8": kindInt8, "i16": kindInt16, "u16": kindUint16, "i32": kindInt32, "i64": kindInt64,
			"f64": kindFloat64, "uuid": kindUUID, "str": kindString, "bytes": kindBytes, "struct": kindStruct,
		},
		fieldWord: regexp.MustCompile(`^(\w+):(\[\])?(\w+)(\?)?(?:@(\d+)(\+)?)?(?:#(\d+))?(?:=(null|-?\d+))?$`),
	}
	for line := range strings.Lines(source) {
		if !strings.HasPrefix(line, "#") {
			p.words = append(p.words, strings.Fields(line)...)
		}
	}
	c := &catalog{keys: map[int]*layout{}, values: map[int]*layout{}, ids: map[string]int{}}
	for len(p.words) > 0 {
		switch word, id := p.next(), p.next(); word {
		case "struct":
			p.structs[id] = p.block()
		case "key":
			c.keys[number(id)] = p.layout()
		case "value":
			c.values[number(id)] = p.layout()
		default:
			panic("schema: no description starts with " + word)
		}
	}
	for id, value := range c.values {
		c.ids[cmp.Or(c.keys[id], value).name] = id
	}
	return c
}

func (p *parser) next() string {
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

func (p *parser) layout() *layout {
	l := &layout{field: field{name: p.next(), kind: kindStruct, tag: -1}, flexibleFrom: never}
	l.constant = constantName(l.name)
	first, last, isRange := strings.Cut(strings.TrimPrefix(p.next(), "v"), "-")
	if !isRange {
		last = first
	}
	l.first, l.last = number(first), number(last)
	if from, flexible := strings.CutPrefix(p.next(), "flex"); flexible {
		l.flexibleFrom = number(from)
	}
	l.fields = p.block()
	return l
}

func (p *parser) block() []*field {
	if word := p.next(); word != "{" {
		panic("schema: { expected before " + word)
	}
	var fields []*field
	for word := p.next(); word != "}"; word = p.next() {
		fields = append(fields, p.field(word))
	}
	return fields
}

func (p *parser) field(word string) *field {
	m := p.fieldWord.FindStringSubmatch(word)
	if m == nil {
		panic("schema: not a field: " + word)
	}
	name, list, typeName, nullable, version, andLater, tag, fallback := m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]
	f := p.ofType(name, typeName)
	if list != "" {
		f = &field{name: name, kind: kindList, element: f, last: never, tag: -1}
	}
	f.nullable, f.nullDefault = nullable != "", fallback == "null"
	if version != "" {
		f.first = number(version)
		if andLater == "" {
			f.last = f.first
		}
	}
	if tag != "" {
		f.tag = number(tag)
	}
	if fallback != "" && !f.nullDefault {
		f.intDefault = int64(number(fallback))
	}
	return f
}

func (p *parser) ofType(name, typeName string) *field {
	f := &field{name: name, kind: p.kindByName[typeName], last: never, tag: -1}
	switch {
	case f.kind == kindStruct:
		f.fields = p.block()
	case p.structs[typeName] != nil:
		f.kind, f.fields = kindStruct, p.structs[typeName]
	case f.kind == 0:
		panic("schema: no type " + typeName)
	}
	return f
}

func number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		panic(err)
	}
	return n
}

func constantName(name string) string {
	var constant []rune
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			constant = append(constant, '_')
		}
		constant = append(constant, unicode.ToUpper(r))
	}
	return string(constant)
}
