package overlay

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestEditsAndTheirInverseAgreeWithSlices(t *testing.T) {
	all := func(c Content, old []byte) []byte {
		data, err := io.ReadAll(c.Over(bytes.NewReader(old)))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 2))
		text := func(most int) []byte {
			return []byte(strconv.FormatUint(random.Uint64(), 10) + "abcdefghijklmnopqrstuvwxyz")[:random.IntN(most)]
		}
		old := text(40)
		want, c := old, Content{{nil, 0, int64(len(old))}}
		for range 4 {
			var edits []Edit
			var next []byte
			at := 0
			for range random.IntN(4) {
				from := at + random.IntN(len(want)-at+1)
				length, with := random.IntN(min(len(want)-from, 6)+1), text(5)
				edits, next, at = append(edits, Edit{int64(from), int64(length), Literal(with)}), slices.Concat(next, want[at:from], with), from+length
			}
			want, c = append(next, want[at:]...), c.Edited(edits)
		}
		if got, back := all(c, old), all(c.Inverse(bytes.NewReader(old), int64(len(old))), want); !bytes.Equal(got, want) || !bytes.Equal(back, old) {
			t.Fatalf("seed %d: %q became %q, want %q, and went back to %q", seed, old, got, want, back)
		}
	}
}
