package term

import (
	"io"
	"strings"
	"testing"
)

func TestTheBarNeverOverwritesHalfALine(t *testing.T) {
	var screen strings.Builder
	p := newProgress(&screen)
	for _, part := range []string{"half", " a line\n"} {
		if _, err := io.WriteString(p.clearing(&screen), part); err != nil {
			t.Fatal(err)
		}
		p.draw(p.done, "bar")
	}
	if screen.String() != "half a line\n\rbar\x1b[K" {
		t.Errorf("the screen holds %q", screen.String())
	}
}
