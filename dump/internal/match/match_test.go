package match

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"kafsck/format/batch"
)

// Small alphabets make near misses, and large ones a byte that is rare.
func TestANeedleAgreesWithBytesContains(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	found := 0
	const rounds = 20_000
	for range rounds {
		alphabet := []int{2, 3, 16, 256}[random.IntN(4)]
		draw := func(size int) []byte {
			data := make([]byte, size)
			for i := range data {
				data[i] = byte(random.IntN(alphabet))
			}
			return data
		}
		text, data := draw(1+random.IntN(20)), draw(random.IntN(120))
		planted := [][]byte{nil, text, text[1:], text[:len(text)-1]}[random.IntN(4)]
		data = slices.Insert(data, []int{0, len(data), random.IntN(len(data) + 1)}[random.IntN(3)], planted...)
		want := bytes.Contains(data, text)
		if newNeedle(text).in(data) != want {
			t.Fatalf("%x in %x: want %v", text, data, want)
		}
		if want {
			found++
		}
	}
	if found < rounds/4 || found > rounds*3/4 {
		t.Errorf("%d of %d rounds had a match", found, rounds)
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		expression, value string
		want              bool
	}{
		{`order-\d+`, "\xff\x00order-17\xfe", true},
		{`^order`, "an order", false},
		{`(?i)ORDER`, "order", true},
		{`(long text)?x`, "x", true},
		{`(long text)*x|y`, "y", true},
		{`gr.ße`, "größe", true},
		{"a\ufffdb", "a\xffb", true},
		{`\xde\xad`, "a\xde\xadb", true},
		{`\xde\xad`, "Þ\u00ad", false},
		{`^\x00.{3}\xff$`, "\x00\né\xff", true},
		{`[\x80-\xff]`, "plain", false},
		{`é\x00`, "é\x00", true},
		{`\\x41 é.`, `\x41 éé`, true},
		{`\\x41 .$`, `\x41 é`, true},
	} {
		pattern, err := Compile(c.expression)
		if err != nil {
			t.Fatal(err)
		}
		m, value := (&Query{Patterns: []*Pattern{pattern}}).Matcher(), []byte(c.value)
		if got := m.MayHold(value) && m.Matches(&batch.Record{Value: value}); got != c.want {
			t.Errorf("%s on %q: got %v", c.expression, c.value, got)
		}
	}
}
