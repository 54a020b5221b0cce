package schema

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// Encode writes a record of d's topic. recordType is as [Record.Type] gives it,
// and version is the value's. key and value are Go structs, paired with the
// fields as for [Value.Store]; a field without a partner has its default.
// Metadata records have no key, and a nil value makes a tombstone.
//
// It is an error if a field holds something that the version has no room for.
func (d Decoder) Encode(recordType string, version int, key, value any) (keyBytes, valueBytes []byte, err error) {
	if d == 0 || d > control {
		return nil, nil, fmt.Errorf("there is no decoder %d", d)
	}
	c := catalogs[d]()
	id, described := c.ids[recordType]
	if !described || !c.values[id].inVersion(version) {
		return nil, nil, fmt.Errorf("version %d of %s is not described", version, recordType)
	}
	switch {
	case d == control:
		keyBytes = appendSigned(nil, int64(id), 4) // the key's version, 0, and then the type
	case d.framed():
		valueBytes = binary.AppendUvarint(binary.AppendUvarint(append(make([]byte, 0, 128), frameVersion), uint64(id)), uint64(version))
	default:
		valueBytes = appendSigned(nil, int64(version), 2)
		keyBytes, err = encode(appendSigned(nil, int64(id), 2), c.keys[id], 0, key)
	}
	if err != nil || value == nil {
		return keyBytes, nil, err
	}
	valueBytes, err = encode(valueBytes, c.values[id], version, value)
	return keyBytes, valueBytes, err
}

// EncodeControl is [Decoder.Encode] for a record of a control batch. The version is also the value's first field.
func EncodeControl(recordType string, version int, value any) (keyBytes, valueBytes []byte, err error) {
	keyBytes, valueBytes, err = control.Encode(recordType, version, nil, value)
	if len(valueBytes) >= 2 {
		binary.BigEndian.PutUint16(valueBytes, uint16(version))
	}
	return keyBytes, valueBytes, err
}

// encoder writes the fields of one layout. The zero reflect.Value stands for a field's default.
type encoder struct {
	version  int
	flexible bool
	err      error
}

func encode(dst []byte, l *layout, version int, source any) ([]byte, error) {
	e := encoder{version: version, flexible: version >= l.flexibleFrom}
	dst = e.appendStruct(dst, &l.field, reflect.Indirect(reflect.ValueOf(source)))
	if e.err != nil {
		return nil, fmt.Errorf("%s: %w", l.name, e.err)
	}
	return dst, nil
}

func (e *encoder) appendStruct(dst []byte, f *field, v reflect.Value) []byte {
	var tagged []taggedField
	var paths [][]int
	if v.IsValid() {
		paths = pairFields(f, v.Type())
	}
	for i, child := range f.fields {
		var content reflect.Value
		if paths != nil && paths[i] != nil {
			content = v.FieldByIndex(paths[i])
		}
		switch {
		case child.tag < 0 && child.inVersion(e.version):
			dst = e.appendField(dst, child, content)
		case e.isDefault(child, content):
		case child.inVersion(e.version):
			tagged = append(tagged, taggedField{child.tag, e.appendField(nil, child, content)})
		default:
			e.err = fmt.Errorf("version %d has no field %s", e.version, child.name)
		}
	}
	if e.flexible {
		dst = appendTagged(dst, tagged)
	}
	return dst
}

type taggedField struct {
	tag     int
	content []byte
}

// appendTagged sorts the tags, since Kafka's readers may insist on their order.
func appendTagged(dst []byte, fields []taggedField) []byte {
	slices.SortFunc(fields, func(a, b taggedField) int { return a.tag - b.tag })
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for _, f := range fields {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(f.tag)), uint64(len(f.content)))
		dst = append(dst, f.content...)
	}
	return dst
}

func (e *encoder) isDefault(f *field, v reflect.Value) bool {
	return !v.IsValid() || bytes.Equal(e.appendField(nil, f, v), e.appendField(nil, f, reflect.Value{}))
}

func (e *encoder) appendField(dst []byte, f *field, v reflect.Value) []byte {
	null := f.nullDefault
	if v.IsValid() {
		null = f.nullable && (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil()
	}
	switch v = reflect.Indirect(v); {
	case f.kind == kindStruct:
		return e.appendNested(dst, f, v, null)
	case null:
		return e.appendLength(dst, f.kind, -1)
	case f.kind == kindString || f.kind == kindBytes || f.kind == kindList:
		return e.appendSized(dst, f, v)
	case f.kind == kindUUID:
		var id [uuidSize]byte
		if v.IsValid() {
			reflect.Copy(reflect.ValueOf(id[:]), v)
		}
		return append(dst, id[:]...)
	}
	return appendSigned(dst, numberOf(f, v), numberSizes[f.kind])
}

var numberSizes = [...]int{kindBool: 1, kindInt8: 1, kindInt16: 2, kindUint16: 2, kindInt32: 4, kindInt64: 8, kindFloat64: 8}

func numberOf(f *field, v reflect.Value) int64 {
	switch {
	case !v.IsValid():
		return f.intDefault
	case f.kind == kindFloat64:
		return int64(math.Float64bits(v.Float()))
	case f.kind != kindBool:
		return v.Int()
	case v.Bool():
		return 1
	}
	return 0
}

func appendSigned(dst []byte, n int64, size int) []byte {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

// appendNested writes the marker that [message.readNested] reads, and then the struct.
func (e *encoder) appendNested(dst []byte, f *field, v reflect.Value, null bool) []byte {
	switch {
	case null && f.tag >= 0:
		return append(dst, 0)
	case null:
		return append(dst, 0xff)
	case f.nullable:
		dst = append(dst, 1)
	}
	return e.appendStruct(dst, f, v)
}

func (e *encoder) appendLength(dst []byte, k kind, length int) []byte {
	switch {
	case e.flexible:
		return binary.AppendUvarint(dst, uint64(length+1))
	case k == kindString:
		return appendSigned(dst, int64(length), 2)
	}
	return appendSigned(dst, int64(length), 4)
}

func (e *encoder) appendSized(dst []byte, f *field, v reflect.Value) []byte {
	if !v.IsValid() {
		return e.appendLength(dst, f.kind, 0)
	}
	dst = e.appendLength(dst, f.kind, v.Len())
	switch f.kind {
	case kindString:
		if v.Len() > math.MaxInt16 {
			e.err = fmt.Errorf("field %s: %w", f.name, errLongText)
		}
		return append(dst, v.String()...)
	case kindBytes:
		return append(dst, v.Bytes()...)
	}
	for i := range v.Len() {
		dst = e.appendField(dst, f.element, v.Index(i))
	}
	return dst
}
