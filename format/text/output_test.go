package text_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"kafsck/format/text"
)

var awkward = []string{"", "plain", "a b", "it's", `"$x" \n`, "a\nb\x017", "\x1b[2J'\\", "\u009b\u202e\u2028", "\xff\xc3", "é漢", "~", "*", "a;b", "#", "{a,b}"}

func TestWriting(t *testing.T) {
	for _, pair := range [][2]string{
		{text.Count(1, "batch"), "1 batch"}, {text.Count(1200, "batch"), "1,200 batches"}, {text.Count(2, "index"), "2 indexes"},
		{text.Count(0, "entry"), "0 entries"}, {text.Count(2, "key"), "2 keys"}, {text.Size(1536), "1.5 KiB"},
		{text.Offsets(5, 5), "offset 5"}, {text.Offsets(1000, 2000), "offsets 1000 to 2000"},
		{text.Time(-1), "-"}, {text.Time(moment + 7), "2026-01-02T15:04:05.007Z"},
		{text.Escape("é\n\x1b\xff\u202e"), `é\n\x1b\xff\u202e`}, {text.Quote("/a/b-0"), "/a/b-0"}, {text.QuotePath("-x"), "./-x"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestBashReadsWhatQuoteWrites(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	script, words := `printf '%s\0'`, slices.Clone(awkward)
	for b := 1; b < 256; b++ {
		words = append(words, string([]byte{byte(b)}), string([]byte{'a', byte(b), '1'}))
	}
	for _, word := range words {
		script += " " + text.Quote(word)
	}
	output, err := exec.Command("bash", "-c", script).Output()
	if want := strings.Join(words, "\x00") + "\x00"; string(output) != want || err != nil {
		t.Errorf("bash reads %q (%v), want %q", output, err, want)
	}
}

func FuzzEscaping(f *testing.F) {
	for _, s := range awkward {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		encoded, _ := json.Marshal(s)
		encoded = text.EscapeJSON(encoded)
		for _, shown := range []string{text.Escape(s), text.Quote(s), string(encoded)} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
				t.Errorf("%q is shown as %q", s, shown)
			}
		}
		var decoded string
		if err := json.Unmarshal(encoded, &decoded); err != nil || utf8.ValidString(s) && decoded != s {
			t.Errorf("%q comes back from JSON as %q, %v", s, decoded, err)
		}
	})
}
