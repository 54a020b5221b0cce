package match

import (
	"bytes"
	"encoding/binary"
)

const (
	// sampleSize is how much of the data a needle counts bytes in.
	sampleSize = 64 << 10
	// A byte that comes more often than once in rareSpacing is not worth skipping to, if there is another way.
	rareSpacing = 512

	gramSize = 4
	gramBits = 12
	// shortestForGrams is the shortest text whose grams allow a useful stride.
	shortestForGrams = 2 * gramSize
)

// needle is bytes.Contains for one text and much data. That function stops
// wherever the text's first byte occurs, which is as slow as decoding the records.
type needle struct {
	text  []byte
	grams [1 << gramBits]bool // the hashes of each gramSize bytes of text

	rarest  int // an index in text
	counts  [256]int
	sampled int
}

func newNeedle(text []byte) *needle {
	n := &needle{text: text}
	for at := 0; at+gramSize <= len(text); at++ {
		n.grams[hashGram(text[at:])] = true
	}
	return n
}

func hashGram(gram []byte) uint32 {
	const goldenRatio = 0x9e3779b1
	return binary.LittleEndian.Uint32(gram) * goldenRatio >> (32 - gramBits)
}

func (n *needle) in(data []byte) bool {
	if n.sampled < sampleSize {
		n.sample(data[:min(len(data), sampleSize)])
	}
	if len(n.text) >= shortestForGrams && n.counts[n.text[n.rarest]]*rareSpacing > n.sampled {
		return n.inByGrams(data)
	}
	return n.inByRarestByte(data)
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

// inByGrams looks at grams so far apart that any occurrence of the text covers one of them.
func (n *needle) inByGrams(data []byte) bool {
	reach := len(n.text) - gramSize
	for at := n.nextGram(data, reach); at >= 0; at = n.nextGram(data, at+reach+1) {
		if bytes.Contains(data[at-reach:min(at+len(n.text), len(data))], n.text) {
			return true
		}
	}
	return false
}

// nextGram strides on to a gram that the text may have, or returns -1.
func (n *needle) nextGram(data []byte, at int) int {
	for stride := len(n.text) - gramSize + 1; at <= len(data)-gramSize; at += stride {
		if n.grams[hashGram(data[at:at+gramSize])] {
			return at
		}
	}
	return -1
}

func (n *needle) inByRarestByte(data []byte) bool {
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
