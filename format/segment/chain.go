package segment

import (
	"cmp"
	"iter"
	"slices"
)

// link is a candidate for a chain, in which each low exceeds the high before it.
type link struct {
	index     int
	low, high int64
	weight    int64
}

// heaviestChain picks the increasing subsequence of the greatest weight, and
// marks its indexes among size. Of equals it prefers the one that ends lower,
// since a damaged offset is more often too high, and then the earlier one.
func heaviestChain(links []link, size int) []bool {
	highs := make([]int64, len(links))
	for i, l := range links {
		highs[i] = l.high
	}
	slices.Sort(highs)

	// Links are numbered from 1, and 0 is the empty chain. The Fenwick tree
	// gives the link that ends the best chain below any value.
	total := make([]int64, len(links)+1)
	previous := make([]int, len(links)+1)
	tree := make([]int, len(links)+1)
	better := func(a, b int) int {
		if total[b] > total[a] || total[b] == total[a] && a > 0 && cmp.Or(cmp.Compare(links[b-1].high, links[a-1].high), b-a) < 0 {
			return b
		}
		return a
	}
	best := 0
	for i, l := range links {
		n := i + 1
		below, _ := slices.BinarySearch(highs, l.low)
		for ; below > 0; below &= below - 1 {
			previous[n] = better(previous[n], tree[below])
		}
		total[n] = total[previous[n]] + l.weight
		at, _ := slices.BinarySearch(highs, l.high)
		for at++; at < len(tree); at += at & -at {
			tree[at] = better(tree[at], n)
		}
		best = better(best, n)
	}

	kept := make([]bool, size)
	for ; best > 0; best = previous[best] {
		kept[links[best-1].index] = true
	}
	return kept
}

// runs yields the bounds of each longest run of pieces that match.
func runs(pieces []piece, match func(piece) bool) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := 0; from < len(pieces); from++ {
			to := from
			for to < len(pieces) && match(pieces[to]) {
				to++
			}
			if to > from && !yield(from, to) {
				return
			}
			from = to
		}
	}
}
