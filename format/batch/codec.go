package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a compression type.
type Codec uint8

// The codecs, numbered as in a batch's attributes.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String is the codec's name in Kafka's settings.
func (c Codec) String() string {
	if c > Zstd {
		return "unknown-" + strconv.Itoa(int(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// codecs holds one decompressor of each kind, made on first use.
type codecs struct {
	source bytes.Reader
	gzip   *gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder

	lz4Frame    []byte
	lz4Checksum byte
	spare       [1]byte
}

// decompress fills dst up to its capacity, or returns ErrTooLarge. It takes all
// that Java's decoders take, since a broker has accepted the batch by them.
func (c *codecs) decompress(b Batch, dst, src []byte) ([]byte, error) {
	switch b.Codec() {
	case Gzip:
		return c.gunzip(dst, src)
	case Snappy:
		return unSnappy(dst, src)
	case LZ4:
		if b.Magic() == 0 {
			src = c.withLZ4ChecksumCorrected(src)
		}
		return c.unLZ4(dst, src)
	case Zstd:
		return c.unZstd(dst, src)
	}
	return nil, errors.New("no such codec")
}

// gunzip reads members until something follows that is none, which Java ignores.
func (c *codecs) gunzip(dst, src []byte) (_ []byte, err error) {
	if c.gzip == nil {
		c.gzip = new(gzip.Reader)
	}
	const flagsAt, knownFlags = 3, 0x1f
	if len(src) > flagsAt && src[flagsAt] > knownFlags { // Java ignores the reserved ones
		src = bytes.Clone(src)
		src[flagsAt] &= knownFlags
	}
	c.source.Reset(src)
	if err := c.gzip.Reset(&c.source); err != nil {
		return nil, err
	}
	for {
		c.gzip.Multistream(false)
		dst, err = c.drain(dst, c.gzip)
		if more := err == nil && c.gzip.Reset(&c.source) == nil; !more {
			return dst, err
		}
	}
}

func unSnappy(dst, src []byte) ([]byte, error) {
	for {
		end := xerialStreamEnd(src)
		data, err := xerial.DecodeCapped(dst[len(dst):], src[:end])
		if errors.Is(err, xerial.ErrDstTooSmall) {
			return nil, ErrTooLarge
		}
		if dst, src = dst[:len(dst)+len(data)], src[end:]; err != nil || len(src) == 0 {
			return dst, err
		}
	}
}

// xerialStreamEnd is where the next stream's header stands in place of a chunk, or else the end.
func xerialStreamEnd(src []byte) int {
	const headerSize, lengthSize = 16, 4
	magic := []byte("\x82SNAPPY\x00")
	if !bytes.HasPrefix(src, magic) {
		return len(src)
	}
	for at := int64(headerSize); at+lengthSize <= int64(len(src)); at += lengthSize + int64(binary.BigEndian.Uint32(src[at:])) {
		if bytes.HasPrefix(src[at:], magic) {
			return int(at)
		}
	}
	return len(src)
}

// unLZ4 reads only the first frame, and like Kafka does not hold it to its content checksum.
func (c *codecs) unLZ4(dst, src []byte) ([]byte, error) {
	if c.lz4 == nil {
		c.lz4 = lz4.NewReader(nil)
	}
	c.source.Reset(src[:lz4FrameEnd(src)])
	c.lz4.Reset(&c.source)
	data, err := c.drain(dst, c.lz4)
	if errors.Is(err, lz4.ErrInvalidFrameChecksum) {
		err = nil
	}
	return data, err
}

// An lz4 frame's flags, and the bits of them that add a field.
const (
	lz4FlagsAt         = 4
	lz4ContentChecksum = 0x04
	lz4ContentSize     = 0x08
	lz4BlockChecksums  = 0x10
)

func lz4FieldSize(frame []byte, flag byte, size int64) int64 {
	if len(frame) > lz4FlagsAt && frame[lz4FlagsAt]&flag != 0 {
		return size
	}
	return 0
}

func lz4HeaderSize(frame []byte) int64 {
	return lz4FlagsAt + 3 + lz4FieldSize(frame, lz4ContentSize, 8)
}

// lz4FrameEnd follows the blocks to the empty one that ends them.
func lz4FrameEnd(frame []byte) int64 {
	const lengthSize, uncompressed = 4, 1 << 31
	all := int64(len(frame))
	for at := lz4HeaderSize(frame); at+lengthSize <= all; {
		length := int64(binary.LittleEndian.Uint32(frame[at:]) &^ uncompressed)
		if at += lengthSize + length; length == 0 {
			return min(at+lz4FieldSize(frame, lz4ContentChecksum, 4), all)
		}
		at += lz4FieldSize(frame, lz4BlockChecksums, 4)
	}
	return all
}

func (c *codecs) unZstd(dst, src []byte) (data []byte, err error) {
	if c.zstd == nil {
		// DecodeAll uses its output as the window, so level 22's 128 MiB cost nothing.
		c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false))
		if err != nil {
			return nil, err
		}
	}
	data, err = c.zstd.DecodeAll(src, dst)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = ErrTooLarge
	}
	return data, err
}

func (c *codecs) drain(dst []byte, r io.Reader) ([]byte, error) {
	for {
		room := dst[len(dst):cap(dst)]
		full := len(room) == 0
		if full {
			room = c.spare[:]
		}
		n, err := r.Read(room)
		if full && n > 0 {
			return nil, ErrTooLarge
		}
		dst = dst[:len(dst)+n]
		if errors.Is(err, io.EOF) {
			return dst, nil
		}
		if err != nil {
			return dst, err
		}
	}
}

// withLZ4ChecksumCorrected copies a magic 0 frame, whose header checksum Kafka
// computed over the wrong bytes. The library keeps its hash to itself, so the
// right byte is found by asking, starting from the one that fitted last time.
func (c *codecs) withLZ4ChecksumCorrected(frame []byte) []byte {
	at := lz4HeaderSize(frame) - 1
	if int64(len(frame)) <= at {
		return frame
	}
	c.lz4Frame = append(c.lz4Frame[:0], frame...)
	for range 256 {
		c.lz4Frame[at] = c.lz4Checksum
		if ok, _ := lz4.ValidFrameHeader(c.lz4Frame); ok {
			break
		}
		c.lz4Checksum++
	}
	return c.lz4Frame
}
