package verify_test

import (
	"path/filepath"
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
