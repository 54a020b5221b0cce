package schema

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

// goTypeFor makes the Go type that holds all of a described field.
func goTypeFor(f *field) reflect.Type {
	t := reflect.TypeFor[int64]()
	switch f.kind {
	case kindList:
		return reflect.SliceOf(goTypeFor(f.element))
	case kindBytes:
		return reflect.TypeFor[[]byte]()
	case kindUUID:
		t = reflect.TypeFor[[16]byte]()
	case kindString:
		t = reflect.TypeFor[string]()
	case kindBool:
		t = reflect.TypeFor[bool]()
	case kindFloat64:
		t = reflect.TypeFor[float64]()
	case kindStruct:
		var fields []reflect.StructField
		for _, child := range f.fields {
			fields = append(fields, reflect.StructField{Name: strings.ToUpper(child.name), Type: goTypeFor(child)})
		}
		t = reflect.StructOf(fields)
	}
	if f.nullable {
		return reflect.PointerTo(t)
	}
	return t
}

func stored(v Value) any {
	if v.IsNull() {
		return nil
	}
	dst := reflect.New(goTypeFor(v.node().field)).Interface()
	v.Store(dst)
	return dst
}

func TestEncodeGivesKafkasBytes(t *testing.T) {
	types := map[string]bool{}
	for _, s := range everyType(t) {
		var r Record
		if s.decodeInto(&r) != nil || !r.Lossless() || s.value == nil && s.decoder.framed() {
			continue
		}
		key, value, err := s.decoder.Encode(r.Type(), r.version, stored(r.Key()), stored(r.Value()))
		if err != nil || !bytes.Equal(value, s.value) || !s.decoder.framed() && !bytes.Equal(key, s.key) {
			t.Errorf("%s version %d: %v\ngot  %x %x\nwant %x %x", r.Type(), r.version, err, key, value, s.key, s.value)
		}
		types[r.Type()] = true
	}
	for _, catalog := range catalogs[1:control] {
		for name := range catalog().ids {
			if !types[name] {
				t.Errorf("no %s was tried", name)
			}
		}
	}
}

func TestEncodeRefusesWhatDoesNotFit(t *testing.T) {
	for want, c := range map[string]struct {
		recordType string
		version    int
		value      any
	}{
		"version 0 has no field directories": {"PartitionRecord", 0, struct{ Directories [][16]byte }{make([][16]byte, 1)}},
		"version 9 of TopicRecord":           {"TopicRecord", 9, struct{}{}},
		"longer than 32,767":                 {"TopicRecord", 0, struct{ Name string }{strings.Repeat("x", 1<<15)}},
	} {
		if _, _, err := ClusterMetadata.Encode(c.recordType, c.version, nil, c.value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
