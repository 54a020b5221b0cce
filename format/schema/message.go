package schema

import (
	"fmt"
	"math"
	"slices"
)

const uuidSize = 16

// node is one decoded field. The children of a struct or list are
// nodes[start:start+size]; the content of a string, bytes or UUID is
// data[start:start+size].
type node struct {
	field       *field
	number      int64 // an integer, a bool, or a float's bits
	start, size int32
	nextUnknown int32 // chains a struct's unknown tags, each a node whose number is the tag; 0 ends it
	null        bool
	absent      bool // not in the bytes: it holds its default
}

// message is a decoded key or value. Its nodes are reused from record to record.
type message struct {
	cursor
	nodes    []node // the root comes first
	version  int    // the nearest described version
	flexible bool
	newer    bool // the bytes claim a version beyond the description
	errField string
	packed   *message // scratch for a message inside a bytes field
}

func (m *message) reset(data []byte) {
	*m = message{cursor: cursor{data: data, end: len(data)}, nodes: m.nodes[:0], packed: m.packed}
}

// decode reads a layout at the cursor. Like Kafka, it reads
// a newer version as the newest that it knows, until it meets a nested struct.
func (m *message) decode(l *layout, version int) {
	m.version, m.newer = min(max(version, l.first), l.last), version > l.last
	m.flexible = m.version >= l.flexibleFrom
	root := m.reserve(1)
	m.nodes[root] = node{field: &l.field}
	m.readStruct(root)
}

// failure words the cursor's error, if any. part is "key" or "value".
func (m *message) failure(part string) error {
	switch {
	case m.err == nil:
		return nil
	case m.errField == "":
		return fmt.Errorf("byte %d of the %s: %w", m.errPos, part, m.err)
	}
	return fmt.Errorf("byte %d of the %s, in field %s: %w", m.errPos, part, m.errField, m.err)
}

func (m *message) reserve(count int) int {
	start := len(m.nodes)
	m.nodes = slices.Grow(m.nodes, count)[:start+count]
	return start
}

func (m *message) read(at int, f *field) {
	if m.err != nil {
		return
	}
	m.nodes[at] = node{field: f}
	switch f.kind {
	case kindString, kindBytes, kindList:
		m.readSized(at)
	case kindUUID:
		m.nodes[at].start, m.nodes[at].size = int32(m.skip(uuidSize)), uuidSize
	case kindStruct:
		m.readNested(at)
	default:
		m.nodes[at].number = m.readNumber(f.kind)
	}
	if m.err != nil && m.errField == "" {
		m.errField = f.name
	}
}

func (m *message) readNumber(k kind) int64 {
	switch k {
	case kindBool, kindInt8:
		return m.signed(1)
	case kindInt16:
		return m.signed(2)
	case kindUint16:
		return int64(uint16(m.signed(2)))
	case kindInt32:
		return m.signed(4)
	default:
		return m.signed(8)
	}
}

// readLength gives a negative length for null.
func (m *message) readLength(k kind) int {
	switch {
	case m.flexible:
		return m.uvarint() - 1
	case k == kindString:
		return int(m.signed(2))
	}
	return int(m.signed(4))
}

func (m *message) readSized(at int) {
	f, pos := m.nodes[at].field, m.pos
	switch size := m.readLength(f.kind); {
	case size < 0 && f.nullable:
		m.nodes[at].null = true
	case size < 0:
		m.fail(pos, errNull)
	case size > m.end-m.pos: // an element takes at least a byte, so this bounds a list's nodes too
		m.fail(pos, errLength)
	case f.kind == kindString && size > math.MaxInt16:
		m.fail(pos, errLongText)
	case f.kind == kindList:
		start := m.reserve(size)
		m.nodes[at].start, m.nodes[at].size = int32(start), int32(size)
		for i := range size {
			m.read(start+i, f.element)
		}
	default:
		m.nodes[at].start, m.nodes[at].size = int32(m.skip(size)), int32(size)
	}
}

func (m *message) readNested(at int) {
	// A struct that may be null has a marker first, spelled differently under a tag.
	switch f := m.nodes[at].field; {
	case f.nullable && f.tag >= 0 && m.uvarint() == 0, f.nullable && f.tag < 0 && m.signed(1) < 0:
		m.nodes[at].null = true
	case m.newer:
		m.fail(m.pos, errNewStruct)
	default:
		m.readStruct(at)
	}
}

func (m *message) readStruct(at int) {
	fields := m.nodes[at].field.fields
	start := m.reserve(len(fields))
	m.nodes[at].start, m.nodes[at].size = int32(start), int32(len(fields))
	for i, f := range fields {
		if f.tag < 0 && f.inVersion(m.version) {
			m.read(start+i, f)
		} else {
			m.nodes[start+i] = node{field: f, number: f.intDefault, null: f.nullDefault, absent: true}
		}
	}
	if m.flexible {
		m.readTagged(at)
	}
}

// readTagged goes by a known tag's type and not by its stated size, as Kafka does.
func (m *message) readTagged(at int) {
	parent, lastUnknown := m.nodes[at], at
	for count := m.uvarint(); count > 0 && m.err == nil; count-- {
		tag, size := m.uvarint(), m.uvarint()
		if i := parent.field.tagged(tag, m.version); i >= 0 {
			m.read(int(parent.start)+i, parent.field.fields[i])
			continue
		}
		unknown := m.reserve(1)
		m.nodes[unknown] = node{number: int64(tag), start: int32(m.skip(size)), size: int32(size)}
		m.nodes[lastUnknown].nextUnknown, lastUnknown = int32(unknown), unknown
	}
}

// tagged returns the index of the struct's field with that tag, or -1.
func (f *field) tagged(tag, version int) int {
	return slices.IndexFunc(f.fields, func(child *field) bool { return child.tag == tag && child.inVersion(version) })
}
