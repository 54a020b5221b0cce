package schema

import (
	"encoding/base64"
	"iter"
	"slices"
)

// Value is a read-only view of a decoded struct, list or plain field. It holds
// until its [Record] decodes another. The zero Value is null.
type Value struct {
	m  *message
	at int
}

var nullNode = node{null: true}

func (v Value) node() *node {
	if v.m == nil {
		return &nullNode
	}
	return &v.m.nodes[v.at]
}

// IsNull reports whether v is null, or a field that its struct does not have.
func (v Value) IsNull() bool { return v.node().null }

// Field returns a struct's field by its name in JSON. A field that the record
// left out, or that its version lacks, has Kafka's default.
func (v Value) Field(name string) Value {
	if n := v.node(); !n.null && n.field.kind == kindStruct {
		for i, f := range n.field.fields[:n.size] {
			if f.name == name {
				return Value{v.m, int(n.start) + i}
			}
		}
	}
	return Value{}
}

// Fields yields a struct's fields that are not null, with their names. That is quicker than asking for each.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		n := v.node()
		if n.null || n.field.kind != kindStruct {
			return
		}
		for i, f := range n.field.fields[:n.size] {
			if at := int(n.start) + i; !v.m.nodes[at].null && !yield(f.name, Value{v.m, at}) {
				return
			}
		}
	}
}

// Elements yields the elements of a list, and nothing for anything else.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		n := v.node()
		if n.null || n.field.kind != kindList {
			return
		}
		for i := range int(n.size) {
			if !yield(Value{v.m, int(n.start) + i}) {
				return
			}
		}
	}
}

// Int returns an integer of any width. It is 0 for null.
func (v Value) Int() int64 { return v.node().number }

// UUID returns the bytes of a UUID. They are zero for anything else.
func (v Value) UUID() (id [uuidSize]byte) {
	if n := v.node(); !n.null && n.field.kind == kindUUID {
		copy(id[:], v.content())
	}
	return id
}

// Text returns a string as it is stored, or a UUID as Kafka spells it. It is empty for anything else.
func (v Value) Text() string {
	switch n := v.node(); {
	case n.null:
		return ""
	case n.field.kind == kindUUID:
		return string(v.appendUUID(nil))
	case n.field.kind == kindString:
		return string(v.content())
	}
	return ""
}

func (v Value) content() []byte {
	n := v.node()
	return v.m.data[n.start : n.start+n.size]
}

func (v Value) appendUUID(dst []byte) []byte {
	id := v.UUID()
	return base64.RawURLEncoding.AppendEncode(dst, id[:])
}

// isDefault reports whether v holds what its absence would mean.
func (v Value) isDefault() bool {
	n := v.node()
	if n.null || n.field.nullDefault {
		return n.null == n.field.nullDefault
	}
	switch n.field.kind {
	case kindUUID:
		return !slices.ContainsFunc(v.content(), func(b byte) bool { return b != 0 })
	case kindStruct:
		for i := range int(n.size) {
			if !(Value{v.m, int(n.start) + i}).isDefault() {
				return false
			}
		}
		return n.nextUnknown == 0
	default:
		return n.size == 0 && n.number == n.field.intDefault
	}
}
