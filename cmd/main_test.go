package cmd

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// result is what one run of the command line gave.
type result struct {
	stdout, stderr string
	exit           int
}

func kafsck(t *testing.T, args ...string) result {
	t.Helper()
	return kafsckWithInput(t, "", args...)
}

func kafsckWithInput(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	exit := newApp(t.Context(), strings.NewReader(stdin), &stdout, &stderr).run(args)
	return result{stdout.String(), stderr.String(), exit}
}

// want fails unless the run had that exit code and printed each of the texts, on either stream.
func (r result) want(t *testing.T, exit int, texts ...string) result {
	t.Helper()
	if r.exit != exit {
		t.Fatalf("exit %d, want %d\n%.3000s\n%.3000s", r.exit, exit, r.stdout, r.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			t.Fatalf("%q is not in the output\n%.3000s\n%.3000s", text, r.stdout, r.stderr)
		}
	}
	return r
}

// objects decodes the JSON lines of one type.
func objects[T any](t *testing.T, r result, kind string) []T {
	t.Helper()
	var all []T
	for line := range strings.Lines(r.stdout) {
		var head struct{ Type string }
		if err := json.Unmarshal([]byte(line), &head); err != nil || head.Type == "" {
			t.Fatalf("not an object with a type: %s (%v)", line, err)
		}
		if head.Type == kind {
			var object T
			if err := json.Unmarshal([]byte(line), &object); err != nil {
				t.Fatal(err)
			}
			all = append(all, object)
		}
	}
	return all
}

// skipIfShort is for a test that takes a second or more, most often to unpack every set.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}
