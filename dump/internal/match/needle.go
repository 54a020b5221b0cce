package match

import "bytes"

// sampleSize is how much of the data a needle counts bytes in.
const sampleSize = 64 << 10

// needle is bytes.Contains for one text and much data. It skips to the text's
// rarest byte, where bytes.Contains skips to the first, which may be anywhere.
type needle struct {
	text    []byte
	rarest  int // an index in text
	counts  [256]int32
	sampled int
}

func (n *needle) in(data []byte) bool {
	if n.sampled < sampleSize {
		n.sample(data[:min(len(data), sampleSize)])
	}
	last := len(data) - len(n.text)
	for at, misses := 0, 0; at <= last; at, misses = at+1, misses+1 {
		// Where even the rarest byte is common, skipping gains nothing.
		if misses > 8+at/16 {
			return bytes.Contains(data[at:], n.text)
		}
		skip := bytes.IndexByte(data[at+n.rarest:last+n.rarest+1], n.text[n.rarest])
		if skip < 0 {
			return false
		}
		if at += skip; data[at] == n.text[0] && bytes.HasPrefix(data[at:], n.text) {
			return true
		}
	}
	return false
}

func (n *needle) sample(data []byte) {
	for _, b := range data {
		n.counts[b]++
	}
	n.sampled += len(data)
	for i, b := range n.text {
		if n.counts[b] < n.counts[n.text[n.rarest]] {
			n.rarest = i
		}
	}
}
