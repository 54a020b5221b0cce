// Package match selects records by their keys, values and headers.
package match

import (
	"bytes"
	"slices"

	"kafsck/format/batch"
)

// Query is what a record must hold. The zero value selects every record.
type Query struct {
	Keys     [][]byte // any one of them, exactly
	Values   [][]byte // each of them, anywhere in the value
	Patterns []*Pattern
	Headers  []Header
}

// Header asks for a header with that key, and with that value unless it is nil.
type Header struct{ Key, Value []byte }

// Empty reports a query that selects every record.
func (q *Query) Empty() bool { return len(q.Keys)+len(q.Values)+len(q.Patterns)+len(q.Headers) == 0 }

// literals returns byte strings that every selected record contains.
func (q *Query) literals() [][]byte {
	literals := slices.Clone(q.Values)
	for _, p := range q.Patterns {
		literals = append(literals, p.literal)
	}
	if len(q.Keys) == 1 {
		literals = append(literals, q.Keys[0])
	}
	for _, h := range q.Headers {
		literals = append(literals, h.Value, h.Key)
	}
	return slices.DeleteFunc(literals, func(literal []byte) bool { return len(literal) == 0 })
}

// Matcher applies a query, for one goroutine at a time.
type Matcher struct {
	query   *Query
	needles []*needle
	scratch []byte
}

// Matcher returns a new one.
func (q *Query) Matcher() *Matcher {
	m := &Matcher{query: q}
	for _, literal := range q.literals() {
		m.needles = append(m.needles, newNeedle(literal))
	}
	return m
}

// MayHold looks at a batch's uncompressed bytes. It is false where no record in
// them can match, and is much quicker than decoding them.
func (m *Matcher) MayHold(records []byte) bool {
	for _, n := range m.needles {
		if !n.in(records) {
			return false
		}
	}
	return true
}

// Matches reports whether the query selects a record. A null key or value matches nothing.
func (m *Matcher) Matches(r *batch.Record) bool {
	q := m.query
	if len(q.Keys) > 0 && !slices.ContainsFunc(q.Keys, func(key []byte) bool { return equal(r.Key, key) }) {
		return false
	}
	for _, h := range q.Headers {
		if !h.in(r) {
			return false
		}
	}
	for _, part := range q.Values {
		if r.Value == nil || !bytes.Contains(r.Value, part) {
			return false
		}
	}
	for _, p := range q.Patterns {
		if r.Value == nil || !p.matches(r.Value, &m.scratch) {
			return false
		}
	}
	return true
}

func (h Header) in(r *batch.Record) bool {
	for key, value := range r.Headers() {
		if bytes.Equal(key, h.Key) && (h.Value == nil || equal(value, h.Value)) {
			return true
		}
	}
	return false
}

func equal(stored, wanted []byte) bool { return stored != nil && bytes.Equal(stored, wanted) }
