package batch

import (
	"bytes"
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

// decompress fills dst up to its capacity, or returns ErrTooLarge.
func (c *codecs) decompress(b Batch, dst, src []byte) ([]byte, error) {
	switch b.Codec() {
	case Gzip:
		return c.gunzip(dst, src)
	case Snappy:
		data, err := xerial.DecodeCapped(dst, src)
		if errors.Is(err, xerial.ErrDstTooSmall) {
			err = ErrTooLarge
		}
		return data, err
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

func (c *codecs) gunzip(dst, src []byte) ([]byte, error) {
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
	return c.drain(dst, c.gzip)
}

func (c *codecs) unLZ4(dst, src []byte) ([]byte, error) {
	if c.lz4 == nil {
		c.lz4 = lz4.NewReader(nil)
	}
	c.source.Reset(src)
	c.lz4.Reset(&c.source)
	return c.drain(dst, c.lz4)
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
			return nil, err
		}
	}
}

// withLZ4ChecksumCorrected copies a magic 0 frame, whose header checksum Kafka
// computed over the wrong bytes. The library keeps its hash to itself, so the
// right byte is found by asking, starting from the one that fitted last time.
func (c *codecs) withLZ4ChecksumCorrected(frame []byte) []byte {
	const flagsAt, hasContentSize = 4, 0x08
	at := flagsAt + 2
	if len(frame) > flagsAt && frame[flagsAt]&hasContentSize != 0 {
		at += 8
	}
	if len(frame) <= at {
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
