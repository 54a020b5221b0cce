package render

import (
	"encoding/json"
	"flag"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"kafsck/format/text"
)

func checkJSONText(t interface{ Fatalf(string, ...any) }, s string) {
	quoted := append(appendJSONText([]byte(`"`), []byte(s)), '"')
	var back string
	if err := json.Unmarshal(quoted, &back); err != nil || back != s {
		t.Fatalf("%+q came back as %+q, %v", s, back, err)
	}
	if string(text.EscapeJSON(quoted)) != string(quoted) {
		t.Fatalf("a terminal would obey %+q", quoted)
	}
}

func TestEveryCharacterSurvivesAndStaysText(t *testing.T) {
	for first := rune(0); first < unicode.MaxRune; first += 64 {
		runes := make([]rune, 64)
		for i := range runes {
			runes[i] = first + rune(i)
		}
		checkJSONText(t, string(runes))
	}
}

func TestAnyMixOfShortAndLongFormsSurvives(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // it is a number
	}
	characters := rapid.RuneFrom([]rune("aaaaaaaa\"\"\"\"\\\\\n\x00é\u202e😀"))
	rapid.Check(t, func(t *rapid.T) { checkJSONText(t, rapid.StringOfN(characters, 0, 200, -1).Draw(t, "text")) })
}
