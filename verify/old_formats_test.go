package verify_test

import (
	"encoding/binary"
	"hash/crc32"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

func TestTheOffsetAfterDamageIsAWrappersFirst(t *testing.T) {
	for _, set := range []string{"0.9-clean", "0.10-clean"} {
		log := filepath.Join(corpus.Partition(t, set, "java-gzip-0"), "00000000000000000000.log")
		data := read(t, log)
		damaged := forge.Walk(data)[3]
		data[damaged.End()-5] ^= 1
		write(t, log, data)
		equal(t, set, only(t, run(t, verify.Options{}, log), verify.BadCRC).Bytes.NextGoodOffset, damaged.LastOffset+1)
	}
}

func TestAWrapperWithARaisedOffsetIsNotBadRecords(t *testing.T) {
	for set, blamed := range map[string]int{"0.9-clean": 0, "0.10-clean": 1} {
		log := filepath.Join(corpus.Partition(t, set, "java-snappy-0"), "00000000000000000000.log")
		data := read(t, log)
		frames := forge.Walk(data)
		for frames[1].LastOffset-frames[0].LastOffset < 3 || frames[0].LastOffset%2 == 1 {
			frames = frames[1:]
		}
		data[frames[0].Position+7] |= 1
		write(t, log, data)
		report := run(t, verify.Options{Deep: true}, log)
		equal(t, set, only(t, report, verify.BadOffset).Bytes.Position, frames[blamed].Position)
		equal(t, set+": bad records", len(withCode(report, verify.BadRecords)), 0)
	}
}

// oldMessage is one of magic 0, without a key.
func oldMessage(offset int64, codec forge.Codec, value []byte) []byte {
	body := append(binary.BigEndian.AppendUint32([]byte{0, byte(codec), 0xff, 0xff, 0xff, 0xff}, uint32(len(value))), value...)
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(offset)), uint32(4+len(body)))
	return append(binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(body)), body...)
}

func oldWrapper(first, last int64) []byte {
	var inner []byte
	for offset := first; offset <= last; offset++ {
		inner = append(inner, oldMessage(offset, forge.None, []byte("value"))...)
	}
	return oldMessage(last, forge.Gzip, forge.Gzip.Compress(inner))
}

func TestAnOldWrapperThatRepeatsEarlierOffsets(t *testing.T) {
	first := oldWrapper(0, 2)
	wantNoAlarm(t, "in order", run(t, verify.Options{Deep: true}, folderWith(t, slices.Concat(first, oldWrapper(3, 6)))))
	report := run(t, verify.Options{Deep: true}, folderWith(t, slices.Concat(first, oldWrapper(1, 6))))
	equal(t, "position", only(t, report, verify.BadOffset).Bytes.Position, int64(len(first)))
}
