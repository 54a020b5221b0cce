package batch_test

import (
	"bytes"
	"testing"

	"kafsck/format/batch"
	"kafsck/testdata/forge"
)

func soundByEach(d *batch.Decoder, b batch.Batch) bool {
	if uint8(b.Magic()) < 2 {
		return false
	}
	previous, rising := int64(-1), true
	err := d.Each(b, func(r *batch.Record) bool {
		delta := r.Offset - b.BaseOffset()
		rising, previous = delta > previous && delta <= b.LastOffset()-b.BaseOffset(), delta
		return rising
	})
	return err == nil && rising
}

func TestSoundAgreesWithEachOnEveryChangedByte(t *testing.T) {
	good := forge.Batch{Offset: 7, Records: []forge.Record{
		{Key: []byte("k"), Value: make([]byte, 70), Headers: []forge.Header{{Key: "h"}, {Value: []byte("v")}}},
		{Skip: 70, TimestampDelta: -1 << 40},
		{Key: []byte{}, Value: bytes.Repeat([]byte{0xff}, 12)},
	}}.Bytes()
	var decoder batch.Decoder
	verdicts := map[bool]int{}
	for at := range good {
		for value := range 256 {
			b := batch.Batch(bytes.Clone(good))
			b[at] = byte(value)
			got, want := decoder.Sound(b), soundByEach(&decoder, b)
			if verdicts[got]++; got != want {
				t.Fatalf("with %#x at byte %d, Sound is %v, but by Each it is %v", value, at, got, want)
			}
		}
	}
	if len(verdicts) != 2 {
		t.Errorf("every verdict was the same: %v", verdicts)
	}
}
