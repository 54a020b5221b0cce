package schema

import (
	"encoding/binary"
	"errors"
	"math"
)

var (
	errShort     = errors.New("the bytes end too early")
	errVarint    = errors.New("a varint is too large")
	errNull      = errors.New("null is not allowed")
	errLength    = errors.New("its length exceeds the bytes that are left")
	errLongText  = errors.New("a string is longer than 32,767 bytes")
	errTrailing  = errors.New("bytes follow the record's end")
	errNewStruct = errors.New("a nested struct is newer than its description")
)

// cursor reads data[pos:end]. It keeps its first error, after which every read gives zero.
type cursor struct {
	data     []byte
	pos, end int
	err      error
	errPos   int
}

func (c *cursor) fail(pos int, err error) {
	if c.err == nil {
		c.err, c.errPos = err, pos
	}
	c.pos = c.end
}

// skip passes over n bytes and returns where they start.
func (c *cursor) skip(n int) int {
	start := c.pos
	if n > c.end-c.pos {
		c.fail(start, errShort)
		return start
	}
	c.pos += n
	return start
}

// signed reads a big-endian integer of the given number of bytes.
func (c *cursor) signed(size int) int64 {
	start := c.skip(size)
	if c.err != nil {
		return 0
	}
	if size == 4 { // the usual size, by far
		return int64(int32(binary.BigEndian.Uint32(c.data[start:])))
	}
	n := int64(int8(c.data[start]))
	for _, b := range c.data[start+1 : c.pos] {
		n = n<<8 | int64(b)
	}
	return n
}

// uvarint reads an unsigned varint. Those of the protocol all fit 31 bits.
func (c *cursor) uvarint() int {
	if c.pos < c.end && c.data[c.pos] < 0x80 { // the usual case, by far
		c.pos++
		return int(c.data[c.pos-1])
	}
	start, n := c.pos, int64(0)
	for shift := 0; shift < 35; shift += 7 {
		b := byte(c.signed(1))
		n |= int64(b&0x7f) << shift
		if b < 0x80 && n <= math.MaxInt32 {
			return int(n)
		}
		if b < 0x80 {
			break
		}
	}
	c.fail(start, errVarint)
	return 0
}
