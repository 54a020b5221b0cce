package batch_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"kafsck/format/batch"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

// addBatches seeds with each codec, and with the smallest message of each old log.
func addBatches(f *testing.F) {
	records := []forge.Record{{Key: []byte("k"), Value: []byte("value"), Headers: []forge.Header{{Key: "h"}}}, {Skip: 2}}
	for _, codec := range forge.Codecs {
		f.Add(forge.Batch{Offset: 7, Codec: codec, Records: records}.Bytes())
	}
	f.Add(forge.Marker(7, 1, forge.Producer{ID: 1}, true).Bytes())
	for _, set := range []string{"0.9-clean", "0.10-clean"} {
		logs, _ := filepath.Glob(filepath.Join(corpus.LogDir(f, set), "*/00000000000000000000.log"))
		for _, path := range logs {
			log, err := os.ReadFile(path)
			if err != nil {
				f.Fatal(err)
			}
			smallest := log
			for _, frame := range forge.Walk(log) {
				if frame.Size < int64(len(smallest)) {
					smallest = frame.In(log)
				}
			}
			f.Add(smallest)
		}
	}
}

// decoded sums up all that a decoder makes of a batch.
func decoded(d *batch.Decoder, b batch.Batch) string {
	sum := crc32.NewIEEE()
	err := d.Each(b, func(r *batch.Record) bool {
		fmt.Fprintf(sum, "%d %d %x %x", r.Offset, r.Timestamp, r.Key, r.Value)
		for key, value := range r.Headers() {
			fmt.Fprintf(sum, "%x %x", key, value)
		}
		return true
	})
	return fmt.Sprint(sum.Sum32(), err == nil)
}

// FuzzDecoder wants no panic, and nothing left in the reused buffers that changes the next batch.
func FuzzDecoder(f *testing.F) {
	addBatches(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		b := batch.Batch(append([]byte(nil), data...))
		if len(b) < batch.MinSize {
			return
		}
		if b.SetSize(int64(len(b))); !b.Framed() {
			return
		}
		b.Marker()
		b.Plausible()
		b.Valid()
		decoder := batch.Decoder{Limit: 256 << 10}
		first := decoded(&decoder, b)
		if got, want := decoder.Sound(b), soundByEach(&decoder, b); got != want {
			t.Errorf("Sound is %v, but by Each it is %v", got, want)
		}
		good := forge.Batch{Codec: forge.Codec(min(b.Codec(), batch.Zstd)), Records: forge.Values("a", "b")}.Bytes()
		if got, want := decoded(&decoder, good), decoded(new(batch.Decoder), good); got != want {
			t.Errorf("a good batch then decodes to %s, want %s", got, want)
		}
		if again := decoded(&decoder, b); again != first {
			t.Errorf("it decodes to %s, and then to %s", first, again)
		}
	})
}
