package batch

import (
	"errors"
	"math"
)

var errNotSound = errors.New("the records need a closer look")

// Sound reports whether a whole magic 2 batch decodes without error to records
// whose offsets rise within its own. It is quicker than Each, but does not say
// what is wrong, and is false for every other magic.
func (d *Decoder) Sound(b Batch) bool { return b.Framed() && !b.legacy() && d.Each(b, nil) == nil }

// skim steps over the fields that Record.parse reads.
func skim(data []byte, count int, lastDelta int64) error {
	at, previous := 0, int64(-1)
	for range count {
		length, start := varint(data, at)
		if length < 1 || length > int64(len(data)-start) {
			return errNotSound
		}
		// Going by the length lets the processor start on the next record at once.
		at = start + int(length)
		record := data[:at]
		_, next := varint(record, start+1)
		delta, next := varint(record, next)
		size, next := varint(record, next)
		size, next = varint(record, skip(next, size))
		headers, next := varint(record, skip(next, size))
		if headers != 0 {
			next = skipHeaders(record, next, headers)
		}
		if next != at || delta <= previous {
			return errNotSound
		}
		previous = delta
	}
	if at != len(data) || previous > lastDelta {
		return errNotSound
	}
	return nil
}

// skip does not check its result: the next read does.
func skip(at int, size int64) int { return at + int(min(max(size, 0), math.MaxInt32)) }

func skipHeaders(record []byte, at int, count int64) int {
	for ; count > 0 && at != failed; count-- {
		var key []byte
		if key, _, at = pair(record, at); key == nil {
			return failed
		}
	}
	if count != 0 {
		return failed
	}
	return at
}
