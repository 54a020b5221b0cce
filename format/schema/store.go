package schema

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"sync"
)

// Store copies a struct's fields into the Go struct that dst points to. A Go
// field takes the field named in its `schema` tag, or else the one of its own
// name, whatever the case. Fields without a partner are passed over, and a null
// leaves the Go field as it was.
//
// A UUID goes into a [16]byte, a list into a slice, and a string or struct that
// may be null into a pointer. Store panics on a Go type that does not fit.
func (v Value) Store(dst any) { v.store(reflect.ValueOf(dst).Elem()) }

func (v Value) store(dst reflect.Value) {
	if v.IsNull() {
		return
	}
	if dst.Kind() == reflect.Pointer {
		dst.Set(reflect.New(dst.Type().Elem()))
		dst = dst.Elem()
	}
	switch n := v.node(); n.field.kind {
	case kindStruct:
		for i, path := range pairFields(n.field, dst.Type())[:n.size] {
			if path != nil {
				Value{v.m, int(n.start) + i}.store(dst.FieldByIndex(path))
			}
		}
	case kindList:
		v.storeList(dst)
	case kindString:
		dst.SetString(string(v.content()))
	case kindBytes:
		dst.SetBytes(bytes.Clone(v.content()))
	case kindUUID:
		copy(dst.Bytes(), v.content())
	case kindBool:
		dst.SetBool(n.number != 0)
	case kindFloat64:
		dst.SetFloat(math.Float64frombits(uint64(n.number)))
	default:
		dst.SetInt(n.number)
	}
}

func (v Value) storeList(dst reflect.Value) {
	n := v.node()
	dst.Set(reflect.MakeSlice(dst.Type(), int(n.size), int(n.size)))
	for i := range int(n.size) {
		Value{v.m, int(n.start) + i}.store(dst.Index(i))
	}
}

type pairing struct {
	described *field
	goType    reflect.Type
}

var pairings sync.Map

// pairFields gives each field of a described struct the index path of its Go field, or nil.
func pairFields(described *field, goType reflect.Type) [][]int {
	if paths, known := pairings.Load(pairing{described, goType}); known {
		return paths.([][]int)
	}
	paths := make([][]int, len(described.fields))
	for _, goField := range reflect.VisibleFields(goType) {
		name, tagged := goField.Tag.Lookup("schema")
		if !tagged {
			name = goField.Name
		}
		for i, f := range described.fields {
			if goField.IsExported() && strings.EqualFold(f.name, name) {
				paths[i] = goField.Index
			}
		}
	}
	pairings.Store(pairing{described, goType}, paths)
	return paths
}

// Lossless reports whether [Record.Value] holds all that the record's value does.
// It does not where the type, the version or a tag comes from a later release.
func (r *Record) Lossless() bool {
	for i := range r.value.nodes {
		if r.value.nodes[i].nextUnknown != 0 {
			return false
		}
	}
	return r.err == nil && !r.unknown && !r.value.newer
}
