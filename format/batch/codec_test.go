package batch_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"

	"kafsck/format/batch"
	"kafsck/testdata/forge"
)

// oddStream is a batch of two records, compressed as Kafka's own producer never would.
type oddStream struct {
	name    string
	codec   forge.Codec
	payload []byte
	decodes bool // in Java
}

func (o oddStream) batch() []byte {
	return forge.Batch{Codec: o.codec, Records: forge.Values("first", "second"), Payload: o.payload}.Bytes()
}

func oddStreams(t *testing.T) []oddStream {
	records := oddStream{}.batch()[batch.HeaderSize:]
	twice := func(c forge.Codec) []byte { return slices.Concat(c.Compress(records[:9]), c.Compress(records[9:])) }
	padded := func(c forge.Codec, zeros int) []byte { return append(c.Compress(records), make([]byte, zeros)...) }
	flipped := func(data []byte, fromEnd int) []byte { data[len(data)-fromEnd] ^= 1; return data }
	summed := func() []byte {
		var out bytes.Buffer
		frame := lz4.NewWriter(&out)
		err := frame.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(true), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(records))))
		if _, writeErr := frame.Write(records); err != nil || writeErr != nil || frame.Close() != nil {
			t.Fatal(err, writeErr)
		}
		return out.Bytes()
	}
	return []oddStream{
		{"two xerial streams", forge.Snappy, twice(forge.Snappy), true},
		{"two gzip members", forge.Gzip, twice(forge.Gzip), true},
		{"a few zeros after gzip", forge.Gzip, padded(forge.Gzip, 3), true},
		{"many zeros after gzip", forge.Gzip, padded(forge.Gzip, 100), true},
		{"a few zeros after lz4", forge.LZ4, padded(forge.LZ4, 3), true},
		{"zeros after lz4 with checksums", forge.LZ4, append(summed(), make([]byte, 100)...), true},
		{"a wrong lz4 content checksum", forge.LZ4, flipped(summed(), 1), true},
		{"a wrong lz4 block checksum", forge.LZ4, flipped(summed(), 9), false},
		{"two lz4 frames", forge.LZ4, twice(forge.LZ4), false},
		{"a wrong gzip checksum", forge.Gzip, flipped(padded(forge.Gzip, 0), 5), false},
		{"zeros after snappy", forge.Snappy, padded(forge.Snappy, 100), false},
	}
}

func TestOddStreamsDecodeAsInJava(t *testing.T) {
	var decoder batch.Decoder
	for _, odd := range oddStreams(t) {
		var last string
		err := decoder.Each(odd.batch(), func(r *batch.Record) bool { last = string(r.Value); return true })
		if (err == nil) != odd.decodes || odd.decodes && last != "second" {
			t.Errorf("%s: the last value is %q, and the error %v", odd.name, last, err)
		}
	}
}
