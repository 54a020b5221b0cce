package cluster

import (
	"cmp"
	"slices"
	"strings"

	"kafsck/format/text"
)

// Range is the offsets from From up to, but without, To.
type Range struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

func (r Range) isEmpty() bool { return r.To <= r.From }

// offsets is a set of offsets: ranges in order that neither touch nor are empty.
type offsets []Range

func offsetsIn(ranges ...Range) (set offsets) {
	sorted := slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	for _, r := range sorted {
		switch last := len(set) - 1; {
		case r.isEmpty():
		case last >= 0 && r.From <= set[last].To:
			set[last].To = max(set[last].To, r.To)
		default:
			set = append(set, r)
		}
	}
	return set
}

func between(from, to int64) offsets {
	if to <= from {
		return nil
	}
	return offsets{{from, to}}
}

func (s offsets) plus(other offsets) offsets { return offsetsIn(slices.Concat(s, other)...) }

func (s offsets) minus(other offsets) (rest offsets) {
	for _, r := range s {
		for _, cut := range other {
			if cut.From < r.To && cut.To > r.From {
				rest = append(rest, between(r.From, cut.From)...)
				r.From = cut.To
			}
		}
		rest = append(rest, between(r.From, r.To)...)
	}
	return rest
}

func (s offsets) within(other offsets) offsets { return s.minus(s.minus(other)) }

func (s offsets) count() (n int64) {
	for _, r := range s {
		n += r.To - r.From
	}
	return n
}

// String names the first few ranges.
func (s offsets) String() string {
	const shown = 3
	var parts []string
	for _, r := range s[:min(len(s), shown)] {
		parts = append(parts, text.Offsets(r.From, r.To-1))
	}
	if len(s) > shown {
		parts = append(parts, text.Count(len(s)-shown, "more range"))
	}
	return strings.Join(parts, " and ")
}
