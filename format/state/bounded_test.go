package state_test

import (
	"errors"
	"strings"
	"testing"

	"kafsck/format/state"
)

func TestAPaddedCheckpointKeepsItsLines(t *testing.T) {
	for name, padding := range map[string]string{"zeros": "\x00", "blank lines": "\r\n", "words": "a "} {
		got, err := state.ParseOffsets([]byte("0\n2\nt 0 5\nt 1 6\n" + strings.Repeat(padding, 100_000)))
		if fault, ok := errors.AsType[*state.Error](err); !ok || fault.Line != 5 || len(got.Entries) != 2 || got.Unreadable != (name != "blank lines") {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestALongLineIsJudgedByAllOfIt(t *testing.T) {
	entry := "0\n1\nt 0 5" + strings.Repeat(" ", 100_000)
	if _, err := state.ParseOffsets([]byte(entry)); err != nil {
		t.Error(err)
	}
	if _, err := state.ParseOffsets([]byte(entry + "x")); err == nil {
		t.Error("a fourth word passed")
	}
}

func TestACheckpointOverTheLimitIsRefusedAndNotDamaged(t *testing.T) {
	if testing.Short() {
		t.Skip("reads a million lines")
	}
	_, err := state.ParseEpochs([]byte("0\n1000001\n" + strings.Repeat("0 0\n", 1_000_001)))
	if _, damaged := errors.AsType[*state.Error](err); err == nil || damaged {
		t.Errorf("got %v", err)
	}
}
