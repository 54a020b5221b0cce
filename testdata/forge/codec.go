package forge

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a batch's compression.
type Codec int16

// The codecs, as a batch's attributes number them.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// Codecs lists every codec.
var Codecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
})

// Compress frames data as the Java client does. An unknown codec leaves it as it is.
func (c Codec) Compress(data []byte) []byte {
	var out bytes.Buffer
	var stream io.WriteCloser
	switch c {
	case Gzip:
		stream = gzip.NewWriter(&out)
	case LZ4:
		frame := lz4.NewWriter(&out)
		stream = must(frame, frame.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)))
	case Snappy:
		return xerial.Encode(nil, data)
	case Zstd:
		return zstdEncoder().EncodeAll(data, nil)
	default:
		return data
	}
	must(stream.Write(data))
	return must(&out, stream.Close()).Bytes()
}
