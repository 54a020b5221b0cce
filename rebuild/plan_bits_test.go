package rebuild_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/rebuild"
	"kafsck/testdata/corpus"
)

// A bit outside the CRC is proved without consent, and one under it, or of it, is found from the CRC.
func TestOneWrongBitGivesTheOriginalBack(t *testing.T) {
	for _, from := range [][2]string{
		{"0.9-clean", "odd-bytes-0"}, {"0.9-clean", "java-gzip-0"}, {"0.10-clean", "odd-bytes-0"}, {"0.10-clean", "java-gzip-0"}, {"4.4-clean", "java-lz4-0"},
	} {
		original := corpus.Partition(t, from[0], from[1])
		batches := batchesIn(t, original)
		for place, b := range map[string]storedBatch{"first": batches[0], "third": batches[2], "last": batches[len(batches)-1]} {
			t.Run(fmt.Sprint(from, " ", place), func(t *testing.T) {
				t.Parallel()
				folder := filepath.Join(corpus.CopyDir(t, filepath.Dir(original)), from[1])
				for bit := 0; bit < 8*int(min(b.Size, 62)); bit += stride(29) {
					flipAndRepair(t, original, folder, b, place == "last", bit)
				}
				flipAndRepair(t, original, folder, b, place == "last", 8*int(b.Size)-1)
			})
		}
	}
}

func flipAndRepair(t *testing.T, original, folder string, b storedBatch, last bool, bit int) {
	at := bit / 8
	if at < 8 && b.Magic == 1 && b.Codec != 0 && last && b.bytes[at]&(1<<(bit%8)) == 0 {
		return // verify cannot tell a raised offset there from a gap
	}
	overwrite(t, folder, func(data []byte) { data[at] ^= 1 << (bit % 8) }, b)
	var accept []rebuild.Risk
	if b.Magic == 2 && at > 16 || b.Magic < 2 && at >= 12 {
		accept = append(accept, rebuild.BitFlip)
	}
	o := applyRepair(t, folder, accept...)
	if !slices.Equal(bytesOf(t, filepath.Join(folder, b.file)), bytesOf(t, filepath.Join(original, b.file))) {
		t.Errorf("bit %d of byte %d of offsets %d to %d is not mended:%.300s", bit%8, at, b.BaseOffset, b.LastOffset, o)
		removeFiles(t, folder, "*")
		corpus.CopyDirTo(t, original, folder)
	}
}

func TestTwoWrongFieldsOfASegmentsFirstBatch(t *testing.T) {
	original := corpus.Partition(t, "4.4-cluster", "replicated-0")
	folder := corpus.CopyDir(t, original)
	editFile(t, filesIn(t, folder, "*.log")[1], func(log []byte) []byte { copy(log[10:], "\x7f\x7f\xd7\x7f"); return log })
	applyRepair(t, folder).mended(t, folder).sameFiles(t, original, folder, "*.log")
}
