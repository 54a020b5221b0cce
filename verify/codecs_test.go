package verify_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"

	"kafsck/format/batch"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

// oddStream packs a batch's records as no Java producer does. TestOddStreamsAgainstKafka asks Kafka's decoders.
type oddStream struct {
	name    string
	codec   forge.Codec
	decodes bool
	pack    func(c forge.Codec, records []byte) []byte
}

func inTwoStreams(c forge.Codec, records []byte) []byte {
	return append(c.Compress(records[:len(records)/2]), c.Compress(records[len(records)/2:])...)
}

func followedBy(tail string) func(forge.Codec, []byte) []byte {
	return func(c forge.Codec, records []byte) []byte { return append(c.Compress(records), tail...) }
}

// withWrongChecksum flips a bit so many bytes before the end of an lz4 frame that has every checksum, and its size.
func withWrongChecksum(fromEnd int) func(forge.Codec, []byte) []byte {
	return func(_ forge.Codec, records []byte) []byte {
		var frame bytes.Buffer
		writer := lz4.NewWriter(&frame)
		_ = writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(records))))
		_, _ = writer.Write(records) // a buffer does not fail
		_ = writer.Close()
		frame.Bytes()[frame.Len()-fromEnd] ^= 1
		return append(frame.Bytes(), "and more"...)
	}
}

var zeros = string(make([]byte, 40))

var oddStreams = []oddStream{
	{"two xerial streams", forge.Snappy, true, inTwoStreams},
	{"two gzip members", forge.Gzip, true, inTwoStreams},
	{"two zstd frames", forge.Zstd, true, inTwoStreams},
	{"zeros after gzip", forge.Gzip, true, followedBy(zeros)},
	{"one byte after gzip", forge.Gzip, true, followedBy("\x1f")},
	{"zeros after lz4", forge.LZ4, true, followedBy(zeros)},
	{"a second lz4 frame to spare", forge.LZ4, true, followedBy(string(forge.LZ4.Compress([]byte("unread"))))},
	{"three bytes after xerial", forge.Snappy, true, followedBy(zeros[:3])},
	{"a wrong lz4 content checksum", forge.LZ4, true, withWrongChecksum(1)},

	{"a wrong lz4 block checksum", forge.LZ4, false, withWrongChecksum(9)},
	{"records in a second lz4 frame", forge.LZ4, false, inTwoStreams},
	{"a second gzip member to spare", forge.Gzip, false, followedBy(string(forge.Gzip.Compress([]byte("read"))))},
	{"zeros after xerial", forge.Snappy, false, followedBy(zeros)},
	{"zeros after zstd", forge.Zstd, false, followedBy(zeros)},
}

func (s oddStream) batch(offset int64) []byte {
	b := forge.Batch{Offset: offset, Timestamp: 1000, Records: forge.Values(s.name, "second", "third")}
	b.Payload = s.pack(s.codec, b.Bytes()[batch.HeaderSize:])
	b.Codec = s.codec
	return b.Bytes()
}

func TestRecordsAreBadOnlyWhereJavaCannotDecodeThem(t *testing.T) {
	for _, s := range oddStreams {
		report := run(t, verify.Options{Deep: true}, folderWith(t, slices.Concat(s.batch(0), s.batch(3))))
		want := 2
		if s.decodes {
			want = 0
		}
		equal(t, s.name, []int{len(withCode(report, verify.BadRecords)), len(alarms(report))}, []int{want, want})
	}
}
